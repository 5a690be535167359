"""Scheduled budgets: how many working machines the planner may disturb by choice at this time."""

import math
from datetime import UTC, datetime
from functools import lru_cache

from cronsim import CronSim, CronSimError

from provingfleet.api.fleet_spec import Disruption, ScheduledBudget
from provingfleet.api.units import fraction
from provingfleet.policy.fleet.blockers import Blocker, BlockerReason
from provingfleet.policy.fleet.view import View

_SOME_DAY = datetime(2026, 1, 1, tzinfo=UTC)


def allowed(view: View) -> float:
    """The least of the budgets in force, in machines. Infinite if none is."""
    shares = (fraction(each.budget) for each in _in_force(view.disruption, view.now))
    return min((math.ceil(round(len(view.rentals) * s, 6)) for s in shares), default=math.inf)


def closed(view: View) -> Blocker | None:
    """Why nothing may be disturbed now."""
    for each in _in_force(view.disruption, view.now):
        if not fraction(each.budget):
            why = fault(each.schedule) or f"`{each.schedule}` allows none at this time."
            message = f"Changes wait for a maintenance window. In spec.disruption.budgets, {why}"
            return Blocker(BlockerReason.MAINTENANCE_WINDOW, message)
    return None


def next_end(view: View) -> datetime | None:
    """When a budget that is in force ends, unless its schedule begins it again."""
    began = ((each, _began(each, view.now)) for each in view.disruption.budgets)
    return min((at + each.duration for each, at in began if at), default=None)


@lru_cache(maxsize=256)
def fault(schedule: str) -> str | None:
    """What is wrong with a schedule that the API server has let through."""
    try:
        next(CronSim(schedule, _SOME_DAY))
    except (CronSimError, StopIteration) as error:
        return (
            f"`{schedule}` is not a valid schedule ({error or 'it never comes'}), so its budget"
            " always applies. Write minute, hour, day, month and weekday, such as `0 9 * * 1-5`."
        )
    return None


def _in_force(disruption: Disruption, now: datetime) -> list[ScheduledBudget]:
    return [each for each in disruption.budgets if fault(each.schedule) or _began(each, now)]


def _began(budget: ScheduledBudget, now: datetime) -> datetime | None:
    """The earliest start whose duration has not run out."""
    if fault(budget.schedule):
        return None
    start = next(CronSim(budget.schedule, (now - budget.duration).astimezone(UTC)), None)
    return start if start and start <= now else None
