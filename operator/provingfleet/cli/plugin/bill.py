"""`kubectl proving bill`."""

import csv
import io
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.fleet_spec import CurioSource
from provingfleet.api.instance import VastInstance
from provingfleet.api.text import one_line
from provingfleet.cli.access import DsnFile, Installation, open_vast, read_dsn, read_dsn_file
from provingfleet.cli.output import CommandError, dollars, note, table
from provingfleet.cli.plugin.session import FleetName, Session
from provingfleet.clients.cluster import ClusterError
from provingfleet.policy.cost.bill import Cost, Line, by_fleet, itemize, total, with_proofs
from provingfleet.policy.instance.labels import parse_label

_DAY = timedelta(days=1)
_COSTS = ("GPU", "DISK", "TRAFFIC", "TOTAL", "PROOFS", "$/PROOF")
_CSV_COLUMNS = (
    *("fleet", "instance", "vastId", "label"),
    *("gpu", "disk", "traffic", "total", "proofs", "dollarsPerProof"),
)
_NOT_OURS = "(not ours)"
_LONGEST_LABEL = 1024


class BillFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    CSV = "csv"


def _day(text: str) -> Any:
    return typer.Option(formats=["%Y-%m-%d"], metavar="YYYY-MM-DD", help=text)


async def command(
    session: Session,
    fleet: FleetName = None,
    since: Annotated[datetime | None, _day("The first UTC day; by default, of that month.")] = None,
    until: Annotated[datetime | None, _day("The last UTC day; by default, today.")] = None,
    installation: Installation = None,
    dsn_file: DsnFile = None,
    output: Annotated[
        BillFormat, typer.Option("--output", "-o", help="How to print the result.")
    ] = BillFormat.TEXT,
) -> None:
    """Show a period's charges by fleet and rental, with all-in $/proof.

    The charges are vast.ai's own, so it needs VAST_API_KEY. Proofs come from Curio's history.
    With --installation it works without a cluster too.
    """
    start, end = _period(since, until, session.now())
    notes: list[str] = []
    fleets: list[ProvingFleet] = []
    instances: list[VastInstance] = []
    try:
        fleets, instances = await session.all(ProvingFleet), await session.all(VastInstance)
    except ClusterError as error:
        if installation is None:
            raise CommandError(f"{error} To do without the cluster, pass --installation.") from None
        notes.append(f"Rentals are assigned by their labels alone, since: {error}")
    installation = installation or _installation(instances) or (await session.cluster()).namespace
    async with open_vast("the scope billing_read") as vast:
        charges = await vast.charges(start, end - timedelta(seconds=1))
    lines = itemize(charges, installation, instances)
    if fleet:
        lines = [each for each in lines if each.fleet == fleet]
        if not lines and fleet not in [each.name for each in fleets]:
            raise CommandError(f"there is no fleet {fleet}, and no charge bears its name.")
    sources = {each.name: each.spec.demand.curio for each in fleets}
    proofs: dict[int, int] = {}
    for name in filter(None, by_fleet(lines)):
        ids = [each.vast_id for each in lines if each.fleet == name]
        try:
            proofs |= await _proofs(session, sources.get(name), dsn_file, ids, start, end)
        except (CommandError, ClusterError) as error:
            notes.append(f"Fleet {name} has its cost alone, and no $/proof: {error}")
    lines = with_proofs(lines, proofs)
    remarks = [f"Note: {each}" for each in notes]
    first, last = start.date(), (end - _DAY).date()
    if output == BillFormat.CSV:
        typer.echo(_csv(lines), nl=False)
        for each in remarks:
            note(each)
        return
    data = {
        "since": first,
        "until": last,
        "installation": installation,
        "total": _cost(total([each for each in lines if each.fleet])),
        "fleets": [{"fleet": name, **_cost(cost)} for name, cost in by_fleet(lines).items()],
        "rentals": [_rental(each) for each in lines],
        "notes": notes,
    }
    title = f"Charges from {first} to {last} (UTC), for installation {installation}"
    session.emit(data, [title, "", *_tables(lines), *(["", *remarks] if notes else [])])


