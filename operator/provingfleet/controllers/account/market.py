"""Searches for each fleet's offers, as seldom as it can: vast.ai has a daily quota of rows."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from provingfleet.api.conditions import ConditionType
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.grant import Quote
from provingfleet.api.vast import Offer, OfferQuery
from provingfleet.clients.clock import Clock
from provingfleet.clients.vast import Vast, VastError
from provingfleet.controllers.account.machines import MachineHistory
from provingfleet.controllers.account.vast_errors import explain
from provingfleet.controllers.framework.queues import Queues
from provingfleet.controllers.framework.store import Store
from provingfleet.controllers.options import Options
from provingfleet.policy.admission.refusal import AdmissionRule
from provingfleet.policy.cost import costs
from provingfleet.policy.fleet.blockers import Blocker, BlockerReason
from provingfleet.policy.market import offers
from provingfleet.policy.market.offers import Ranking, Rejection

log = logging.getLogger(__name__)

_BACKGROUND = timedelta(hours=1)
_LONGEST_PAUSE = timedelta(minutes=30)
_LOOKUP_LIFE = timedelta(minutes=2)
_GONE_FOR = timedelta(minutes=30)
_LOOKUPS_A_PASS = 3
_HOPEFUL_SEARCHES = 3
_ENDED_BY_OTHER_OFFERS = (
    BlockerReason.SEARCHING,
    BlockerReason.NO_OFFERS,
    AdmissionRule.SPEND_LIMIT,
)


@dataclass
class _Results:
    """What one fleet's queries found."""

    queries: list[OfferQuery]
    offers: dict[int, Offer] = field(default_factory=dict)
    searched_at: datetime | None = None
    tried_at: datetime | None = None
    trouble: Blocker | None = None
    wanted: bool = False
    urgent: bool = False
    """A launch is likely to follow, or there is an emergency."""
    fruitless: int = 0
    """Searches for a launch since the last launch."""
    ranking: Ranking | None = None
    ranked_with: tuple[object, ...] = ()


