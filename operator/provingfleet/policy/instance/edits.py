"""Finds the edit that an instance's spec asks for and that has not been granted yet.

It compares spec with status and needs no diff, so a missed event or a restart loses no edit.
"""

from dataclasses import dataclass

from provingfleet.api.grant import Action, Choice, Quote, Reason, State
from provingfleet.api.instance import Phase, VastInstance
from provingfleet.policy.instance.capacity import is_unhealthy, never_rented
from provingfleet.policy.market.offers import Rejection


@dataclass(frozen=True, slots=True)
class Edit:
    action: Action
    instance: VastInstance
    reason: Reason | None = None
    offer: Quote | Rejection | None = None
    """The offer that a launch would rent, or None while that is not known."""
    # The gate sets these as it grants the edit, for the history. No rule reads them.
    by: str | None = None
    claimed: bool = False
    why: str | None = None
    choice: Choice | None = None


def wanted_state(instance: VastInstance) -> State:
    return State.DESTROYED if instance.deleting else instance.spec.state


def pending_edit(instance: VastInstance) -> Edit | None:
    spec, status = instance.spec, instance.status
    wanted = wanted_state(instance)
    if (
        status.phase == Phase.READY
        and wanted == status.granted_state
        and spec.restart == status.restart
        and spec.bid is None
    ):
        return None  # This shortcut covers nearly every instance at every pass.
    if instance.finished or status.granted_state == State.DESTROYED:
        return None
    if never_rented(instance):
        ungranted = status.grant is None or status.grant.void
        return Edit(Action.LAUNCH, instance) if ungranted and wanted == State.RUNNING else None
    if instance.deleting and spec.fleet is None:
        return None  # Deleting the object of an untracked rental leaves the rental alone.
    if wanted == State.DESTROYED:
        return Edit(Action.DESTROY, instance, spec.reason or Reason.SURPLUS)
    if wanted == State.STOPPED:
        stopped = status.granted_state == State.STOPPED
        return None if stopped else Edit(Action.STOP, instance, spec.reason)
    if status.granted_state == State.STOPPED or _stopped_by_vast(instance):
        return Edit(Action.RESUME, instance)
    if spec.restart and spec.restart != status.restart and spec.fleet:
        if spec.restart.reconfigure:
            return Edit(Action.RECONFIGURE, instance)
        return Edit(Action.REBOOT if spec.restart.reboot else Action.RESTART, instance, spec.reason)
    if spec.bid and spec.fleet and status.rented_at and status.machine:
        return Edit(Action.REBID, instance) if spec.bid > (status.machine.bid or 0) else None
    return None


def _stopped_by_vast(instance: VastInstance) -> bool:
    """Whether vast.ai stopped it, as it does when credit runs out. A resume must pass the caps."""
    status = instance.status
    if instance.spec.fleet is None or status.phase != Phase.STOPPED:
        return False
    if status.resume_failed_at and status.grant:
        return status.grant.generation != instance.metadata.generation
    return status.ever_ran and not is_unhealthy(status)
