"""The caps on spend.

The daily cap is kept by pacing: a launch is admitted only if the day, run to its end at the new
rate, stays within it, and tomorrow at that rate would too. A download counts in full on the day
of its launch, and what midnight leaves of it counts for the next day as well. The monthly caps
are not paced: see `policy.budget.month`.
"""

from collections.abc import Iterator
from datetime import UTC, datetime, time, timedelta
from typing import NamedTuple

from provingfleet.api.fleet import DayCost, DaySpend, FleetStatus
from provingfleet.api.grant import State
from provingfleet.api.instance import Phase, VastInstance
from provingfleet.api.month import MonthSpend, Rates
from provingfleet.policy.budget import month as months
from provingfleet.policy.budget.month import MonthlyCap
from provingfleet.policy.cost.costs import download_dollars, download_hours, running_traffic
from provingfleet.policy.fleet.instance_set import InstanceSet
from provingfleet.policy.fleet.view import EPSILON, FleetView

INSTALLATION_HOUR = "the installation's maxDollarsPerHour"
INSTALLATION_MONTH = "the installation's maxDollarsPerMonth"

_HOUR = timedelta(hours=1)
# A download may start late or run slowly, so this near to midnight all of it may be tomorrow's.
_NEAR_MIDNIGHT_HOURS = 4
_BOOT_HOURS = 0.25
_BEFORE_DOWNLOAD_ENDS = (Phase.PENDING, Phase.LOADING, Phase.FETCHING)


def spent_today(today: DaySpend | None, now: datetime) -> float:
    if today is None:
        return 0
    if today.day == now.date():
        return today.dollars + today.dollars_per_hour * ((now - today.at) / _HOUR)
    return today.dollars_per_hour * hours_gone(now)


def accrue(view: FleetView, today: DaySpend | None, once: float = 0) -> DaySpend:
    """The day's spend, with `once` added. It changes only with the day or the fleet's rate."""
    now, rate = view.now, round(all_in_rate(view), 4)
    if today and today.day != now.date():
        once += sum(dollars for dollars, _ in _downloads_left(view))
    if today and (today.day, today.dollars_per_hour, once) == (now.date(), rate, 0):
        return today
    dollars = max(0, round(spent_today(today, now) + once, 4))
    return DaySpend(day=now.date(), dollars=dollars, at=now, dollars_per_hour=rate)


def yesterday(status: FleetStatus, now: datetime) -> DayCost | None:
    """The sum of the day before, which is taken as `today` moves on."""
    if status.today is None or status.today.day >= now.date():
        return status.yesterday
    end = datetime.combine(now.date(), time(), UTC) - timedelta(microseconds=1)
    return DayCost(day=end.date(), dollars=round(spent_today(status.today, end), 2))


def accrue_month(view: FleetView, status: FleetStatus, once: float = 0) -> MonthSpend:
    month = months.of_status(status)
    if month and month.month != months.first_day(view.now):
        once += sum(dollars for dollars, _ in _downloads_left(view))
    return months.accrue(month, view.now, rates_of(view.instances), once)


def rates_of(instances: InstanceSet) -> Rates:
    machines = (each.status.machine for each in instances.staying)
    return Rates(
        rent=round(instances.dollars_per_hour, 4),
        traffic=round(sum(map(running_traffic, instances.counted)), 4),
        staying=round(sum(map(settled_rent, instances.staying)), 4),
        disks=round(sum(each.stopped_dollars_per_hour for each in machines if each), 4),
    )


def monthly_caps(view: FleetView) -> list[MonthlyCap]:
    """The fleet's own and the installation's, where they are set."""
    own, whole, now = view.spec.limits.max_dollars_per_month, view.installation, view.now
    shared = whole.limits.max_dollars_per_month if whole else None
    if own is None and shared is None:
        return []
    spent, rates = months.spent(months.of_status(view.fleet.status), now), rates_of(view.instances)
    caps = [] if own is None else [MonthlyCap("limits.maxDollarsPerMonth", own, spent, rates, now)]
    if whole and shared is not None:
        together = months.summed((rates, whole.others))
        caps += [MonthlyCap(INSTALLATION_MONTH, shared, spent + whole.others_spent, together, now)]
    return caps


