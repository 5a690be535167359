"""When to resume rentals that stopped themselves while the operator ran and could not reach them.

Resumed at once, they would only bill and stop again. But only a running rental can show that SSH
is back, so one is tried at a time, after pauses that double. The rest follow when it answers.
"""

from datetime import timedelta

from provingfleet.api.grant import State
from provingfleet.api.instance import InstanceStatus, Phase, SelfStop, VastInstance
from provingfleet.policy.fleet.view import FleetView

_LONGEST_PAUSE = timedelta(hours=24)


def is_held(view: FleetView, instance: VastInstance) -> bool:
    """Whether it may not be resumed yet."""
    status, after = instance.status, view.spec.disruption.stop_without_operator_after
    stop = stop_of(status)
    # A resumed worker proves with no word from the operator, so work that waits is reason enough.
    if stop is None or after is None or view.emergency or status.phase != Phase.STOPPED:
        return False
    if instance.spec.restart and instance.spec.restart.at > stop.at:
        return False
    others = [each.status for each in view.staying]
    # One that answered all along shows that the fault is this rental's, if it has stopped again.
    for peer in filter(_answers, others):
        if stop.while_cut_off == 1 or (peer.started_at or stop.at) > stop.at:
            return False
    stops = [(each, found) for each in others if (found := stop_of(each))]
    if any(each.phase != Phase.STOPPED for each, _ in stops) or _is_spare(view, status):
        return True
    tries = sum(found.while_cut_off - 1 for _, found in stops)
    pause: timedelta = min(after * 2 ** min(tries, 10), max(after, _LONGEST_PAUSE))
    return view.now < max((found.at for _, found in stops), default=stop.at) + pause


def waits_for_ssh(view: FleetView, instance: VastInstance) -> bool:
    """It is held while no rental answers, so another machine would fare no better."""
    if not is_held(view, instance) or _is_spare(view, instance.status):
        return False
    return not any(_answers(each.status) for each in view.staying)


def stop_of(status: InstanceStatus) -> SelfStop | None:
    stop = status.stopped_itself
    wanted = status.granted_state == State.RUNNING and status.resume_failed_at is None
    return stop if stop and stop.while_cut_off and wanted else None


def _is_spare(view: FleetView, status: InstanceStatus) -> bool:
    """It has never worked, and one that has can be tried instead."""
    others = (each.status for each in view.staying)
    return status.ready_at is None and any(each.ready_at and stop_of(each) for each in others)


def _answers(status: InstanceStatus) -> bool:
    """It runs, and SSH has worked since it started and has not failed since."""
    silent = status.inactive_since or status.unreachable_since or status.host_key_may_change
    return bool(status.host_key and not silent)
