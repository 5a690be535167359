"""The fleet's circuit breaker: when it opens, and when it closes.

It opens when machines fail in a way that may not be their own fault: several fail alike, a new
`worker` fails on its first machine, or no other machine shows that a fault is one machine's. It
closes only when a machine has worked for long enough. `canaries` says what may be done meanwhile.
"""

import math
from collections import Counter
from collections.abc import Mapping
from datetime import datetime, timedelta

from provingfleet.api.diagnosis import FaultDomain
from provingfleet.api.fleet import CircuitBreaker, FailingAlike, FleetStatus
from provingfleet.api.instance import Failure, InstanceStatus, VastInstance
from provingfleet.policy.fleet.fault_domain import is_waiting, settling_time, trial_time, well_since
from provingfleet.policy.fleet.view import FleetView
from provingfleet.policy.instance.capacity import is_unhealthy
from provingfleet.policy.instance.self_stop import lost_its_gpu
from provingfleet.policy.verdicts.conclusion import Cause

WAITING_DOMAINS = (FaultDomain.CLUSTER, FaultDomain.WORK, FaultDomain.OPERATOR)
"""Where a fault leaves the machines sound, so that they wait for it to end."""

_CANARY_FAILED = "CanaryFailed"
_IN_A_ROW = 3
_RECENT = timedelta(minutes=30)
# A machine that fails later than this says little about its image.
_YOUNG = timedelta(hours=3)
_LONGEST_TRIAL = timedelta(hours=2)
# A fleet that needs nothing rents no canary, so its breaker closes after this time.
_UNTESTED = timedelta(hours=6)
# One machine in ten never boots, whatever the image.
_UNBOOTED_CANARIES = 3


def stored(status: FleetStatus, now: datetime) -> CircuitBreaker | None:
    """Also from a status that has only `failingAlike` or `failedRevision`."""
    if status.circuit_breaker or not (status.failing_alike or status.failed_revision):
        return status.circuit_breaker
    alike = status.failing_alike or FailingAlike(
        cause=_CANARY_FAILED, since=now, worker_revision=status.failed_revision or ""
    )
    return CircuitBreaker(
        **dict(alike),
        domain=FaultDomain.IMAGE,
        shared=status.failing_alike is not None,
        roll_stopped=status.failed_revision == alike.worker_revision,
    )


def store(status: FleetStatus, breaker: CircuitBreaker | None) -> FleetStatus:
    """With the two fields that are derived from it."""
    alike = None
    if breaker and breaker.shared:
        alike = FailingAlike(**{name: getattr(breaker, name) for name in FailingAlike.model_fields})
    revision = breaker.worker_revision if breaker and breaker.roll_stopped else None
    return status.but(circuit_breaker=breaker, failing_alike=alike, failed_revision=revision)


def assess(view: FleetView, status: FleetStatus) -> FleetStatus:
    """The status with its breaker opened, brought up to date, or closed."""
    breaker = stored(status, view.now)
    current = breaker and breaker.worker_revision == view.spec.worker.revision
    roll_stopped = _roll_stopped(view, was=bool(current and breaker and breaker.roll_stopped))
    if breaker and not breaker.shared and breaker.domain == FaultDomain.IMAGE:
        idle, breaker = breaker if current else None, None  # It only stops a roll.
    else:
        idle = None
    if breaker and (not current or _may_close(view, breaker)):
        breaker, status = None, status.but(failures_cleared_at=view.now)
    breaker = _tripped(view, breaker, status.failures_cleared_at)
    if roll_stopped:
        breaker = breaker or idle or _opened(view, FaultDomain.IMAGE, _CANARY_FAILED)
    return store(status, breaker and breaker.but(roll_stopped=roll_stopped))


def revision_proven(view: FleetView) -> bool:
    """Whether the present `worker` has lasted on some machine."""
    return any(
        each.status.worker_revision == view.spec.worker.revision
        and (due := trial_ends_at(each)) is not None
        and _worked_until(each.status, view.now) >= due
        for each in view.instances
    )


def trial_ends_at(instance: VastInstance) -> datetime | None:
    """When the machine's `worker` is trusted, if it works until then."""
    status = instance.status
    if status.reconfigured_at is None:
        return status.ready_at and status.ready_at + trial_time(status)
    # The image and the host have already lasted, so a new configuration has a shorter trial.
    since = well_since(instance)
    return since and max(since, status.reconfigured_at) + settling_time(status) * 2


def launched_at(instance: VastInstance, now: datetime) -> datetime:
    return instance.status.sent_at or instance.status.rented_at or now


def has_lasted(instance: VastInstance, breaker: CircuitBreaker, now: datetime) -> bool:
    """Whether it has been well for twice as long as any machine that failed."""
    since = well_since(instance)
    needed = max(settling_time(instance.status), min(breaker.longest_life * 2, _LONGEST_TRIAL))
    return since is not None and now - since >= needed


def _opened(view: FleetView, domain: FaultDomain, cause: str) -> CircuitBreaker:
    revision = view.spec.worker.revision
    return CircuitBreaker(domain=domain, cause=cause, since=view.now, worker_revision=revision)


