"""The repair ladder, and the end of rentals that do nothing."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from provingfleet.api.diagnosis import Remedy
from provingfleet.api.grant import Action, Reason, State
from provingfleet.api.instance import InstanceStatus, Phase, VastInstance
from provingfleet.api.units import format_duration
from provingfleet.policy.fleet.view import FleetView, View
from provingfleet.policy.instance.capacity import is_unhealthy, on_hold, rate
from provingfleet.policy.planner.steps import Change, Diagnose, removal

_LADDER = (Remedy.RESTART, Remedy.REBOOT, Remedy.REPLACE)
_ACTIONS = dict(zip(_LADDER, (Action.RESTART, Action.REBOOT, Action.DESTROY), strict=True))
# A machine that fails again within this time climbs a rung.
_LADDER_MEMORY = timedelta(hours=6)
# How long a repair may take before a successor is rented all the same.
_REPAIR_TIME = timedelta(minutes=10)


def repairs(view: FleetView) -> Iterator[Change | Diagnose | None]:
    for each in view.staying:
        status, seen = each.status, each.status.diagnosis
        if not is_unhealthy(status) or seen is None or status.granted_state != State.RUNNING:
            continue
        # After a repair or a change, only a new look can say that it is still broken.
        changed = status.suspicion_changed_at
        if _repairing(status) or (changed and seen.observed_at < changed):
            continue
        action = Action.DESTROY if each.deleting else _ACTIONS[next_rung(status, view.now)]
        yield removal(view, each, action, Reason.UNHEALTHY, f"{seen.verdict}: {seen.cause}")


def _repairing(status: InstanceStatus) -> bool:
    grant, seen = status.grant, status.diagnosis
    if grant and grant.action in (Action.RESTART, Action.REBOOT) and grant.done_at is None:
        return True
    return seen is not None and status.diagnosis_since_start is None


def next_rung(status: InstanceStatus, now: datetime) -> Remedy:
    remedy = status.diagnosis.remedy if status.diagnosis else None
    rung = _LADDER.index(remedy or Remedy.REPLACE)
    if status.repair and now - status.repair.at < _LADDER_MEMORY:
        rung = max(rung, _LADDER.index(status.repair.step) + 1)
    return _LADDER[rung]


def under_repair(view: FleetView) -> list[float]:
    """The rates of machines that a repair should soon bring back. An emergency waits for none."""
    if view.emergency:
        return []
    return [
        rate(status)
        for each in view.staying
        if is_unhealthy(status := each.status)
        and status.repair
        and view.now - status.repair.at < _REPAIR_TIME
        and _repairing(status)
    ]


def expiries(view: View, keep: timedelta) -> Iterator[Change | Diagnose | None]:
    """Destroy what has stood still too long: its disk is billed all the while.

    `keep` is how long a machine may stay in the warm pool.
    """
    timeout = view.disruption.inactive_timeout
    for each in view.staying:
        since = each.status.inactive_since
        if since is None or on_hold(each, view.now):
            continue
        pooled = bool(keep) and _in_pool(each)
        limit = keep if pooled else timeout
        if view.now - since >= limit or (pooled and each.status.drift):
            reason = Reason.INACTIVE if view.now - since >= timeout else Reason.SURPLUS
            why = f"not running, and kept for at most {format_duration(limit)}"
            yield removal(view, each, Action.DESTROY, reason, why)


def _in_pool(instance: VastInstance) -> bool:
    spec = instance.spec
    stopped = instance.status.phase == Phase.STOPPED and spec.state == State.STOPPED
    return stopped and spec.reason == Reason.SURPLUS
