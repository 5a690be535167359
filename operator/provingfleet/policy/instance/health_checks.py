"""When a machine needs a look, or a successor. A suspicion alone removes nothing."""

from datetime import datetime, timedelta

from provingfleet.api.fleet_spec import FleetSpec
from provingfleet.api.grant import State
from provingfleet.api.instance import InstanceStatus, Phase, VastInstance
from provingfleet.api.worker import WorkerPhase, WorkerReport
from provingfleet.policy import verdicts
from provingfleet.policy.instance.capacity import CUT_OFF, rate
from provingfleet.policy.instance.observation import Observation
from provingfleet.policy.market.rates import MachineStats
from provingfleet.policy.verdicts.ruling import BEYOND_DOUBT
from provingfleet.policy.verdicts.thresholds import CLUSTER_DOUBT

# Time for a successor to start and for the drain.
_CONTRACT_NOTICE = timedelta(hours=4)
# How long a started worker may take to answer SSH, or to show up in Curio, before we look.
_GRACE = timedelta(minutes=2)

# A start that creeps, or goes round in circles, shows progress all the while.
_USUAL_START = timedelta(hours=3)

WORKER_CHANGED = "WorkerChanged"


def suspicion(status: InstanceStatus, observation: Observation) -> str | None:
    """Why a tracked rental is due for a Diagnosis."""
    if status.granted_state != State.RUNNING or status.phase == Phase.RESUMING:
        return None
    unhealed = "NotHealed" if status.failure else None
    return _at_vast(status, observation) or _on_host(status, observation) or unhealed


def _at_vast(status: InstanceStatus, observation: Observation) -> str | None:
    rental = observation.rental
    if status.machine and verdicts.wrong_hardware(rental, status.machine):
        return "WrongHardware"
    if rental.stopped:
        return "Stopped"
    if rental.offline:
        return "Offline"
    if rental.running:
        return None
    if verdicts.boot_error(rental):
        return "BootError"
    if status.ever_ran and rental.actual_status == "exited":
        return "Exited"
    return (
        "SlowToLoad"
        if observation.now - observation.unchanged_since > verdicts.LOADING_STALL
        else None
    )


def _on_host(status: InstanceStatus, observation: Observation) -> str | None:
    if not observation.rental.running:
        return None
    probe = observation.probe_since(status.started_at)
    report = probe.report if probe else None
    settled = observation.now - (status.started_at or observation.now) > _GRACE
    if observation.prover and verdicts.failing_tasks(observation.prover):
        return "FailingTasks"
    if report and (found := _in_report(report)):
        return found
    if status.unreachable_since and (settled or status.host_key):
        return "NoSsh"
    if probe and not probe.fault and report is None and settled:
        return "NoWorker"
    if status.phase == Phase.READY:
        return None
    if status.ready_at:
        return "NotReady"
    running = report and report.phase == WorkerPhase.RUNNING
    waited = timedelta(seconds=report.seconds_since_progress if report else 0)
    if running and observation.curio_read_at and waited > _GRACE:
        return "NotRegistered"
    return (
        "SlowToStart"
        if observation.now - (status.started_at or observation.now) > _USUAL_START
        else None
    )


def _in_report(report: WorkerReport) -> str | None:
    if report.phase == WorkerPhase.FAILED:
        return "WorkerFailed"
    if report.phase == WorkerPhase.RUNNING:
        return None
    if verdicts.held_back(report):
        return "HeldBack"
    if report.crashes:
        return "Crashed"
    still = timedelta(seconds=report.seconds_since_progress)
    return "Stalled" if still > verdicts.stall_after(report.phase) else None


def due_for_diagnosis(status: InstanceStatus, now: datetime, poll: timedelta) -> bool:
    """At once when the suspicion changes, then less and less often while it lasts."""
    changed, seen = status.suspicion_changed_at, status.diagnosis
    if status.suspicion is None or changed is None:
        return False
    if seen is None or seen.observed_at < changed:
        return True
    pause = min(max(poll * 2, (seen.observed_at - changed) / 4), timedelta(minutes=20))
    return now - seen.observed_at >= pause


def drift(
    instance: VastInstance, spec: FleetSpec, stats: MachineStats, now: datetime
) -> str | None:
    """Why a machine that may well work is due for replacement."""
    status = instance.status
    fault = status.failure
    prepared = status.ready_at or status.benchmark_proofs_per_hour
    if fault and fault.cluster_side and prepared and status.inactive_since is None:
        running = status.granted_state == State.RUNNING
        if running and fault.cause not in BEYOND_DOUBT and now - fault.since > CLUSTER_DOUBT:
            return CUT_OFF
    if instance.deleting:
        return "Deleted"
    if status.machine and status.machine.machine_id in stats.avoided:
        return "Avoided"
    if status.ends_at and status.ends_at - now < _CONTRACT_NOTICE:
        return "ContractEnds"
    if status.worker_revision != spec.worker.revision:
        return WORKER_CHANGED
    most = spec.offers.max_dollars_per_proof
    known = status.measured_proofs_per_hour or status.benchmark_proofs_per_hour
    dear = most is not None and known and status.dollars_per_hour / rate(status) > most
    return "TooDear" if dear else None
