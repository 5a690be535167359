"""The careful script that one would write instead of running the operator."""

import asyncio
from datetime import datetime, timedelta

from provingfleet.api.fleet_spec import CapacityType
from provingfleet.api.gateway import Backend, Roster
from provingfleet.api.units import fraction
from provingfleet.api.vast import Offer, RentalRequest
from provingfleet.api.worker import SshTarget, WorkerConfig, curio_name
from provingfleet.clients.vast import NO_PACING, VastClient
from provingfleet.clients.workers import ONSTART, WorkerClient
from provingfleet.policy.cost import costs
from provingfleet.policy.market.guesses import prior
from provingfleet.sandbox.gateway import PUBLIC_KEY, SimulatedGateway
from provingfleet.sandbox.simulation.arena import LOADING_SECONDS, Arena
from provingfleet.sandbox.simulation.outcome import Outcome
from provingfleet.sandbox.simulation.trial import Trial
from provingfleet.sandbox.vast import SimulatedRental

_KEY = "ssh-ed25519 AAAAscript"
_BOOT_DEADLINE = _PAUSE_DEADLINE = timedelta(minutes=30)


async def run_baseline(trial: Trial) -> Outcome:
    arena = Arena(trial)
    script = _Script(trial, arena)
    await script.look()
    async for _ in trial.steps():
        arena.sample(trial.fleet.spec.target_proofs_per_hour)
        await script.look()
    await script.close()
    return arena.outcome()


class _Script:
    """It sees the whole market, and never goes back to a machine that did not boot.

    In mode Cuzk its rentals work behind the same gateway as the operator's. If the fleet allows
    bids it bids the least, and replaces a bid that has been paused for half an hour.
    """

    def __init__(self, trial: Trial, arena: Arena) -> None:
        self._trial, self._spec, self._world = trial, trial.fleet.spec, arena.world
        self._disk = costs.disk_gb(self._spec)
        vast = self._vast = arena.world.vast
        self._client = VastClient(
            vast.URL,
            lambda: vast.api_key,
            arena.clock,
            transport=vast.transport(),
            pacing=NO_PACING,
        )
        self._workers = WorkerClient(arena.world.workers.shell(_KEY))
        self._gateway = SimulatedGateway(arena.world)
        self._gateway.layer = trial.layer
        self._backends: dict[int, Backend] = {}
        self._duds: set[int] = set()
        self._paused_at: dict[int, datetime] = {}
        self._benchmarked: set[int] = set()
        self._setups: list[asyncio.Task[None]] = []

    async def look(self) -> None:
        now, held = self._world.clock.now(), self._vast.rentals
        self._benchmarked |= self._world.proving
        paused = (each.id for each in held.values() if each.outbid)
        self._paused_at = {id_: self._paused_at.get(id_, now) for id_ in paused}
        for rental in list(held.values()):
            if rental.outbid:
                if not rental.boots or now - self._paused_at[rental.id] >= _PAUSE_DEADLINE:
                    await self._client.destroy(rental.id)
            elif not rental.boots and now - rental.created_at >= _BOOT_DEADLINE:
                self._duds.add(rental.offer.machine_id)
                await self._client.destroy(rental.id)
            elif rental.offline:
                await self._client.destroy(rental.id)
        while self._short() and self._may_launch(now) and (offer := self._cheapest()):
            await self._rent(offer)
        self._tell_gateway()

    async def close(self) -> None:
        for task in self._setups:
            task.cancel()
        self._gateway.crash()
        await self._client.aclose()

    def _short(self) -> bool:
        held = self._vast.rentals.values()
        projected = sum(map(self._rate, held))
        too_few = len(held) < self._spec.limits.min_instances
        return too_few or projected < self._spec.target_proofs_per_hour

    def _rate(self, rental: SimulatedRental) -> float:
        if rental.id in self._benchmarked:
            return self._world.natures[rental.id].host.proofs_per_hour
        return prior(rental.offer.gpu_name, rental.offer.ram_mb / 1024)

    def _may_launch(self, now: datetime) -> bool:
        limits, ever = self._spec.limits, self._vast.all_rentals.values()
        recent = sum(now - each.created_at < limits.launches.per for each in ever)
        return recent < limits.launches.count and len(self._vast.rentals) < limits.max_instances

    def _listed(self) -> list[Offer]:
        filters, held = self._spec.offers, self._vast.rentals.values()
        firm = sum(self._rate(each) for each in held if not each.offer.interruptible)
        if firm < self._spec.target_proofs_per_hour * fraction(filters.on_demand_share):
            return self._vast.on_offer()
        kinds = {each == CapacityType.INTERRUPTIBLE for each in filters.capacity_types}
        return [offer for bids in sorted(kinds) for offer in self._vast.on_offer(bids)]

    def _cheapest(self) -> Offer | None:
        room = costs.hourly_cap(self._spec) - self._vast.committed_dollars_per_hour()
        by_price = sorted(self._listed(), key=lambda o: (o.dollars_per_hour(self._disk), o.id))
        for offer in by_price:
            if offer.dollars_per_hour(self._disk) > room:
                break
            if offer.machine_id not in self._duds and self._trial.allows(offer):
                return offer
        return None

    async def _rent(self, offer: Offer) -> None:
        request = RentalRequest(
            offer_id=offer.id,
            label="script",
            image="simulated",
            disk_gb=self._disk,
            onstart=ONSTART,
            bid=offer.gpu_dollars_per_hour if offer.interruptible else None,
        )
        vast_id = await self._client.create(request, lambda: asyncio.sleep(0))
        await self._client.attach_ssh_key(vast_id, _KEY)
        self._setups.append(asyncio.create_task(self._set_up(self._vast.rentals[vast_id])))

    async def _set_up(self, rental: SimulatedRental) -> None:
        """As soon as it is up, not at the next look."""
        await asyncio.sleep(LOADING_SECONDS + 1)
        while rental.interruptions and not (rental.up or rental.destroyed_at):
            await asyncio.sleep(LOADING_SECONDS)
        if rental.up:
            worker, target = self._spec.worker, SshTarget(rental.ssh, None)
            proofs = tuple(worker.proofs)
            config = WorkerConfig(
                vast_id=rental.id, env={}, mode=worker.mode, proofs=proofs, gateway_key=PUBLIC_KEY
            )
            await self._workers.configure(target, config)
            if self._trial.layer:
                self._backends[rental.id] = Backend(
                    name=curio_name(rental.id),
                    proofs=proofs,
                    vast_id=rental.id,
                    ssh=SshTarget(rental.ssh, (await self._workers.probe(target)).host_key),
                    proofs_per_hour=self._rate(rental),
                )

    def _tell_gateway(self) -> None:
        if self._trial.layer:
            held = (each for id_, each in self._backends.items() if id_ in self._vast.rentals)
            self._gateway.set_roster(Roster(tuple(held), frozenset(self._spec.worker.proofs)))
