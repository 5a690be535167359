"""Dollars and proofs by day and by rental: vast.ai's charges, or else an estimate."""

from collections import Counter
from datetime import date, timedelta

from provingfleet.advisor.actions import ActionError
from provingfleet.advisor.briefing import Row, row
from provingfleet.advisor.lookups.sources import Reading, rounded, when
from provingfleet.api.history import RecordKind
from provingfleet.policy.budget import outlook
from provingfleet.policy.cost import bill as bills
from provingfleet.policy.cost.bill import Cost, Line, Period
from provingfleet.policy.cost.estimate import estimated_charges
from provingfleet.policy.history.proofs import tallies
from provingfleet.policy.history.record import utc_day
from provingfleet.policy.history.rentals import lives

_MOST_RENTALS = 15
_LAUNCHES_BEFORE = timedelta(days=31)
"""How far before the period a rental's price is looked for."""
_ESTIMATE = (
    "An estimate, from each rental's price and the hours that it ran. It leaves out traffic, such"
    " as each launch's download, and the disks of stopped rentals."
)


async def bill(reading: Reading, period: Period) -> Row:
    sources, instances, now = reading.sources, reading.every_instance, reading.now
    charges, source = None, _ESTIMATE
    try:
        charges = await sources.charges(period) if sources.charges else None
    except ActionError as error:
        source += f" vast.ai's charges were not read: {reading.hide(str(error))}"
    billed = charges is not None
    records = await reading.records(period.first if billed else period.first - _LAUNCHES_BEFORE)
    known = lives(records, instances)
    if charges is None:
        charges, unpriced = estimated_charges(known, records, instances, period, now)
        if unpriced:
            source += f" It leaves out {unpriced} rentals whose price is no longer known."
        if not sources.history_pages:
            source += " Rentals whose objects have been pruned are missing."
    installation = bills.installation_in(charges, known, instances) or sources.cluster.namespace
    lines = bills.itemize(charges, installation, known, period, now)
    lines = [each for each in lines if each.fleet and reading.covers(each.fleet)]
    reading.check_name(lines)
    lines = bills.with_proofs(lines, period, tallies(records, instances), {})
    lines.sort(key=lambda each: -each.cost.total)
    launches = Counter(
        utc_day(each.at)
        for each in records
        if each.kind == RecordKind.LAUNCH and reading.covers(each.fleet)
    )
    by_fleet = bills.by_fleet(lines)
    return row(
        source="vast.ai's own charges." if billed else source,
        note="vast.ai gave some amounts for several days together, and they are spread evenly."
        if any(each.spread for each in lines)
        else None,
        since=period.first.isoformat(),
        until=period.last.isoformat(),
        total=_cost(bills.total(lines), billed),
        fleets=[{"fleet": name, **_cost(each, billed)} for name, each in by_fleet.items()]
        if len(by_fleet) > 1
        else None,
        days=_days(bills.by_day(lines, period), launches, utc_day(now), billed),
        rental_count=len(lines),
        dearest_rentals=[_rental(reading, each, billed) for each in lines[:_MOST_RENTALS]],
        this_month_by_the_operators_count=[
            row(
                fleet=each.name,
                dollars=round((month := outlook.of_fleet(each, now)).spent, 2),
                forecast_dollars=round(month.forecast, 2),
            )
            for each in reading.every_fleet
            if reading.covers(each.name)
        ],
    )


def _days(days: dict[date, Cost], launches: Counter[date], today: date, billed: bool) -> list[Row]:
    """From the first day that cost anything. With differences, so that no model must subtract."""
    rows: list[Row] = []
    for day, cost in days.items():
        if rows or cost.total:
            before = rows[-1]["dollars"] if rows else None
            more = None if before is None else round(cost.total - before, 2)
            shown = row(
                day=f"{day:%A %Y-%m-%d}",
                not_over=day == today or None,
                **_cost(cost, billed),
                launches=launches[day],
                dollars_more_than_day_before=more,
                that_is=f"{more / before:+.0%}" if before and more is not None else None,
            )
            rows.append(shown)
    return rows


def _cost(cost: Cost, billed: bool) -> Row:
    parts = {"gpu": cost.gpu, "disk": cost.disk, "traffic": cost.traffic} if billed else {}
    return row(
        dollars=round(cost.total, 2),
        **{f"{name}_dollars": round(amount, 2) for name, amount in parts.items()},
        proofs=cost.proofs,
        dollars_per_proof=rounded(cost.dollars_per_proof, 5),
        rental_hours=rounded(cost.hours, 1),
        time_used=None if cost.utilisation is None else f"{cost.utilisation:.0%}",
    )


def _rental(reading: Reading, line: Line, billed: bool) -> Row:
    life = line.life
    return row(
        instance=line.instance,
        machine_id=life.machine_id,
        gpu=reading.data(life.gpu, 40),
        **_cost(line.cost, billed),
        rented=when(life.since),
        ended=when(life.until),
        reason=life.ended,
        why=reading.data(life.why, 200),
    )
