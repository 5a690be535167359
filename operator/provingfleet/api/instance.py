"""VastInstance: one rental."""

from datetime import datetime
from enum import StrEnum

from pydantic import Field

from provingfleet.api.base import (
    AGE,
    Column,
    Model,
    Name,
    ObjectName,
    Resource,
    Rule,
    Status,
    Time,
    immutable,
    short_name,
)
from provingfleet.api.bids import Interruptions
from provingfleet.api.diagnosis import Finding, Remedy, Verdict
from provingfleet.api.fleet_spec import CapacityType, Proof, WorkerMode
from provingfleet.api.grant import Grant, Priority, Quote, Reason, State
from provingfleet.api.proofs import ProofCount
from provingfleet.api.vast import LEAST_BID, MOST_BID


class Phase(StrEnum):
    PENDING = "Pending"
    LOADING = "Loading"
    FETCHING = "Fetching"
    BENCHMARKING = "Benchmarking"
    READY = "Ready"
    DRAINING = "Draining"
    STOPPED = "Stopped"
    RESUMING = "Resuming"
    INTERRUPTED = "Interrupted"
    OFFLINE = "Offline"
    DESTROYING = "Destroying"
    DESTROYED = "Destroyed"
    FAILED = "Failed"


_FINAL = frozenset({Phase.DESTROYED, Phase.FAILED})
_STARTING = frozenset(
    {Phase.PENDING, Phase.LOADING, Phase.FETCHING, Phase.BENCHMARKING, Phase.RESUMING}
)


class Ownership(StrEnum):
    MANAGED = "Managed"
    ORPHANED = "Orphaned"
    RELEASED = "Released"
    FOREIGN = "Foreign"


class Drift(StrEnum):
    """Why a machine that may well work is due for replacement."""

    WORKER_CHANGED = "WorkerChanged"
    AVOIDED = "Avoided"
    RULED_OUT = "RuledOut"
    CONTRACT_ENDS = "ContractEnds"
    TOO_DEAR = "TooDear"
    DELETED = "Deleted"
    CUT_OFF = "CutOff"
    """Only older objects hold this value. The fleet's circuit breaker deals with such a machine."""


class Suspicion(StrEnum):
    """Why a machine is due for a Diagnosis."""

    WRONG_HARDWARE = "WrongHardware"
    STOPPED = "Stopped"
    OFFLINE = "Offline"
    BOOT_ERROR = "BootError"
    EXITED = "Exited"
    SLOW_TO_LOAD = "SlowToLoad"
    NO_SSH = "NoSsh"
    NO_WORKER = "NoWorker"
    WORKER_FAILED = "WorkerFailed"
    HELD_BACK = "HeldBack"
    CRASHED = "Crashed"
    STALLED = "Stalled"
    SLOW_TO_START = "SlowToStart"
    NOT_REGISTERED = "NotRegistered"
    NOT_READY = "NotReady"
    FAILING_TASKS = "FailingTasks"
    HOLDS_TASKS = "HoldsTasks"
    SLOW = "Slow"
    NOT_HEALED = "NotHealed"


class RestartRequest(Model):
    """A request to restart. Each new value is carried out once."""

    at: Time
    """When it was asked for."""
    reboot: bool = False
    """Reboot the container, and not only the daemons."""
    reconfigure: bool | None = None
    """Drain it first, and give it the fleet's present `worker`."""


