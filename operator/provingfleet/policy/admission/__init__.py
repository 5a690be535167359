"""The rules that every edit passes, whoever makes it. The webhook and the gate share them."""

from provingfleet.api.fleet_spec import DeletionPolicy
from provingfleet.api.grant import Action, Reason
from provingfleet.policy.admission.launches import check_launch, check_resume
from provingfleet.policy.admission.refusal import STALE_VIEW, Refusal
from provingfleet.policy.admission.removals import check_reason, diagnosis_required
from provingfleet.policy.fleet.view import FleetView, View
from provingfleet.policy.instance.edits import Edit

__all__ = [
    "Refusal",
    "check_edit",
    "check_launch",
    "check_resume",
    "judge",
    "judge_launch",
    "judge_resume",
]


def check_edit(view: View, edit: Edit) -> Refusal | None:
    """None if the edit is allowed."""
    instance = edit.instance
    if isinstance(view, FleetView):
        if edit.action == Action.LAUNCH:
            return check_launch(view, instance.spec.priority, instance.spec.replaces, edit.offer)
        if edit.action == Action.RESUME:
            return check_resume(view, instance)
        teardown = view.fleet.deleting and view.spec.deletion_policy == DeletionPolicy.DESTROY
        if teardown and edit.action == Action.DESTROY:
            return None
    elif edit.action == Action.RESUME:  # No fleet's caps hold an untracked rental.
        return None if view.fresh else STALE_VIEW
    if edit.reason == Reason.OVERRIDE:
        return None
    return diagnosis_required(view, instance) or check_reason(view, edit)


# The names that these were released under.
judge, judge_launch, judge_resume = check_edit, check_launch, check_resume
