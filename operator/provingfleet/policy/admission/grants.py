"""Issues grants, applies them to instances, and closes them. A grant records an allowed edit.

The gate stores each on the fleet by compare-and-swap, and then copies it to its instance. The
fleet's copy is the one that counts: it keeps the launch windows when instances are deleted, and it
shows a grant to a reader whose copy of the instance is older.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any, NamedTuple, TypeVar

from provingfleet.api.base import Metadata
from provingfleet.api.conditions import ConditionType
from provingfleet.api.diagnosis import Remedy
from provingfleet.api.fleet import FleetStatus, ProvingFleet
from provingfleet.api.grant import Action, Grant, Priority, Quote, State
from provingfleet.api.instance import InstanceSpec, InstanceStatus, Phase, Repair, VastInstance
from provingfleet.api.month import PastLaunch
from provingfleet.policy.cost import spend
from provingfleet.policy.cost.costs import download_dollars
from provingfleet.policy.fleet import canaries, circuit_breaker
from provingfleet.policy.fleet.instance_set import InstanceSet
from provingfleet.policy.fleet.view import FleetView, View, without
from provingfleet.policy.instance.capacity import with_totals
from provingfleet.policy.instance.edits import Edit

V = TypeVar("V", bound=View)

# How long a grant is kept for readers with an old cache, and counted without its object.
_KEEP = timedelta(minutes=5)


class Granted(NamedTuple):
    """A grant, and the statuses that it leads to."""

    grant: Grant
    instance: VastInstance
    fleet: ProvingFleet | None
    """None where no limit is at stake: the rental has no fleet, or its fleet is being deleted."""


def issue(view: View, edit: Edit) -> Granted:
    """Grant an edit that admission has allowed."""
    instance, launch = edit.instance, edit.action == Action.LAUNCH
    own, diagnosis = instance.status.grant, instance.status.diagnosis
    fleet = view.fleet if isinstance(view, FleetView) else None
    reason = None if fleet and fleet.deleting else edit.reason
    grant = Grant(
        sequence=max(fleet.status.sequence if fleet else 0, own.sequence if own else 0) + 1,
        instance=instance.name,
        uid=instance.metadata.uid or "",
        generation=instance.metadata.generation or 0,
        action=edit.action,
        at=view.now,
        priority=instance.spec.priority if launch else None,
        quote=edit.offer if isinstance(edit.offer, Quote) else None,
        bid=instance.spec.bid if edit.action == Action.REBID else None,
        reason=reason,
        diagnosis=diagnosis.name if diagnosis and reason else None,
        by=edit.by,
        claimed=edit.claimed or None,
        why=edit.why,
        choice=edit.choice,
    )
    instance = instance.but(status=apply_grant(instance, grant))
    if not isinstance(view, FleetView) or view.fleet.deleting:
        return Granted(grant, instance, None)
    status = _record(view, grant, edit.instance)
    # The new rates are stored with the grant, so they count even if the operator dies right then.
    granted = replace(view, instances=_with(view, instance))
    status = _charged(granted, status, download_dollars(grant.quote) if grant.quote else 0)
    return Granted(grant, instance, view.fleet.but(status=status))


def after(view: V, edit: Edit) -> V:
    """The view as it will be once this edit is granted."""
    _, instance, fleet = issue(view, edit)
    changes: dict[str, Any] = {"fleet": fleet} if fleet else {}
    return replace(view, instances=_with(view, instance), **changes)


def _with(view: View, instance: VastInstance) -> InstanceSet:
    return InstanceSet([*without(view.instances, instance.name), instance])


def _charged(view: FleetView, status: FleetStatus, once: float) -> FleetStatus:
    return status.but(
        today=spend.accrue(view, status.today, once), month=spend.accrue_month(view, status, once)
    )


def _record(view: FleetView, grant: Grant, instance: VastInstance) -> FleetStatus:
    """The fleet's status with one more grant."""
    status = view.fleet.status
    if breaker := canaries.breaker_of(view):
        status = circuit_breaker.store(status, canaries.counting(breaker, grant, instance))
    return status.but(grants=[*status.grants, grant], sequence=grant.sequence)


def apply_grant(instance: VastInstance, grant: Grant) -> InstanceStatus:
    """The instance's status from the moment of the grant."""
    status = instance.status.but(grant=grant)
    match grant.action:
        case Action.LAUNCH:
            status = status.but(machine=grant.quote, message="Waiting to be rented.")
        case Action.RESUME:
            status = status.but(granted_state=State.RUNNING, failure=None, resume_failed_at=None)
            status = status.but(phase=Phase.RESUMING)
            if status.interruptions and status.interrupted_since:  # It was stopped while paused.
                status = status.but(interruptions=status.interruptions.but(since=grant.at))
        case Action.STOP:
            status = status.but(granted_state=State.STOPPED)
        case Action.DESTROY:
            status = status.but(granted_state=State.DESTROYED)
        case Action.REBID if status.machine and grant.bid:
            hourly = round(grant.bid + status.machine.stopped_dollars_per_hour, 4)
            hourly = max(hourly, status.machine.dollars_per_hour)
            status = status.but(machine=status.machine.but(bid=grant.bid, dollars_per_hour=hourly))
        case Action.RECONFIGURE:
            status = status.but(restart=instance.spec.restart)
        case Action.RESTART | Action.REBOOT:
            repair = Repair(step=Remedy(grant.action.value), at=grant.at)
            status = status.but(restart=instance.spec.restart, repair=repair, started_at=grant.at)
    return with_totals(status.without_condition(ConditionType.ADMITTED))


