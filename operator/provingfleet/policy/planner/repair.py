"""Plans repairs by the ladder of restart, reboot and replace.

It also plans the removal of rentals that have been inactive for too long.
"""

from collections.abc import Iterator
from datetime import datetime, timedelta

from provingfleet.api.diagnosis import Remedy
from provingfleet.api.grant import Action, Reason, State
from provingfleet.api.instance import InstanceStatus, Phase, VastInstance
from provingfleet.api.units import format_duration
from provingfleet.policy.admission.reconfiguring import is_kept_for_revert
from provingfleet.policy.fleet.view import FleetView, View
from provingfleet.policy.instance.capacity import is_unhealthy, on_hold, rate
from provingfleet.policy.planner.steps import Change, Diagnose, removal
from provingfleet.policy.verdicts.thresholds import OFFLINE_WAIT

_LADDER = (Remedy.RESTART, Remedy.REBOOT, Remedy.REPLACE)
_ACTIONS = dict(zip(_LADDER, (Action.RESTART, Action.REBOOT, Action.DESTROY), strict=True))
# A machine that fails again within this time gets the next step of the ladder.
_LADDER_MEMORY = timedelta(hours=6)
_BETWEEN_RESTARTS = timedelta(minutes=30)
# How long a repair may take before a successor is rented all the same.
_REPAIR_TIME = timedelta(minutes=10)


def repairs(view: FleetView) -> Iterator[Change | Diagnose | None]:
    for each in view.staying:
        status, diagnosis = each.status, each.status.diagnosis
        if status.failure is None or diagnosis is None or status.granted_state != State.RUNNING:
            continue
        # After a repair or a change, only a new Diagnosis can say that the machine is still broken.
        changed = status.suspicion_changed_at
        if _repairing(status) or (changed and diagnosis.observed_at < changed):
            continue
        if not is_unhealthy(status):
            # The machine is not blamed, so it is only restarted, to see whether the fault is over.
            due = status.repair is None or view.now - status.repair.at >= _BETWEEN_RESTARTS
            if diagnosis.remedy == Remedy.RESTART and due:
                yield removal(
                    view, each, Action.RESTART, Reason.UNHEALTHY, f"trying again: {diagnosis.cause}"
                )
            continue
        action = Action.DESTROY if each.deleting else _ACTIONS[next_rung(status, view.now)]
        if action != Action.RESTART and not each.deleting and is_kept_for_revert(view, each):
            continue
        yield removal(
            view, each, action, Reason.UNHEALTHY, f"{diagnosis.verdict}: {diagnosis.cause}"
        )


def _repairing(status: InstanceStatus) -> bool:
    grant, diagnosis = status.grant, status.diagnosis
    restarts = (Action.RESTART, Action.REBOOT, Action.RECONFIGURE)
    if grant and grant.action in restarts and grant.done_at is None:
        return True
    return diagnosis is not None and status.diagnosis_since_start is None


def repair_tried(status: InstanceStatus, now: datetime) -> bool:
    return status.repair is not None and now - status.repair.at < _LADDER_MEMORY


def next_rung(status: InstanceStatus, now: datetime) -> Remedy:
    remedy = status.diagnosis.remedy if status.diagnosis else None
    rung = _LADDER.index(remedy or Remedy.REPLACE)
    if status.repair and repair_tried(status, now):
        rung = max(rung, _LADDER.index(status.repair.step) + 1)
    return _LADDER[rung]


def under_repair(view: FleetView) -> list[float]:
    """The rates of machines that should soon be back, by a repair or by themselves.

    In an emergency the list is empty, so that no launch waits for them.
    """
    if view.emergency:
        return []
    return [
        rate(status)
        for each in view.staying
        if _being_repaired(status := each.status, view.now)
        or _just_dropped_off(status, view.now)
        or _log_awaited(status, view.now)
    ]


def _being_repaired(status: InstanceStatus, now: datetime) -> bool:
    recent = status.repair is not None and now - status.repair.at < _REPAIR_TIME
    return recent and is_unhealthy(status) and _repairing(status)


def _just_dropped_off(status: InstanceStatus, now: datetime) -> bool:
    """Many hosts are offline for a minute or so, and a successor would cost a download."""
    if status.phase != Phase.OFFLINE or status.failure or status.granted_state != State.RUNNING:
        return False
    return now - (status.inactive_since or now) < OFFLINE_WAIT


def _log_awaited(status: InstanceStatus, now: datetime) -> bool:
    """We never saw it run. It is resumed if its log shows that it stopped itself."""
    stop = status.stopped_itself
    return stop is not None and not status.ever_ran and now - stop.at < _REPAIR_TIME


def expiries(view: View, keep: timedelta) -> Iterator[Change | Diagnose | None]:
    """Destroy rentals that have been inactive for too long, since their disks are still billed.

    `keep` is how long a machine may stay in the warm pool.
    """
    timeout = view.disruption.inactive_timeout
    for each in view.staying:
        since = each.status.inactive_since
        if since is None or on_hold(each, view.now) or each.status.phase == Phase.INTERRUPTED:
            continue
        pooled = bool(keep) and _in_pool(each)
        limit = keep if pooled else timeout
        if view.now - since >= limit or (pooled and each.status.drift):
            reason = Reason.INACTIVE if view.now - since >= timeout else Reason.SURPLUS
            why = f"not running, and kept for at most {format_duration(limit)}"
            if view.now - since < limit:
                why = f"stopped, and drifted: {each.status.drift}"
            yield removal(view, each, Action.DESTROY, reason, why)


def _in_pool(instance: VastInstance) -> bool:
    spec = instance.spec
    stopped = instance.status.phase == Phase.STOPPED and spec.state == State.STOPPED
    return stopped and spec.reason == Reason.SURPLUS
