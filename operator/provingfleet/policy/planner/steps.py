"""What the planner can ask for."""

from dataclasses import dataclass
from datetime import datetime

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.grant import Action, Priority, Quote, Reason
from provingfleet.api.instance import InstanceSpec, VastInstance
from provingfleet.policy.admission.removals import check_reason, diagnosis_required
from provingfleet.policy.fleet.view import View
from provingfleet.policy.instance.edits import Edit
from provingfleet.policy.instance.specs import capacity_type, edited

_IN_PLACE = (Action.RESTART, Action.REBOOT, Action.RECONFIGURE)


@dataclass(frozen=True, slots=True)
class Launch:
    offer: Quote
    priority: Priority
    why: str
    replaces: str | None = None

    def spec(self, fleet: ProvingFleet) -> InstanceSpec:
        return InstanceSpec(fleet=fleet.name, priority=self.priority).but(
            offer_id=self.offer.offer_id,
            capacity_type=capacity_type(fleet, self.offer),
            replaces=self.replaces,
        )


@dataclass(frozen=True, slots=True)
class Change:
    """An edit of an instance that exists."""

    edit: Edit
    why: str
    bid: float | None = None

    def spec(self, now: datetime) -> InstanceSpec:
        """The spec that asks for it. A restart undoes no edit, so it keeps a person's hold."""
        edit, spec = self.edit, self.edit.instance.spec
        hold = spec.hold_until if edit.action in _IN_PLACE else None
        return edited(spec.but(bid=self.bid or spec.bid), edit.action, edit.reason, now, hold)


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
