"""`kubectl proving bill`."""

import math
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Annotated

import typer

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.fleet_spec import CurioSource
from provingfleet.api.history import Record
from provingfleet.api.instance import VastInstance
from provingfleet.cli.access import DsnFile, Installation, open_vast, read_dsn, read_dsn_file
from provingfleet.cli.bill_report import By, Report
from provingfleet.cli.output import CommandError, ReportFormat, ReportOutput, note
from provingfleet.cli.period import Since, Until, since_option
from provingfleet.cli.plugin.revenue import earnings_text, read_earnings
from provingfleet.cli.plugin.session import FleetName, Session
from provingfleet.clients.cluster import ClusterError
from provingfleet.clients.history import read_history
from provingfleet.policy.cost.bill import (
    Line,
    Period,
    by_fleet,
    installation_in,
    itemize,
    with_proofs,
)
from provingfleet.policy.history.proofs import tallies
from provingfleet.policy.history.record import utc_day
from provingfleet.policy.history.rentals import lives

_DAY = timedelta(days=1)
_LONGEST = timedelta(days=10_000)
_SPREAD = (
    "vast.ai gave some amounts for several days together. Each is spread evenly over its days."
)


async def command(
    session: Session,
    fleet: FleetName = None,
    since: Annotated[
        Since | None, since_option("The first UTC day, or 7d for the last 7; by default, the 1st.")
    ] = None,
    until: Until = None,
    by: Annotated[
        By | None, typer.Option(help="What the rows are; by default, days and rentals.")
    ] = None,
    installation: Installation = None,
    dsn_file: DsnFile = None,
    output: ReportOutput = ReportFormat.TEXT,
) -> None:
    """Show a period's charges by fleet, day, machine and rental, with the real $/proof.

    The charges are vast.ai's own, so it needs VAST_API_KEY. Proofs, hours and endings come from
    the history. With --installation it works without a cluster too.
    """
    now = session.now()
    period = _period(since, until, now)
    notes: list[str] = []
    fleets: list[ProvingFleet] = []
    instances: list[VastInstance] = []
    records: list[Record] = []
    try:
        fleets, instances = await session.all(ProvingFleet), await session.all(VastInstance)
    except ClusterError as error:
        if installation is None:
            raise CommandError(f"{error} To do without the cluster, pass --installation.") from None
        notes.append(f"Rentals are assigned by their labels alone, since: {error}")
    else:
        try:
            records = await read_history(await session.cluster(), period.first)
        except ClusterError as error:
            notes.append(f"Rentals that have ended may have their cost alone, since {error}")
    async with open_vast("the scope billing_read") as vast:
        charges = await vast.charges(period.start, period.end - timedelta(seconds=1))
    known = lives(records, instances)
    installation = installation or installation_in(charges, known, instances)
    installation = installation or (await session.cluster()).namespace
    lines = itemize(charges, installation, known, period, now)
    if fleet:
        lines = [each for each in lines if each.fleet == fleet]
        if not lines and fleet not in [each.name for each in fleets]:
            raise CommandError(f"there is no fleet {fleet}, and no charge bears its name.")
    if by in (None, By.DAY) and any(each.spread for each in lines if each.fleet):
        notes.append(_SPREAD)
    in_curio = await _ask_curio(session, fleets, lines, period, dsn_file, notes)
    lines = with_proofs(lines, period, tallies(records, instances), in_curio)
    costs = {name: cost.total for name, cost in by_fleet(lines).items()}
    billed = [each for each in fleets if fleet in (None, each.name)]
    earned = await read_earnings(
        session, billed, costs, (period.start, period.end), dsn_file, notes
    )
    report = Report(period, installation, lines, notes)
    remarks = [f"Note: {each}" for each in notes]
    if output == ReportFormat.CSV:
        typer.echo(report.csv(by), nl=False)
        for each in remarks:
            note(each)
        return
    data = report.data() | {"revenue": [each.data() for each in earned]}
    session.emit(
        data, [*report.text(by), *earnings_text(earned), *(["", *remarks] if notes else [])]
    )


def _period(since: Since | None, until: datetime | None, now: datetime) -> Period:
    last = min(until.date(), utc_day(now)) if until else utc_day(now)
    first = since.value if since else last.replace(day=1)
    if isinstance(first, timedelta):
        first = date.fromordinal(max(1, last.toordinal() + 1 - max(1, math.ceil(first / _DAY))))
    if first > last:
        raise CommandError(f"--since must not be after the period's last day, {last}.")
    return Period(date.fromordinal(max(first.toordinal(), last.toordinal() - _LONGEST.days)), last)


async def _ask_curio(
    session: Session,
    fleets: Sequence[ProvingFleet],
    lines: Sequence[Line],
    period: Period,
    dsn_file: Path | None,
    notes: list[str],
) -> dict[int, dict[date, int]]:
    """Ask about the rentals that the operator has not counted, or with a DSN file about all."""
    sources = {each.name: each.spec.demand.curio for each in fleets}
    open_lines = [each for each in lines if each.fleet and (dsn_file or not each.life.counted)]
    found: dict[int, dict[date, int]] = {}
    for name in dict.fromkeys(each.fleet or "" for each in open_lines):
        ids = [each.vast_id for each in open_lines if each.fleet == name]
        try:
            found |= await _proofs(session, sources.get(name), dsn_file, ids, period)
        except (CommandError, ClusterError) as error:
            if any(each.life.counted for each in lines if each.fleet == name):
                notes.append(f"Fleet {name} has rentals whose proofs may be missing: {error}")
            else:
                notes.append(f"Fleet {name} has its cost alone, and no $/proof: {error}")
    return found


async def _proofs(
    session: Session,
    source: CurioSource | None,
    dsn_file: Path | None,
    vast_ids: list[int],
    period: Period,
) -> dict[int, dict[date, int]]:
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
        return await count_proofs(dsn, schema, vast_ids, period.start, period.end)
    except CurioError as error:
        raise CommandError(f"{error} From here, --dsn-file can name another address.") from None
