"""A month's spending, as a fleet's status and the Ledger both hold it."""

from datetime import date

from provingfleet.api.base import Model, Time
from provingfleet.api.grant import Priority


class Rates(Model):
    """Dollars an hour."""

    rent: float = 0
    """GPU and disk, with launches and queued starts at full price."""
    traffic: float = 0
    """The traffic of proving at full capacity."""
    staying: float = 0
    """What is left of `rent` once the granted removals are done."""
    disks: float = 0
    """What would be left of it with every rental stopped."""


class MonthSpend(Model):
    """The month's cost, kept as a sum and a rate so that it needs no write while it grows."""

    month: date
    """The first day of the UTC month."""
    since: Time
    """When the count began."""
    dollars: float = 0
    """What the month had cost at `at`."""
    traffic_dollars: float = 0
    """The part of that which is an allowance for traffic."""
    uncounted_dollars: float = 0
    """The part which was added because vast.ai had charged more than the operator's sum."""
    partial: bool = False
    """The fleet is older than the count, and vast.ai's charges have yet to fill in the rest."""
    at: Time
    """When the rates last changed."""
    per_hour: Rates = Rates()
    """The rates since then."""


class PastLaunch(Model):
    """A launch that counts toward a launch limit."""

    at: Time
    """When it was granted."""
    priority: Priority
    """Which limit it counts toward."""
