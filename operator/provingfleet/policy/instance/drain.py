"""Says when a worker must be cordoned, and when it is drained and may be switched off.

The instance controller asks before it stops, destroys or reconfigures one, so no proof is lost.
"""

from provingfleet.api.diagnosis import Verdict
from provingfleet.api.fleet_spec import Disruption
from provingfleet.api.grant import Grant, Reason, State
from provingfleet.api.instance import InstanceStatus
from provingfleet.api.worker import WorkerPhase
from provingfleet.policy.instance.capacity import is_unhealthy
from provingfleet.policy.instance.drift import being_reconfigured
from provingfleet.policy.instance.observation import Observation
from provingfleet.policy.verdicts import failing_tasks


def wants_cordon(status: InstanceStatus, observation: Observation) -> bool:
    failing = observation.prover is not None and failing_tasks(observation.prover)
    leaving = status.granted_state != State.RUNNING or being_reconfigured(status)
    return leaving or failing or is_unhealthy(status)


def drained(
    status: InstanceStatus, grant: Grant, observation: Observation, disruption: Disruption
) -> bool:
    """Whether a granted removal can lose no proof, or has waited as long as it may."""
    if observation.source is None or observation.now - grant.at >= disruption.drain_timeout:
        return True
    if not observation.rental.running:
        return True
    diagnosis = status.diagnosis
    if grant.reason == Reason.UNHEALTHY and diagnosis and diagnosis.verdict != Verdict.DEGRADED:
        return True
    read_at, prover = observation.curio_read_at, observation.prover
    if read_at is None:
        probe = observation.probe_since(status.started_at)
        report = probe.report if probe else None
        return report is not None and report.phase != WorkerPhase.RUNNING
    if read_at < grant.at:
        return False
    if prover is None or not prover.live:
        return True
    # A cordoned worker may claim one more task before it notices, so an earlier count of its
    # running tasks proves nothing.
    noticed = (
        status.cordoned_at and read_at >= status.cordoned_at + observation.source.claim_interval
    )
    return bool(noticed) and prover.cordoned and prover.running == 0
