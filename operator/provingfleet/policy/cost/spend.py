"""The caps on spend.

The daily cap is kept by pacing: a launch is admitted only if the day, run to its end at the new
rate, stays within it, and a whole day at that rate would too.
"""

from datetime import UTC, datetime, time, timedelta

from provingfleet.api.fleet import DaySpend
from provingfleet.api.grant import State
from provingfleet.api.instance import Phase, VastInstance
from provingfleet.policy.cost.costs import download_dollars, traffic_dollars_per_hour
from provingfleet.policy.fleet.view import EPSILON, FleetView

_HOUR = timedelta(hours=1)
# A launch this near to midnight may be billed for its download on the next day.
_DOWNLOAD_HOURS = 4
_BEFORE_DOWNLOAD_ENDS = (Phase.PENDING, Phase.LOADING, Phase.FETCHING)


def spent_today(today: DaySpend | None, now: datetime) -> float:
    if today is None:
        return 0
    if today.day == now.date():
        return today.dollars + today.dollars_per_hour * ((now - today.at) / _HOUR)
    return today.dollars_per_hour * _hours_gone(now)


def accrue(view: FleetView, today: DaySpend | None, once: float = 0) -> DaySpend:
    """Carry the day's sum on at the fleet's rate. It is unchanged while that and the day are."""
    now, rate = view.now, round(all_in_rate(view), 4)
    if today and today.day != now.date():
        once += _downloads_to_come(view)
    if today and (today.day, today.dollars_per_hour, once) == (now.date(), rate, 0):
        return today
    dollars = max(0, round(spent_today(today, now) + once, 4))
    return DaySpend(day=now.date(), dollars=dollars, at=now, dollars_per_hour=rate)


def all_in_rate(view: FleetView) -> float:
    """Dollars an hour, with the traffic of proving at full capacity."""
    return view.dollars_per_hour + sum(_traffic(each) for each in view.counted)


class SpendRoom:
    """What a fleet may still add under its caps on spend."""

    def __init__(self, view: FleetView, freed: float = 0) -> None:
        self._limits = view.spec.limits
        self._hourly = view.dollars_per_hour - freed
        self._all_in = all_in_rate(view) - freed
        self._spent = spent_today(view.fleet.status.today, view.now)
        self._hours_left = 24 - _hours_gone(view.now)
        self._to_come = _downloads_to_come(view) if self._hours_left < _DOWNLOAD_HOURS else None

    def cap_passed(self, hourly: float, traffic: float, once: float) -> str | None:
        """The cap that this much more would pass, in words."""
        per_hour, per_day = self._limits.max_dollars_per_hour, self._limits.max_dollars_per_day
        if self._hourly + hourly > per_hour + EPSILON:
            return f"limits.maxDollarsPerHour (${per_hour:g})"
        rate = self._all_in + hourly + traffic
        tomorrow = rate * 24 + (0 if self._to_come is None else self._to_come + once)
        day = max(tomorrow, self._spent + once + rate * self._hours_left)
        if per_day is not None and day > per_day + EPSILON:
            return f"limits.maxDollarsPerDay (${per_day:g})"
        return None


def over_rate(view: FleetView) -> bool:
    """Whether the fleet costs more than a cap allows, even once its granted removals are done."""
    limits = view.spec.limits
    hourly, all_in = _settled_rates(view)
    per_day = limits.max_dollars_per_day
    return hourly > limits.max_dollars_per_hour + EPSILON or (
        per_day is not None and all_in * 24 > per_day * _SLACK
    )


def over_today(view: FleetView) -> bool:
    """Whether the rest of today, at this rate, would pass the daily cap."""
    per_day = view.spec.limits.max_dollars_per_day
    if per_day is None:
        return False
    rest = _settled_rates(view)[1] * (24 - _hours_gone(view.now))
    return spent_today(view.fleet.status.today, view.now) + rest > per_day * _SLACK


# Traffic follows each machine's measured rate, which must not tip a full fleet into shedding.
_SLACK = 1.01


def _settled_rates(view: FleetView) -> tuple[float, float]:
    hourly = 0.0
    for each in view.staying:
        stopping = each.status.granted_state == State.STOPPED
        machine = each.status.machine
        hourly += (
            machine.stopped_dollars_per_hour
            if stopping and machine
            else each.status.dollars_per_hour
        )
    return hourly, hourly + sum(_traffic(each) for each in view.counted)


def _downloads_to_come(view: FleetView) -> float:
    """In full, since the part that midnight leaves for the next day is not known."""
    return sum(
        download_dollars(status.machine)
        for each in view.counted
        if (status := each.status).machine
        and status.phase in _BEFORE_DOWNLOAD_ENDS
        and not (status.ready_at or status.benchmark_proofs_per_hour)
    )


def _traffic(instance: VastInstance) -> float:
    machine = instance.status.machine
    return traffic_dollars_per_hour(machine, instance.status.proofs_per_hour) if machine else 0


def _hours_gone(now: datetime) -> float:
    return (now - datetime.combine(now.date(), time(), UTC)) / _HOUR
