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
from provingfleet.policy.fleet import sent_alerts
from provingfleet.policy.instance.capacity import is_unhealthy

MESSAGES = (ProposalAction.ALERT, ProposalAction.EXPLAIN)
"""The actions that only tell a person something, and so need no approval."""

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
    if spec.approved or spec.action in MESSAGES:
        return None
    if target and target.spec.fleet is None:
        return "the rental is untracked"
    # Avoiding a machine replaces the rental on it, and a model that avoided many would leave no
    # offers to rent.
    if spec.action == ProposalAction.AVOID and not at_fault:
        return "no Diagnosis has found that machine at fault"
    return None if fleet.spec.advisor.mode == AdvisorMode.APPLY else "advisor.mode is Suggest"


def found_at_fault(on_machine: Collection[VastInstance], marked: bool) -> bool:
    """Whether a machine is blamed, and nothing on it works now.

    `marked` says that it has failed before, or that a person has left a note on it.
    """

    def blamed(each: VastInstance) -> bool:
        diagnosis = each.status.diagnosis
        degraded = (
            diagnosis and diagnosis.verdict == Verdict.DEGRADED and not diagnosis.cluster_side
        )
        return bool(degraded) or is_unhealthy(each.status)

    if any(not each.finished and not blamed(each) for each in on_machine):
        return False
    return marked or any(map(blamed, on_machine))


def alert_refused(
    proposal: Proposal, fleet: ProvingFleet, others: Collection[Proposal], now: datetime
) -> Refusal | None:
    if names := _follows(proposal):
        return _explanation_refused(names, fleet)
    sent = [
        (now - at, _subject(each))
        for each in others
        if each.spec.action in MESSAGES
        and not _follows(each)
        and each.status.outcome == Outcome.APPLIED
        and (at := each.status.decided_at)
    ]
    if any(age < _SAME_ALERT and subject == _subject(proposal) for age, subject in sent):
        return Refusal(
            409, AdmissionRule.ALREADY_SENT, "that alert went out in the last 6 hours. Leave it."
        )
    if sum(age < timedelta(hours=1) for age, _ in sent) >= _ALERTS_AN_HOUR:
        detail = f"{_ALERTS_AN_HOUR} alerts went out in the last hour. Wait."
        return Refusal(429, AdmissionRule.TOO_MANY_ALERTS, detail)
    return None


def _follows(proposal: Proposal) -> list[str]:
    return proposal.spec.explanation.alerts if proposal.spec.explanation else []


def _subject(proposal: Proposal) -> str | None:
    """Two explanations of one machine are the same alert, however they are worded."""
    spec = proposal.spec
    return (spec.explanation and spec.explanation.instance) or spec.text


def _explanation_refused(names: list[str], fleet: ProvingFleet) -> Refusal | None:
    """Each alert is followed by one message at most, which also bounds how many there are."""
    found = [sent_alerts.newest(fleet.status.sent_alerts or [], name) for name in names]
    if None in found:
        detail = "the fleet's status.sentAlerts has no alert of that name. Name one that it has."
        return Refusal(404, AdmissionRule.UNKNOWN_ALERT, detail)
    if all(each and each.explained for each in found):
        return Refusal(409, AdmissionRule.ALREADY_SENT, "that alert was explained. Leave it.")
    return None
