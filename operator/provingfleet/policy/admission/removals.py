"""The rules for stop, destroy and restart.

Each needs a fresh Diagnosis and a reason that holds. No rule looks at a machine's age.
"""

import math
from datetime import datetime, timedelta

from provingfleet.api.diagnosis import Verdict
from provingfleet.api.grant import Action, Reason
from provingfleet.api.instance import LastDiagnosis, Phase, VastInstance
from provingfleet.api.units import format_duration, fraction
from provingfleet.policy.admission.needs import still_needed, within_limits
from provingfleet.policy.admission.refusal import STALE_VIEW, AdmissionRule, Refusal, moment
from provingfleet.policy.fleet import canaries
from provingfleet.policy.fleet.view import View, without
from provingfleet.policy.instance.capacity import is_leaving
from provingfleet.policy.instance.edits import Edit

_BUDGETED = (Reason.UNHEALTHY, Reason.REPLACED)


def current_diagnosis(
    instance: VastInstance, max_age: timedelta, now: datetime
) -> LastDiagnosis | None:
    """The newest Diagnosis, if it is of this very rental, since its last start, and fresh."""
    latest = instance.status.diagnosis_since_start
    if latest is None or latest.vast_id != instance.vast_id or now - latest.finished_at > max_age:
        return None
    return latest


def diagnosis_required(view: View, instance: VastInstance) -> Refusal | None:
    max_age = view.disruption.diagnosis_max_age
    if current_diagnosis(instance, max_age, view.now):
        return None
    return Refusal(
        428,
        AdmissionRule.DIAGNOSIS_REQUIRED,
        f"{instance.name} has no finished Diagnosis since its last start and within"
        f" {format_duration(max_age)}. Run `kubectl proving diagnose {instance.name}`, or create"
        " a Diagnosis, and try again.",
    )


def check_reason(view: View, edit: Edit) -> Refusal | None:
    """Check the reason that a removal claims, given that it has a Diagnosis."""
    instance = edit.instance
    if edit.action in (Action.RESTART, Action.REBOOT):
        return _refuse_if_working(instance)
    if edit.reason == Reason.UNHEALTHY:
        return _not_unhealthy(instance) or _over_budget(view, edit)
    if edit.reason == Reason.OVER_LIMIT:
        return within_limits(view, edit.action)
    if not view.fresh:
        return STALE_VIEW
    if edit.reason == Reason.INACTIVE:
        return _not_inactive(view, instance)
    if edit.reason == Reason.INTERRUPTED:
        return _not_interrupted(instance)
    return still_needed(view, instance) or _over_budget(view, edit)


def budget(view: View) -> int:
    """How many removals may run at once. It is at least 1, or a broken machine could never go."""
    return max(1, math.ceil(round(len(view.rentals) * fraction(view.disruption.budget), 6)))


def _refuse_if_working(instance: VastInstance) -> Refusal | None:
    latest = instance.status.diagnosis
    if latest is None or latest.verdict not in (Verdict.HEALTHY, Verdict.STARTING):
        return None
    return Refusal(
        409,
        AdmissionRule.NOT_UNHEALTHY,
        f"Diagnosis {latest.name} found it {latest.verdict}. Leave it running, or give the true"
        " reason.",
    )


def _not_unhealthy(instance: VastInstance) -> Refusal | None:
    latest = instance.status.diagnosis
    if latest and latest.cluster_side:
        return Refusal(
            409,
            AdmissionRule.NOT_UNHEALTHY,
            f"Diagnosis {latest.name} puts the cause ({latest.cause}) on the cluster's side, so"
            " another machine would fail too. Fix the cluster.",
        )
    if instance.status.phase == Phase.INTERRUPTED:
        return Refusal(
            409,
            AdmissionRule.NOT_UNHEALTHY,
            "it is Interrupted, which is no fault. Wait for it, or give the reason Interrupted.",
        )
    if latest and latest.verdict == Verdict.INCONCLUSIVE and not instance.spec.approved_by:
        return Refusal(
            409,
            AdmissionRule.NOT_UNHEALTHY,
            f"Diagnosis {latest.name} is Inconclusive. Diagnose again, or have a person approve a"
            " Proposal for this removal.",
        )
    return _refuse_if_working(instance)


def _not_inactive(view: View, instance: VastInstance) -> Refusal | None:
    since, timeout = instance.status.inactive_since, view.disruption.inactive_timeout
    if since and view.now - since >= timeout and instance.status.phase != Phase.READY:
        return None
    advice = f"Wait until {moment(since + timeout)}" if since else "Leave it running"
    return Refusal(
        409,
        AdmissionRule.NOT_INACTIVE,
        f"it has not been inactive for {format_duration(timeout)}. {advice}, or give the true"
        " reason.",
    )


def _not_interrupted(instance: VastInstance) -> Refusal | None:
    if instance.status.phase == Phase.INTERRUPTED:
        return None
    return Refusal(
        409,
        AdmissionRule.NOT_INACTIVE,
        f"it is {instance.status.phase}, not Interrupted. Leave it, or give the true reason.",
    )


def _over_budget(view: View, edit: Edit) -> Refusal | None:
    if edit.reason not in _BUDGETED:
        return None
    breaker = canaries.breaker_of(view)
    state = breaker if breaker and breaker.shared else None
    allowed = 1 if state else budget(view)
    under_way = sum(
        is_leaving(each) and each.status.grant is not None and each.status.grant.reason in _BUDGETED
        for each in without(view.rentals, edit.instance.name)
    )
    if under_way >= allowed:
        return Refusal(
            429,
            AdmissionRule.DISRUPTION_BUDGET,
            f"the budget allows {allowed} removals at a time, and that many are under way. Wait"
            " for one to finish.",
        )
    slot = state and canaries.next_removal_at(state)
    if state and slot and view.now < slot:
        return Refusal(
            429,
            AdmissionRule.DISRUPTION_BUDGET,
            f"machines are failing alike ({state.cause}), so removals go one at a time. Wait for"
            f" the next slot, at {moment(slot)}.",
        )
    return None
