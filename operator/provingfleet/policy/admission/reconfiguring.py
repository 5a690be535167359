"""The rules for giving a running machine the fleet's new `worker` in place.

It needs no Diagnosis, since it claims nothing about the machine, and the rental is kept.
"""

from datetime import datetime, timedelta

from provingfleet.api.grant import State
from provingfleet.api.instance import VastInstance
from provingfleet.policy.admission.refusal import STALE_VIEW, AdmissionRule, Refusal
from provingfleet.policy.admission.removals import budget
from provingfleet.policy.fleet import canaries, windows
from provingfleet.policy.fleet.blockers import BlockerReason
from provingfleet.policy.fleet.circuit_breaker import revision_proven
from provingfleet.policy.fleet.view import FleetView
from provingfleet.policy.instance.capacity import is_leaving, is_ready
from provingfleet.policy.instance.drift import awaits_reconfiguration, being_reconfigured

_NO_CONFIG = (
    BlockerReason.WORKER_CONFIG_MISSING,
    BlockerReason.NO_GATEWAY,
    BlockerReason.HALF_UPGRADED,
    BlockerReason.WORKER_CONFIG_UNREAD,
)
_TIME_TO_REVERT = timedelta(hours=3)
"""Keeping a failed canary for this long costs about what renting and starting another would."""
_UNNOTICED = timedelta(minutes=1)
"""A machine that has been told to restart still shows as Ready until the next contact."""


def check_reconfigure(view: FleetView, instance: VastInstance) -> Refusal | None:
    if not awaits_reconfiguration(instance.status, view.spec):
        return None  # The request is closed with nothing done.
    if not view.fresh:
        return STALE_VIEW
    if view.launch_blocker and view.launch_blocker.reason in _NO_CONFIG:
        return _wait(view.launch_blocker.message)
    if has_nothing_to_lose(view, instance):
        return None
    if shut := windows.closed(view):
        return _wait(shut.message)
    breaker, revision = canaries.breaker_of(view), view.spec.worker.revision
    if breaker or view.demand_unknown or view.emergency:
        return _wait("no working machine is disturbed while the fleet has a fault. Wait for that.")
    others = [each for each in view.staying if each.name != instance.name]
    if revision_proven(view):
        most = min(budget(view), windows.allowed(view))
        if disturbed(view) >= most:
            return _wait(f"the budget allows {most:g} at a time. Wait for one to be Ready again.")
    elif any(
        being_reconfigured(each.status)
        or (each.status.worker_revision == revision and each.status.granted_state == State.RUNNING)
        for each in others
    ):
        return _wait("the new worker is on trial on one machine. Wait until it has kept working.")
    return None


def has_nothing_to_lose(view: FleetView, instance: VastInstance) -> bool:
    """It fails in a way that the new `worker` may be meant to mend, so it gets that at once."""
    status = instance.status
    if status.failure is None or status.granted_state != State.RUNNING or status.inactive_since:
        return False
    breaker = canaries.breaker_of(view)
    shared = breaker is not None and breaker.shared
    return status.failure.cluster_side or shared or _failed_after_change(instance, view.now)


def is_kept_for_revert(view: FleetView, instance: VastInstance) -> bool:
    """It failed on a `worker` that has worked nowhere, so the fault may well be the spec's."""
    return _failed_after_change(instance, view.now) and not revision_proven(view)


def disturbed(view: FleetView) -> int:
    """The machines that are being replaced, removed or reconfigured."""
    changing = (
        being_reconfigured(each.status)
        or _changed_lately(each, view.now, _UNNOTICED if is_ready(each) else _TIME_TO_REVERT)
        for each in view.staying
        if each.status.granted_state == State.RUNNING
    )
    return len(view.successors) + sum(map(is_leaving, view.rentals)) + sum(changing)


def _failed_after_change(instance: VastInstance, now: datetime) -> bool:
    return instance.status.failure is not None and _changed_lately(instance, now)


def _changed_lately(
    instance: VastInstance, now: datetime, within: timedelta = _TIME_TO_REVERT
) -> bool:
    at = instance.status.reconfigured_at
    return at is not None and now - at < within


def _wait(message: str) -> Refusal:
    return Refusal(429, AdmissionRule.DISRUPTION_BUDGET, message)
