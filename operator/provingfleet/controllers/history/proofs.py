"""Counts the proofs that each of a fleet's rentals completes, and stores that in its status."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.instance import VastInstance
from provingfleet.api.proofs import ProofCount
from provingfleet.clients.clock import Clock
from provingfleet.clients.cluster import NotFoundError
from provingfleet.clients.curio import CurioError
from provingfleet.controllers.fleet.demand import DemandReader
from provingfleet.controllers.fleet.gateway import GatewayReader, GatewayReading
from provingfleet.controllers.framework.events import Recorder
from provingfleet.controllers.framework.queues import Queues
from provingfleet.controllers.framework.store import Store
from provingfleet.controllers.options import Options
from provingfleet.policy.history import proofs
from provingfleet.policy.history.record import midnight

log = logging.getLogger(__name__)

POLLS_A_COUNT = 30
_FIRST_READING_SECONDS = 10
# Curio never prunes its history, so a long backlog is read in steps.
_STEP = timedelta(days=3)


@dataclass(kw_only=True)
class ProofCounter:
    options: Options
    clock: Clock
    store: Store
    queues: Queues
    events: Recorder
    demand: DemandReader
    gateway: GatewayReader

    def __post_init__(self) -> None:
        self._ahead: dict[str, dict[int, ProofCount]] = {}
        """By fleet and rental, the counts that are newer than the stored ones."""

    async def reconcile(self, name: str) -> timedelta | None:
        fleet = self.store.get(ProvingFleet, name)
        if fleet is None:
            self._ahead.pop(name, None)
            return None
        rentals = [each for each in self.store.of(VastInstance, name) if _is_open(each)]
        ahead = self._ahead.setdefault(name, {})
        for vast_id in ahead.keys() - {each.vast_id for each in rentals}:
            del ahead[vast_id]
        caught_up = await self._count(fleet, rentals)
        return self.options.poll * (POLLS_A_COUNT if caught_up else 1)

    def take(self, reading: GatewayReading) -> None:
        """Note every reading of the gateway, since its counts end with its process."""
        for each in () if reading.trouble else self.store.all(VastInstance):
            if each.spec.fleet and each.status.cuzk and each.vast_id and _is_open(each):
                known, rate = self._known(each), proofs.full_rate(each.status)
                at = reading.began_at
                count = proofs.from_gateway(known, each.vast_id, reading.reports, rate, at)
                self._ahead.setdefault(each.spec.fleet, {})[each.vast_id] = count
                if known.gateway.keys() - count.gateway.keys():  # Only we still know its sum.
                    self.queues.proofs.enqueue(each.spec.fleet)

    async def close(self, instance: VastInstance) -> VastInstance:
        """Count a rental that is gone, since its object may be deleted as soon as it is final."""
        fleet = self.store.fleet_of(instance)
        if fleet and _is_open(instance):
            for _ in range(_FIRST_READING_SECONDS if fleet.spec.demand.curio else 0):
                if self.demand.of_rental(fleet, instance):
                    break
                await asyncio.sleep(1)  # The operator has only just started.
            await self._count(fleet, [instance], last=True)
        latest = self.store.get(VastInstance, instance.name) or instance
        return latest if latest.metadata.uid == instance.metadata.uid else instance

    async def _count(
        self, fleet: ProvingFleet, rentals: Sequence[VastInstance], *, last: bool = False
    ) -> bool:
        """Returns False if it should be tried again soon."""
        if at_gateway := [each for each in rentals if each.status.cuzk]:
            heard = (await self.gateway.read()).trouble is None
            for each in at_gateway:
                count = self._known(each)
                if last and heard:  # The reading may be half a poll old, and the rental was gone.
                    count = count.but(counted_at=self.clock.now())
                await self._keep(each, count, last=last)
        in_curio = [each for each in rentals if not each.status.cuzk]
        if fleet.spec.demand.curio is None or not in_curio:
            return True
        return await self._ask_curio(fleet, in_curio, last=last)

    async def _ask_curio(
        self, fleet: ProvingFleet, rentals: Sequence[VastInstance], *, last: bool
    ) -> bool:
        reading, now = self.demand.of_rental(fleet, rentals[0]), self.clock.now()
        if reading is None or reading.curio is None or reading.snapshot is None:
            return False
        ids = [each.vast_id or 0 for each in rentals]
        start = midnight(min(proofs.first_open_day(self._known(each)) for each in rentals))
        while True:
            end = start + _STEP
            try:
                found = await reading.curio.proofs_by_day(ids, start, end)
            except CurioError as error:
                log.warning("The proofs of fleet %s were not counted: %s", fleet.name, error)
                return True
            for each in rentals:
                known, rate = self._known(each), proofs.full_rate(each.status)
                if known.counted_at < end:
                    by_day = found.get(each.vast_id or 0, {})
                    count = proofs.recounted(known, by_day, rate, min(end, now))
                    await self._keep(each, count, last=last)
            if (start := end) > now:
                return True

    def _known(self, instance: VastInstance) -> ProofCount:
        status = instance.status
        ahead = self._ahead.get(instance.spec.fleet or "", {}).get(instance.vast_id or 0)
        began = status.rented_at or self.clock.now()
        return ahead or status.proofs or ProofCount(counted_at=began)

    async def _keep(self, instance: VastInstance, count: ProofCount, *, last: bool) -> None:
        instance = self.store.get(VastInstance, instance.name) or instance
        stored = instance.status.proofs
        count = proofs.to_store(count, stored)
        self._ahead.setdefault(instance.spec.fleet or "", {})[instance.vast_id or 0] = count
        final = proofs.is_final(instance.status.but(proofs=count))
        if stored and stored.total == count.total and not (last or final):
            return  # An idle fleet makes no writes.
        with suppress(NotFoundError):
            await self.store.amend(instance, lambda latest: latest.status.but(proofs=count))
            more = max(0, count.total - stored.total) if stored else 0
            self.events.count("proofs", instance.spec.fleet or "", more)


def _is_open(instance: VastInstance) -> bool:
    """Whether the rental may have made proofs that are not counted."""
    status = instance.status
    return bool(status.rented_at and status.vast_id) and not proofs.is_final(status)
