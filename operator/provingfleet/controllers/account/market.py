"""Searching for offers, as seldom as a fleet allows: vast.ai counts the rows."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.grant import Quote
from provingfleet.api.vast import Offer, OfferQuery
from provingfleet.clients.vast import VastError
from provingfleet.controllers.account.launch_backoff import explain
from provingfleet.controllers.context import Context
from provingfleet.policy.cost import costs
from provingfleet.policy.fleet.view import Blocker
from provingfleet.policy.market import offers
from provingfleet.policy.market.offers import Ranking, Rejection

log = logging.getLogger(__name__)

_BACKGROUND = timedelta(hours=1)
_LONGEST_PAUSE = timedelta(minutes=30)
_LOOKUP_LIFE = timedelta(minutes=2)
_GONE_FOR = timedelta(minutes=30)
_LOOKUPS_A_PASS = 3
_HOPEFUL_SEARCHES = 3


@dataclass
class _Shelf:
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


class Market:
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._shelves: dict[str, _Shelf] = {}
        self._looked_up: dict[int, tuple[datetime, Offer | None]] = {}
        self._gone: dict[int, datetime] = {}

    def ranking(self, fleet: ProvingFleet) -> Ranking | None:
        shelf = self._shelves.get(fleet.name)
        if shelf is None or shelf.searched_at is None:
            return None
        basis = (fleet.metadata.uid, fleet.metadata.generation, self._ctx.stats)
        if shelf.ranking is None or shelf.ranked_with != basis:
            if shelf.queries != offers.queries(fleet.spec):
                return None
            found = [each for each in shelf.offers.values() if each.id not in self._gone]
            shelf.ranking = offers.rank(found, fleet.spec, self._ctx.stats, shelf.searched_at)
            shelf.ranked_with = basis
        return shelf.ranking

    def trouble(self, fleet: ProvingFleet) -> Blocker | None:
        shelf = self._shelves.get(fleet.name)
        return shelf.trouble if shelf else None

    def want_if(self, fleet: ProvingFleet, reason: str) -> None:
        """Search soon, if a launch waits for a reason that other offers could end."""
        if reason not in ("Searching", "NoOffers", "SpendLimit"):
            return
        shelf = self._shelf(fleet)
        shelf.urgent = reason == "Searching" or fleet.status.holds("Emergency")
        if reason == "Searching" and not shelf.trouble and shelf.fruitless > 1:
            shelf.fruitless = 1  # The last search found something, which has only grown old.
            shelf.wanted = False
        if not shelf.wanted:
            shelf.wanted = True
            self._ctx.queues.offers.enqueue(fleet.name)

    def rented(self, fleet: str) -> None:
        if shelf := self._shelves.get(fleet):
            shelf.fruitless = 0

    def withdraw(self, offer_id: int) -> None:
        """Leave out an offer that could not be rented, though searches may still list it."""
        self._gone[offer_id] = self._ctx.now()
        for shelf in self._shelves.values():
            shelf.ranking = None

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
                offers.appraise(offer, fleet.spec, self._ctx.stats, self._ctx.now())
                if offer
                else offers.NOT_LISTED
            )
        return found

    async def reconcile(self, name: str) -> timedelta | None:
        ctx = self._ctx
        fleet = ctx.store.get(ProvingFleet, name)
        if fleet is None or fleet.deleting:
            self._shelves.pop(name, None)
            return None
        shelf = self._shelf(fleet)
        now = ctx.now()
        if shelf.tried_at and now < (due := shelf.tried_at + self._pause(shelf)):
            return due - now
        wanted = shelf.wanted or shelf.searched_at is None
        # A fleet that sits at its cap all day must leave the reserve of rows to real launches.
        hopeful = shelf.urgent or shelf.searched_at is None or shelf.fruitless < _HOPEFUL_SEARCHES
        shelf.tried_at = now
        shelf.fruitless += wanted
        try:
            found = await self._search(shelf.queries, wanted and hopeful)
            if wanted and not found:
                found = await self._search([offers.loose_query(fleet.spec)], hopeful)
        except VastError as error:
            log.warning("the search for fleet %s failed: %s", name, error)
            shelf.trouble = explain(error)
        else:
            ctx.forget_knowledge()  # Failures lapse with no write to say so.
            self._gone = {id_: at for id_, at in self._gone.items() if now - at < _GONE_FOR}
            shelf.offers, shelf.searched_at, shelf.ranking, shelf.trouble = found, now, None, None
        shelf.wanted = False
        ctx.queues.fleets.enqueue(name)
        return _BACKGROUND

    def _pause(self, shelf: _Shelf) -> timedelta:
        if not shelf.wanted:
            return _BACKGROUND
        doubled: timedelta = self._ctx.poll * 2 ** min(shelf.fruitless, 12)
        # A search that failed spent no rows, so it can be repeated sooner.
        return min(doubled, self._ctx.poll * 4 if shelf.trouble else _LONGEST_PAUSE)

    def _shelf(self, fleet: ProvingFleet) -> _Shelf:
        queries, shelf = offers.queries(fleet.spec), self._shelves.get(fleet.name)
        if shelf is None or shelf.queries != queries:
            shelf = self._shelves[fleet.name] = _Shelf(queries)
        return shelf

    async def _search(self, queries: list[OfferQuery], for_launch: bool) -> dict[int, Offer]:
        search = self._ctx.vast.search
        return {
            row.id: row for each in queries for row in await search(each, for_launch=for_launch)
        }

    def _known(self, fleet: ProvingFleet, offer_id: int) -> bool:
        """Whether looking it up takes no call."""
        now, shelf = self._ctx.now(), self._shelves.get(fleet.name)
        fresh = shelf and shelf.searched_at and now - shelf.searched_at <= offers.FRESH_FOR
        seen = self._looked_up.get(offer_id)
        return (
            offer_id in self._gone
            or bool(shelf and fresh and offer_id in shelf.offers)
            or bool(seen and now - seen[0] < _LOOKUP_LIFE)
        )

    async def _look_up(self, fleet: ProvingFleet, offer_id: int) -> Offer | None:
        now, shelf = self._ctx.now(), self._shelves.get(fleet.name)
        if offer_id in self._gone:
            return None
        fresh = shelf and shelf.searched_at and now - shelf.searched_at <= offers.FRESH_FOR
        if shelf and fresh and offer_id in shelf.offers:
            return shelf.offers[offer_id]
        self._looked_up = {
            id_: seen for id_, seen in self._looked_up.items() if now - seen[0] < _LOOKUP_LIFE
        }
        if seen := self._looked_up.get(offer_id):
            return seen[1]
        query = OfferQuery(disk_gb=costs.disk_gb(fleet.spec), offer_id=offer_id, limit=1)
        offer = next(iter(await self._ctx.vast.search(query, for_launch=True)), None)
        self._looked_up[offer_id] = now, offer
        return offer
