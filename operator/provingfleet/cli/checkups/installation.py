"""The checks of what is installed in the cluster."""

from collections.abc import Sequence

from provingfleet.api.conditions import ConditionType
from provingfleet.api.fleet import ProvingFleet
from provingfleet.cli.checkups.check import Check, Result
from provingfleet.cli.liveness import Liveness, OperatorState
from provingfleet.cli.output import NO_OPERATOR


def fleets(namespace: str, live: Sequence[ProvingFleet], given: Sequence[ProvingFleet]) -> Check:
    names = ", ".join(each.name for each in live) or "none"
    found = f"The CRDs are installed. Fleets in namespace {namespace}: {names}."
    if live or given:
        return Check("cluster", Result.OK, found)
    advice = "To check offers, grants and layers, pass a manifest, or -n."
    return Check("cluster", Result.WARN, f"{found} {advice}")


def operator(found: Liveness, live: Sequence[ProvingFleet]) -> Check:
    """Before any fleet or operator exists, the lack of an operator is only a step still to come."""
    if found.state == OperatorState.WORKING:
        return Check("operator", Result.OK, found.message)
    harmless = found.alive or not (live or found.last_seen)
    return Check("operator", Result.WARN if harmless else Result.FAIL, str(found))


def webhook(live: Sequence[ProvingFleet], operator: Liveness | None) -> Check:
    conditions = [
        found for each in live if (found := each.status.condition(ConditionType.ADMISSION_ACTIVE))
    ]
    if not live:
        return Check("webhook", Result.SKIPPED, "The operator reports on it once a fleet exists.")
    if not conditions:
        return Check(
            "webhook", Result.FAIL, f"No fleet has the condition AdmissionActive. {NO_OPERATOR}"
        )
    if bad := next((each for each in conditions if each.status != "True"), None):
        return Check("webhook", Result.FAIL, f"{bad.reason}: {bad.message}")
    if not (operator and operator.alive):
        return Check("webhook", Result.SKIPPED, "Only a live operator's report on it counts.")
    return Check("webhook", Result.OK, "It refused the operator's dry run, as it should.")
