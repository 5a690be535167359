"""Publishes the recent demand and offers of each fleet that takes advice, for its simulations.

Demand is counted in memory, and written a few times a day. A restart loses the hours since the
last write, and they are published as not known.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.fleet_spec import AdvisorMode
from provingfleet.api.instance import VastInstance
from provingfleet.api.recent import Recent, SampledOffer
from provingfleet.api.worker import curio_address
from provingfleet.clients.clock import Clock
from provingfleet.controllers.account.machines import MachineHistory
from provingfleet.controllers.account.market import Market
from provingfleet.controllers.account.rentals import RentalCache
from provingfleet.controllers.fleet.demand import DemandReader
from provingfleet.controllers.framework.store import Store
from provingfleet.controllers.options import Options
from provingfleet.policy.demand import sources
from provingfleet.policy.demand.state import task_types
from provingfleet.policy.tuning import recent

_WRITE_EVERY = timedelta(hours=6)
_LONGEST_PAUSE = timedelta(minutes=5)


@dataclass(kw_only=True)
class RecentPublisher:
    options: Options
    clock: Clock
    store: Store
    demand: DemandReader
    market: Market
    machines: MachineHistory
    rentals: RentalCache

    def __post_init__(self) -> None:
        self._tallies: dict[str, recent.Tally] = {}
        self._looked_at: dict[str, datetime] = {}

    async def reconcile(self, name: str) -> timedelta | None:
        fleet, now = self.store.get(ProvingFleet, name), self.clock.now()
        if fleet is None or fleet.deleting or fleet.spec.advisor.mode == AdvisorMode.DISABLED:
            self._tallies.pop(name, None)
            self._looked_at.pop(name, None)
            if fleet and fleet.status.recent and not fleet.deleting:
                await self.store.amend(fleet, lambda latest: latest.status.but(recent=None))
            return None
        tally = self._tallies.setdefault(name, recent.Tally())
        tally.add(self._level(fleet, now))
        shown = fleet.status.recent
        last = self._looked_at.get(name, shown.at if shown else None)
        if (last is None or abs(now - last) >= _WRITE_EVERY) and self.market.ranking(fleet):
            read = Recent(
                at=now,
                demand=recent.demand(shown, tally.hours(), now),
                offers=await self._offers(fleet, now),
            )
            if shown is None or read.but(at=shown.at) != shown:
                await self.store.amend(fleet, lambda latest: latest.status.but(recent=read))
            self._looked_at[name] = now
            tally.forget_before(now - 2 * recent.HOUR)
        return min(self.options.poll * 2, _LONGEST_PAUSE)

    def _level(self, fleet: ProvingFleet, now: datetime) -> recent.Level | None:
        source, reading = sources.of_fleet(fleet.spec), self.demand.reading(fleet)
        if source is None or reading is None or reading.snapshot is None:
            return None
        own = {curio_address(each) for each in self._vast_ids(fleet)}
        return recent.level(reading.snapshot, task_types(source), own, now)

    async def _offers(self, fleet: ProvingFleet, now: datetime) -> list[SampledOffer]:
        listed = await self.market.survey(fleet, recent.unfiltered(fleet.spec))
        held = self.rentals.listing.rentals if self.rentals.listing else {}
        rented = [held[id_] for id_ in self._vast_ids(fleet) if id_ in held]
        return recent.sample(fleet.spec, rented, listed, self.machines.stats, now)

    def _vast_ids(self, fleet: ProvingFleet) -> list[int]:
        return [each.vast_id for each in self.store.of(VastInstance, fleet.name) if each.vast_id]
