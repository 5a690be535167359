"""Counts a rental's completed proofs by UTC day, whether Curio or the gateway tells of them."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import date, datetime, timedelta

from provingfleet.api.gateway import GatewayReport
from provingfleet.api.history import Record, RecordKind
from provingfleet.api.instance import InstanceStatus, VastInstance
from provingfleet.api.proofs import DayProofs, ProofCount
from provingfleet.policy.history.record import digest, midnight, record, utc_day

Tallies = dict[tuple[int, date], DayProofs]
"""By rental and day."""

COMPLETE = "Complete"
"""The reason of a Proofs record that only says that a rental's count is finished."""

# Curio's rows bear the worker's clock, so a day is counted again until it is this long past.
_LATE_ROWS = timedelta(hours=1)
# A rental is drained or dead for longer than this before it is known to be gone.
_LAST_COUNT = timedelta(minutes=1)
_DAY = timedelta(days=1)


def full_rate(status: InstanceStatus) -> float:
    """Proofs an hour while the machine has work. It holds for a stopped or failed one too."""
    estimate = status.machine.proofs_per_hour if status.machine else 0
    return status.measured_proofs_per_hour or status.benchmark_proofs_per_hour or estimate


def first_open_day(count: ProofCount) -> date:
    return utc_day(count.counted_at - _LATE_ROWS)


def is_final(status: InstanceStatus) -> bool:
    """Whether the rental has ended, and has been counted up to its end."""
    count, end = status.proofs, status.finished_at
    return count is not None and end is not None and count.counted_at >= end - _LAST_COUNT


def recounted(
    count: ProofCount, by_day: Mapping[date, int], rate: float, at: datetime
) -> ProofCount:
    """After a count of whole days up to `at`. Rows that were deleted from Curio lower no day."""
    known = {each.day: each.proofs for each in count.days}
    first = first_open_day(count)
    more = {day: max(0, n - known.get(day, 0)) for day, n in by_day.items() if day >= first}
    return _added(count, more, rate, at)


def from_gateway(
    count: ProofCount, vast_id: int, reports: Iterable[GatewayReport], rate: float, at: datetime
) -> ProofCount:
    """After a reading of the gateway. Each process counts from 0, and takes back a returned proof.

    It does not say when they were completed, so they are spread over the time since the last
    reading.
    """
    if at <= count.counted_at:
        return count
    sums, more = {}, 0
    for report in reports:
        before = count.gateway.get(report.process, 0)
        own = (each.completed for each in report.backends if each.vast_id == vast_id)
        sums[report.process] = next(own, before)
        more += sums[report.process] - before
    added = _added(count, _spread(more, count.counted_at, at), rate, at)
    return added.but(gateway={process: each for process, each in sums.items() if each})


def _spread(proofs: int, start: datetime, end: datetime) -> dict[date, int]:
    shares: dict[date, int] = {}
    day, given = utc_day(start), 0
    while proofs > 0 and day < utc_day(end):
        by_then = round(proofs * ((midnight(day + _DAY) - start) / (end - start)))
        shares[day], given, day = by_then - given, by_then, day + _DAY
    return shares | {utc_day(end): proofs - given}


def _added(count: ProofCount, more: Mapping[date, int], rate: float, at: datetime) -> ProofCount:
    days, total = {each.day: each for each in count.days}, count.total
    for day, proofs in more.items():
        old = days.get(day) or DayProofs(day=day, proofs=0, busy_hours=0)
        if proofs := max(proofs, -old.proofs):
            hours = max(0, round(old.busy_hours + (proofs / rate if rate else 0), 4))
            days[day], total = old.but(proofs=old.proofs + proofs, busy_hours=hours), total + proofs
    return count.but(total=total, days=[days[day] for day in sorted(days)], counted_at=at)


def to_store(count: ProofCount, stored: ProofCount | None) -> ProofCount:
    """Without the days that were closed in the stored count, and so are in the history."""
    first = first_open_day(stored) if stored else date.min
    return count.but(days=[each for each in count.days if each.day >= first])


def closed_days(instance: VastInstance) -> Iterator[Record]:
    """A record for each day whose count has ended. Of two for one day, the higher holds."""
    count = instance.status.proofs
    if count is None:
        return
    over = instance.finished or instance.spec.fleet is None
    for each in count.days:
        if over or each.day < first_open_day(count):
            key = digest(RecordKind.PROOFS, instance.vast_id, each.day, each.proofs)
            fields = {"key": key, "proofs": each.proofs, "busy_hours": each.busy_hours}
            yield record(RecordKind.PROOFS, instance, "", midnight(each.day), **fields)
    end = instance.status.finished_at
    if end and count.counted_at > end:  # Its End may have been recorded without a count.
        yield record(RecordKind.PROOFS, instance, "", end, reason=COMPLETE)


def tallies(records: Iterable[Record], instances: Iterable[VastInstance]) -> Tallies:
    """The history's closed days, with the days that the instances still hold."""
    found = [
        (r.vast_id, DayProofs(day=utc_day(r.at), proofs=r.proofs, busy_hours=r.busy_hours or 0))
        for r in records
        if r.kind == RecordKind.PROOFS and r.vast_id and r.proofs is not None
    ]
    for each in instances:
        if each.vast_id and each.status.proofs:
            found += [(each.vast_id, day) for day in each.status.proofs.days]
    found.sort(key=lambda each: each[1].proofs)
    return {(vast_id, each.day): each for vast_id, each in found}
