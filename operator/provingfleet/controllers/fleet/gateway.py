"""Reads the gateway for the demand reader, once for all the fleets that it serves."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from provingfleet.api.curio import CurioSnapshot, Prover
from provingfleet.api.gateway import GatewayReport, tasks_of
from provingfleet.api.instance import Phase, VastInstance
from provingfleet.api.worker import curio_address, curio_name
from provingfleet.clients.clock import Clock
from provingfleet.clients.gateway import Gateway, GatewayError
from provingfleet.controllers.framework.store import Store
from provingfleet.controllers.options import Options
from provingfleet.policy.demand.gateway import is_own, snapshot_of
from provingfleet.policy.fleet.blockers import NO_GATEWAY, Blocker, BlockerReason


@dataclass(frozen=True, slots=True)
class GatewayReading:
    began_at: datetime
    reports: Sequence[GatewayReport] = ()
    trouble: Blocker | None = None


@dataclass(kw_only=True)
class GatewayReader:
    options: Options
    clock: Clock
    store: Store
    gateway: Gateway | None

    def __post_init__(self) -> None:
        self.listener: Callable[[GatewayReading], None] = lambda reading: None
        """Hears of each new reading."""
        self._lock = asyncio.Lock()
        self._last: GatewayReading | None = None
        self._silent_since: dict[str, datetime] = {}
        self._live: set[str] | None = None

    async def read(self) -> GatewayReading:
        async with self._lock:
            now, last = self.clock.now(), self._last
            if last is None or abs(now - last.began_at) >= self.options.poll / 2:
                last = self._last = await self._read(now)
                self.listener(last)
            return last

    def snapshot(self, reading: GatewayReading, rejected: Sequence[float] | None) -> CurioSnapshot:
        """A backend stays live through a short silence, as a Curio does between heartbeats.

        Otherwise each broken tunnel, and each start of the gateway, would look like dead workers.
        """
        snapshot = snapshot_of(reading.reports, rejected)
        provers = {each.address: each for each in (*self._ready(), *snapshot.provers)}
        if self._live is None:
            self._live = {each.address for each in snapshot.provers if is_own(each)}
        were_live = self._live.union(each.address for each in self._ready()) - self._down()
        self._silent_since = {
            address: self._silent_since.get(address, reading.began_at)
            for address, each in provers.items()
            if not each.live and address in were_live
        }
        for address, since in self._silent_since.items():
            if reading.began_at - since < self.options.recent:
                provers[address] = replace(provers[address], live=True)
        self._live = {address for address, each in provers.items() if each.live}
        return replace(snapshot, provers=tuple(provers.values()))

    def _down(self) -> set[str]:
        """The rentals whose silence is explained, as by a worker that has failed or a reboot."""
        return {
            curio_address(each.vast_id)
            for each in self.store.all(VastInstance)
            if each.vast_id and each.spec.fleet and not each.finished
            if each.status.phase not in (Phase.READY, Phase.DRAINING)
        }

    def _ready(self) -> list[Prover]:
        """The rentals that were last seen Ready, as a gateway that has yet to hear of them."""
        return [
            Prover(
                address=curio_address(each.vast_id),
                name=curio_name(each.vast_id),
                tasks=tasks_of(each.status.cuzk.proofs),
                live=False,
                cordoned=False,
                running=0,
            )
            for each in self.store.all(VastInstance)
            if each.status.cuzk and each.status.phase == Phase.READY
            if each.vast_id and each.spec.fleet
        ]

    async def _read(self, now: datetime) -> GatewayReading:
        if self.gateway is None:
            return GatewayReading(now, trouble=NO_GATEWAY)
        try:
            return GatewayReading(now, await self.gateway.reports())
        except GatewayError as error:
            self._silent_since.clear()
            return GatewayReading(now, trouble=Blocker(BlockerReason.GATEWAY_UNREAD, str(error)))
