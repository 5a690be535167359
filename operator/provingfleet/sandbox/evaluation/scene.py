"""A small fleet under the whole operator, and the means to do things to it.

Every name, id and price is drawn from the seed, so that no answer can be learned by heart.
"""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import timedelta
from random import Random
from typing import Any, TypeVar

from provingfleet.api.base import Metadata
from provingfleet.api.diagnosis import Diagnosis, DiagnosisSpec
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.instance import VastInstance
from provingfleet.api.machine import MachineSpec, VastMachine
from provingfleet.api.vast import Offer
from provingfleet.clients.cluster import ConflictError
from provingfleet.controllers.options import Options
from provingfleet.sandbox.rig import Rig
from provingfleet.sandbox.vast import FixedMarket, SimulatedRental, make_offer
from provingfleet.sandbox.virtual_time import VirtualClock
from provingfleet.sandbox.workers import Fault
from provingfleet.sandbox.world import Nature, World, usual

T = TypeVar("T")

RATE = 45
"""Proofs an hour of a sound machine."""
_POLL = timedelta(minutes=2)
_FLEETS = ("mainnet", "sealing", "prod", "snarks", "east", "batch")
_BUSY = 0.97
_PATIENCE = timedelta(hours=8)


@dataclass(frozen=True, kw_only=True)
class Machine:
    machine_id: int
    name: str = ""
    """Of its VastInstance, if it is rented."""
    vast_id: int = 0


