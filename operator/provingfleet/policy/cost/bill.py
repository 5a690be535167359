"""vast.ai's charges, by rental, machine, fleet and day, against the proofs that they bought."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from typing import TypeVar

from provingfleet.api.fleet_spec import CapacityType
from provingfleet.api.instance import VastInstance
from provingfleet.api.proofs import DayProofs
from provingfleet.api.vast import Charge
from provingfleet.policy.history.proofs import Tallies
from provingfleet.policy.history.record import midnight, utc_day
from provingfleet.policy.history.rentals import Life
from provingfleet.policy.instance.labels import own_label, parse_label

K = TypeVar("K")
T = TypeVar("T")

_DAY = timedelta(days=1)
_MONEY = ("gpu", "disk", "traffic", "total")


@dataclass(frozen=True, slots=True)
class Period:
    """Whole UTC days, as vast.ai bills. Both are included."""

    first: date
    last: date

    @property
    def start(self) -> datetime:
        return midnight(self.first)

    @property
    def end(self) -> datetime:
        return midnight(self.last + _DAY)

    def days(self) -> list[date]:
        return [self.first + n * _DAY for n in range((self.last - self.first).days + 1)]


@dataclass(frozen=True, slots=True, kw_only=True)
class Cost:
    """Beside the money, None stands for what is not known, which is not the same as 0."""

    gpu: float = 0
    disk: float = 0
    traffic: float = 0
    total: float = 0
    proofs: int | None = None
    hours: float | None = None
    """How long the rentals were held, running or stopped."""
    busy_hours: float | None = None
    """The time that their proofs take at their full rates."""

    @property
    def dollars_per_proof(self) -> float | None:
        return self.total / self.proofs if self.proofs else None

    @property
    def utilisation(self) -> float | None:
        known = self.hours and self.busy_hours is not None
        return min(1, (self.busy_hours or 0) / (self.hours or 1)) if known else None


@dataclass(frozen=True, slots=True, kw_only=True)
class Line:
    """One rental."""

    vast_id: int
    fleet: str | None
    """None if it is not this installation's."""
    instance: str | None
    label: str | None
    life: Life
    cost: Cost
    days: Mapping[date, Cost] = field(default_factory=dict)
    spread: bool = False
    """Whether vast.ai gave one amount for several days, which is spread evenly over them."""


def installation_in(
    charges: Iterable[Charge], lives: Mapping[int, Life], instances: Iterable[VastInstance]
) -> str | None:
    """The installation's id, from the label that the operator puts on a fleet's rentals."""
    labels = [each.status.label for each in instances if each.spec.fleet]
    labels += [e.label for e in charges if e.vast_id in lives and lives[e.vast_id].fleet]
    return next((each.installation for each in map(parse_label, labels) if each), None)


def itemize(
    charges: Iterable[Charge],
    installation: str,
    lives: Mapping[int, Life],
    period: Period,
    now: datetime,
) -> list[Line]:
    """A charge belongs to the fleet in its label, or else to that of its VastInstance."""
    lines = []
    for charge in charges:
        life, ours = lives.get(charge.vast_id, Life()), own_label(charge.label, installation)
        fleet, name = (ours.fleet, ours.instance) if ours else (life.fleet, life.instance)
        shares = [list(_shares(row, period)) for row in charge.rows or (charge,)]
        money = _grouped((share for row in shares for share in row), lambda each: each[0])
        days = {
            day: replace(_sum([cost for _, cost in own]), hours=_hours(life, Period(day, day), now))
            for day, own in money.items()
        }
        lines.append(
            Line(
                vast_id=charge.vast_id,
                fleet=fleet,
                instance=name if fleet else None,
                label=charge.label,
                life=life,
                cost=replace(_sum([charge]), hours=_hours(life, period, now)),
                days=days,
                spread=any(len(row) > 1 for row in shares),
            )
        )
    return sorted(lines, key=lambda each: (each.fleet is None, each.fleet, -each.cost.total))


def with_proofs(
    lines: Iterable[Line],
    period: Period,
    stored: Tallies,
    in_curio: Mapping[int, Mapping[date, int]],
) -> list[Line]:
    """`stored` is the operator's count. `in_curio` has the rentals that Curio was asked about."""
    by_rental = _grouped(stored.items(), lambda each: each[0][0])
    return [
        _proved(
            each,
            period,
            {day: tally for (_, day), tally in by_rental.get(each.vast_id, ())},
            in_curio.get(each.vast_id),
        )
        for each in lines
    ]


