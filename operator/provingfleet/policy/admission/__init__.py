"""The rules that every edit must pass, whoever makes it.

The webhook, the gate and the planner all call them, so a missing webhook switches no rule off.
"""

from provingfleet.api.fleet_spec import DeletionPolicy
from provingfleet.api.grant import Action, Reason
from provingfleet.policy.admission.launches import check_launch, check_rebid, check_resume
from provingfleet.policy.admission.reconfiguring import check_reconfigure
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
    """Return the refusal of an edit, or None if it is allowed."""
    instance = edit.instance
    if isinstance(view, FleetView):
        if edit.action == Action.LAUNCH:
            return check_launch(view, instance.spec.priority, instance.spec.replaces, edit.offer)
        if edit.action == Action.RESUME:
            return check_resume(view, instance)
        if edit.action == Action.REBID:
            return check_rebid(view, instance, instance.spec.bid or 0)
        if edit.action == Action.RECONFIGURE:
            return check_reconfigure(view, instance)
        teardown = view.fleet.deleting and view.spec.deletion_policy == DeletionPolicy.DESTROY
        if teardown and edit.action == Action.DESTROY:
            return None
    elif edit.action == Action.RESUME:  # An untracked rental is under no fleet's caps.
        return None if view.fresh else STALE_VIEW
    if edit.reason == Reason.OVERRIDE:
        return None
    return diagnosis_required(view, instance) or check_reason(view, edit)


# These are the released names of the three functions.
judge, judge_launch, judge_resume = check_edit, check_launch, check_resume
