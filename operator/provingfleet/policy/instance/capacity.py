"""What one instance counts for, in proofs and in dollars."""

import math
from datetime import datetime

from provingfleet.api.grant import State
from provingfleet.api.instance import Drift, InstanceStatus, Phase, VastInstance

_COUNTED = (
    Phase.PENDING,
    Phase.LOADING,
    Phase.FETCHING,
    Phase.BENCHMARKING,
    Phase.READY,
    Phase.RESUMING,
)


def rate(status: InstanceStatus) -> float:
    """What it gives when it works: measured, else benchmarked, else estimated."""
    estimate = status.machine.proofs_per_hour if status.machine else 0
    return status.measured_proofs_per_hour or status.benchmark_proofs_per_hour or estimate


def is_unhealthy(status: InstanceStatus) -> bool:
    """Found unhealthy. A fault of the cluster is not held against the machine."""
    return status.failure is not None and not status.failure.cluster_side


def blames_cluster(status: InstanceStatus) -> bool:
    return status.failure is not None and status.failure.cluster_side


def is_cut_off(instance: VastInstance) -> bool:
    """It could work, and has long blamed the cluster. Only a new machine can tell who is right."""
    return instance.status.drift == Drift.CUT_OFF


def with_totals(status: InstanceStatus) -> InstanceStatus:
    """Derive its capacity and its cost from the rest of the status."""
    counted = (
        status.phase in _COUNTED
        and status.granted_state == State.RUNNING
        and not is_unhealthy(status)
    )
    proofs = round(rate(status), 1) if counted else 0
    if status.machine is None or status.phase in (Phase.DESTROYED, Phase.FAILED):
        dollars = 0.0
    elif status.phase == Phase.STOPPED:
        dollars = status.machine.stopped_dollars_per_hour
    else:
        # Whatever may bill in full at any moment counts in full: an unclear launch, a queued
        # start, an offline host.
        dollars = status.machine.dollars_per_hour
    return status.but(
        proofs_per_hour=proofs,
        dollars_per_hour=dollars,
        dollars_per_proof=round(dollars / proofs, 5) if proofs else None,
        gpu=status.machine and f"{status.machine.num_gpus}x {status.machine.gpu_name}",
    )


def dollars_per_proof(instance: VastInstance) -> float:
    """For sorting: one that gives nothing is the dearest."""
    cost = instance.status.dollars_per_proof
    return math.inf if cost is None else cost


def is_ready(instance: VastInstance) -> bool:
    return instance.status.phase == Phase.READY and instance.status.proofs_per_hour > 0


def is_leaving(instance: VastInstance) -> bool:
    """Granted a removal that is not yet complete."""
    state = instance.status.granted_state
    return state == State.DESTROYED or (
        state == State.STOPPED and instance.status.phase != Phase.STOPPED
    )


def never_rented(instance: VastInstance) -> bool:
    return instance.vast_id is None and instance.status.sent_at is None


def on_hold(instance: VastInstance, now: datetime) -> bool:
    return instance.spec.hold_until is not None and now < instance.spec.hold_until
