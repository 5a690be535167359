"""The caps on spend.

The daily cap is kept by pacing: a launch is admitted only if the day, run to its end at the new
rate, stays within it, and tomorrow at that rate would too. A download counts in full on the day
of its launch, and what midnight leaves of it counts for the next day as well.
"""

import math
from collections.abc import Iterator
from datetime import UTC, datetime, time, timedelta
from typing import NamedTuple

from provingfleet.api.fleet import DaySpend
from provingfleet.api.grant import State
from provingfleet.api.instance import Phase, VastInstance
from provingfleet.policy.cost.costs import download_dollars, download_hours, running_traffic
from provingfleet.policy.fleet.view import EPSILON, FleetView

_HOUR = timedelta(hours=1)
# A download may start late or run slowly, so this near to midnight all of it may be tomorrow's.
_NEAR_MIDNIGHT_HOURS = 4
_BOOT_HOURS = 0.25
# Traffic follows each machine's measured rate, which must not tip a full fleet over the daily cap.
_TOLERANCE = 1.01
_BEFORE_DOWNLOAD_ENDS = (Phase.PENDING, Phase.LOADING, Phase.FETCHING)


def spent_today(today: DaySpend | None, now: datetime) -> float:
    if today is None:
        return 0
    if today.day == now.date():
        return today.dollars + today.dollars_per_hour * ((now - today.at) / _HOUR)
    return today.dollars_per_hour * _hours_gone(now)


def accrue(view: FleetView, today: DaySpend | None, once: float = 0) -> DaySpend:
    """The day's spend, with `once` added. It changes only with the day or the fleet's rate."""
    now, rate = view.now, round(all_in_rate(view), 4)
    if today and today.day != now.date():
        once += sum(dollars for dollars, _ in _downloads_left(view))
    if today and (today.day, today.dollars_per_hour, once) == (now.date(), rate, 0):
        return today
    dollars = max(0, round(spent_today(today, now) + once, 4))
    return DaySpend(day=now.date(), dollars=dollars, at=now, dollars_per_hour=rate)


def all_in_rate(view: FleetView) -> float:
    """Dollars an hour, with the traffic of proving at full capacity."""
    return view.dollars_per_hour + sum(map(running_traffic, view.counted))


class SpendRoom:
    """What a fleet may still add under its caps on spend."""

    def __init__(self, view: FleetView, freed: float = 0) -> None:
        self._limits = view.spec.limits
        self._hourly = view.dollars_per_hour - freed
        self._all_in = all_in_rate(view) - freed
        self._spent = spent_today(view.fleet.status.today, view.now)
        self._hours_left = 24 - _hours_gone(view.now)
        self._due_tomorrow = sum(
            self._after_midnight(dollars, hours) for dollars, hours in _downloads_left(view)
        )

    def cap_passed(
        self, hourly: float, traffic: float, download: float, hours_to_download: float = 0
    ) -> str | None:
        """The cap that this much more would pass, in words."""
        per_hour, per_day = self._limits.max_dollars_per_hour, self._limits.max_dollars_per_day
        if self._hourly + hourly > per_hour + EPSILON:
            return f"limits.maxDollarsPerHour (${per_hour:g})"
        if per_day is None:
            return None
        rate = self._all_in + hourly + traffic
        today = self._spent + download + rate * self._hours_left
        late = self._due_tomorrow + self._after_midnight(download, hours_to_download)
        if max(today, rate * 24 + late) > per_day + EPSILON:
            return f"limits.maxDollarsPerDay (${per_day:g})"
        return None

    def _after_midnight(self, dollars: float, hours: float) -> float:
        """What tomorrow will pay of a download that takes this long."""
        if self._hours_left < _NEAR_MIDNIGHT_HOURS:
            return dollars
        late = _BOOT_HOURS + hours - self._hours_left
        return dollars * min(1, late / hours) if late > 0 else 0


class Excess(NamedTuple):
    """How far a fleet is above each cap, or how much of that a removal takes away."""

    rent: float = 0
    """Dollars an hour."""
    with_traffic: float = 0
    """Dollars an hour, for the daily cap."""
    instances: int = 0


def excess(view: FleetView) -> Excess | None:
    """What must be destroyed, even once the granted removals are done."""
    limits = view.spec.limits
    rent, with_traffic = _settled_rates(view)
    per_day = math.inf if limits.max_dollars_per_day is None else limits.max_dollars_per_day
    over = Excess(
        rent - limits.max_dollars_per_hour - EPSILON,
        with_traffic - per_day * _TOLERANCE / 24,
        len(view.staying) - limits.max_instances,
    )
    return over if max(over) > 0 else None


def excess_today(view: FleetView) -> Excess | None:
    """What must be stopped for the rest of today to fit in the daily cap."""
    per_day = view.spec.limits.max_dollars_per_day
    if per_day is None:
        return None
    left = per_day * _TOLERANCE - spent_today(view.fleet.status.today, view.now)
    over = _settled_rates(view)[1] - left / (24 - _hours_gone(view.now))
    return Excess(with_traffic=over) if over > 0 else None


def over_rate(view: FleetView) -> bool:
    """Whether the fleet costs more than a cap allows, even once its granted removals are done."""
    over = excess(view)
    return over is not None and max(over.rent, over.with_traffic) > 0


def over_today(view: FleetView) -> bool:
    """Whether the rest of today, at this rate, would pass the daily cap."""
    return excess_today(view) is not None


def freed_by_destroying(instance: VastInstance) -> Excess:
    rent = _settled_rent(instance)
    return Excess(rent, rent + running_traffic(instance), 1)


def freed_by_stopping(instance: VastInstance) -> Excess:
    machine = instance.status.machine
    rent = _settled_rent(instance) - (machine.stopped_dollars_per_hour if machine else 0)
    return Excess(rent, rent + running_traffic(instance))


def _settled_rates(view: FleetView) -> tuple[float, float]:
    """Dollars an hour once the granted removals are done, without and with traffic."""
    rent = sum(map(_settled_rent, view.staying))
    return rent, rent + sum(map(running_traffic, view.counted))


def _settled_rent(instance: VastInstance) -> float:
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


def _hours_gone(now: datetime) -> float:
    return (now - datetime.combine(now.date(), time(), UTC)) / _HOUR