def all_in_rate(view: FleetView) -> float:
    """Dollars an hour, with the traffic of proving at full capacity."""
    return view.dollars_per_hour + sum(map(running_traffic, view.counted))


class Shortfall(NamedTuple):
    """A cap that is too low."""

    name: str
    dollars: float
    enough: float
    """The value that would do. For a month, it would do until the month's end."""

    def __str__(self) -> str:
        return f"{self.name} (${self.dollars:,.10g})"


class SpendRoom:
    """What a fleet may still add under its caps on spend."""

    def __init__(self, view: FleetView, freed: float = 0) -> None:
        self._limits = view.spec.limits
        self._hourly = view.dollars_per_hour - freed
        self._all_in = all_in_rate(view) - freed
        self._freed, self._whole, self._months = freed, view.installation, monthly_caps(view)
        self._spent = spent_today(view.fleet.status.today, view.now)
        self._hours_left = 24 - hours_gone(view.now)
        self._due_tomorrow = sum(
            self._after_midnight(dollars, hours) for dollars, hours in _downloads_left(view)
        )

    def cap_passed(
        self, hourly: float, traffic: float, download: float, hours_to_download: float = 0
    ) -> str | None:
        """The cap that this much more would pass, in words."""
        first = next(self.shortfalls(hourly, traffic, download, hours_to_download), None)
        return str(first) if first else None

    def shortfalls(
        self, hourly: float, traffic: float, download: float, hours_to_download: float = 0
    ) -> Iterator[Shortfall]:
        """Every cap that this much more would pass."""
        per_hour, per_day = self._limits.max_dollars_per_hour, self._limits.max_dollars_per_day
        rent = self._hourly + hourly
        if rent > per_hour + EPSILON:
            yield Shortfall("limits.maxDollarsPerHour", per_hour, rent)
        if per_day is not None:
            rate = self._all_in + hourly + traffic
            today = self._spent + download + rate * self._hours_left
            late = self._due_tomorrow + self._after_midnight(download, hours_to_download)
            if (day := max(today, rate * 24 + late)) > per_day + EPSILON:
                yield Shortfall("limits.maxDollarsPerDay", per_day, day)
        whole = self._whole
        shared = whole.limits.max_dollars_per_hour if whole else None
        if whole and shared is not None and rent + whole.others.rent > shared + EPSILON:
            yield Shortfall(INSTALLATION_HOUR, shared, rent + whole.others.rent)
        for cap in self._months:
            more = hourly + traffic - self._freed
            if cap.needed(more, download) > cap.dollars + EPSILON:
                yield Shortfall(cap.name, cap.dollars, cap.lasting(more, download))

    def _after_midnight(self, dollars: float, hours: float) -> float:
        """What tomorrow will pay of a download that takes this long."""
        if self._hours_left < _NEAR_MIDNIGHT_HOURS:
            return dollars
        late = _BOOT_HOURS + hours - self._hours_left
        return dollars * min(1, late / hours) if late > 0 else 0


def settled_rent(instance: VastInstance) -> float:
    status = instance.status
    if status.granted_state == State.STOPPED and status.machine:
        return status.machine.stopped_dollars_per_hour
    return status.dollars_per_hour


def _downloads_left(view: FleetView) -> Iterator[tuple[float, float]]:
    """The dollars and the hours that each unfinished download has yet to take."""
    for each in view.counted:
        status, machine = each.status, each.status.machine
        fetched = status.ready_at or status.benchmark_proofs_per_hour
        if machine and status.phase in _BEFORE_DOWNLOAD_ENDS and not fetched:
            percent = (status.progress or "").removesuffix("%")
            left = max(0.01, 1 - int(percent) / 100) if percent.isdecimal() else 1
            yield download_dollars(machine) * left, download_hours(machine) * left


def hours_gone(now: datetime) -> float:
    return (now - datetime.combine(now.date(), time(), UTC)) / _HOUR
