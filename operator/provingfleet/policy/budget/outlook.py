"""The month so far and its forecast, which `status`, the metrics and the alerts all show."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from fractions import Fraction

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.fleet_spec import ScalingMode
from provingfleet.api.ledger import FleetAccount
from provingfleet.api.month import MonthSpend
from provingfleet.api.revenue import in_dollars
from provingfleet.policy.budget import month as months

_HOUR = timedelta(hours=1)
_LEAST_FOR_AN_AVERAGE = 24


@dataclass(frozen=True, slots=True)
class Outlook:
    spent: float
    per_hour: float
    """What the rest of the month is expected to cost, if no monthly cap ends it."""
    cap: float | None
    now: datetime

    @property
    def forecast(self) -> float:
        return self.spent + self.per_hour * months.hours_left(self.now)

    @property
    def runs_out_at(self) -> datetime | None:
        """None if the cap lasts for the month."""
        if self.cap is None or self.forecast <= self.cap:
            return None
        left = self.cap - self.spent
        return self.now + _HOUR * (left / self.per_hour) if left > 0 else self.now


def of_fleet(fleet: ProvingFleet, now: datetime) -> Outlook:
    month = months.at_present(months.of_status(fleet.status), now)
    cap = fleet.spec.limits.max_dollars_per_month
    return Outlook(month.dollars, _expected_rate(month, fleet), cap, now)


def of_installation(
    accounts: Mapping[str, FleetAccount],
    fleets: Iterable[ProvingFleet],
    cap: float | None,
    now: datetime,
) -> Outlook:
    by_name = {each.name: each for each in fleets}
    parts = {name: months.at_present(each.month, now) for name, each in accounts.items()}
    rate = sum(_expected_rate(month, by_name.get(name)) for name, month in parts.items())
    return Outlook(sum(each.dollars for each in parts.values()), rate, cap, now)


def revenue_this_month(fleet: ProvingFleet, now: datetime) -> Fraction | None:
    revenue = fleet.status.revenue
    if not (revenue and revenue.atto_fil and revenue.dollars_per_fil):
        return None
    current = revenue.month == months.first_day(now)
    return in_dollars(revenue.atto_fil, revenue.dollars_per_fil) if current else None


def _expected_rate(month: MonthSpend, fleet: ProvingFleet | None) -> float:
    """A fleet that follows demand comes and goes, so its average says more than its present."""
    hours = (month.at - month.since) / _HOUR
    follows = fleet is not None and fleet.spec.scaling.mode == ScalingMode.FOLLOW_DEMAND
    if follows and hours >= _LEAST_FOR_AN_AVERAGE:
        return month.dollars / hours
    return month.per_hour.rent + month.per_hour.traffic
