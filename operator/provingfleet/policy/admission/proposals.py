"""The checks that a Proposal must pass before its edit goes to admission.

They bound what the advisor's model may do, and say when a person must approve.
"""

from collections.abc import Collection
from datetime import datetime, timedelta

from provingfleet.api.diagnosis import Verdict
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.fleet_spec import AdvisorMode
from provingfleet.api.grant import State
from provingfleet.api.instance import VastInstance
from provingfleet.api.proposal import Outcome, Proposal, ProposalAction
from provingfleet.policy.admission import Refusal
from provingfleet.policy.admission.refusal import AdmissionRule
from provingfleet.policy.instance.capacity import is_unhealthy

_ALERTS_AN_HOUR = 6
_SAME_ALERT = timedelta(hours=6)


def is_stale(proposal: Proposal, target: VastInstance | None) -> bool:
    """Whether the Proposal's target has changed since the model saw it."""
    bound = proposal.spec.target
    if bound is None:
        return False
    if target is None or target.finished:
        return True
    return (target.metadata.uid, target.metadata.generation) != (bound.uid, bound.generation)


def out_of_bounds(
    proposal: Proposal, fleet: ProvingFleet, target: VastInstance | None
) -> Refusal | None:
    spec = proposal.spec
    if fleet.spec.advisor.mode == AdvisorMode.DISABLED and not spec.approved:
        advice = "Set spec.advisor.mode, or approve this Proposal."
        return Refusal(
            403, AdmissionRule.ADVISOR_DISABLED, f"fleet {fleet.name} takes no advice. {advice}"
        )
    if target is None:
        return None
    if target.spec.fleet not in (None, fleet.name):
        return Refusal(
            403, AdmissionRule.OTHER_FLEET, f"{target.name} is in another fleet. Propose it there."
        )
    if target.spec.fleet is None and spec.action in (
        ProposalAction.REPLACE,
        ProposalAction.RESTART,
    ):
        return Refusal(
            409, AdmissionRule.UNTRACKED, f"{target.name} is in no fleet. Adopt it first."
        )
    if State.DESTROYED in (target.status.granted_state, target.spec.state) or target.deleting:
        return Refusal(409, AdmissionRule.FINAL, f"{target.name} is being destroyed. Leave it.")
    return None


def unknown_machine(machine_id: int, known: Collection[int]) -> Refusal | None:
    if machine_id in known:
        return None
    detail = f"no instance, offer or VastMachine shows machine {machine_id}. Name one that does."
    return Refusal(404, AdmissionRule.UNKNOWN_MACHINE, detail)


def needs_approval(
    proposal: Proposal, fleet: ProvingFleet, target: VastInstance | None, at_fault: bool
) -> str | None:
    """Why a person must approve, or None. `at_fault` describes the machine that an Avoid names."""
    spec = proposal.spec
    if spec.approved or spec.action == ProposalAction.ALERT:
        return None
    if target and target.spec.fleet is None:
        return "the rental is untracked"
    # Avoiding a machine replaces the rental on it, and a model that avoided many would leave no
    # offers to rent.
    if spec.action == ProposalAction.AVOID and not at_fault:
        return "no Diagnosis has found that machine at fault"
    return None if fleet.spec.advisor.mode == AdvisorMode.APPLY else "advisor.mode is Suggest"


def found_at_fault(on_machine: Collection[VastInstance], failed_before: bool) -> bool:
    """Whether the rules have blamed a machine, and nothing on it works now."""

    def blamed(each: VastInstance) -> bool:
        diagnosis = each.status.diagnosis
        degraded = (
            diagnosis and diagnosis.verdict == Verdict.DEGRADED and not diagnosis.cluster_side
        )
        return bool(degraded) or is_unhealthy(each.status)

    if any(not each.finished and not blamed(each) for each in on_machine):
        return False
    return failed_before or any(map(blamed, on_machine))


def alert_refused(
    proposal: Proposal, others: Collection[Proposal], now: datetime
) -> Refusal | None:
    sent = [
        (now - at, each.spec.text)
        for each in others
        if each.spec.action == ProposalAction.ALERT
        and each.status.outcome == Outcome.APPLIED
        and (at := each.status.decided_at)
    ]
    if any(age < _SAME_ALERT and text == proposal.spec.text for age, text in sent):
        return Refusal(
            409, AdmissionRule.ALREADY_SENT, "that alert went out in the last 6 hours. Leave it."
        )
    if sum(age < timedelta(hours=1) for age, _ in sent) >= _ALERTS_AN_HOUR:
        detail = f"{_ALERTS_AN_HOUR} alerts went out in the last hour. Wait."
        return Refusal(429, AdmissionRule.TOO_MANY_ALERTS, detail)
    return None
