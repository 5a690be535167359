"""Sends searches to vast.ai one at a time, and lets fleets share the pages that come back."""

import asyncio
from collections import deque
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta

from provingfleet.api.vast import Offer, OfferKey, OfferQuery
from provingfleet.clients.clock import Clock
from provingfleet.clients.vast import RejectedError, UnavailableError, Vast, VastError
from provingfleet.policy.market.paging import Search

_HOUR = timedelta(hours=1)
# More rows than this in an hour would use up the day's quota within the morning.
_BUSY_ROWS = 3000


@dataclass(frozen=True, slots=True)
class Found:
    offers: dict[OfferKey, Offer]
    at: datetime
    """When the oldest of its pages was asked for."""
    rows: int = 0
    """What it took from the quota."""


@dataclass(kw_only=True)
class Searches:
    clock: Clock
    vast: Vast

    def __post_init__(self) -> None:
        self.turn = asyncio.Lock()
        """Held for a whole search, so that the next one can use its pages."""
        self._pages: dict[OfferQuery, tuple[datetime, list[Offer]]] = {}
        self._spent: deque[tuple[datetime, int]] = deque()

    @property
    def busy(self) -> bool:
        now = self.clock.now()
        return sum(rows for at, rows in self._spent if abs(now - at) < _HOUR) > _BUSY_ROWS

    def time_to_afford(self, rows: float) -> timedelta:
        """How long that many rows must last, if the rest of the quota is to outlast the day."""
        now = self.clock.now().astimezone(UTC)
        rest = datetime.combine(now, time(), UTC) + timedelta(days=1) - now + _HOUR
        return rest * min(1, rows / max(1, self.vast.search_rows_left))

    def seen_since(self, since: datetime) -> Found:
        """The offers of all pages since then, whoever asked for them."""
        now = self.clock.now()
        pages = [page for page in self._pages.values() if since < page[0] <= now]
        oldest = min((at for at, _ in pages), default=now)
        return Found({each.key: each for _, rows in pages for each in rows}, oldest)

    async def run(self, search: Search, *, since: datetime, for_launch: bool) -> Found:
        """Pages that were read after `since` are not asked for again."""
        oldest, spent = self.clock.now(), 0
        self._forget(oldest)
        while query := search.query:
            page = self._pages.get(query)
            if page is None or page[0] <= since:
                try:
                    page = await self._read(query, for_launch)
                except VastError as error:
                    if search.on_first_page:
                        raise
                    if isinstance(error, RejectedError | UnavailableError):
                        search.refused()
                        continue
                    break  # The pages so far are still good to rent from.
                spent += query.limit
            oldest = min(oldest, page[0])
            search.take(page[1])
        return Found(search.found, oldest, spent)

    async def _read(self, query: OfferQuery, for_launch: bool) -> tuple[datetime, list[Offer]]:
        at = self.clock.now()
        page = self._pages[query] = at, await self.vast.search(query, for_launch=for_launch)
        self._spent.append((at, query.limit))
        return page

    def _forget(self, now: datetime) -> None:
        self._pages = {q: page for q, page in self._pages.items() if now - _HOUR < page[0] <= now}
        self._spent = deque(each for each in self._spent if now - _HOUR < each[0] <= now)
