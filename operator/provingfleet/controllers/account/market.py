"""Keeps each fleet's ranking of offers. It searches seldom: vast.ai has a daily quota of rows."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from provingfleet.api.conditions import ConditionType
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.fleet_spec import FleetSpec
from provingfleet.api.grant import Quote
from provingfleet.api.vast import Offer, OfferKey, OfferQuery
from provingfleet.clients.clock import Clock
from provingfleet.clients.vast import Vast, VastError
from provingfleet.controllers.account.claims import Claims
from provingfleet.controllers.account.lost_bids import LostBids
from provingfleet.controllers.account.machines import MachineHistory
from provingfleet.controllers.account.searches import Found, Searches
from provingfleet.controllers.account.vast_errors import explain
from provingfleet.controllers.framework.queues import Queues
from provingfleet.controllers.framework.store import Store
from provingfleet.controllers.options import Options
from provingfleet.policy.admission.refusal import AdmissionRule
from provingfleet.policy.cost import costs
from provingfleet.policy.fleet.blockers import Blocker, BlockerReason
from provingfleet.policy.market import offers
from provingfleet.policy.market.offers import Ranking, Rejection
from provingfleet.policy.market.paging import ENOUGH, Cursor, Search

log = logging.getLogger(__name__)

_BACKGROUND = timedelta(hours=1)
_LONGEST_PAUSE = timedelta(minutes=30)
_LOOKUP_LIFE = timedelta(minutes=2)
_GONE_FOR = timedelta(minutes=30)
# A page of this age leaves time to rent from it.
_SHARED_FOR = offers.FRESH_FOR / 2
_LOOKUPS_A_PASS = 3
# After this many searches that led to no launch, a fleet's searches are rationed.
_PROMPT_SEARCHES = 3
_EXTRA_PAGES, _EXTRA_PAGES_RATIONED, _EXTRA_PAGES_BUSY = 12, 4, 2
# The parts of the remaining quota for fleets that wait for an offer, and for those that do not.
_WAITING_SHARE, _BACKGROUND_SHARE = 2 / 3, 1 / 3
_ENDED_BY_OTHER_OFFERS = (
    BlockerReason.SEARCHING,
    BlockerReason.NO_OFFERS,
    AdmissionRule.SPEND_LIMIT,
)


@dataclass
class _Results:
    """What one fleet's queries found."""

    queries: list[OfferQuery]
    offers: dict[OfferKey, Offer] = field(default_factory=dict)
    searched_at: datetime | None = None
    tried_at: datetime | None = None
    """When the last search ended, even if it failed."""
    rows: int = 0
    """What the last search took from the quota."""
    bookmarks: dict[OfferQuery, Cursor] = field(default_factory=dict)
    trouble: Blocker | None = None
    wanted: bool = False
    """A launch waits for a search."""
    promising: bool = False
    """The launch waits only because the last search is too old, or there was none."""
    emergency: bool = False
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
        self._looked_up: dict[OfferKey, tuple[datetime, Offer | None]] = {}
        self._gone: dict[int, datetime] = {}
        self._searches = Searches(clock=self.clock, vast=self.vast)
        self._claims = Claims(clock=self.clock, store=self.store)
        self._lost_bids = LostBids()

    def ranking(self, fleet: ProvingFleet) -> Ranking | None:
        """The fleet's offers, less those that another fleet is going for, and hopeless bids."""
        results = self._results.get(fleet.name)
        if results is None or results.searched_at is None:
            return None
        stats, short = self.machines.stats, _is_short(fleet)
        basis = (fleet.metadata.uid, fleet.metadata.generation, stats, short)
        if results.ranking is None or results.ranked_with != basis:
            if results.queries != offers.queries(fleet.spec):
                return None
            found = [each for each in results.offers.values() if each.id not in self._gone]
            results.ranking = offers.rank(
                found, fleet.spec, stats, results.searched_at, short=short
            )
            results.ranked_with = basis
        ranking = results.ranking
        if self._lost_bids.paused(self.clock.now()):
            ranking = _without_bids(ranking)
        taken = self._claims.taken(ranking.searched_at, but_for=fleet.name)
        free = (each for each in ranking.quotes if not taken.covers(each.offer_id, each.machine_id))
        return replace(ranking, quotes=tuple(free))

    def claim(self, fleet: str, offer: Quote) -> None:
        """Keep other fleets off the machine. Call it as soon as the offer is chosen."""
        self._claims.claim(fleet, offer)

    def unless_taken(
        self, fleet: ProvingFleet, named: Mapping[OfferKey, Quote | Rejection]
    ) -> dict[OfferKey, Quote | Rejection]:
        """The named offers, with those that another fleet is going for rejected."""
        if not named:
            return {}
        results, now = self._results.get(fleet.name), self.clock.now()
        searched_at = results.searched_at if results and self._fresh_offers(fleet) else None
        taken = self._claims.taken(searched_at or now - _LOOKUP_LIFE, but_for=fleet.name)
        return {
            key: Rejection("taken", "another fleet is renting from its machine")
            if isinstance(each, Quote) and taken.covers(key.id, each.machine_id)
            else each
            for key, each in named.items()
        }

    def trouble(self, fleet: ProvingFleet) -> Blocker | None:
        results = self._results.get(fleet.name)
        return results.trouble if results else None

    def want_if(self, fleet: ProvingFleet, reason: str) -> None:
        """Search soon, if a launch waits for a reason that other offers could end."""
        if reason not in _ENDED_BY_OTHER_OFFERS:
            return
        results = self._results_of(fleet)
        before = results.promising, results.emergency
        results.promising = reason == BlockerReason.SEARCHING
        results.emergency = fleet.status.holds(ConditionType.EMERGENCY)
        if reason == BlockerReason.SEARCHING and not results.trouble and results.fruitless > 1:
            # The last search found an offer and has only grown old, so the backoff starts again.
            results.fruitless = 1
            results.wanted = False
        if not results.wanted or before != (results.promising, results.emergency):
            results.wanted = True
            self.queues.offers.enqueue(fleet.name)

    def rented(self, fleet: str) -> None:
        if results := self._results.get(fleet):
            results.fruitless = 0

    def bid_won(self) -> None:
        self._lost_bids.won()

    def bid_lost(self, offer_id: int, *, unclear: bool) -> None:
        """Call it after `withdraw`, which takes the same slice on demand off the market too."""
        for each in self._lost_bids.lost(offer_id, self.clock.now(), unclear=unclear):
            self._gone.pop(each, None)
            for results in self._results.values():
                results.ranking = None

    def withdraw(self, offer_id: int) -> None:
        """Leave out an offer that could not be rented, though searches may still list it."""
        self._gone[offer_id] = self.clock.now()
        for results in self._results.values():
            results.ranking = None

    async def appraise(
        self, fleet: ProvingFleet, keys: Iterable[OfferKey]
    ) -> dict[OfferKey, Quote | Rejection]:
        """Judge named offers. One that cannot be looked up now is left out."""
        found: dict[OfferKey, Quote | Rejection] = {}
        left = _LOOKUPS_A_PASS
        for key in keys:
            if not self._known(fleet, key) and (left := left - 1) < 0:
                continue
            try:
                offer = await self._look_up(fleet, key)
            except VastError as error:
                log.warning("offer %d cannot be looked up: %s", key.id, error)
                left = 0
                continue
            stats, now = self.machines.stats, self.clock.now()
            found[key] = (
                offers.appraise(offer, fleet.spec, stats, now, short=_is_short(fleet))
                if offer
                else offers.NOT_LISTED
            )
        return found

    async def survey(self, fleet: ProvingFleet, wider: FleetSpec) -> list[Offer]:
        """The fleet's last search, and the first pages under wider filters if rows are to spare."""
        found = dict(self._results_of(fleet).offers)
        if not self._searches.busy:
            search = Search(wider, lambda _: True, barred=(), extra_pages=0, loosen=False)
            since = self.clock.now() - _BACKGROUND
            try:
                async with self._searches.turn:
                    more = await self._searches.run(search, since=since, for_launch=False)
                found |= more.offers
            except VastError as error:
                log.warning("the wider search for fleet %s failed: %s", fleet.name, error)
        return list(found.values())

    async def reconcile(self, name: str) -> timedelta | None:
        fleet = self.store.get(ProvingFleet, name)
        if fleet is None or fleet.deleting:
            self._results.pop(name, None)
            return None
        results = self._results_of(fleet)
        now = self.clock.now()
        if results.tried_at and results.tried_at > now:  # The clock was set back.
            results.tried_at = None
        if results.tried_at and now < (due := results.tried_at + self._pause(results)):
            return min(due - now, _BACKGROUND)
        wanted = results.wanted or results.searched_at is None
        try:
            async with self._searches.turn:
                found = await self._search(fleet, results, wanted)
        except VastError as error:
            log.warning("the search for fleet %s failed: %s", name, error)
            results.trouble = explain(error)
        else:
            self._gone = {id_: at for id_, at in self._gone.items() if now - at < _GONE_FOR}
            results.offers, results.searched_at, results.rows = found.offers, found.at, found.rows
            results.ranking = results.trouble = None
        results.tried_at, results.wanted = self.clock.now(), False
        results.fruitless += wanted
        self.queues.fleets.enqueue(name)
        return _BACKGROUND

    def _pause(self, results: _Results) -> timedelta:
        """The time from the fleet's last search to its next."""
        if not results.wanted:
            return max(_BACKGROUND, self._rationed(self._results.values(), _BACKGROUND_SHARE))
        doubled: timedelta = self.options.poll * 2 ** min(results.fruitless, 12)
        if results.trouble:  # A search that failed spent no rows, so it can be repeated sooner.
            return min(doubled, self.options.poll * 4)
        pause = min(doubled, _LONGEST_PAUSE)
        if results.promising or not results.fruitless:
            return pause
        if results.fruitless < _PROMPT_SEARCHES and not self._searches.busy:
            return pause
        # An emergency does not queue behind fleets that only wait at a cap.
        rivals = (
            each for each in self._results.values() if each.emergency or not results.emergency
        )
        return max(pause, self._rationed((each for each in rivals if each.wanted), _WAITING_SHARE))

    def _rationed(self, fleets: Iterable[_Results], share: float) -> timedelta:
        """How often each of these fleets can search, on that share of the remaining quota."""
        return self._searches.time_to_afford(sum(each.rows for each in fleets) / share)

    async def _search(self, fleet: ProvingFleet, results: _Results, wanted: bool) -> Found:
        self.machines.invalidate()  # Bans expire with no write to say so.
        now, stats = self.clock.now(), self.machines.stats
        since = now - (_SHARED_FOR if wanted else _BACKGROUND)
        since = max(since, results.tried_at or since)
        taken = self._claims.taken(max(since, now - _SHARED_FOR))

        def usable(offer: Offer) -> bool:
            gone = offer.id in self._gone or taken.covers(offer.id, offer.machine_id)
            return not gone and offers.is_usable(offer, fleet.spec, stats, now)

        pages = _EXTRA_PAGES_RATIONED
        if self._searches.busy:
            # What other fleets found may miss this one's best offer, but it costs no rows.
            seen = self._searches.seen_since(since)
            if sum(map(usable, seen.offers.values())) >= ENOUGH:
                return seen
            pages = _EXTRA_PAGES_BUSY
        elif wanted and results.fruitless < _PROMPT_SEARCHES:
            pages = _EXTRA_PAGES
        search = Search(
            fleet.spec,
            usable,
            barred=stats.avoided | stats.failed,
            extra_pages=pages,
            # Every other fleet that waits may take one of the offers first.
            enough=ENOUGH + sum(each.wanted for each in self._results.values()),
            bookmarks=results.bookmarks,
            loosen=wanted,
        )
        found = await self._searches.run(search, since=since, for_launch=wanted)
        results.bookmarks = search.bookmarks
        return found

    def _results_of(self, fleet: ProvingFleet) -> _Results:
        queries, results = offers.queries(fleet.spec), self._results.get(fleet.name)
        if results is None or results.queries != queries:
            results = self._results[fleet.name] = _Results(queries)
        return results

    def _fresh_offers(self, fleet: ProvingFleet) -> dict[OfferKey, Offer]:
        results = self._results.get(fleet.name)
        fresh = (
            results
            and results.searched_at
            and offers.is_fresh(results.searched_at, self.clock.now())
        )
        return results.offers if results and fresh else {}

    def _known(self, fleet: ProvingFleet, key: OfferKey) -> bool:
        """Whether looking it up takes no call."""
        now, seen = self.clock.now(), self._looked_up.get(key)
        return (
            key.id in self._gone
            or key in self._fresh_offers(fleet)
            or bool(seen and now - seen[0] < _LOOKUP_LIFE)
        )

    async def _look_up(self, fleet: ProvingFleet, key: OfferKey) -> Offer | None:
        now = self.clock.now()
        if key.id in self._gone:
            return None
        if listed := self._fresh_offers(fleet).get(key):
            return listed
        self._looked_up = {
            id_: seen for id_, seen in self._looked_up.items() if now - seen[0] < _LOOKUP_LIFE
        }
        if seen := self._looked_up.get(key):
            return seen[1]
        query = OfferQuery(
            disk_gb=costs.disk_gb(fleet.spec),
            offer_id=key.id,
            interruptible=key.interruptible,
            limit=1,
        )
        offer = next(iter(await self.vast.search(query, for_launch=True)), None)
        self._looked_up[key] = now, offer
        return offer


def _without_bids(ranking: Ranking) -> Ranking:
    firm = tuple(each for each in ranking.quotes if each.bid is None)
    if not (bids := len(ranking.quotes) - len(firm)):
        return ranking
    return replace(ranking, quotes=firm, rejected={**ranking.rejected, "bidsKeepLosing": bids})


def _is_short(fleet: ProvingFleet) -> bool:
    status = fleet.status
    return status.projected_proofs_per_hour < (status.desired_proofs_per_hour or 0)
