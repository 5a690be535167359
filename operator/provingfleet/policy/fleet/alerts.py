"""What a person must be told of. Each function gives the alerts that hold now, by name."""

from collections import Counter
from datetime import datetime, timedelta

from provingfleet.api.conditions import ConditionReason, ConditionType
from provingfleet.api.diagnosis import FaultDomain
from provingfleet.api.fleet import DemandState, DemandStatus, ProvingFleet
from provingfleet.api.fleet_spec import Disruption
from provingfleet.api.instance import VastInstance
from provingfleet.api.lessons import Lessons
from provingfleet.api.units import format_duration
from provingfleet.policy.admission.refusal import AdmissionRule
from provingfleet.policy.demand import bad_sectors
from provingfleet.policy.fleet.blockers import Blocker, BlockerReason
from provingfleet.policy.fleet.circuit_breaker import WAITING_DOMAINS

_DROPPED = "SectorsDropped"
_CAPS = (AdmissionRule.SPEND_LIMIT, AdmissionRule.INSTANCE_LIMIT)
# The alert ends well above where it begins, so that it does not flap.
_ENOUGH_RUNWAY = 1.5
_IDLE_AFTER = Disruption().inactive_timeout


def of_fleet(fleet: ProvingFleet, listing_trouble: Blocker | None) -> dict[str, str]:
    status = fleet.status
    alerts: dict[str, str] = {
        name: found.message
        for name in (ConditionType.EMERGENCY, ConditionType.FAILING_ALIKE)
        if (found := status.condition(name)) and found.status == "True"
    }
    stalled = status.condition(ConditionType.STALLED)
    # A problem of the whole account raises one alert, and not one for each fleet.
    if stalled and not (listing_trouble and listing_trouble.reason == stalled.reason):
        alerts["CapReached" if stalled.reason in _CAPS else stalled.reason] = stalled.message
    if (
        waiting := status.condition(ConditionType.AT_CAPACITY)
    ) and waiting.reason == ConditionReason.CLUSTER_FAULT:
        alerts[waiting.reason] = waiting.message
    if (breaker := status.circuit_breaker) and breaker.domain == FaultDomain.OPERATOR:
        alerts["NoSsh"] = (
            "No rental answers SSH. Check that the operator's own network lets it out."
        )
    elif breaker and breaker.domain in WAITING_DOMAINS:
        message = f"Workers wait on your cluster ({breaker.cause}). See the Diagnoses."
        alerts.setdefault(ConditionReason.CLUSTER_FAULT, message)
    if (
        drifted := status.condition(ConditionType.DRIFTED)
    ) and drifted.reason == ConditionReason.CANARY_FAILED:
        alerts[drifted.reason] = drifted.message
    if status.lessons and status.lessons.alarming:
        alerts.setdefault(BlockerReason.LAUNCHES_WASTED, _wasted_launches(status.lessons))
    if demand := status.demand:
        alerts |= bad_sectors.alert(demand, status.alerts)
        if demand.dropped:
            alerts[_DROPPED] = dropped_sectors(demand)
        elif demand.state == DemandState.UNKNOWN and _DROPPED in status.alerts:
            alerts[_DROPPED] = ""  # The alert stays while Curio cannot be read.
    return alerts


def _wasted_launches(lessons: Lessons) -> str:
    latest = [each.outcome for each in lessons.rentals if each.wasted][-lessons.wasted_launches :]
    counts = ", ".join(f"{count} {outcome}" for outcome, count in Counter(latest).most_common())
    return (
        f"Launches are not adding capacity: new machines ended within hours ({counts}), and each"
        " was paid for. See status.lessons and `kubectl get diagnoses`. `kubectl proving halt`"
        " stops launches."
    )


def dropped_sectors(demand: DemandStatus) -> str:
    """Which sectors wait for a person, and what that person does."""
    count, named = demand.dropped or 0, demand.dropped_sectors or []
    more = f" and {count - len(named)} more" if count > len(named) else ""
    return (
        f"Curio gave up the proof of {count} sector{'' if count == 1 else 's'}, and will not try"
        f" again: {', '.join(named)}{more}. Mend the cause (see `kubectl get diagnoses`), then"
        " press Resume All on the PoRep or Snap page of Curio's web UI."
    )


def of_account(
    listing_trouble: Blocker | None,
    credit: float | None,
    dollars_per_hour: float,
    sent: list[str],
    runway: timedelta,
) -> dict[str, str]:
    alerts = {}
    if listing_trouble and listing_trouble.stalls:
        alerts[listing_trouble.reason] = listing_trouble.message
    least = runway / timedelta(hours=1) * (_ENOUGH_RUNWAY if "LowCredit" in sent else 1)
    if credit is not None and dollars_per_hour and credit < dollars_per_hour * least:
        alerts["LowCredit"] = (
            f"${credit:.2f} of credit lasts {max(0, credit) / dollars_per_hour:.0f} hours at"
            f" ${dollars_per_hour:.2f}/h. Add credit: at zero, vast.ai stops every rental."
        )
    return alerts


def of_untracked(instance: VastInstance, now: datetime) -> dict[str, str]:
    status, alerts = instance.status, {}
    if instance.finished or instance.spec.fleet:
        return {}
    advice = (
        f"It costs ${status.dollars_per_hour:.3f}/h. End it with"
        f" `kubectl proving destroy {instance.name}`."
    )
    if status.orphaned:
        alerts["Orphaned"] = f"Rental {status.vast_id} is ours, and its fleet is gone. {advice}"
    if status.inactive_since and now - status.inactive_since >= _IDLE_AFTER:
        idle = f"has not run for {format_duration(_IDLE_AFTER)}"
        alerts["UntrackedIdle"] = f"Untracked rental {status.vast_id} {idle}. {advice}"
    return alerts
