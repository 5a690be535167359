"""Drift: a machine that may well work, and no longer fits its fleet. It gets a successor."""

from datetime import datetime, timedelta

from provingfleet.api.fleet_spec import FleetSpec
from provingfleet.api.instance import Drift, VastInstance
from provingfleet.policy.instance.capacity import rate
from provingfleet.policy.market.rates import MachineStats

# Time for a successor to start and for the drain.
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
    if status.ends_at and status.ends_at - now < _CONTRACT_NOTICE:
        return Drift.CONTRACT_ENDS
    if status.worker_revision != spec.worker.revision:
        return Drift.WORKER_CHANGED
    most = spec.offers.max_dollars_per_proof
    known = status.measured_proofs_per_hour or status.benchmark_proofs_per_hour
    dear = most is not None and known and status.dollars_per_hour / rate(status) > most
    return Drift.TOO_DEAR if dear else None