class InstanceSpec(Model):
    """The rental that is wanted. Each edit passes admission."""

    rules = (
        Rule(
            "self.state == 'Running' || has(self.reason)",
            "give a reason to leave Running: Unhealthy, Surplus, Replaced, OverLimit, Inactive,"
            " Interrupted or Override",
            ".reason",
        ),
        Rule(
            "!has(self.fleet) || !has(oldSelf.fleet) || self.fleet == oldSelf.fleet",
            "an instance cannot move between fleets: release it, then adopt it",
            ".fleet",
        ),
        *immutable("offerId capacityType priority replaces vastId", "create another VastInstance"),
    )

    fleet: Name | None = None
    """Its fleet. Absent on an untracked rental of the account, which is only mirrored."""
    offer_id: int | None = Field(default=None, ge=1)
    """The offer to rent. Absent: the best offer at launch time."""
    capacity_type: CapacityType | None = None
    """OnDemand, or Interruptible for a bid. Absent: a named offer is rented on demand if the fleet
    allows that, and the best offer is of either type."""
    bid: float | None = Field(default=None, ge=LEAST_BID, le=MOST_BID)
    """Raise the bid of a rental with one GPU to this, in dollars an hour without the disk."""
    priority: Priority = Priority.NORMAL
    """Emergency has its own launch limit, and needs the fleet's Emergency condition."""
    replaces: Name | None = None
    """An instance to remove once this one is Ready."""
    state: State = State.RUNNING
    """Running, Stopped or Destroyed. Destroyed is final once granted."""
    reason: Reason | None = None
    """Why it is stopped or destroyed. Admission checks that the reason holds."""
    approved_by: ObjectName | None = None
    """An approved Proposal for this removal, which lets an Inconclusive verdict pass."""
    restart: RestartRequest | None = None
    """Set or change this to restart the worker."""
    hold_until: Time | None = None
    """The planner does not undo this edit before then, except as Unhealthy or OverLimit."""
    vast_id: int | None = Field(default=None, ge=1)
    """An existing rental that this object mirrors or adopts. Only the operator sets it."""


class LastDiagnosis(Finding):
    """The newest finished Diagnosis. Deleting that object brings no older one back."""

    name: str
    """The Diagnosis."""
    vast_id: int
    """The rental that it examined."""
    observed_at: Time
    """When it began to gather evidence."""
    finished_at: Time
    """When it gave its verdict. Its age counts from here."""


class Failure(Model):
    """A fault that has not healed."""

    cause: str
    """The cause that the Diagnosis gave."""
    since: Time
    """When it was first found."""
    cluster_side: bool = False
    """The fault is in your cluster."""


class Repair(Model):
    """The highest step of the repair ladder that has been tried."""

    step: Remedy
    """The step."""
    at: Time
    """When it was tried."""


class SelfStop(Model):
    """A stop by `disruption.stopWithoutOperatorAfter`."""

    at: Time
    """When the operator found it stopped."""
    while_cut_off: int = 0
    """How many times in a row it has stopped while the operator ran and could not reach it."""


class VastProgress(Model):
    """The last change in what vast.ai says of a rental. It times a load that has stalled."""

    digest: str
    """A hash of vast.ai's status and status message."""
    since: Time
    """When a listing first showed that status and message."""


class SshAddress(Model):
    """Where a rental's sshd answers."""

    host: str
    """Its address, or that of vast.ai's proxy."""
    port: int
    """The port."""


class CuzkBackend(Model):
    """What the gateway needs to send work to a rental."""

    proofs: list[Proof]
    """The kinds of proof that it was rented for."""
    ssh: list[SshAddress] = []
    """Tried in order. Empty until its worker has run, and while it is stopped."""


