"""The cheap checks that run on every observation, and say when a machine needs a Diagnosis.

They only raise a suspicion. Nothing is removed without the Diagnosis.
"""

from datetime import datetime, timedelta

from provingfleet.api.grant import State
from provingfleet.api.instance import InstanceStatus, Phase, Suspicion
from provingfleet.api.vast import RentalState
from provingfleet.api.worker import WorkerPhase, WorkerReport
from provingfleet.policy import verdicts
from provingfleet.policy.instance.observation import Observation
from provingfleet.policy.verdicts.thresholds import HOLDING_LIMIT

# A started worker gets this long to answer SSH, or to show up in Curio, before it is suspected.
_GRACE = timedelta(minutes=2)

# A very slow or looping start shows progress all the while, so it is suspected after this long.
_USUAL_START = timedelta(hours=3)


def suspicion(status: InstanceStatus, observation: Observation) -> Suspicion | None:
    """Why a tracked rental is due for a Diagnosis."""
    if status.granted_state != State.RUNNING or status.phase in (Phase.RESUMING, Phase.INTERRUPTED):
        return None
    unhealed = Suspicion.NOT_HEALED if status.failure else None
    return _at_vast(status, observation) or _on_host(status, observation) or unhealed


def _at_vast(status: InstanceStatus, observation: Observation) -> Suspicion | None:
    rental = observation.rental
    if status.machine and verdicts.wrong_hardware(rental, status.machine):
        return Suspicion.WRONG_HARDWARE
    if rental.stopped:
        return Suspicion.STOPPED
    if rental.offline:
        return Suspicion.OFFLINE
    if rental.running:
        return None
    if verdicts.boot_error(rental):
        return Suspicion.BOOT_ERROR
    if status.ever_ran and rental.state == RentalState.EXITED:
        return Suspicion.EXITED
    return (
        Suspicion.SLOW_TO_LOAD
        if observation.now - observation.progress.since > verdicts.LOADING_STALL
        else None
    )


def _on_host(status: InstanceStatus, observation: Observation) -> Suspicion | None:
    if not observation.rental.running:
        return None
    probe = observation.probe_since(status.started_at)
    report = probe.report if probe else None
    settled = observation.now - (status.started_at or observation.now) > _GRACE
    if observation.prover and verdicts.failing_tasks(observation.prover):
        return Suspicion.FAILING_TASKS
    if observation.holding_for > HOLDING_LIMIT / 2:
        return Suspicion.HOLDS_TASKS
    if report and (found := _in_report(report)):
        return found
    if status.unreachable_since and (settled or status.host_key):
        return Suspicion.NO_SSH
    if probe and not probe.fault and report is None and settled:
        return Suspicion.NO_WORKER
    if status.phase == Phase.READY:
        return None
    if status.ready_at:
        return Suspicion.NOT_READY
    running = report and report.phase == WorkerPhase.RUNNING
    waited = timedelta(seconds=report.seconds_since_progress if report else 0)
    if running and observation.curio_read_at and waited > _GRACE:
        return Suspicion.NOT_REGISTERED
    return (
        Suspicion.SLOW_TO_START
        if observation.now - (status.started_at or observation.now) > _USUAL_START
        else None
    )


def _in_report(report: WorkerReport) -> Suspicion | None:
    if report.phase == WorkerPhase.FAILED or verdicts.lacks_the_mode(report):
        return Suspicion.WORKER_FAILED
    if report.phase == WorkerPhase.RUNNING:
        return None
    if verdicts.held_back(report):
        return Suspicion.HELD_BACK
    if report.crashes:
        return Suspicion.CRASHED
    idle = timedelta(seconds=report.seconds_since_progress)
    return Suspicion.STALLED if idle > verdicts.stall_after(report.phase) else None


def due_for_diagnosis(status: InstanceStatus, now: datetime, poll: timedelta) -> bool:
    """A Diagnosis is due at once when the suspicion changes, then less often while it lasts."""
    changed, diagnosis = status.suspicion_changed_at, status.diagnosis
    if status.suspicion is None or changed is None:
        return False
    if diagnosis is None or diagnosis.observed_at < changed:
        return True
    pause = min(max(poll * 2, (diagnosis.observed_at - changed) / 4), timedelta(minutes=20))
    return now - diagnosis.observed_at >= pause