def uncopied(fleet: ProvingFleet, instances: Iterable[VastInstance]) -> dict[str, Grant]:
    """By instance name, the newest grant that its status does not show yet."""
    newest = {grant.uid: grant for grant in fleet.status.grants if grant.done_at is None}
    if not newest:
        return {}
    return {
        each.name: grant
        for each in instances
        if (grant := newest.get(each.metadata.uid or ""))
        and not each.finished
        and (each.status.grant is None or each.status.grant.sequence < grant.sequence)
    }


def unseen(fleet: ProvingFleet, instances: Iterable[VastInstance], now: datetime) -> set[str]:
    """The instances whose grants were closed lately, and which these copies do not show yet.

    A closed grant has no price, so a cache that is behind the fleet would not count the rental.
    """
    closed = [each for each in fleet.status.grants if each.done_at and now - each.done_at < _KEEP]
    if not closed:
        return set()
    shown = {
        each.metadata.uid: each.status.grant.sequence for each in instances if each.status.grant
    }
    return {each.instance for each in closed if shown.get(each.uid, 0) < each.sequence}


def overlay(
    fleet: ProvingFleet, instances: Sequence[VastInstance], now: datetime
) -> Sequence[VastInstance]:
    """The instances with the grants that the fleet holds for them applied."""
    if not fleet.status.grants:
        return instances
    behind = uncopied(fleet, instances)
    shown = [
        each.but(status=apply_grant(each, behind[each.name])) if each.name in behind else each
        for each in instances
    ]
    names = {each.name for each in instances}
    for grant in fleet.status.grants:
        if grant.quote and grant.instance not in names and now - grant.at < _KEEP:
            # The instance is not in the cache yet, or was deleted by force during its create. A
            # stand-in is counted, or its rental would be missing from the caps.
            metadata = Metadata(name=grant.instance)
            stand_in = VastInstance(metadata=metadata, spec=InstanceSpec(fleet=fleet.name))
            shown.append(stand_in.but(status=apply_grant(stand_in, grant)))
    return shown


def settle(view: FleetView, stored: Sequence[VastInstance]) -> FleetStatus:
    """Close the grants that their instances show, and drop those too old to count in any limit."""
    status, now, limits = view.fleet.status, view.now, view.spec.limits
    window = max(limits.launches.per, limits.emergency_launches.per, _KEEP)
    if earlier := status.earlier_launches:
        status = status.but(earlier_launches=[each for each in earlier if now - each.at < window])
    if not status.grants:
        return status
    by_uid = {each.metadata.uid: each for each in stored}
    kept = []
    for grant in status.grants:
        instance = by_uid.get(grant.uid)
        own = instance.status.grant if instance else None
        if grant.done_at is None and instance:
            if own and own.sequence == grant.sequence and own.void:
                status = _refund(view, status, grant)
                continue
            if not (instance.finished or (own and _taken_over(grant, own, instance))):
                kept.append(grant)
                continue
            grant = grant.but(done_at=now, quote=None, why=None, choice=None)
        if now - grant.at < (window if grant.action == Action.LAUNCH else _KEEP):
            kept.append(grant)
    return status.but(grants=kept)


def _taken_over(grant: Grant, own: Grant, instance: VastInstance) -> bool:
    listed = instance.status.rented_at is not None
    return own.sequence >= grant.sequence and (listed or grant.action != Action.LAUNCH)


def _refund(view: FleetView, status: FleetStatus, grant: Grant) -> FleetStatus:
    """Give back the canary slot and the download cost of a launch that surely rented nothing."""
    breaker = status.circuit_breaker
    if breaker and breaker.last_canary_at == grant.at:
        breaker = breaker.but(canaries=breaker.canaries - 1, last_canary_at=None)
        status = circuit_breaker.store(status, breaker)
    return _charged(view, status, -download_dollars(grant.quote) if grant.quote else 0)


def next_slot(view: FleetView, priority: Priority) -> datetime | None:
    """When a full launch window has room again; None if it has room now."""
    limits = view.spec.limits
    window = limits.emergency_launches if priority == Priority.EMERGENCY else limits.launches
    status = view.fleet.status
    launches: list[Grant | PastLaunch] = [*status.grants, *status.earlier_launches]
    times = sorted(
        each.at
        for each in launches
        if each.priority == priority and view.now - each.at < window.per
    )
    if len(times) < window.count or not window.count:
        return None
    return times[-window.count] + window.per