class Scene(Rig):
    def __init__(self, name: str, seed: int) -> None:
        self._title = f"{name} {seed}"
        self.dice = Random(self._title)
        self.market = FixedMarket()
        world = World(VirtualClock(), self.market, seed=seed, nature=self._nature)
        options = Options(installation="evaluation", poll=_POLL)
        super().__init__(world, options, seed=self.dice.getrandbits(32))
        self.vast, self.workers, self.curio = world.vast, world.workers, world.curio
        self.name = self.pick(*_FLEETS)
        self.price = self.dice.uniform(0.42, 0.62)
        """The usual rent of a GPU."""
        self.hosts: defaultdict[int, dict[str, Any]] = defaultdict(dict)
        """By machine, how the `Host` of its next rental differs from a sound one."""
        self.lasts: dict[int, float] = {}
        """By machine, the seconds for which a rental runs before the host goes offline."""
        self.demand: Callable[[], float] = lambda: 0
        """Proofs an hour that fall due."""
        self.cluster.secrets["curio"] = {"dsn": "postgresql://simulated.invalid/curio"}
        self._ids = iter(self.dice.sample(range(20_000, 99_999), 200))
        self._post(0)

    def pick(self, *choices: T) -> T:
        return self.dice.choice(choices)

    @property
    def fleet(self) -> ProvingFleet:
        fleet = self.stored.get(ProvingFleet, self.name)
        assert fleet
        return fleet

    @property
    def machines(self) -> list[Machine]:
        """Every rental that there is an object for, ended and untracked ones too."""
        return [
            Machine(name=each.name, vast_id=each.vast_id, machine_id=rental.offer.machine_id)
            for each in sorted(self.stored.all(VastInstance), key=lambda each: each.name)
            if each.vast_id and (rental := self.vast.all_rentals[each.vast_id])
        ]

    def instance(self, machine: Machine) -> VastInstance:
        instance = self.stored.get(VastInstance, machine.name)
        assert instance
        return instance

    def rented(self, offer: Offer) -> Machine:
        return next(each for each in self.machines if each.machine_id == offer.machine_id)

    def unlisted(self, times: float = 1, **fields: Any) -> Offer:
        """An offer at about so many times the usual rent."""
        number, price = next(self._ids), self.price * times * self.dice.uniform(0.99, 1.01)
        given = {"machine_id": next(self._ids), "gpu_dollars_per_hour": round(price, 3)}
        return make_offer(30_000_000 + number, **given | fields)

    def offer(self, times: float = 1, **fields: Any) -> Offer:
        self.market.listed.append(self.unlisted(times, **fields))
        return self.market.listed[-1]

    def offers(self, count: int, times: float = 1, **fields: Any) -> list[Offer]:
        return [self.offer(times, **fields) for _ in range(count)]

    async def until_listed(self, offer: Offer) -> None:
        """A fleet that needs no machine searches only once an hour."""
        await self.until(lambda: any(e.offer_id == offer.id for e in self.fleet.status.offers))

    async def apply(self, machines: float, **spec: Any) -> None:
        """A fleet that wants so many sound machines. Fields are spelt as in a manifest."""
        manifest = {
            "targetProofsPerHour": round(machines * RATE),
            "worker": {"image": f"example/curio-cuzk:{self.dice.randint(2, 40)}"},
            "demand": {"curio": {"dsnSecretRef": {"name": "curio", "key": "dsn"}}},
            "advisor": {"mode": "Apply"},
            **spec,
            "limits": {"maxDollarsPerHour": 12, "launches": {"count": 8}, **spec.get("limits", {})},
        }
        fleet = {"metadata": {"name": self.name}, "spec": manifest}
        await self.cluster.create(ProvingFleet.model_validate(fleet))

    async def working(self, machines: float, *, spare: int = 8, **spec: Any) -> list[Machine]:
        """Apply a fleet, and let it prove for a while. Gives its machines, in no order."""
        self.offers(round(machines) + spare if spare else 0)
        await self.apply(machines, **spec)
        await self.until(lambda: self.fleet.status.holds("AtCapacity"))
        self.demand = lambda: self.fleet.spec.target_proofs_per_hour * _BUSY
        await self.wait(self.dice.uniform(40, 60))
        return self.dice.sample(self.machines, len(self.machines))

    async def edit(self, **spec: Any) -> None:
        """As a person patches the fleet."""
        while True:
            try:
                await self.cluster.patch(self.fleet, {"spec": spec})
                return
            except ConflictError:
                continue

    async def scale(self, machines: float) -> None:
        await self.edit(targetProofsPerHour=round(machines * RATE))

    async def note(self, machine_id: int, *notes: str) -> None:
        """As a person writes them, the newest first."""
        known = (i for i in self.stored.all(VastMachine) if i.spec.machine_id == machine_id)
        if record := next(known, None):
            await self.cluster.patch(record, {"spec": {"notes": list(notes)}})
        else:
            spec = MachineSpec(machine_id=machine_id, notes=list(notes))
            metadata = Metadata(name=f"machine-{machine_id}")
            await self.cluster.create(VastMachine(metadata=metadata, spec=spec))

    async def diagnose(self, machine: Machine) -> None:
        """As a person asks for one."""
        metadata = Metadata(name=f"{machine.name}-{next(self._ids)}")
        asked = Diagnosis(metadata=metadata, spec=DiagnosisSpec(instance=machine.name))
        await self.cluster.create(asked)
        await self.wait(2)

    def log(self, machine: Machine, *lines: str) -> None:
        stamp = f"{self.world.clock.now():%Y-%m-%dT%H:%M:%S}Z"
        for line in lines:
            self.workers.inject(machine.vast_id, Fault.LOG_LINE, f"{stamp}  {line}")

    def set_rate(self, machine: Machine, proofs_per_hour: float) -> None:
        """Change what a running machine really gives, whatever its benchmark said."""
        natures = self.world.natures
        natures[machine.vast_id] = replace(
            natures[machine.vast_id], proofs_per_hour=proofs_per_hour
        )
        self.curio.worker_up(machine.vast_id, proofs_per_hour)

    def later(self, minutes: float, act: Callable[[], Any]) -> None:
        """Do it when the advisor is at work. `act` may be asynchronous."""

        def now() -> None:
            if asyncio.iscoroutine(begun := act()):
                self._begun = asyncio.create_task(begun)

        asyncio.get_running_loop().call_later(minutes * 60, now)

    async def wait(self, minutes: float) -> None:
        await self.run(timedelta(minutes=minutes))

    async def until(self, check: Callable[[], object]) -> None:
        began = self.world.clock.now()
        while not check():
            if self.world.clock.now() - began > _PATIENCE:
                raise RuntimeError(f"situation {self._title} did not come about: try another seed")
            await asyncio.sleep(20)

    def _nature(self, rental: SimulatedRental) -> Nature:
        machine_id = rental.offer.machine_id
        nature = usual(rental, **self.hosts[machine_id])
        return replace(nature, lasts_seconds=self.lasts.get(machine_id))

    def _post(self, owed: float) -> None:
        owed += self.demand() / 60
        self.curio.post(int(owed))
        asyncio.get_running_loop().call_later(60, self._post, owed % 1)
