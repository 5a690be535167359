"""The endpoints that read many rows: the search, the listing and the charges."""

import json
import math
from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime, time, timedelta

from provingfleet.api.vast import Offer
from provingfleet.sandbox.vast import faults, rows
from provingfleet.sandbox.vast.auction import Auction
from provingfleet.sandbox.vast.market import Market
from provingfleet.sandbox.vast.messages import Request, Response, refusal, reply
from provingfleet.sandbox.vast.rentals import Rentals
from provingfleet.sandbox.vast.rows import Row

_DAY = timedelta(days=1)
_MOST_OFFERS = 512
_PAGE = 25
_COMPUTED = ("dph_total", "num_gpus")


class Search:
    def __init__(
        self, rentals: Rentals, auction: Auction, market: Market, daily_rows: int | None
    ) -> None:
        self._rentals, self._auction = rentals, auction
        self.market = market
        self.daily_rows = daily_rows
        self.most_rows = _MOST_OFFERS
        self.ignored: frozenset[tuple[str, str]] = frozenset()
        """Filters that have no effect, each as a column and an operator."""
        self.rows_by_day: Counter[datetime] = Counter()
        """It counts the rows asked for, in case vast.ai counts those and not the rows sent."""

    def on_offer(self, interruptible: bool = False) -> list[Offer]:
        """A machine that a rival holds takes no bid, and can still be rented on demand."""
        listed = self.unrented(interruptible)
        if not interruptible:
            return listed
        return [each for each in listed if not self._auction.is_taken(each.machine_id)]

    def unrented(self, interruptible: bool) -> list[Offer]:
        """A rented machine lists no slice, since vast.ai does not say which slices overlap."""
        rented = {each.offer.machine_id for each in self._rentals.live.values()}
        now = self._rentals.clock.now()
        return [
            each
            for each in self.market.offers(now)
            if each.interruptible == interruptible
            and each.machine_id not in rented
            and (each.ends_at is None or each.ends_at > now)
        ]

    def answer(self, request: Request, fault: str | None) -> Response:
        body, now = request.json(), self._rentals.clock.now()
        limit, today = min(max(int(body.get("limit", 64)), 0), _MOST_OFFERS), _midnight(now)
        if self.daily_rows is not None and self.rows_by_day[today] + limit > self.daily_rows:
            seconds = math.ceil((today + _DAY - now).total_seconds())
            return faults.quota_exhausted(seconds, self.daily_rows)
        self.rows_by_day[today] += limit
        disk_gb = float(body.get("allocated_storage", 8))
        listed = self.on_offer(body.get("type") in ("bid", "interruptible"))
        found = [rows.offer_row(each, disk_gb) for each in listed]
        filters = {
            name: {op: given for op, given in value.items() if (name, op) not in self.ignored}
            for name, value in body.items()
            if isinstance(value, dict)
        }
        if "duration" in filters:
            found = [rows.with_duration(row, now.timestamp()) for row in found]
        if "id" in filters or ("cuda_max_good" in filters and "compute_cap" not in filters):
            found = []  # Both have been seen to miss offers that match.
        if fault != "filters_ignored":
            found = rows.select(found, filters)
        found = rows.ordered(found, body.get("order", []))[: min(limit, self.most_rows)]
        found = [rows.with_duration(row, now.timestamp()) for row in found]
        if fault == "odd_rows" and found:
            odd = ({"dph_base": None}, {"gpu_ram": "n/a"}, {"id": None}, {"rentable": False})
            found = [found[0] | {"id": 999_999_999} | each for each in odd] + found
        return reply({"offers": found})


class Listing:
    """Keeps its rows and pages until something changes, since it is polled all day."""

    def __init__(self, rentals: Rentals) -> None:
        self._rentals = rentals
        self._version = -1
        self._rows: list[Row] = []
        self._pages: dict[str, Response] = {}
        self._unselectable: frozenset[str] = frozenset()

    def set_unselectable(self, columns: Iterable[str]) -> None:
        self._unselectable, self._pages = frozenset(columns), {}

    def answer(self, request: Request) -> Response:
        if self._version != self._rentals.version:
            self._version, self._pages = self._rentals.version, {}
            self._rows = [rows.rental_row(each) for each in self._rentals.listed.values()]
        if page := self._pages.get(request.target):
            return page
        query = request.query
        columns = json.loads(query.get("select_cols", '["*"]'))
        page = self._page(query, columns)
        if "*" not in columns and "duration" not in columns:
            self._pages[request.target] = page
        return page

    def _page(self, query: dict[str, str], columns: list[str]) -> Response:
        filters = json.loads(query.get("select_filters", "{}"))
        if computed := next((name for name in _COMPUTED if name in filters), None):
            raise ValueError(f"Error in query parameters: {computed} is not a valid search key")
        token = query.get("after_token", "after-0")
        if not token.removeprefix("after-").isdecimal():
            return refusal(400, "invalid_token", "Invalid pagination token")
        # Pages go by id, whatever order is asked for.
        matching = rows.ordered(rows.select(self._rows, filters), [])
        after = int(token.removeprefix("after-"))
        rest = [row for row in matching if row["id"] > after]
        limit = int(query.get("limit", _PAGE))
        now = self._rentals.clock.now().timestamp()
        page = [
            rows.with_duration(row, now) for row in rest[: min(limit, _PAGE) if limit > 0 else 5]
        ]
        body = {
            "success": True,
            "instances": page if "*" in columns else [self._selected(row, columns) for row in page],
            "instances_found": len(page),
            "total_instances": len(matching),
            # Of this page alone, to keep 1,000 labels out of each of 40 pages.
            "label_counts": Counter(row["label"] or "" for row in page),
            "next_token": f"after-{page[-1]['id']}" if len(rest) > len(page) else None,
        }
        return reply(body)

    def _selected(self, row: Row, columns: list[str]) -> Row:
        return {name: None if name in self._unselectable else row.get(name) for name in columns}


def charges(rentals: Rentals, request: Request) -> Response:
    """A row for each rental and day."""
    query = request.query
    days = json.loads(query.get("select_filters", "{}")).get("day")
    if not days:
        return reply({"success": False, "msg": "A range of days is required."}, 400)
    first, last = (datetime.fromtimestamp(days[end], UTC) for end in ("gte", "lte"))
    found = []
    for rental in rentals.all.values():
        day = _midnight(max(first, rental.created_at))
        while day <= min(last, rental.destroyed_at or rentals.clock.now()):
            bill = rentals.books.bill(rental.id, day, day + _DAY)
            parts = {"gpu": bill.gpu, "disk": bill.disk, "bwd": bill.traffic}
            row = {
                "start": day.timestamp(),
                "end": (day + _DAY).timestamp(),
                "type": "instance",
                "source": f"instance-{rental.id}",
                "amount": round(bill.total, 3),
                "metadata": {"label": rental.label} if rental.label else {},
                "items": [{"type": name, "amount": round(cost, 3)} for name, cost in parts.items()],
            }
            found.append(row)
            day += _DAY
    start = int(query.get("after_token", 0))
    end = start + min(int(query.get("limit", 100)), 500)
    page, token = found[start:end], str(end) if end < len(found) else None
    body = {"count": len(page), "total": len(found), "next_token": token, "results": page}
    return reply({"success": True} | body)


def _midnight(at: datetime) -> datetime:
    return datetime.combine(at.astimezone(UTC), time(), UTC)
