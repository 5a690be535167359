"""The alerts about money. Each function gives those that hold, by name; `sent` are those raised."""

from collections.abc import Collection, Mapping
from datetime import datetime

from provingfleet.api.fleet import ProvingFleet
from provingfleet.policy.budget import outlook
from provingfleet.policy.budget.outlook import Outlook
from provingfleet.policy.cost.spend import INSTALLATION_MONTH

_NEAR = 0.9
# The warning ends well below where it begins, so that it does not flap.
_WELL_WITHIN = 0.9
_DIFFER = "ChargesDiffer"
_NAMED_FLEETS = 5


def of_fleet(fleet: ProvingFleet, now: datetime) -> dict[str, str]:
    month, revenue = outlook.of_fleet(fleet, now), fleet.status.revenue
    alerts = _of_month(month, "MonthlyCap", "limits.maxDollarsPerMonth", fleet.status.alerts)
    if fleet.spec.scaling.min_margin is not None and revenue and revenue.trouble:
        alerts["RevenueUnknown"] = f"Nothing more is rented for market work. {revenue.trouble}"
    return alerts


def of_installation(
    month: Outlook, gaps: Mapping[str, float] | None, sent: Collection[str]
) -> dict[str, str]:
    """`gaps` is None until vast.ai's charges have been read, which is no recovery."""
    alerts = _of_month(month, "InstallationCap", INSTALLATION_MONTH, sent)
    if gaps:
        largest = sorted(gaps.items(), key=lambda each: -abs(each[1]))[:_NAMED_FLEETS]
        differences = ", and ".join(
            f"${abs(gap):,.2f} {'more' if gap > 0 else 'less'} for {name}" for name, gap in largest
        )
        alerts[_DIFFER] = (
            f"This month vast.ai charged {differences} than the operator counted. The monthly caps"
            " go by the higher sum. Find the rentals with `kubectl proving bill`."
        )
    elif gaps is None and _DIFFER in sent:
        alerts[_DIFFER] = ""
    return alerts


def _of_month(month: Outlook, name: str, field: str, sent: Collection[str]) -> dict[str, str]:
    if month.cap is None:
        return {}
    alerts, ahead = {}, f"{name}Ahead"
    spent = f"${month.spent:,.2f} of {field} (${month.cap:,.10g}) is spent"
    advice = "Machines are given back when it runs out. Raise it, or lower a target."
    if at := month.runs_out_at:
        alerts[ahead] = (
            f"{spent}, and at this pace it runs out on {at:%Y-%m-%d at %H:%M} UTC. The whole month"
            f" would take ${month.forecast:,.0f}. {advice}"
        )
    elif ahead in sent and month.forecast > month.cap * _WELL_WITHIN:
        alerts[ahead] = ""
    if month.spent > month.cap * _NEAR:
        alerts[f"{name}Near"] = f"{spent}. {advice}"
    return alerts
