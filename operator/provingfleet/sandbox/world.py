"""The simulated outside world in one piece: vast.ai, the workers on its rentals, and Curio."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import Any

from provingfleet.api.vast import Endpoint
from provingfleet.clients.clock import Clock
from provingfleet.sandbox.curio import SimulatedCurio
from provingfleet.sandbox.vast import Market, SimulatedRental, SimulatedVast, demo_market
from provingfleet.sandbox.workers import Fault, Host, SimulatedWorkers

BROKEN_IMAGE = "example/broken:1"
"""The one image that works on no machine."""


@dataclass(frozen=True, slots=True)
class Nature:
    """What a rental turns out to be."""

    host: Host
    proofs_per_hour: float
    lasts_seconds: float | None = None
    """How long it runs before its host goes offline for good."""


def usual(rental: SimulatedRental, **host: Any) -> Nature:
    """45 proofs/h, which is also the estimate for an offer from `make_offer`."""
    offer = rental.offer
    traits: dict[str, Any] = {
        "gpu_name": offer.gpu_name,
        "ram_gib": offer.ram_mb / 1024,
        "proofs_per_hour": 45,
        "fault": Fault.BROKEN_IMAGE if rental.image == BROKEN_IMAGE else None,
    }
    made = Host(**(traits | host))
    return Nature(made, made.proofs_per_hour)


class World:
    def __init__(
        self,
        clock: Clock,
        market: Market | None = None,
        *,
        seed: int = 0,
        nature: Callable[[SimulatedRental], Nature] = usual,
        curio: SimulatedCurio | None = None,
        **vast: Any,
    ) -> None:
        """Other arguments go to `SimulatedVast`."""
        self.clock = clock
        self.market = market or demo_market()
        self.nature = nature
        self.natures: dict[int, Nature] = {}
        """By rental, from its first boot."""
        self.proving: set[int] = set()
        """The rentals whose Curio runs, or whose cuzk does in mode Cuzk."""
        self.on_proving: Callable[[int, bool], None] = lambda vast_id, running: None
        self._cluster_reachable = self._storage_reachable = True
        self._curio_error: str | None = None
        self.curio = curio or SimulatedCurio(clock, Random(f"curio {seed}"))
        self.vast = SimulatedVast(
            clock, self.market, chance=Random(f"vast {seed}"), hosts=self, **vast
        )
        self.workers = SimulatedWorkers(
            clock,
            on_curio=self._curio_changed,
            on_download=self.vast.charge_download,
            cluster_reachable=lambda: self.cluster_reachable,
            storage_reachable=lambda: self.storage_reachable,
            curio_error=lambda: self.curio_error,
            tasks_done=self._tasks_done,
            ask_to_stop=self.vast.stop_from_within,
        )
        self._life_left: dict[int, float] = {}
        self._deaths: dict[int, asyncio.TimerHandle] = {}

    @property
    def cluster_reachable(self) -> bool:
        """Whether the workers find Curio's database."""
        return self._cluster_reachable

    @cluster_reachable.setter
    def cluster_reachable(self, reachable: bool) -> None:
        self._cluster_reachable = reachable
        self.workers.cluster_changed()

    @property
    def storage_reachable(self) -> bool:
        """Whether the workers reach every storage URL."""
        return self._storage_reachable

    @storage_reachable.setter
    def storage_reachable(self, reachable: bool) -> None:
        self._storage_reachable = reachable
        self.workers.cluster_changed()

    @property
    def curio_error(self) -> str | None:
        """While it is set, Curio exits on every worker with this error, which no script knows."""
        return self._curio_error

    @curio_error.setter
    def curio_error(self, error: str | None) -> None:
        self._curio_error = error
        self.workers.cluster_changed()

    @property
    def operator_cut_off(self) -> bool:
        """Whether all its SSH to the workers fails. They work on, and vast.ai's API answers."""
        return self.workers.network.cut_off

    @operator_cut_off.setter
    def operator_cut_off(self, cut_off: bool) -> None:
        self.workers.network.cut_off = cut_off

    @property
    def gateway_cut_off(self) -> bool:
        """The same for the gateway."""
        return self.workers.network.gateway_cut_off

    @gateway_cut_off.setter
    def gateway_cut_off(self, cut_off: bool) -> None:
        self.workers.network.gateway_cut_off = cut_off
        for vast_id in self.proving if cut_off else ():
            self.workers.cuzk(vast_id).break_tunnel()

    def proofs_per_hour(self) -> float:
        """What the running workers really give."""
        return sum(self.natures[each].proofs_per_hour for each in self.proving)

    def started(self, rental: SimulatedRental) -> tuple[Endpoint, ...]:
        if rental.foreign and not rental.label:
            return ()
        if rental.id not in self.natures:
            nature = self.natures[rental.id] = self.nature(rental)
            if nature.lasts_seconds is not None:
                self._life_left[rental.id] = nature.lasts_seconds
        if rental.id in self._life_left:
            self._deaths[rental.id] = asyncio.get_running_loop().call_later(
                self._life_left[rental.id], self.vast.go_offline, rental.id
            )
        host, timing = self.natures[rental.id].host, self.vast.timing
        slow_start = timing.resuming - timing.starting if rental.back_from_pause else None
        return self.workers.boot(rental.id, host, rental.onstart or "", slow_start)

    def stopped(self, rental: SimulatedRental) -> None:
        if death := self._deaths.pop(rental.id, None):
            death.cancel()
            self._life_left[rental.id] = death.when() - asyncio.get_running_loop().time()
        self.workers.halt(rental.id)

    def destroyed(self, rental: SimulatedRental) -> None:
        self.workers.remove(rental.id)

    def key_attached(self, rental: SimulatedRental, public_key: str) -> None:
        self.workers.authorize(rental.id, public_key)

    def key_removed(self, rental: SimulatedRental, public_key: str) -> None:
        self.workers.revoke(rental.id, public_key)

    def logs(self, rental: SimulatedRental) -> str:
        return self.workers.logs(rental.id)

    def _tasks_done(self, vast_id: int) -> int:
        self.curio.advance()
        return self.curio.scheduler.books.done[vast_id]

    def _curio_changed(self, vast_id: int, running: bool) -> None:
        (self.proving.add if running else self.proving.discard)(vast_id)
        rate = self.natures[vast_id].proofs_per_hour
        if self.workers.serves_gateway(vast_id):
            self.workers.cuzk(vast_id).proofs_per_hour = rate
        elif running:
            self.curio.worker_up(vast_id, rate)
        else:
            self.curio.worker_down(vast_id)
        self.on_proving(vast_id, running)
