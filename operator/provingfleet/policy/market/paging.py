"""Reads past offers that are of no use. vast.ai has no paging, so each query narrows the last."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

from provingfleet.api.fleet_spec import FleetSpec
from provingfleet.api.vast import Offer, OfferKey, OfferQuery
from provingfleet.policy.market import offers

ENOUGH = 8
"""With this many usable offers, a query is read no further."""

_PRICE_STEP = 1e-6
_MOST_ROWS = 512
_MOST_BARRED = 1000


class _Method(IntEnum):
    """Ways to ask for the next page. A server that ignores a filter defeats some of them."""

    PRICE_AND_MACHINES = 0
    """From the last price on, without the machines that were seen at that price."""
    PRICE = 1
    MACHINES = 2
    MORE_ROWS = 3


@dataclass(frozen=True, slots=True)
class Cursor:
    """How far a query has been read."""

    method: _Method = _Method.PRICE_AND_MACHINES
    price: float = 0
    machines: frozenset[int] = frozenset()
    """Those that the next page leaves out."""


class Search:
    """One search of the market for a fleet: send `query`, and `take` the reply, until it is None.

    Each of the fleet's queries gets its first page, and all share `extra_pages` more. Where those
    run out, `bookmarks` lets the next search go on, so that no offer lies too deep to be found.
    """

    def __init__(
        self,
        spec: FleetSpec,
        usable: Callable[[Offer], bool],
        *,
        barred: Collection[int],
        extra_pages: int,
        enough: int = ENOUGH,
        bookmarks: Mapping[OfferQuery, Cursor] | None = None,
        loosen: bool = True,
    ) -> None:
        """With `loosen`, a search that gets no row at all is repeated without filters."""
        self.found: dict[OfferKey, Offer] = {}
        self.bookmarks = dict(bookmarks or {})
        self._usable, self._enough, self._extra_pages = usable, enough, extra_pages
        self._barred = frozenset(sorted(barred)[:_MOST_BARRED])
        self._queries = offers.queries(spec)
        self._loose = replace(offers.loose_query(spec), limit=64) if loosen else None
        self._cursor: Cursor | None = None
        self._fruitful: Cursor | None = None
        """The first of the later pages that held a usable offer."""
        self._seen: dict[int, Offer] = {}
        self._count = 0

    @property
    def query(self) -> OfferQuery | None:
        if not self._queries:
            return None
        first, cursor = self._queries[0], self._cursor
        if cursor is None:
            return first
        machines = tuple(sorted(cursor.machines | self._barred))
        match cursor.method:
            case _Method.PRICE_AND_MACHINES:
                price = cursor.price - _PRICE_STEP
                return replace(first, min_dollars_per_hour=price, exclude_machines=machines)
            case _Method.PRICE:
                return replace(first, min_dollars_per_hour=cursor.price + _PRICE_STEP)
            case _Method.MACHINES:
                return replace(first, exclude_machines=machines)
            case _Method.MORE_ROWS:
                return replace(first, limit=_MOST_ROWS)

    @property
    def on_first_page(self) -> bool:
        return self._cursor is None

    def take(self, rows: Sequence[Offer]) -> None:
        first, cursor = self._queries[0], self._cursor
        new = [each for each in rows if each.id not in self._seen]
        self._seen |= {each.id: each for each in new}
        self.found |= {each.key: each for each in rows}
        usable = sum(map(self._usable, new))
        self._count += usable
        if usable and cursor and self._fruitful is None:
            self._fruitful = cursor
        # The client drops rows that it cannot read, so a full page may look a little short.
        if self._count >= self._enough or len(rows) < first.limit / 2:
            self._go_to(None)
        elif cursor is None:
            self._go_to(self.bookmarks.get(first) or self._after(Cursor()))
        elif len(new) < len(rows) / 2 or cursor.method == _Method.MORE_ROWS:
            self.refused()
        else:
            self._go_to(self._after(cursor))

    def refused(self) -> None:
        """The server did not honour the query for a later page, so ask in another way."""
        cursor = self._cursor
        if cursor is None or cursor.method == _Method.MORE_ROWS:
            self._go_to(None)
        else:
            self._go_to(self._after(replace(cursor, method=_Method(cursor.method + 1))))

    def _after(self, cursor: Cursor) -> Cursor:
        """The cursor, moved past all that has been seen."""
        disk = self._queries[0].disk_gb
        seen = [(each.dollars_per_hour(disk), each.machine_id) for each in self._seen.values()]
        top = max(cursor.price, *(price for price, _ in seen))
        # Leaving a machine out hides its dearer slices too, so as few as possible are left out.
        floor = 0 if cursor.method == _Method.MACHINES else top - _PRICE_STEP
        kept = cursor.machines if cursor.price >= floor else frozenset()
        return Cursor(cursor.method, top, kept | {id_ for price, id_ in seen if price >= floor})

    def _go_to(self, cursor: Cursor | None) -> None:
        """None ends the present query."""
        if cursor and self._extra_pages > 0:
            self._cursor, self._extra_pages = cursor, self._extra_pages - 1
            return
        first = self._queries.pop(0)
        was_deep = self.bookmarks.pop(first, None) is not None
        if bookmark := (self._fruitful if was_deep or cursor else None) or cursor:
            self.bookmarks[first] = bookmark
        if not (self._queries or self.found) and self._loose:
            self._queries, self._loose = [self._loose], None
        self._start()

    def _start(self) -> None:
        self._cursor, self._fruitful, self._seen, self._count = None, None, {}, 0
