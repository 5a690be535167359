"""`kubectl proving history`."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Annotated

import typer

from provingfleet.api.grant import Choice, Reason
from provingfleet.api.history import MAX_WHY, Record, RecordKind
from provingfleet.api.instance import VastInstance
from provingfleet.api.text import one_line
from provingfleet.api.units import roughly
from provingfleet.cli.output import CommandError, ReportFormat, ReportOutput, as_csv, dollars, table
from provingfleet.cli.period import Since, Until, since_option
from provingfleet.cli.plugin.names import bare
from provingfleet.cli.plugin.session import FleetName, Session
from provingfleet.clients.history import read_history
from provingfleet.policy.history.record import midnight, utc_day

_USUAL = timedelta(days=7)
# The first is what the bill is made from, and the second is where other records get their user.
_ON_REQUEST = (RecordKind.PROOFS, RecordKind.REQUEST)
_KINDS = {each.lower() for each in (*RecordKind, Reason.OVERRIDE)}
_CSV_COLUMNS = (
    *("at", "kind", "fleet", "instance", "vastId", "by", "claimed", "reason", "why", "gpu"),
    *("machineId", "dollarsPerHour", "rank", "runnerUpOfferId", "proofs", "key"),
)
_CLAIMED = "A name with ? is from an annotation that any editor can write, and is not proof."


async def command(
    session: Session,
    fleet: FleetName = None,
    since: Annotated[Since | None, since_option("How far back; by default, 7d.")] = None,
    until: Until = None,
    instance: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this VastInstance or vast.ai id.")
    ] = None,
    kind: Annotated[
        list[str] | None, typer.Option(help="Only this kind, such as Launch, Halt or Override.")
    ] = None,
    output: ReportOutput = ReportFormat.TEXT,
) -> None:
    """Show what happened, who did it and why, also for fleets that are gone."""
    kinds = {word.strip().lower() for each in kind or () for word in each.split(",")}
    if unknown := sorted(kinds - _KINDS):
        choices = ", ".join((*RecordKind, Reason.OVERRIDE))
        raise CommandError(f"--kind {unknown[0]} is not one of: {choices}.")
    instance = instance and bare(VastInstance, instance)
    start, end = _span(since, until, session.now())
    records = await read_history(await session.cluster(), utc_day(start), utc_day(end))
    found = [
        each
        for each in records
        if start <= each.at
        and (until is None or each.at < end)
        and (fleet in (None, each.fleet) or each.kind == RecordKind.GAP)
        and instance in (None, each.instance, str(each.vast_id))
        and _is_of(each, kinds)
    ]
    if output == ReportFormat.CSV:
        typer.echo(as_csv(_CSV_COLUMNS, map(_flat, found)), nl=False)
        return
    data = {"since": start, "until": end, "records": [each.to_json() for each in found]}
    session.emit(
        data, _lines(found) if found else [f"There is no record since {_time(start)} UTC."]
    )


def _span(since: Since | None, until: datetime | None, now: datetime) -> tuple[datetime, datetime]:
    end = now
    if until and until.date() < utc_day(now):
        end = midnight(until.date()) + timedelta(days=1)
    back = since.value if since else _USUAL
    if isinstance(back, timedelta):
        return end - min(back, end - datetime.min.replace(tzinfo=UTC)), end
    if midnight(back) > end:
        raise CommandError("--since must not be after --until, or after today.")
    return midnight(back), end


def _is_of(record: Record, kinds: set[str]) -> bool:
    if not kinds:
        return record.kind not in _ON_REQUEST
    override = record.reason == Reason.OVERRIDE and record.kind != RecordKind.END
    return record.kind.lower() in kinds or (override and Reason.OVERRIDE.lower() in kinds)


def _lines(records: Sequence[Record]) -> Iterator[str]:
    rows = [
        (
            _time(each.at),
            each.kind,
            each.fleet,
            each.instance,
            each.vast_id,
            each.by and each.by + ("?" if each.claimed else ""),
            "WHY",
        )
        for each in records
    ]
    header, *starts = table(
        ("TIME (UTC)", "KIND", "FLEET", "INSTANCE", "VAST-ID", "BY", "WHY"), rows
    )
    yield header
    for start, each in zip(starts, records, strict=True):  # A cell would cut the reason short.
        yield (start.removesuffix("WHY") + one_line(_story(each), 2 * MAX_WHY)).rstrip()
    if any(each.claimed for each in records):
        yield from ("", _CLAIMED)


def _time(at: datetime) -> str:
    return f"{at.astimezone(UTC):%Y-%m-%d %H:%M:%S}"


def _story(record: Record) -> str:
    reason, why = record.reason, record.why
    parts = [why if reason and why and reason in why else ": ".join(filter(None, (reason, why)))]
    if record.kind == RecordKind.LAUNCH:
        price = dollars(record.dollars_per_hour, 3)
        how = "" if record.bid is None else ", as a bid"
        parts.append(f"{record.gpu} on machine {record.machine_id} at {price}/h{how}")
    if record.choice:
        parts.append(_choice(record.choice))
    if record.since:
        what = "paused" if record.kind == RecordKind.RETURN else "held"
        parts.append(f"{what} for {roughly(record.at - record.since)}")
    if record.proofs is not None:
        parts.append(f"{record.proofs:,} proofs")
    *earlier, last = [each for each in parts if each] or [""]
    return "; ".join([*(each.removesuffix(".") for each in earlier), last])


def _choice(choice: Choice) -> str:
    text = f"rank {choice.rank} of {choice.of} at {dollars(choice.dollars_per_proof, 4)} a proof"
    if other := choice.runner_up:
        cost = dollars(other.dollars_per_proof, 4)
        text += f"; runner-up offer {other.offer_id}, {other.gpu} at {cost}"
    return text


def _flat(record: Record) -> dict[str, object]:
    choice = record.choice
    other = choice.runner_up if choice else None
    ranked = {"rank": choice and choice.rank, "runnerUpOfferId": other and other.offer_id}
    return record.to_json() | ranked
