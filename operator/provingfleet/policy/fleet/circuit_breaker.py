"""Failing alike: when many machines fail in one way, go on slowly, and never stop."""

from collections import Counter
from datetime import datetime, timedelta

from provingfleet.api.fleet import FailingAlike, FleetStatus
from provingfleet.api.instance import VastInstance
from provingfleet.policy.fleet.view import FleetView
from provingfleet.policy.instance.capacity import is_ready
from provingfleet.policy.verdicts import Cause

_IN_A_ROW = 3
_RECENT = timedelta(minutes=30)
_CANARY_BACKOFF = (timedelta(minutes=15), timedelta(hours=6))
_REMOVAL_BACKOFF = (timedelta(minutes=5), timedelta(minutes=30))


def next_canary_at(alike: FailingAlike) -> datetime | None:
    return _after(alike.last_canary_at, alike.canaries, *_CANARY_BACKOFF)


def next_removal_at(alike: FailingAlike) -> datetime | None:
    return _after(alike.last_removal_at, alike.removals, *_REMOVAL_BACKOFF)


def canary(view: FleetView, alike: FailingAlike) -> VastInstance | None:
    """The launch since the trouble began that has yet to show whether it works."""
    return next((each for each in view.counted if _launched_at(each, view) >= alike.since), None)


def assess(view: FleetView, status: FleetStatus) -> FleetStatus:
    """Enter or leave the state."""
    alike = status.failing_alike
    if alike is None:
        cause = _shared_cause(view, status.failures_cleared_at)
        if cause is None:
            return status
        revision = view.spec.worker.revision
        return status.but(
            failing_alike=FailingAlike(cause=cause, since=view.now, worker_revision=revision)
        )
    proven = any(is_ready(each) and _launched_at(each, view) >= alike.since for each in view.ready)
    # A fleet that needs nothing rents no canary. It waits, since a swap may fail as the last did.
    healed = (
        view.now - alike.since >= _CANARY_BACKOFF[1]
        and view.covered_by(view.ready)
        and not any(each.status.failure for each in view.staying)
    )
    recovered = any(
        each.status.diagnosis and each.status.diagnosis.observed_at > alike.since
        for each in view.ready
    ) and not any(each.status.failure for each in view.staying)
    if proven or healed or recovered or alike.worker_revision != view.spec.worker.revision:
        return status.but(failing_alike=None, failures_cleared_at=view.now)
    return status


def _shared_cause(view: FleetView, cleared_at: datetime | None) -> str | None:
    failed = {
        each.name: failure
        for each in view.instances
        if (failure := each.status.failure)
        and failure.cause != Cause.OUT_OF_CREDIT  # It has its own condition, and its own cure.
        and (cleared_at is None or failure.since > cleared_at)
    }
    if len(failed) < 2:
        return None
    present = [
        each.name
        for each in view.instances
        if each.vast_id and view.now - (each.status.finished_at or view.now) < _RECENT
    ]
    for cause, count in Counter(failed[name].cause for name in present if name in failed).items():
        if count >= 2 and count > len(present) / 2:
            return cause
    revision = view.spec.worker.revision
    outcomes = sorted(
        (each.status.ready_at or failed[each.name].since, each.status.ready_at is None, each.name)
        for each in view.instances
        if each.status.worker_revision == revision and (each.status.ready_at or each.name in failed)
    )[-_IN_A_ROW:]
    causes = [failed[name].cause for _, never_ready, name in outcomes if never_ready]
    return causes[0] if len(causes) == _IN_A_ROW and len(set(causes)) == 1 else None


def _launched_at(instance: VastInstance, view: FleetView) -> datetime:
    status = instance.status
    return status.sent_at or status.rented_at or view.now


def _after(last: datetime | None, count: int, first: timedelta, most: timedelta) -> datetime | None:
    return last and last + min(most, first * 2 ** min(count - 1, 10))
