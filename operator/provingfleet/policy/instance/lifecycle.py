"""The status of an instance at each step of its life: sent, rented, observed, diagnosed, ended.

The controllers store these. `plan` runs the same functions on a predicted rental.
"""

from datetime import datetime, timedelta

from provingfleet.api.conditions import ConditionReason, ConditionType
from provingfleet.api.diagnosis import DiagnosisStatus, Finding
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.fleet_spec import WorkerMode
from provingfleet.api.grant import Action, State
from provingfleet.api.instance import (
    CuzkBackend,
    Failure,
    InstanceStatus,
    LastDiagnosis,
    Ownership,
    Phase,
    VastInstance,
)
from provingfleet.api.text import one_line
from provingfleet.policy.fleet.fault_domain import has_settled
from provingfleet.policy.instance import interruption, self_stop
from provingfleet.policy.instance.capacity import with_totals
from provingfleet.policy.instance.drift import drift
from provingfleet.policy.instance.health_checks import suspicion
from provingfleet.policy.instance.observation import Observation, observe
from provingfleet.policy.market.exclusion import with_waivers
from provingfleet.policy.market.rates import MachineStats
from provingfleet.policy.verdicts.conclusion import Cause

_OTHER_IMAGE = "other"
_NOT_STARTING = (Phase.READY, Phase.STOPPED, Phase.DRAINING, Phase.RESUMING, Phase.INTERRUPTED)


def sent(instance: VastInstance, fleet: ProvingFleet, label: str, now: datetime) -> InstanceStatus:
    return instance.status.but(
        sent_at=now,
        label=label,
        worker_revision=fleet.spec.worker.revision,
        image=fleet.spec.worker.image,
        cuzk=_backend(fleet),
        message="The create was sent. Waiting for a rental with its label.",
    )


def rented(instance: VastInstance, vast_id: int, now: datetime) -> InstanceStatus:
    status = instance.status.without_condition(ConditionType.ADMITTED)
    if status.vast_id:
        return status
    status = status.but(
        vast_id=vast_id,
        phase=Phase.LOADING,
        message="vast.ai is starting the container.",
        sent_at=status.sent_at or now,
    )
    return _with_milestones(instance, status, now)


def not_rented(instance: VastInstance, message: str) -> InstanceStatus:
    """The launch surely rented nothing, so its grant is void and its slot is free again."""
    status, grant = instance.status, instance.status.grant
    if grant and grant.action == Action.LAUNCH:
        grant = grant.but(void=True)
    return with_totals(
        status.but(grant=grant, machine=None, sent_at=None, worker_revision=None, message=message)
    )


def observed(
    instance: VastInstance, fleet: ProvingFleet, observation: Observation, stats: MachineStats
) -> InstanceStatus:
    """The status of a fleet's rental that the listing shows."""
    status, now = observe(instance.status, observation, stats), observation.now
    after = fleet.spec.disruption.stop_without_operator_after
    status = self_stop.observed(instance.status, status, observation, after)
    status = interruption.observed(status, observation, stats)
    status = with_waivers(status, fleet.spec.offers)
    status = adopted(status, fleet, observation.rental.image)
    if status.image is None:
        current = status.worker_revision == fleet.spec.worker.revision
        status = status.but(image=fleet.spec.worker.image if current else _image(observation))
    if (suspect := suspicion(status, observation)) != status.suspicion:
        status = status.but(suspicion=suspect, suspicion_changed_at=now)
    if status.benchmark_proofs_per_hour and not instance.status.benchmark_proofs_per_hour:
        status = status.but(starting_since=None)  # The rest of the start has its own limit.
    if status.troubled_since and has_settled(instance.but(status=status), now):
        status = status.but(troubled_since=None)
    status = status.but(
        starting_since=_starting_since(status, observation),
        orphaned=status.orphaned and fleet.deleting,
        drift=drift(instance.but(status=status), fleet.spec, stats, now),
    )
    return _with_milestones(instance, status, now)


def adopted(status: InstanceStatus, fleet: ProvingFleet, image: str | None) -> InstanceStatus:
    """Give a revision to one with none. Its image is all that vast.ai shows of its `worker`."""
    if status.worker_revision is not None:
        return status
    same = image in (None, fleet.spec.worker.image)
    revision = fleet.spec.worker.revision if same else _OTHER_IMAGE
    return status.but(worker_revision=revision, cuzk=_backend(fleet))


def mirrored(
    instance: VastInstance, observation: Observation, stats: MachineStats, *, our_label: bool
) -> InstanceStatus:
    """The status of a listed rental that has no fleet."""
    orphaned = our_label and (instance.status.orphaned or instance.ownership != Ownership.RELEASED)
    status = observe(instance.status, observation, stats)
    status = status.but(orphaned=orphaned, drift=None, suspicion=None)
    status = status.but(image=status.image or _image(observation))
    return _with_milestones(instance, status, observation.now)