def _period(
    since: datetime | None, until: datetime | None, now: datetime
) -> tuple[datetime, datetime]:
    """The period in whole days, as vast.ai bills. It ends at the midnight after the last day."""
    today = now.replace(hour=0, minute=0, second=0, microsecond=0)
    last = min(until.replace(tzinfo=UTC), today) if until else today
    first = since.replace(tzinfo=UTC) if since else last.replace(day=1)
    if first > last:
        raise CommandError(f"--since must not be after the period's last day, {last.date()}.")
    return first, last + _DAY


def _installation(instances: Sequence[VastInstance]) -> str | None:
    """Read the installation's id from the label that the operator puts on a fleet's rentals."""
    labels = (parse_label(each.status.label) for each in instances if each.spec.fleet)
    return next((each.installation for each in labels if each), None)


async def _proofs(
    session: Session,
    source: CurioSource | None,
    dsn_file: Path | None,
    vast_ids: list[int],
    start: datetime,
    end: datetime,
) -> dict[int, int]:
    from provingfleet.clients.curio import CurioError
    from provingfleet.clients.curio.history import count_proofs

    if dsn_file:
        dsn = read_dsn_file(dsn_file)
    elif source:
        dsn = await read_dsn(source, await session.cluster())
    else:
        raise CommandError("no spec.demand.curio names its database. Pass --dsn-file.")
    schema = source.search_path if source else CurioSource.model_fields["search_path"].default
    try:
        return await count_proofs(dsn, schema, vast_ids, start, end)
    except CurioError as error:
        raise CommandError(f"{error} From here, --dsn-file can name another address.") from None


def _cost(cost: Cost) -> dict[str, float | None]:
    return {
        "gpu": cost.gpu,
        "disk": cost.disk,
        "traffic": cost.traffic,
        "total": cost.total,
        "proofs": cost.proofs,
        "dollarsPerProof": cost.dollars_per_proof and round(cost.dollars_per_proof, 6),
    }


def _rental(line: Line) -> dict[str, object]:
    named = {"fleet": line.fleet, "instance": line.instance, "vastId": line.vast_id}
    return {**named, "label": line.label, **_cost(line.cost)}


def _tables(lines: Sequence[Line]) -> Iterator[str]:
    def cells(cost: Cost) -> list[object]:
        amounts = map(dollars, (cost.gpu, cost.disk, cost.traffic, cost.total))
        return [*amounts, cost.proofs, dollars(cost.dollars_per_proof, 4)]

    if not lines:
        yield "There are none."
        return
    sums = by_fleet(lines)
    rows = [(name, *cells(cost)) for name, cost in sums.items() if name]
    if len(rows) > 1:
        rows.append(("(all fleets)", *cells(total([each for each in lines if each.fleet]))))
    if None in sums:
        rows.append((_NOT_OURS, *cells(sums[None])))
    yield from (*table(("FLEET", *_COSTS), rows), "")
    rentals = [
        (each.fleet or _NOT_OURS, each.instance or each.label, each.vast_id, *cells(each.cost))
        for each in lines
    ]
    yield from table(("FLEET", "RENTAL", "VAST-ID", *_COSTS), rentals)


def _csv(lines: Sequence[Line]) -> str:
    def inert(value: object) -> object:
        """Escape a cell that begins like a formula, or a spreadsheet would run it."""
        if not isinstance(value, str):
            return value
        text = one_line(value, _LONGEST_LABEL)
        return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text

    text = io.StringIO()
    writer = csv.DictWriter(text, _CSV_COLUMNS, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writeheader()
    writer.writerows({key: inert(value) for key, value in _rental(each).items()} for each in lines)
    return text.getvalue()
