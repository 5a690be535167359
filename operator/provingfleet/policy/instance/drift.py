"""Drift: a machine that may well work, and no longer fits its fleet. It gets a successor."""

from datetime import datetime, timedelta

from provingfleet.api.fleet_spec import FleetSpec, WorkerMode
from provingfleet.api.grant import Action
from provingfleet.api.instance import Drift, InstanceStatus, VastInstance
from provingfleet.policy.cost.costs import disk_gb
from provingfleet.policy.instance.capacity import rate
from provingfleet.policy.market.exclusion import ruled_out_by
from provingfleet.policy.market.rates import MachineStats
from provingfleet.policy.verdicts import Cause

# This leaves time for a successor to start, and for the old machine to drain.
_CONTRACT_NOTICE = timedelta(hours=4)


def drift(
    instance: VastInstance, spec: FleetSpec, stats: MachineStats, now: datetime
) -> Drift | None:
    """Why a machine that may well work is due for replacement."""
    status = instance.status
    if instance.deleting:
        return Drift.DELETED
    if status.machine and status.machine.machine_id in stats.avoided:
        return Drift.AVOIDED
    if ruled_out_by(status, spec.offers):
        return Drift.RULED_OUT
    if status.ends_at and status.ends_at - now < _CONTRACT_NOTICE:
        return Drift.CONTRACT_ENDS
    if status.worker_revision != spec.worker.revision and not _fits(status, spec):
        return Drift.WORKER_CHANGED
    most = spec.offers.max_dollars_per_proof
    known = status.measured_proofs_per_hour or status.benchmark_proofs_per_hour
    dear = most is not None and known and status.dollars_per_hour / rate(status) > most
    return Drift.TOO_DEAR if dear else None


def awaits_reconfiguration(status: InstanceStatus, spec: FleetSpec) -> bool:
    """It has an older `worker`, and the present one needs no new rental."""
    return status.worker_revision != spec.worker.revision and _fits(status, spec)


def being_reconfigured(status: InstanceStatus) -> bool:
    grant = status.grant
    return grant is not None and grant.action == Action.RECONFIGURE and grant.done_at is None


def _fits(status: InstanceStatus, spec: FleetSpec) -> bool:
    disk = status.machine.disk_gb if status.machine else None
    same = (status.image, disk) == (spec.worker.image, disk_gb(spec))
    untried = status.refused_revision != spec.worker.revision
    return same and untried and may_be_configured(status, spec)


def may_be_configured(status: InstanceStatus, spec: FleetSpec) -> bool:
    """Not if the filters rule it out, or if it was rented for another mode or other proofs."""
    proofs = spec.worker.proofs if spec.worker.mode == WorkerMode.CUZK else None
    same = proofs == (status.cuzk.proofs if status.cuzk else None)
    return same and ruled_out_by(status, spec.offers) is None


def will_never_work(instance: VastInstance, spec: FleetSpec) -> bool:
    """It is not yet at work and gets no configuration, so its removal waits for no successor."""
    status = instance.status
    unconfigured = status.failure is not None and status.failure.cause == Cause.NOT_CONFIGURED
    # The stored drift shows that the instance's own pass has seen to any waiver.
    idle = status.drift is not None and (status.ready_at is None or unconfigured)
    return idle and not may_be_configured(status, spec)
