"""Charges worked out from the history, for a reader who has no vast.ai key."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta

from provingfleet.api.history import Record, RecordKind
from provingfleet.api.instance import VastInstance
from provingfleet.api.vast import Charge
from provingfleet.policy.cost.bill import Period
from provingfleet.policy.history.rentals import Life

_HOUR = timedelta(hours=1)
_PAUSES = RecordKind.STOP, RecordKind.INTERRUPT
_STARTS = RecordKind.RESUME, RecordKind.RETURN


def estimated_charges(
    lives: Mapping[int, Life],
    records: Sequence[Record],
    instances: Iterable[VastInstance],
    period: Period,
    now: datetime,
) -> tuple[list[Charge], int]:
    """Each rental's price for the hours that it ran, and how many rentals have no known price.

    `records` are the oldest first. Only the totals are known, and not their parts.
    """
    prices = {e.vast_id: e.dollars_per_hour for e in records if e.kind == RecordKind.LAUNCH}
    prices |= {e.vast_id: e.status.machine.dollars_per_hour for e in instances if e.status.machine}
    switches: dict[int | None, list[Record]] = {}
    for each in records:
        if each.kind in (*_PAUSES, *_STARTS):
            switches.setdefault(each.vast_id, []).append(each)
    charges, unpriced = [], 0
    for vast_id, life in lives.items():
        if not (life.fleet and life.hours(period.start, min(period.end, now))):
            continue
        if (price := prices.get(vast_id)) is None:
            unpriced += 1
            continue
        spans, rows = list(_running(life, switches.get(vast_id, ()), now)), []
        for day in (Period(each, each) for each in period.days()):
            if life.hours(day.start, min(day.end, now)):
                hours = sum(max(0, (min(b, day.end) - max(a, day.start)) / _HOUR) for a, b in spans)
                rows.append(_charge(vast_id, price * hours, day))
        charges.append(_charge(vast_id, sum(each.total for each in rows), period, tuple(rows)))
    return charges, unpriced


def _running(
    life: Life, switches: Iterable[Record], now: datetime
) -> Iterator[tuple[datetime, datetime]]:
    since = life.since
    for each in switches:
        if each.kind in _STARTS:
            since = since or each.at
        elif since:
            yield since, each.at
            since = None
    if since:
        yield since, life.until or now


def _charge(vast_id: int, dollars: float, period: Period, rows: tuple[Charge, ...] = ()) -> Charge:
    return Charge(
        vast_id=vast_id,
        label=None,
        gpu=0,
        disk=0,
        traffic=0,
        total=dollars,
        rows=rows,
        start=period.start,
        end=period.end,
    )