def _tripped(
    view: FleetView, breaker: CircuitBreaker | None, cleared_at: datetime | None
) -> CircuitBreaker | None:
    waiting = [each for each in view.staying if is_waiting(each)]
    if waiting and (breaker is None or breaker.domain == FaultDomain.IMAGE):
        seen = waiting[0].status.diagnosis
        domain = seen.domain if seen and seen.domain in WAITING_DOMAINS else None
        opened = _opened(view, domain or FaultDomain.CLUSTER, (seen and seen.cause) or "Unknown")
        # Failures that have only just been put on the image were the start of this fault.
        same = breaker and view.now - breaker.since < _RECENT
        breaker = breaker.but(domain=opened.domain) if breaker and same else opened
    failed = {
        each.name: (each.status, failure)
        for each in view.instances
        if (failure := each.status.failure)
        and not (failure.cluster_side or lost_its_gpu(each.status))
        and (cleared_at is None or failure.since > cleared_at)
    }
    cause = _shared_cause(view, failed)
    if cause:
        breaker = breaker or _opened(view, FaultDomain.IMAGE, cause)
    if breaker is None:
        return None
    most_wait = len(waiting) >= 2 and len(waiting) > len(view.staying) / 2
    lives = [
        life
        for status, failure in failed.values()
        if failure.cause == breaker.cause and (life := _young_life(status, failure))
    ]
    return breaker.but(
        shared=breaker.shared or most_wait or cause is not None,
        longest_life=max([breaker.longest_life, *lives]),
    )


def _may_close(view: FleetView, breaker: CircuitBreaker) -> bool:
    if any(map(is_waiting, view.staying)):
        return False
    lasted = [each for each in view.ready if has_lasted(each, breaker, view.now)]
    if any(launched_at(each, view.now) >= breaker.since for each in lasted):
        return True
    # Otherwise the machines that failed must have recovered, and be their own canaries.
    if any(each.status.failure or _restarting(each) for each in view.staying):
        return False
    # A machine looks well for a moment whenever its failures grow too old to be remembered.
    steady = bool(lasted) or not view.ready
    if view.now - breaker.since >= _UNTESTED and view.covered_by(view.ready) and steady:
        return True
    if breaker.domain != FaultDomain.IMAGE:
        return bool(lasted)
    return any(
        each.status.diagnosis and each.status.diagnosis.observed_at > breaker.since
        for each in lasted
    )


def _restarting(instance: VastInstance) -> bool:
    return bool(instance.status.ready_at and instance.status.starting_since)


def _shared_cause(
    view: FleetView, failed: Mapping[str, tuple[InstanceStatus, Failure]]
) -> str | None:
    """The cause of which most machines fail now, or of which the last few new ones did."""
    if len(failed) < 2:
        return None
    present = [
        each.name
        for each in view.instances
        if each.vast_id and view.now - (each.status.finished_at or view.now) < _RECENT
    ]
    causes = Counter(failed[name][1].cause for name in present if name in failed)
    for cause, count in causes.items():
        if count >= 2 and count > len(present) / 2:
            return cause
    # Each start and each first few hours ends with a cause, or with "" if it went well.
    starts: list[tuple[datetime, str]] = []
    trials: list[tuple[datetime, str]] = []
    for each in view.instances:
        status, failure = failed.get(each.name, (each.status, None))
        if status.worker_revision != view.spec.worker.revision:
            continue
        if status.ready_at is None:
            starts += [(failure.since, failure.cause)] if failure else []
            continue
        starts.append((status.ready_at, ""))
        if failure and _young_life(status, failure):
            trials.append((failure.since, failure.cause))
        elif (until := _worked_until(status, view.now)) - status.ready_at >= _YOUNG:
            trials.append((until, ""))
    return _last_in_a_row(starts) or _last_in_a_row(trials)


def _last_in_a_row(outcomes: list[tuple[datetime, str]]) -> str | None:
    last = [cause for _, cause in sorted(outcomes)[-_IN_A_ROW:]]
    return last[0] or None if len(last) == _IN_A_ROW and len(set(last)) == 1 else None


def _young_life(status: InstanceStatus, failure: Failure) -> timedelta | None:
    """How long it was Ready before it failed, in whole seconds, if it failed young."""
    if status.ready_at is None or not timedelta(0) <= failure.since - status.ready_at < _YOUNG:
        return None
    return timedelta(seconds=math.ceil((failure.since - status.ready_at).total_seconds()) or 1)


def _worked_until(status: InstanceStatus, now: datetime) -> datetime:
    return status.failure.since if status.failure else status.finished_at or now


def _roll_stopped(view: FleetView, *, was: bool) -> bool:
    """Whether the present `worker` has failed on a canary, and has lasted nowhere."""
    revision = view.spec.worker.revision
    rolling = any(each.status.worker_revision not in (None, revision) for each in view.staying)
    if not (was or rolling) or revision_proven(view):
        return False
    on_it = (each.status for each in view.instances if each.status.worker_revision == revision)
    failed = [each for each in on_it if is_unhealthy(each) and not lost_its_gpu(each)]
    return (
        was
        or len(failed) >= _UNBOOTED_CANARIES
        or any(
            each.ever_ran or (each.failure and each.failure.cause == Cause.BAD_IMAGE)
            for each in failed
        )
    )
