"""The rules that every edit passes, whoever makes it. The webhook and the gate share them."""

from provingfleet.api.fleet_spec import DeletionPolicy
from provingfleet.api.grant import Action, Reason
from provingfleet.policy.admission.launches import judge_launch, judge_resume
from provingfleet.policy.admission.refusal import STALE_VIEW, Refusal
from provingfleet.policy.admission.removals import diagnosis_required, groundless
from provingfleet.policy.edits import Edit
from provingfleet.policy.view import FleetView

__all__ = ["Refusal", "judge", "judge_launch", "judge_resume"]


def judge(view: FleetView, edit: Edit) -> Refusal | None:
    """None if the edit is allowed."""
    instance = edit.instance
    if edit.action == Action.LAUNCH:
        return judge_launch(view, instance.spec.priority, instance.spec.replaces, edit.offer)
    if edit.action == Action.RESUME:
        if instance.spec.fleet is None:  # No fleet's caps hold an untracked rental.
            return None if view.fresh else STALE_VIEW
        return judge_resume(view, instance)
    teardown = view.fleet.deleting and view.spec.deletion_policy == DeletionPolicy.DESTROY
    if edit.reason == Reason.OVERRIDE or (teardown and edit.action == Action.DESTROY):
        return None
    return diagnosis_required(view, instance) or groundless(view, edit)
