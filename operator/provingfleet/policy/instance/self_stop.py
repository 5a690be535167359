"""Recognises a rental that has stopped itself by `disruption.stopWithoutOperatorAfter`.

Nobody can ask a stopped worker. So the stop is put down to the switch if the operator had been out
of touch, and the container's log then confirms or refutes that.
"""

from datetime import timedelta

from provingfleet.api.grant import State
from provingfleet.api.instance import InstanceStatus, Phase, SelfStop
from provingfleet.api.worker import STOPPING_ITSELF, WorkerPhase
from provingfleet.policy.instance.observation import Observation
from provingfleet.policy.verdicts.conclusion import Cause
from provingfleet.policy.verdicts.thresholds import SSH_FAILURES

MESSAGE = "It stopped itself, having had neither contact from the operator nor work."


def observed(
    before: InstanceStatus, status: InstanceStatus, seen: Observation, after: timedelta | None
) -> InstanceStatus:
    """The status with `stoppedItself` set, kept, or cleared once the worker answers again."""
    probe = seen.probe_since(status.started_at)
    if status.phase != Phase.STOPPED:
        answers = seen.rental.running and probe and not probe.fault
        back = answers and status.inactive_since is None and status.stopped_itself
        return status.but(stopped_itself=None) if back else status
    if status.granted_state != State.RUNNING:
        return status.but(stopped_itself=None)
    # The worker counts from a visit, and this process may not know of the last one.
    answered_at = probe.answered_at if probe else None
    touched_at = max(filter(None, (answered_at, status.started_at)), default=seen.now)
    if before.phase not in (Phase.STOPPED, Phase.RESUMING, Phase.INTERRUPTED):
        if not after or seen.now - touched_at < after / 2:
            return status.but(stopped_itself=None)
        # It has run since we last saw it down, so an older `inactiveSince` must not expire it.
        status = status.but(stopped_itself=_stop(status, seen, after), inactive_since=seen.now)
    return status.but(message=MESSAGE) if status.stopped_itself else status


def _stop(status: InstanceStatus, seen: Observation, after: timedelta) -> SelfStop:
    earlier = status.stopped_itself.while_cut_off if status.stopped_itself else 0
    trying = seen.probe is not None and seen.probe.failures >= SSH_FAILURES
    cut_off = trying and seen.now - (status.unreachable_since or seen.now) >= after / 2
    return SelfStop(at=seen.now, while_cut_off=earlier + 1 if cut_off or earlier else 0)


def by_the_log(status: InstanceStatus, log: str) -> InstanceStatus:
    """With no log, a rental that is known to have run keeps the benefit of the doubt."""
    since_start = log.rpartition(f"phase {WorkerPhase.WAITING}")[2]
    if STOPPING_ITSELF in since_start:
        return status.but(ever_ran=True)
    return status if status.ever_ran and not log.strip() else status.but(stopped_itself=None)


def lost_its_gpu(status: InstanceStatus) -> bool:
    """Someone rented the GPU meanwhile. That says nothing against the machine or the image."""
    failure = status.failure
    return bool(status.stopped_itself and failure and failure.cause == Cause.RESUME_FAILED)