def diagnosed(instance: VastInstance, name: str, found: DiagnosisStatus) -> InstanceStatus:
    status, observed_at = instance.status, found.observed_at
    if observed_at is None or found.vast_id is None or found.vast_id != instance.vast_id:
        return status
    # A look that ends after the rental did saw it being taken apart.
    if status.diagnosis and (instance.finished or status.diagnosis.observed_at > observed_at):
        return status
    finding = {field: getattr(found, field) for field in Finding.model_fields}
    times = {"observed_at": observed_at, "finished_at": found.finished_at}
    last = LastDiagnosis(name=name, vast_id=found.vast_id, **(finding | times))
    status = status.but(diagnosis=last)
    if status.granted_state == State.DESTROYED:
        return with_totals(status)  # It keeps the failure that it is removed for.
    if status.phase == Phase.INTERRUPTED:
        return status  # The look may have begun before the listing showed why it is silent.
    failure = _failure(status.failure, found, observed_at)
    since = status.troubled_since or (failure.since if failure else None)
    if failure is None and status.failure and status.starting_since:
        if status.failure.cause == Cause.START_OVERDUE:
            failure = status.failure  # Its word that it is starting again clears nothing.
        elif status.failure.cluster_side:
            status = status.but(starting_since=observed_at)
    return with_totals(status.but(failure=failure, troubled_since=since))


def reconfigured(status: InstanceStatus, revision: str, now: datetime) -> InstanceStatus:
    """It has restarted with this `worker`, and what it failed of before says nothing more."""
    return with_totals(
        status.but(
            worker_revision=revision,
            reconfigured_at=now,
            started_at=now,
            starting_since=None,
            failure=None,
            repair=None,
        )
    )


def ended(instance: VastInstance, phase: Phase, message: str, now: datetime) -> InstanceStatus:
    """The final status. `phase` is Destroyed, or Failed if the instance never had a rental."""
    status = instance.status.without_condition(ConditionType.ADMITTED).but(
        phase=phase, message=message, finished_at=now, progress=None, suspicion=None, drift=None
    )
    return _with_milestones(instance, with_totals(status), now)


def starting_for(status: InstanceStatus, now: datetime) -> timedelta:
    """How long it has been up and not Ready. A wait for the cluster is not held against it."""
    failure = status.failure
    waits = failure and failure.cluster_side and failure.cause != Cause.START_OVERDUE
    return timedelta(0) if waits else now - (status.starting_since or now)


def _image(observation: Observation) -> str | None:
    image = observation.rental.image
    return one_line(image, 1024) if image else None


def _backend(fleet: ProvingFleet) -> CuzkBackend | None:
    worker = fleet.spec.worker
    return CuzkBackend(proofs=worker.proofs) if worker.mode == WorkerMode.CUZK else None


def _starting_since(status: InstanceStatus, observation: Observation) -> datetime | None:
    """When the start began. A restart or reboot keeps it, or a worker could start for ever."""
    if status.phase in _NOT_STARTING:
        return None
    return status.starting_since or (observation.now if observation.rental.running else None)


def _failure(old: Failure | None, found: DiagnosisStatus, at: datetime) -> Failure | None:
    if not (found.condemns or found.cluster_side):
        return None
    cause = found.cause or str(found.verdict)
    # One outage of the cluster can show as several causes, so a new cause keeps the old time.
    since = old.since if old and (old.cause == cause or old.cluster_side) else at
    return Failure(cause=cause, since=since, cluster_side=found.cluster_side)


def _with_milestones(
    instance: VastInstance, status: InstanceStatus, now: datetime
) -> InstanceStatus:
    """Launched and Registered stay True once they are. Ready and Drifted follow the present."""
    ready = status.phase == Phase.READY and status.failure is None
    not_ready = status.failure.cause if status.failure and not status.finished_at else status.phase
    rented = ConditionReason.RENTED if status.vast_id else ConditionReason.NOT_RENTED
    live = ConditionReason.LIVE if status.ready_at else ConditionReason.NOT_LIVE
    for name, holds, reason in (
        (ConditionType.LAUNCHED, bool(status.vast_id), rented),
        (ConditionType.REGISTERED, bool(status.ready_at), live),
        (ConditionType.READY, ready, Phase.READY if ready else not_ready),
        (ConditionType.DRIFTED, bool(status.drift), status.drift or ConditionReason.UP_TO_DATE),
    ):
        status = status.with_condition(name, holds, reason, "", now)
    return status.but(
        ownership=instance.but(status=status).ownership,
        observed_generation=instance.metadata.generation or 0,
    )
