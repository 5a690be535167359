"""What the planner can ask for."""

from dataclasses import dataclass

from provingfleet.api.grant import Action, Priority, Quote, Reason
from provingfleet.api.instance import VastInstance
from provingfleet.policy.admission.removals import check_reason, diagnosis_required
from provingfleet.policy.fleet.view import View
from provingfleet.policy.instance.edits import Edit


@dataclass(frozen=True, slots=True)
class Launch:
    offer: Quote
    priority: Priority
    why: str
    replaces: str | None = None


@dataclass(frozen=True, slots=True)
class Change:
    """An edit of an instance that exists."""

    edit: Edit
    why: str


@dataclass(frozen=True, slots=True)
class Diagnose:
    instance: VastInstance
    why: str


def removal(
    view: View, instance: VastInstance, action: Action, reason: Reason, why: str
) -> Change | Diagnose | None:
    """The edit if admission would allow it, or the Diagnosis that it still lacks."""
    edit = Edit(action, instance, reason)
    if instance.status.rented_at is None or check_reason(view, edit):
        return None
    if diagnosis_required(view, instance):
        return Diagnose(instance, why)
    return Change(edit, why)
