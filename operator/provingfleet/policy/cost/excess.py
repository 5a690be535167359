"""How far a fleet is above its caps, for the planner that sheds and for admission."""

import math
from typing import NamedTuple

from provingfleet.api.instance import VastInstance
from provingfleet.policy.cost.costs import running_traffic
from provingfleet.policy.cost.spend import (
    INSTALLATION_MONTH,
    hours_gone,
    monthly_caps,
    rates_of,
    settled_rent,
    spent_today,
)
from provingfleet.policy.fleet.view import EPSILON, FleetView, shedding_rank

# Traffic follows each machine's measured rate, which must not tip a full fleet over the daily cap.
_TOLERANCE = 1.01
# The other fleets' rates are rounded.
_ROUNDING = 0.001


class Excess(NamedTuple):
    """How far a fleet is above each cap, or how much of that a removal takes away."""

    rent: float = 0
    """Dollars an hour."""
    with_traffic: float = 0
    """Dollars an hour, for the daily and monthly caps."""
    instances: int = 0


def excess(view: FleetView) -> Excess | None:
    """What must be destroyed, even once the granted removals are done."""
    limits = view.spec.limits
    rent, with_traffic = _settled_rates(view)
    per_day = math.inf if limits.max_dollars_per_day is None else limits.max_dollars_per_day
    over = Excess(
        max(rent - limits.max_dollars_per_hour - EPSILON, _over_installation(view, rent)),
        max(with_traffic - per_day * _TOLERANCE / 24, _over_month(view, ending=False)),
        len(view.staying) - limits.max_instances,
    )
    return over if max(over) > 0 else None


def excess_today(view: FleetView) -> Excess | None:
    """What must be stopped for the rest of today to fit the daily cap, or a month's last day."""
    over = max(_over_day(view), _over_month(view, ending=True))
    return Excess(with_traffic=over) if over > 0 else None


def disks_are_paid_for(view: FleetView) -> bool:
    """Whether machines that were stopped for want of money can be kept until there is more."""
    ending = [cap for cap in monthly_caps(view) if cap.ends_soon]
    if view.spec.limits.max_dollars_per_day is None and not monthly_caps(view):
        return False
    return _over_day(view) <= 0 and all(cap.pays_for_disks() for cap in ending)


def _over_day(view: FleetView) -> float:
    per_day = view.spec.limits.max_dollars_per_day
    if per_day is None:
        return 0
    left = per_day * _TOLERANCE - spent_today(view.fleet.status.today, view.now)
    return _settled_rates(view)[1] - left / (24 - hours_gone(view.now))


def _over_month(view: FleetView, *, ending: bool) -> float:
    excesses = (
        cap.excess() - EPSILON
        for cap in monthly_caps(view)
        if cap.ends_soon == ending and (cap.name != INSTALLATION_MONTH or _sheds_for_all(view))
    )
    return max(excesses, default=0)


def _over_installation(view: FleetView, rent: float) -> float:
    whole = view.installation
    if whole is None or whole.limits.max_dollars_per_hour is None:
        return 0
    over = rent + whole.others.staying - whole.limits.max_dollars_per_hour - _ROUNDING
    return over if over > 0 and _sheds_for_all(view) else 0


def _sheds_for_all(view: FleetView) -> bool:
    largest = view.installation and view.installation.largest_other
    return not largest or shedding_rank(view.fleet.name, rates_of(view.instances)) > largest


def over_rate(view: FleetView) -> bool:
    """Whether the fleet costs more than a cap allows, even once its granted removals are done."""
    over = excess(view)
    return over is not None and max(over.rent, over.with_traffic) > 0


def over_today(view: FleetView) -> bool:
    """Whether the rest of today, at this rate, would pass a cap."""
    return excess_today(view) is not None


def freed_by_destroying(instance: VastInstance) -> Excess:
    rent = settled_rent(instance)
    return Excess(rent, rent + running_traffic(instance), 1)


def freed_by_stopping(instance: VastInstance) -> Excess:
    machine = instance.status.machine
    rent = settled_rent(instance) - (machine.stopped_dollars_per_hour if machine else 0)
    return Excess(rent, rent + running_traffic(instance))


def _settled_rates(view: FleetView) -> tuple[float, float]:
    """Dollars an hour once the granted removals are done, without and with traffic."""
    rent = sum(map(settled_rent, view.staying))
    return rent, rent + sum(map(running_traffic, view.counted))
