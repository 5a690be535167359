"""The arithmetic of a monthly cap, for one fleet or for the whole installation.

A month's money may be spent at any pace. Machines are added only while it would last for a day, and
are given back only when it would not last for three hours. The distance between the two is what
keeps a cap from destroying a machine and renting another.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta

from provingfleet.api.fleet import FleetStatus
from provingfleet.api.month import MonthSpend, Rates

_HOUR = timedelta(hours=1)
_DAY_HOURS = 24
# Long enough that the drains, which bill in full, fit in what is left.
_WIND_DOWN_HOURS = 3
_DISKS_TOLERANCE = 0.01


def first_day(now: datetime) -> date:
    return now.date().replace(day=1)


def start(now: datetime) -> datetime:
    return datetime.combine(first_day(now), time(), UTC)


def hours_left(now: datetime) -> float:
    return (start(start(now) + timedelta(days=31)) - now) / _HOUR


def at_present(month: MonthSpend | None, now: datetime) -> MonthSpend:
    """The sums as of `now`. The rates run on through any outage, and into a new month."""
    if month is None:
        return MonthSpend(month=first_day(now), since=now, at=now)
    rates = month.per_hour
    if month.month != first_day(now):
        month = MonthSpend(month=first_day(now), since=start(now), at=start(now), per_hour=rates)
    hours = (now - month.at) / _HOUR
    return month.but(
        dollars=month.dollars + (rates.rent + rates.traffic) * hours,
        traffic_dollars=month.traffic_dollars + rates.traffic * hours,
        at=now,
    )


def spent(month: MonthSpend | None, now: datetime) -> float:
    return at_present(month, now).dollars


def accrue(month: MonthSpend | None, now: datetime, rates: Rates, once: float = 0) -> MonthSpend:
    """With `once` dollars of traffic added. It changes only with the month or the rates."""
    if month and (month.month, month.per_hour, once) == (first_day(now), rates, 0):
        return month
    month = at_present(month, now)
    return month.but(
        dollars=max(0, round(month.dollars + once, 4)),
        traffic_dollars=max(0, round(month.traffic_dollars + once, 4)),
        per_hour=rates,
    )


def of_status(status: FleetStatus) -> MonthSpend | None:
    """A status that holds only the day's cost begins its month with that."""
    today = status.today
    if status.month or today is None:
        return status.month
    rent = status.dollars_per_hour
    return MonthSpend(
        month=today.day.replace(day=1),
        since=datetime.combine(today.day, time(), UTC),
        dollars=today.dollars,
        partial=True,
        at=today.at,
        per_hour=Rates(rent=rent, traffic=max(0, today.dollars_per_hour - rent), staying=rent),
    )


def summed(parts: Iterable[Rates]) -> Rates:
    parts = list(parts)
    return Rates(**{name: sum(vars(each)[name] for each in parts) for name in Rates.model_fields})


@dataclass(frozen=True, slots=True)
class MonthlyCap:
    """A cap, and the spending that is held to it."""

    name: str
    dollars: float
    spent: float
    rates: Rates
    now: datetime

    @property
    def ends_soon(self) -> bool:
        """The next month is so near that stopping a machine is better than destroying it."""
        return hours_left(self.now) <= _DAY_HOURS

    def needed(self, more: float, download: float) -> float:
        """The least cap that admits `more` dollars an hour and a download."""
        hours = min(_DAY_HOURS, max(hours_left(self.now), 2 * _WIND_DOWN_HOURS))
        rate = self.rates.rent + self.rates.traffic + more
        return download + max(self.spent + rate * hours, rate * _DAY_HOURS)

    def lasting(self, more: float, download: float) -> float:
        """The cap that would also pay for them to the end of the month."""
        rate = self.rates.rent + self.rates.traffic + more
        return max(self.needed(more, download), self.spent + download + rate * hours_left(self.now))

    def excess(self) -> float:
        """The dollars an hour that must go, if positive."""
        left = hours_left(self.now)
        hours = min(_WIND_DOWN_HOURS, left)
        money = self.dollars - self.spent
        if self.ends_soon:
            money -= self.rates.disks * (left - hours)
        return self.rates.staying + self.rates.traffic - max(0, money) / hours

    def pays_for_disks(self) -> bool:
        """Whether stopped machines can be kept until the next month."""
        money = self.dollars * (1 + _DISKS_TOLERANCE) - self.spent
        return self.ends_soon and self.rates.disks * hours_left(self.now) <= money
