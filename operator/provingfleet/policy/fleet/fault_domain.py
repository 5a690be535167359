"""The comparison behind blame: whether other machines do well where one fails.

A machine counts as doing well only once it has lasted, so that the first one to recover from an
outage does not put the blame on the rest.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from provingfleet.api.curio import Prover
from provingfleet.api.diagnosis import FaultDomain
from provingfleet.api.grant import State
from provingfleet.api.instance import InstanceStatus, VastInstance
from provingfleet.api.worker import curio_address
from provingfleet.policy.instance.capacity import is_ready
from provingfleet.policy.instance.observation import Observation
from provingfleet.policy.verdicts.conclusion import Cause

_LONGEST_TRIAL = timedelta(hours=2)
_LONGEST_SETTLING = timedelta(minutes=15)
_SLOWED = 0.9


def trial_time(status: InstanceStatus) -> timedelta:
    """How long a new `worker` must work to be trusted: twice what this machine took to start."""
    began = status.sent_at or status.rented_at
    took = status.ready_at - began if status.ready_at and began else _LONGEST_TRIAL
    return min(took * 2, _LONGEST_TRIAL)


def settling_time(status: InstanceStatus) -> timedelta:
    """How long a machine must be well before that says anything: 15 minutes on a real host."""
    return trial_time(status) * (_LONGEST_SETTLING / _LONGEST_TRIAL)


def well_since(instance: VastInstance) -> datetime | None:
    status = instance.status
    if not is_ready(instance) or status.suspicion or status.failure or not status.ready_at:
        return None
    return max(status.ready_at, status.suspicion_changed_at or status.ready_at)


def has_settled(instance: VastInstance, now: datetime) -> bool:
    since = well_since(instance)
    return since is not None and now - since >= settling_time(instance.status)


def is_waiting(instance: VastInstance) -> bool:
    """It has a fault that no comparison has put on the machine, and another machine could test."""
    status, seen = instance.status, instance.status.diagnosis
    if status.granted_state != State.RUNNING or instance.finished:
        return False
    if status.failure:
        own_cure = status.failure.cause in (Cause.OUT_OF_CREDIT, Cause.NOT_CONFIGURED)
        return status.failure.cluster_side and not own_cure
    return bool(seen and seen.domain == FaultDomain.OPERATOR and status.unreachable_since)


def slowed_with_others(instance: VastInstance, ready: Sequence[VastInstance]) -> bool:
    """It works well below its benchmark, and so do most others, as when storage is slow."""
    others = [each for each in ready if each.name != instance.name]
    measured = [each for each in others if each.status.measured_proofs_per_hour]
    return _slowed(instance) and sum(map(_slowed, measured)) * 2 > len(measured)


def _slowed(instance: VastInstance) -> bool:
    status = instance.status
    measured, benchmark = status.measured_proofs_per_hour, status.benchmark_proofs_per_hour
    return bool(measured and benchmark and measured < benchmark * _SLOWED)


@dataclass(frozen=True, slots=True)
class Contrast:
    most_do_well: bool = False
    newer_one_works: bool = False


def contrast(
    instance: VastInstance,
    fleet: Sequence[VastInstance],
    observation: Observation,
    provers: Mapping[str, Prover],
) -> Contrast:
    if observation.source and observation.curio_read_at is None:
        return Contrast()  # Machines stay Ready while Curio cannot be read, well or not.
    others = [each for each in fleet if each.name != instance.name and not each.finished]
    well = [each for each in others if has_settled(each, observation.now)]
    troubled = [each for each in others if is_waiting(each) or _in_doubt(each, observation.now)]
    prover = observation.prover
    if prover and (prover.recent_failures or prover.failed_tasks or observation.holding_since):
        # An idle peer looks well whatever is down: only a finished proof shows otherwise.
        well = [each for each in well if _proves(provers.get(curio_address(each.vast_id or 0)))]
    failure = instance.status.failure
    since = instance.status.troubled_since or (failure.since if failure else None)
    newer = since is not None and any((each.status.rented_at or since) >= since for each in well)
    return Contrast(newer or len(well) > len(troubled), newer)


def _in_doubt(instance: VastInstance, now: datetime) -> bool:
    """It worked, and is suspect or has only just recovered."""
    status = instance.status
    was_working = status.ready_at is not None and status.granted_state == State.RUNNING
    disturbed = status.suspicion or (is_ready(instance) and status.suspicion_changed_at)
    return bool(was_working and disturbed) and not has_settled(instance, now)


def _proves(prover: Prover | None) -> bool:
    return prover is not None and prover.recent_successes > 0 and not prover.recent_failures
