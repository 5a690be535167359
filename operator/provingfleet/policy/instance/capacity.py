"""What one instance counts for, in proofs and in dollars."""

import math
from datetime import datetime
from functools import lru_cache

from provingfleet.api.grant import State
from provingfleet.api.instance import InstanceStatus, Phase, VastInstance
from provingfleet.policy.market import guesses

_COUNTED = (
    Phase.PENDING,
    Phase.LOADING,
    Phase.FETCHING,
    Phase.BENCHMARKING,
    Phase.READY,
    Phase.RESUMING,
)
# No honest machine is this many times faster than the tables say of its RAM, or of its GPU.
_MOST_OVER_RAM, _MOST_OVER_GPU = 2, 3
# A benchmark this many times above the estimate says nothing about the machine.
_MOST_OVER_ESTIMATE = 2


def rate(status: InstanceStatus) -> float:
    """The proofs an hour that decisions count on while it works.

    A benchmark is the host's own word, so it can lower the estimate and never raise it.
    """
    if measured := plausible_measurement(status):
        return measured
    estimate = status.machine.proofs_per_hour if status.machine else 0
    return min(estimate, status.benchmark_proofs_per_hour or estimate)


def plausible_measurement(status: InstanceStatus) -> float | None:
    """Its rate in Curio's history, unless the worker, which writes those rows, has forged it."""
    return _plausible(status, status.measured_proofs_per_hour)


def _plausible(status: InstanceStatus, proofs_per_hour: float | None) -> float | None:
    machine = status.machine
    if not proofs_per_hour or machine is None:
        return None
    by_ram, by_gpu = _fastest_possible(machine.gpu_name, machine.ram_gib)
    # The table of GPUs may be wrong: it yields to what the gateway saw, and to the estimate.
    believed = (
        proofs_per_hour <= by_gpu
        or proofs_per_hour <= machine.proofs_per_hour * _MOST_OVER_GPU
        or (status.cuzk is not None and proofs_per_hour == status.measured_proofs_per_hour)
    )
    return proofs_per_hour if believed and proofs_per_hour <= by_ram else None


@lru_cache(maxsize=1024)
def _fastest_possible(gpu_name: str, ram_gib: int) -> tuple[float, float]:
    by_ram = guesses.RAM_CLASSES[guesses.ram_class(ram_gib)] * _MOST_OVER_RAM
    return by_ram, guesses.gpu_class(gpu_name) * _MOST_OVER_GPU


def trusted_rate(status: InstanceStatus) -> float | None:
    """The rate that later estimates may learn from; None if this rental has shown none."""
    if measured := plausible_measurement(status):
        return measured
    claimed, machine = status.benchmark_proofs_per_hour, status.machine
    if not claimed or machine is None or claimed > machine.proofs_per_hour * _MOST_OVER_ESTIMATE:
        return None
    # Were the learnt estimate the only ceiling, each rental could lower it and none restore it.
    ceiling = max(machine.proofs_per_hour, guesses.prior(machine.gpu_name, machine.ram_gib))
    return min(claimed, ceiling)


def capacity(instance: VastInstance) -> float:
    """Its `rate` while it works or starts, and else 0.

    A bid counts for its mean with interruptions, and does so while it is waited for too.
    """
    status = instance.status
    if not status.proofs_per_hour:
        return 0
    return rate(status) * status.machine.availability if status.machine else rate(status)


def shown_capacity(instance: VastInstance) -> float:
    """For a fleet's status and conditions, where a benchmark counts if the hardware could give it.

    No launch or removal is decided by this.
    """
    status = instance.status
    return _plausible(status, status.proofs_per_hour) or capacity(instance)


def _reported_rate(status: InstanceStatus) -> float:
    """What its status shows, whether or not it is believed."""
    estimate = status.machine.proofs_per_hour if status.machine else 0
    return status.measured_proofs_per_hour or status.benchmark_proofs_per_hour or estimate


def is_unhealthy(status: InstanceStatus) -> bool:
    """Found unhealthy. A fault of the cluster is not held against the machine."""
    return status.failure is not None and not status.failure.cluster_side


def with_totals(status: InstanceStatus) -> InstanceStatus:
    """Derive its capacity, its cost and the verdict to show from the rest of the status."""
    counted = (
        (status.phase in _COUNTED or (status.phase == Phase.INTERRUPTED and status.ever_ran))
        and status.granted_state == State.RUNNING
        and not is_unhealthy(status)
    )
    proofs = round(_reported_rate(status), 1) if counted else 0
    if status.machine is None or status.phase in (Phase.DESTROYED, Phase.FAILED):
        dollars = 0.0
    elif status.phase == Phase.STOPPED:
        dollars = status.machine.stopped_dollars_per_hour
    else:
        # Whatever may bill in full at any moment counts in full: an unclear launch, a queued
        # start, an offline host, a paused bid.
        dollars = status.machine.dollars_per_hour
    return status.but(
        proofs_per_hour=proofs,
        dollars_per_hour=dollars,
        dollars_per_proof=round(dollars / proofs, 5) if proofs else None,
        verdict=status.standing_verdict,
        gpu=status.machine and f"{status.machine.num_gpus}x {status.machine.gpu_name}",
    )


def dollars_per_proof(instance: VastInstance) -> float:
    """For sorting: one that gives nothing is the dearest."""
    proofs = capacity(instance)
    return instance.status.dollars_per_hour / proofs if proofs else math.inf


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
