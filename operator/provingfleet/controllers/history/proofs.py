"""Counts the proofs that each of a fleet's rentals completes, and stores that in its status."""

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
from provingfleet.controllers.framework.events import Recorder
from provingfleet.controllers.framework.store import Store
from provingfleet.controllers.options import Options
from provingfleet.policy.history import proofs
from provingfleet.policy.history.record import midnight

log = logging.getLogger(__name__)

_POLLS_A_COUNT = 30
# Curio never prunes its history, so a long backlog is read in steps.
_STEP = timedelta(days=3)


@dataclass(kw_only=True)
class ProofCounter:
    options: Options
    clock: Clock
    store: Store
    events: Recorder
    demand: DemandReader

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
        return self.options.poll * (_POLLS_A_COUNT if caught_up else 1)

    async def close(self, instance: VastInstance) -> VastInstance:
        """Count a rental that is gone, since its object may be deleted as soon as it is final."""
        fleet = self.store.fleet_of(instance)
        if fleet and _is_open(instance):
            await self._count(fleet, [instance], last=True)
        latest = self.store.get(VastInstance, instance.name) or instance
        return latest if latest.metadata.uid == instance.metadata.uid else instance

    async def _count(
        self, fleet: ProvingFleet, rentals: Sequence[VastInstance], *, last: bool = False
    ) -> bool:
        """Returns False if it should be tried again soon."""
        if fleet.spec.demand.curio is None or not rentals:
            return True
        reading, now = self.demand.reading(fleet), self.clock.now()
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
        if not (last or instance.finished or proofs.is_news(count, stored)):
            return
        with suppress(NotFoundError):
            await self.store.amend(instance, lambda latest: latest.status.but(proofs=count))
            more = max(0, count.total - stored.total) if stored else 0
            self.events.count("proofs", instance.spec.fleet or "", more)


def _is_open(instance: VastInstance) -> bool:
    """Whether the rental may have made proofs that are not counted."""
    status = instance.status
    return bool(status.rented_at and status.vast_id) and not proofs.is_final(status)
