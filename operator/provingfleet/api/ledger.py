"""Ledger: the spending that must outlast a fleet, and that all fleets are capped by together."""

from provingfleet.api.base import AGE, Column, Model, Resource, Time
from provingfleet.api.fleet import DaySpend
from provingfleet.api.month import MonthSpend, PastLaunch

LEDGER_NAME = "provingfleet"


class InstallationLimits(Model):
    """The caps on all fleets together, from the operator's settings."""

    max_dollars_per_hour: float | None = None
    """The cap on GPU and disk."""
    max_dollars_per_month: float | None = None
    """The cap on everything in one UTC month."""

    @property
    def any(self) -> bool:
        return self.max_dollars_per_hour is not None or self.max_dollars_per_month is not None


class FleetAccount(Model):
    """What was spent and launched under one fleet's name."""

    uid: str = ""
    """The fleet that last had the name."""
    sequence: int = 0
    """Its newest grant that is counted here."""
    reserved_at: Time | None = None
    """Set while that grant is counted here and not yet seen in the fleet's status."""
    today: DaySpend | None = None
    """The day's cost."""
    month: MonthSpend
    """The month's cost."""
    launches: list[PastLaunch] = []
    """The launches that still count toward a launch limit."""


class LedgerSpec(Model):
    """There is nothing to set."""


class LedgerStatus(Model):
    """The accounts of the fleets, deleted ones included."""

    limits: InstallationLimits = InstallationLimits()
    """The caps that the operator runs with."""
    fleets: dict[str, FleetAccount] = {}
    """By the fleet's name."""


class Ledger(Resource):
    """The month's spending of every fleet. The operator keeps one, named `provingfleet`."""

    kind = "Ledger"
    plural = "ledgers"
    columns = (
        Column("Max$/h", ".status.limits.maxDollarsPerHour", "number"),
        Column("Max$/month", ".status.limits.maxDollarsPerMonth", "number"),
        AGE,
    )

    spec: LedgerSpec = LedgerSpec()
    status: LedgerStatus = LedgerStatus()