def _proved(
    line: Line, period: Period, own: Mapping[date, DayProofs], curio: Mapping[date, int] | None
) -> Line:
    if not (line.life.counted or own or curio is not None):
        return line
    days, curio = {}, curio or {}
    for day in {*line.days, *own, *curio}:
        if period.first <= day <= period.last:
            tally = own.get(day) or DayProofs(day=day, proofs=0, busy_hours=0)
            proofs = max(tally.proofs, curio.get(day, 0))
            # Curio may be ahead of the operator's count, which alone knows the machine's rate.
            busy = tally.busy_hours * proofs / tally.proofs if tally.proofs else None
            cost = line.days.get(day, Cost(hours=0))
            days[day] = replace(cost, proofs=proofs, busy_hours=busy if proofs else 0)
    whole = _total(list(days.values()))
    return replace(
        line,
        days=days,
        cost=replace(line.cost, proofs=whole.proofs, busy_hours=whole.busy_hours),
    )


def total(lines: Sequence[Line]) -> Cost:
    """A rental that proved nothing still counts: its cost falls on the others' proofs."""
    return _total([each.cost for each in lines])


def by_fleet(lines: Iterable[Line]) -> dict[str | None, Cost]:
    return {fleet: total(own) for fleet, own in _grouped(lines, lambda each: each.fleet).items()}


def by_machine(lines: Iterable[Line]) -> dict[int | None, list[Line]]:
    """Our rentals by physical machine, the dearest first. None has those of unknown machines."""
    grouped = _grouped((each for each in lines if each.fleet), lambda each: each.life.machine_id)
    return dict(sorted(grouped.items(), key=lambda each: (each[0] is None, -total(each[1]).total)))


def by_type(lines: Iterable[Line]) -> dict[CapacityType, list[Line]]:
    """Our rentals. One that is not known to be a bid counts as on demand."""
    return _grouped(
        sorted((each for each in lines if each.fleet), key=lambda each: bool(each.life.bid)),
        lambda each: CapacityType.INTERRUPTIBLE if each.life.bid else CapacityType.ON_DEMAND,
    )


def by_day(lines: Sequence[Line], period: Period) -> dict[date, Cost]:
    """Our rentals, for every day of the period."""
    ours = [each.days for each in lines if each.fleet]
    nothing = Cost(proofs=0, hours=0, busy_hours=0)
    return {day: _total([each.get(day, nothing) for each in ours]) for day in period.days()}


def _hours(life: Life, period: Period, now: datetime) -> float | None:
    return life.hours(period.start, min(period.end, now))


def _shares(row: Charge, period: Period) -> Iterator[tuple[date, Cost]]:
    """A row's amounts by day. A part of it that lies outside the period is counted inside."""
    start = min(max(row.start or period.start, period.start), period.end - timedelta(seconds=1))
    end = max(min(row.end or period.end, period.end), start + timedelta(seconds=1))
    day = utc_day(start)
    while (begins := midnight(day)) < end:
        share = (min(end, begins + _DAY) - max(start, begins)) / (end - start)
        yield day, Cost(**{name: getattr(row, name) * share for name in _MONEY})
        day += _DAY


def _grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    grouped: dict[K, list[T]] = defaultdict(list)
    for each in items:
        grouped[key(each)].append(each)
    return grouped


def _total(parts: Sequence[Cost]) -> Cost:
    def known(name: str) -> float | None:
        values = [getattr(each, name) for each in parts]
        return sum(values) if values and None not in values else None

    proofs = known("proofs")
    return replace(
        _sum(parts),
        proofs=None if proofs is None else int(proofs),
        hours=known("hours"),
        busy_hours=known("busy_hours"),
    )


def _sum(parts: Sequence[Charge | Cost]) -> Cost:
    return Cost(
        gpu=round(sum(each.gpu for each in parts), 3),
        disk=round(sum(each.disk for each in parts), 3),
        traffic=round(sum(each.traffic for each in parts), 3),
        total=round(sum(each.total for each in parts), 3),
    )