class InstanceStatus(Status):
    """The rental as vast.ai, the worker and Curio show it."""

    phase: Phase = Phase.PENDING
    """Where it is in its life. Destroyed and Failed (it never rented) are final."""
    progress: str | None = None
    """How far the phase has come, such as `62%`."""
    message: str | None = None
    """What it is doing or waiting for."""
    ownership: Ownership | None = None
    """Managed by a fleet; Orphaned (ours, and its fleet is gone); Released from its fleet by a
    person; or Foreign (not rented by this installation)."""
    vast_id: int | None = None
    """vast.ai's instance id."""
    account_id: int | None = None
    """The vast.ai account that holds it."""
    label: str | None = None
    """Its label at vast.ai."""
    vast_status: str | None = None
    """vast.ai's `actual_status`."""
    vast_progress: VastProgress | None = None
    """While it is not running: since when vast.ai has shown no change."""
    gpu: str | None = None
    """The GPUs, such as `2x RTX 4090`."""
    machine: Quote | None = None
    """The hardware, its price and the estimated rate."""
    proofs_per_hour: float = 0
    """Its capacity: measured, else benchmarked, else estimated. 0 if it cannot be counted on."""
    benchmark_proofs_per_hour: float | None = None
    """The worker's own benchmark."""
    measured_proofs_per_hour: float | None = None
    """Its rate while busy, by Curio's history or the gateway's clock."""
    proofs: ProofCount | None = None
    """The proofs that it has completed. Absent: nothing counts them."""
    dollars_per_hour: float = 0
    """What it counts toward the spend cap."""
    dollars_per_proof: float | None = None
    """What a proof would cost at full load: dollarsPerHour over proofsPerHour."""
    worker_revision: str | None = None
    """A hash of the `worker` that it was rented or last reconfigured with."""
    image: str | None = None
    """The image that it runs."""
    reconfigured_at: Time | None = None
    """When it was last given a new `worker` in place."""
    refused_revision: str | None = None
    """A `worker` that could not be handed to it in place, so that it is replaced."""
    cuzk: CuzkBackend | None = None
    """Set if it was rented in mode Cuzk."""
    drift: Drift | None = None
    """Why it is due for replacement."""
    waived_filters: list[str] | None = None
    """Filters that it already failed when the operator was upgraded. Each applies once edited."""
    suspicion: Suspicion | None = None
    """Why it is due for a Diagnosis."""
    suspicion_changed_at: Time | None = None
    """When `suspicion` last changed."""
    alerts: list[str] = []
    """The alerts that have been raised and have not recovered."""
    undelivered_alerts: list[str] = []
    """Alerts that have not been delivered to the alert webhook yet."""
    grant: Grant | None = None
    """The newest edit that passed the gate."""
    granted_state: State = State.RUNNING
    """The state that the gate last granted."""
    restart: RestartRequest | None = None
    """The newest restart request that was granted."""
    diagnosis: LastDiagnosis | None = None
    """The newest finished Diagnosis."""
    verdict: Verdict | None = None
    """The verdict of that Diagnosis, unless what has happened since has overtaken it."""
    failure: Failure | None = None
    """The fault that it has, or that it was removed for."""
    troubled_since: Time | None = None
    """When a fault was first found. It outlasts `failure`, until the machine has proved stable."""
    repair: Repair | None = None
    """The repair that was last tried."""
    orphaned: bool = False
    """It bears our label, and its fleet is gone. A fleet of that name takes it back."""
    ssh_key_attached: bool = False
    """Whether the operator's key has been attached to it."""
    ssh: list[SshAddress] | None = None
    """Where `kubectl proving ssh` reaches it, while it runs in a fleet."""
    host_key: str | None = None
    """The SSH host key, pinned at first contact."""
    host_key_may_change: bool = False
    """Its container has just started again, so the next host key that it shows is pinned."""
    sent_at: Time | None = None
    """When the create was sent. It is never sent again."""
    rented_at: Time | None = None
    """When the rental began; absent until a listing has shown it."""
    started_at: Time | None = None
    """Its last start, reboot or restart. A Diagnosis from before it cannot justify a removal."""
    ever_ran: bool = False
    """Whether vast.ai has shown it running."""
    ready_at: Time | None = None
    """When it was first Ready."""
    starting_since: Time | None = None
    """Since when it has been up and not Ready. A wait for your cluster does not count."""
    inactive_since: Time | None = None
    """Since when vast.ai has not shown it running."""
    unreachable_since: Time | None = None
    """Since when SSH has failed."""
    cordoned_at: Time | None = None
    """When we cordoned it, so that Curio or the gateway gives it no more work."""
    stopped_itself: SelfStop | None = None
    """Set from such a stop until its worker answers again."""
    interruptions: Interruptions | None = None
    """Set once a bid has been interrupted."""
    resume_failed_at: Time | None = None
    """When a queued start was given up."""
    ends_at: Time | None = None
    """When its contract ends."""
    finished_at: Time | None = None
    """When it became Destroyed or Failed."""

    @property
    def mode(self) -> WorkerMode:
        """The mode that it was rented in, which its fleet may since have left."""
        return WorkerMode.CUZK if self.cuzk else WorkerMode.CURIO

    @property
    def is_bid(self) -> bool:
        return self.machine is not None and self.machine.bid is not None

    @property
    def interrupted_since(self) -> datetime | None:
        """Set until it runs again, so also on a bid that was removed while it was paused."""
        seen = self.interruptions
        return seen.since if seen and seen.ended_at is None else None

    def after_last_start(self, time: datetime) -> bool:
        return self.started_at is None or time > self.started_at

    @property
    def diagnosis_since_start(self) -> LastDiagnosis | None:
        """The newest Diagnosis, unless the rental has been started again since that began."""
        seen = self.diagnosis
        return seen if seen and self.after_last_start(seen.observed_at) else None

    @property
    def standing_verdict(self) -> Verdict | None:
        """What to show. A fault stands until it heals, and a good verdict until the phase moves."""
        seen = self.diagnosis if self.failure else self.diagnosis_since_start
        if seen is None:
            return None
        starting = self.phase in _STARTING
        if seen.verdict == Verdict.STARTING:
            return seen.verdict if starting else None
        if seen.verdict == Verdict.HEALTHY and (starting or self.phase == Phase.OFFLINE):
            return None
        return seen.verdict

    @property
    def starting(self) -> bool:
        """It is on its way to Ready, and counts as capacity."""
        return self.phase in _STARTING and self.proofs_per_hour > 0


