"""The history's records, a page at a time."""

from collections import Counter

from provingfleet.advisor.actions import ActionError
from provingfleet.advisor.briefing import Row, row
from provingfleet.advisor.lookups.sources import Reading, when
from provingfleet.api.diagnosis import Verdict
from provingfleet.api.history import Record, RecordKind
from provingfleet.policy.cost.bill import Period

_PAGE = 30
_KINDS = [each for each in RecordKind if each not in (RecordKind.PROOFS, RecordKind.REQUEST)]
_PARTIAL = "Only what today's objects still show. Edits of the fleet and older events are missing."


async def history(
    reading: Reading, period: Period, instance: str | None, kind: str | None, page: int
) -> Row:
    kinds = [each for each in _KINDS if not kind or each.lower() == kind.lower()]
    if not kinds:
        raise ActionError(f"Give kind as one of: {', '.join(_KINDS)}.")
    found = [
        each
        for each in reversed(await reading.records(period.first, period.last))
        if each.kind in kinds
        and (reading.covers(each.fleet) or each.kind == RecordKind.GAP)
        and (not instance or instance in (each.instance, str(each.vast_id)))
        # Unless they are asked for, they would crowd out the rest.
        and (kind or instance or each.reason not in (Verdict.HEALTHY, Verdict.STARTING))
    ]
    reading.check_name(found)
    return row(
        since=period.first.isoformat(),
        until=period.last.isoformat(),
        note=None if reading.sources.history_pages else _PARTIAL,
        count=len(found),
        by_kind=dict(Counter(each.kind for each in found)),
        records=[_record(reading, each) for each in found[(page - 1) * _PAGE : page * _PAGE]],
        next_page=page + 1 if len(found) > page * _PAGE else None,
    )


def _record(reading: Reading, record: Record) -> Row:
    return row(
        at=when(record.at),
        kind=record.kind,
        fleet=None if reading.named else record.fleet,
        instance=record.instance,
        by=reading.data(record.by, 80),
        by_is_only_claimed=record.claimed,
        reason=record.reason,
        why=reading.data(record.why),
        machine_id=record.machine_id,
        gpu=reading.data(record.gpu, 40),
        dollars_per_hour=record.dollars_per_hour,
        rented=when(record.since),
        proofs=record.proofs,
    )
