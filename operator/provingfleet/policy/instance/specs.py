"""Builds the specs that ask for a launch or an action.

The operator and the kubectl plugin both use it, so that they write the same edits.
"""

from datetime import datetime
from typing import Any

from provingfleet.api.base import CREATED_BY_LABEL, FINALIZER, FLEET_LABEL, Metadata
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.fleet_spec import CapacityType
from provingfleet.api.grant import Action, Quote, Reason, State
from provingfleet.api.instance import InstanceSpec, RestartRequest, VastInstance


def new_instance(name: str, spec: InstanceSpec, author: str) -> VastInstance:
    """A new instance. It copies no label of its fleet, or a GitOps tool would prune it."""
    labels = {FLEET_LABEL: spec.fleet or "", CREATED_BY_LABEL: author}
    return VastInstance(
        metadata=Metadata(name=name, labels=labels, finalizers=[FINALIZER]), spec=spec
    )


def capacity_type(fleet: ProvingFleet, offer: Quote) -> CapacityType | None:
    """What a launch must say to get this offer. A fleet that never bids need say nothing."""
    if not fleet.spec.offers.allows_bids:
        return None
    return CapacityType.ON_DEMAND if offer.bid is None else CapacityType.INTERRUPTIBLE


def edited(
    spec: InstanceSpec,
    action: Action,
    reason: Reason | None,
    now: datetime,
    hold_until: datetime | None = None,
    approved_by: str | None = None,
) -> InstanceSpec:
    """The spec that asks for an action. An earlier edit's hold and approval do not carry over."""
    state = {Action.STOP: State.STOPPED, Action.DESTROY: State.DESTROYED}.get(action)
    spec = spec.but(
        state=state or State.RUNNING,
        reason=reason if state else None,
        hold_until=hold_until,
        approved_by=approved_by,
    )
    if action == Action.RECONFIGURE:
        return spec.but(restart=RestartRequest(at=now, reconfigure=True))
    if action in (Action.RESTART, Action.REBOOT):
        return spec.but(restart=RestartRequest(at=now, reboot=action == Action.REBOOT))
    return spec


def in_fleet(instance: VastInstance, fleet: str | None) -> InstanceSpec:
    """The instance's spec after a move to another fleet, or to none.

    A held edit is withdrawn, or it would pass once no fleet needs the machine. An Override is
    dropped too, since only a person may write one.
    """
    state, reason = instance.status.granted_state, instance.spec.reason
    if state == State.RUNNING:
        reason = None
    elif reason in (None, Reason.OVERRIDE):
        reason = Reason.SURPLUS
    approved_by = instance.spec.approved_by if state == instance.spec.state else None
    return instance.spec.but(fleet=fleet, state=state, reason=reason, approved_by=approved_by)


def spec_patch(old: InstanceSpec, new: InstanceSpec) -> dict[str, Any]:
    before, after = old.model_dump(mode="json"), new.model_dump(mode="json")
    return {"spec": {name: value for name, value in after.items() if before[name] != value}}