class VastInstance(Resource):
    """One vast.ai rental: launched for a fleet, or only mirrored."""

    kind = "VastInstance"
    plural = "vastinstances"
    short_names = ("vi",)
    rules = (
        short_name(63, "it is part of the rental's label"),
        Rule(
            "has(self.spec.fleet) || has(self.spec.vastId)"
            " || (has(self.status) && has(self.status.vastId))",
            "spec.fleet is required: name the ProvingFleet to rent for",
        ),
    )
    columns = (
        Column("Fleet", ".spec.fleet"),
        Column("Phase", ".status.phase"),
        Column("Progress", ".status.progress"),
        Column("GPU", ".status.gpu"),
        Column("Proofs/h", ".status.proofsPerHour", "number"),
        Column("$/h", ".status.dollarsPerHour", "number"),
        Column("Verdict", ".status.verdict"),
        AGE,
        Column("Ownership", ".status.ownership", wide=True),
        Column("Bid", ".status.machine.bid", "number", wide=True),
        Column("Proofs", ".status.proofs.total", "integer", wide=True),
        Column("Vast-ID", ".status.vastId", "integer", wide=True),
        Column("Message", ".status.message", wide=True),
        Column("Image", ".status.image", wide=True),
    )

    spec: InstanceSpec
    status: InstanceStatus = InstanceStatus()

    @property
    def vast_id(self) -> int | None:
        return self.status.vast_id or self.spec.vast_id

    @property
    def ownership(self) -> Ownership:
        """Who owns the rental. It is derived, since an older status has no `ownership` field."""
        if self.spec.fleet:
            return Ownership.MANAGED
        if self.status.orphaned:
            return Ownership.ORPHANED
        # Only a fleet's instance is ever given a revision.
        return Ownership.RELEASED if self.status.worker_revision else Ownership.FOREIGN

    @property
    def finished(self) -> bool:
        return self.status.phase in _FINAL
