"""When a worker must take no more tasks, and when it may be switched off."""

from provingfleet.api.diagnosis import Verdict
from provingfleet.api.fleet_spec import Disruption
from provingfleet.api.grant import Grant, Reason, State
from provingfleet.api.instance import InstanceStatus
from provingfleet.api.worker import WorkerPhase
from provingfleet.policy.capacity import condemned
from provingfleet.policy.observation import Sight
from provingfleet.policy.verdicts import failing_tasks


def wants_cordon(status: InstanceStatus, sight: Sight) -> bool:
    failing = sight.prover is not None and failing_tasks(sight.prover)
    return status.granted_state != State.RUNNING or failing or condemned(status)


def drained(status: InstanceStatus, grant: Grant, sight: Sight, disruption: Disruption) -> bool:
    """Whether a granted removal can lose no proof, or has waited as long as it may."""
    if sight.source is None or sight.now - grant.at >= disruption.drain_timeout:
        return True
    if not sight.rental.running:
        return True
    seen = status.diagnosis
    if grant.reason == Reason.UNHEALTHY and seen and seen.verdict != Verdict.DEGRADED:
        return True
    read_at, prover = sight.curio_read_at, sight.prover
    if read_at is None:
        probe = sight.probe_since(status.started_at)
        report = probe.report if probe else None
        return report is not None and report.phase != WorkerPhase.RUNNING
    if read_at < grant.at:
        return False
    if prover is None or not prover.live:
        return True
    # A cordoned worker may claim once more before it notices.
    noticed = status.cordoned_at and read_at >= status.cordoned_at + sight.source.claim_interval
    return bool(noticed) and prover.cordoned and prover.running == 0