@dataclass(kw_only=True)
class Market:
    options: Options
    clock: Clock
    store: Store
    queues: Queues
    vast: Vast
    machines: MachineHistory

    def __post_init__(self) -> None:
        self._results: dict[str, _Results] = {}
        self._looked_up: dict[int, tuple[datetime, Offer | None]] = {}
        self._gone: dict[int, datetime] = {}

    def ranking(self, fleet: ProvingFleet) -> Ranking | None:
        results = self._results.get(fleet.name)
        if results is None or results.searched_at is None:
            return None
        basis = (fleet.metadata.uid, fleet.metadata.generation, self.machines.stats)
        if results.ranking is None or results.ranked_with != basis:
            if results.queries != offers.queries(fleet.spec):
                return None
            found = [each for each in results.offers.values() if each.id not in self._gone]
            results.ranking = offers.rank(
                found, fleet.spec, self.machines.stats, results.searched_at
            )
            results.ranked_with = basis
        return results.ranking

    def trouble(self, fleet: ProvingFleet) -> Blocker | None:
        results = self._results.get(fleet.name)
        return results.trouble if results else None

    def want_if(self, fleet: ProvingFleet, reason: str) -> None:
        """Search soon, if a launch waits for a reason that other offers could end."""
        if reason not in _ENDED_BY_OTHER_OFFERS:
            return
        results = self._results_of(fleet)
        results.urgent = reason == BlockerReason.SEARCHING or fleet.status.holds(
            ConditionType.EMERGENCY
        )
        if reason == BlockerReason.SEARCHING and not results.trouble and results.fruitless > 1:
            results.fruitless = 1  # The last search found something, which has only grown old.
            results.wanted = False
        if not results.wanted:
            results.wanted = True
            self.queues.offers.enqueue(fleet.name)

    def rented(self, fleet: str) -> None:
        if results := self._results.get(fleet):
            results.fruitless = 0

    def withdraw(self, offer_id: int) -> None:
        """Leave out an offer that could not be rented, though searches may still list it."""
        self._gone[offer_id] = self.clock.now()
        for results in self._results.values():
            results.ranking = None

    async def appraise(
        self, fleet: ProvingFleet, offer_ids: Iterable[int]
    ) -> dict[int, Quote | Rejection]:
        """Judge named offers. One that cannot be looked up now is left out."""
        found: dict[int, Quote | Rejection] = {}
        left = _LOOKUPS_A_PASS
        for offer_id in offer_ids:
            if not self._known(fleet, offer_id) and (left := left - 1) < 0:
                continue
            try:
                offer = await self._look_up(fleet, offer_id)
            except VastError as error:
                log.warning("offer %d cannot be looked up: %s", offer_id, error)
                left = 0
                continue
            found[offer_id] = (
                offers.appraise(offer, fleet.spec, self.machines.stats, self.clock.now())
                if offer
                else offers.NOT_LISTED
            )
        return found

    async def reconcile(self, name: str) -> timedelta | None:
        fleet = self.store.get(ProvingFleet, name)
        if fleet is None or fleet.deleting:
            self._results.pop(name, None)
            return None
        results = self._results_of(fleet)
        now = self.clock.now()
        if results.tried_at and now < (due := results.tried_at + self._pause(results)):
            return due - now
        wanted = results.wanted or results.searched_at is None
        # A fleet that sits at its cap all day must leave the reserve of rows to real launches.
        hopeful = (
            results.urgent or results.searched_at is None or results.fruitless < _HOPEFUL_SEARCHES
        )
        results.tried_at = now
        results.fruitless += wanted
        try:
            found = await self._search(results.queries, wanted and hopeful)
            if wanted and not found:
                found = await self._search([offers.loose_query(fleet.spec)], hopeful)
        except VastError as error:
            log.warning("the search for fleet %s failed: %s", name, error)
            results.trouble = explain(error)
        else:
            self.machines.invalidate()  # Failures lapse with no write to say so.
            self._gone = {id_: at for id_, at in self._gone.items() if now - at < _GONE_FOR}
            results.offers, results.searched_at, results.ranking, results.trouble = (
                found,
                now,
                None,
                None,
            )
        results.wanted = False
        self.queues.fleets.enqueue(name)
        return _BACKGROUND

    def _pause(self, results: _Results) -> timedelta:
        if not results.wanted:
            return _BACKGROUND
        doubled: timedelta = self.options.poll * 2 ** min(results.fruitless, 12)
        # A search that failed spent no rows, so it can be repeated sooner.
        return min(doubled, self.options.poll * 4 if results.trouble else _LONGEST_PAUSE)

    def _results_of(self, fleet: ProvingFleet) -> _Results:
        queries, results = offers.queries(fleet.spec), self._results.get(fleet.name)
        if results is None or results.queries != queries:
            results = self._results[fleet.name] = _Results(queries)
        return results

    async def _search(self, queries: list[OfferQuery], for_launch: bool) -> dict[int, Offer]:
        search = self.vast.search
        return {
            row.id: row for each in queries for row in await search(each, for_launch=for_launch)
        }

    def _fresh_offers(self, fleet: ProvingFleet) -> dict[int, Offer]:
        results = self._results.get(fleet.name)
        fresh = (
            results
            and results.searched_at
            and offers.is_fresh(results.searched_at, self.clock.now())
        )
        return results.offers if results and fresh else {}

    def _known(self, fleet: ProvingFleet, offer_id: int) -> bool:
        """Whether looking it up takes no call."""
        now, seen = self.clock.now(), self._looked_up.get(offer_id)
        return (
            offer_id in self._gone
            or offer_id in self._fresh_offers(fleet)
            or bool(seen and now - seen[0] < _LOOKUP_LIFE)
        )

    async def _look_up(self, fleet: ProvingFleet, offer_id: int) -> Offer | None:
        now = self.clock.now()
        if offer_id in self._gone:
            return None
        if listed := self._fresh_offers(fleet).get(offer_id):
            return listed
        self._looked_up = {
            id_: seen for id_, seen in self._looked_up.items() if now - seen[0] < _LOOKUP_LIFE
        }
        if seen := self._looked_up.get(offer_id):
            return seen[1]
        query = OfferQuery(disk_gb=costs.disk_gb(fleet.spec), offer_id=offer_id, limit=1)
        offer = next(iter(await self.vast.search(query, for_launch=True)), None)
        self._looked_up[offer_id] = now, offer
        return offer
