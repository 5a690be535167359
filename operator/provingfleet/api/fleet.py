"""ProvingFleet, and what the operator reports of it."""

from datetime import date, timedelta
from enum import StrEnum

from provingfleet.api.alerts import SentAlert
from provingfleet.api.base import AGE, GROUP, Column, Model, Resource, Status, Time, short_name
from provingfleet.api.diagnosis import FaultDomain
from provingfleet.api.fleet_spec import FleetSpec
from provingfleet.api.grant import Grant, Quote
from provingfleet.api.lessons import Lessons
from provingfleet.api.month import MonthSpend, PastLaunch
from provingfleet.api.recent import Recent
from provingfleet.api.revenue import MarginStatus, RevenueStatus
from provingfleet.api.units import Duration

HALT_ANNOTATION = f"{GROUP}/halt"
TEST_ALERT_ANNOTATION = f"{GROUP}/test-alert"


class Halt(StrEnum):
    """An emergency stop. It is an annotation, so that a GitOps sync does not undo it."""

    LAUNCHES = "launches"
    ALL = "all"


class DemandState(StrEnum):
    IDLE = "Idle"
    ACTIVE = "Active"
    WORKERS_DEAD = "WorkersDead"
    UNKNOWN = "Unknown"


class DemandStatus(Model):
    """Curio's SNARK work. The counts are absent while it is Unknown."""

    state: DemandState
    """Idle, Active, WorkersDead (work waits and no prover is live) or Unknown."""
    queued: int | None = None
    """Tasks that wait, with those stranded on a dead machine."""
    running: int | None = None
    """Tasks on live machines."""
    oldest_wait_seconds: int | None = None
    """How long the oldest queued task has waited."""
    live_provers: int | None = None
    """Machines with a fresh heartbeat that run SNARK tasks, ours or not."""
    upcoming: int | None = None
    """Proofs that the pipelines will ask for within the time that a machine takes to start."""
    dropped: int | None = None
    """Sectors whose proof task Curio gave up. They wait for a person, and are no demand."""
    dropped_sectors: list[str] | None = None
    """Up to five of them, each as miner/number."""
    failing: int | None = None
    """Sectors whose proof keeps failing while other proofs do not. Curio still retries them."""
    failing_sectors: list[str] | None = None
    """Up to five of them, each as miner/number."""


class FailingAlike(Model):
    """Many machines failed in one way, so the image or the cluster is the suspect."""

    cause: str
    """How they failed."""
    since: Time
    """When that was noticed."""
    worker_revision: str
    """The `worker` that they ran."""
    canaries: int = 0
    """Launches since then."""
    last_canary_at: Time | None = None
    """The newest of them."""
    removals: int = 0
    """Removals of failed machines since then."""
    last_removal_at: Time | None = None
    """The newest of them."""


class CircuitBreaker(FailingAlike):
    """A fault that may not be the machines' own. The fleet tests it with one canary at a time."""

    domain: FaultDomain
    """Where the fault seems to lie: in the Image, the Cluster, the Work or the Operator."""
    shared: bool = False
    """Several machines have the fault, so all launches and removals go one at a time."""
    roll_stopped: bool = False
    """The present `worker` failed on its canary, so nothing is rolled to it."""
    longest_life: Duration = timedelta(0)
    """The longest that a machine was Ready before this fault. A canary must outlast that."""
    made_room_at: Time | None = None
    """When a machine was last removed because the caps left no room for a canary."""


class DaySpend(Model):
    """The day's cost, kept as a sum and a rate so that it needs no write while it grows."""

    day: date
    """The UTC day."""
    dollars: float
    """What the day had cost at `at`."""
    at: Time
    """When the rate last changed."""
    dollars_per_hour: float
    """The rate since then."""


class DayCost(Model):
    """What a day that is over has cost."""

    day: date
    """The UTC day."""
    dollars: float
    """By the operator's own count, with its allowance for traffic."""


class AlertTestOutcome(StrEnum):
    QUEUED = "Queued"
    DELIVERED = "Delivered"
    FAILED = "Failed"
    NO_WEBHOOK = "NoWebhook"


class AlertTest(Model):
    """A test alert, which the annotation `provingfleet.io/test-alert` asks for."""

    id: str
    """The annotation's value. Each new one is sent once."""
    outcome: AlertTestOutcome
    """Queued, Delivered, Failed (and tried again) or NoWebhook."""
    error: str | None = None
    """Why the webhook has not taken it."""


class LastHalt(Model):
    """The newest halt that the operator has seen, or its end."""

    halt: Halt | None = None
    """Absent once it is lifted."""
    number: int
    """Rises with each change."""
    at: Time
    """When the operator saw it."""


class NewNotes(Model):
    """When people's notes on machines last changed. The advisor gets a moment to read them."""

    digest: str
    """A hash of the notes."""
    changed_at: Time
    """When the operator first saw them as they are."""
    wait_until: Time
    """Until then, a launch on a machine with a note waits."""


class FleetStatus(Status):
    """What the fleet has, what it costs, and why it is not at its target."""

    desired_proofs_per_hour: int | None = None
    """In Fixed mode the target, less `ownProofsPerHour`; what demand needs in FollowDemand."""
    own_proofs_per_hour: int | None = None
    """In Fixed mode, how much of the target your own cuzk daemons behind the gateway give."""
    desired_reason: str | None = None
    """Why the desired capacity is what it is."""
    desired_needed_at: Time | None = None
    """When the need fell below the desired capacity. Scale-in waits from then."""
    ready_proofs_per_hour: int = 0
    """The capacity of Ready machines."""
    projected_proofs_per_hour: int = 0
    """Ready capacity, and that of machines that are starting."""
    instances: int = 0
    """How many rentals it has, counting stopped ones and launches whose result is unknown."""
    ready_instances: int = 0
    """Ready machines."""
    dollars_per_hour: float = 0
    """GPU and disk, with launches and queued starts at full price."""
    dollars_per_proof: float | None = None
    """What a proof would cost at full load: dollarsPerHour over projected capacity."""
    today: DaySpend | None = None
    """What the day has cost so far, by the operator's own count."""
    yesterday: DayCost | None = None
    """What the day before cost."""
    digest_day: date | None = None
    """The last day whose digest was sent."""
    month: MonthSpend | None = None
    """What the month has cost so far, under this fleet's name."""
    earlier_launches: list[PastLaunch] = []
    """Launches of a deleted fleet of this name, which still count toward the launch limits."""
    revenue: RevenueStatus | None = None
    """What the proof market pays, if `spec.revenue` is set."""
    margin: MarginStatus | None = None
    """What `scaling.minMargin` holds back."""
    credit: float | None = None
    """The account's credit, updated when it has moved by a tenth."""
    demand: DemandStatus | None = None
    """Curio's SNARK work."""
    next_launch_at: Time | None = None
    """When the launch window has a slot again; absent while it has one."""
    offers: list[Quote] = []
    """The best offers of the last search."""
    rejected_offers: dict[str, int] = {}
    """How many offers of that search each filter turned down."""
    recent: Recent | None = None
    """Its recent demand and offers, while the advisor is on. Written at most every 6 hours."""
    grants: list[Grant] = []
    """Recent grants. The launch windows are counted from these."""
    sequence: int = 0
    """The sequence of the newest grant."""
    last_halt: LastHalt | None = None
    """The newest halt or its end, for the history."""
    had_ready: bool = False
    """Whether a worker has been Ready since the fleet last stood empty on purpose."""
    scale_in_at: Time | None = None
    """When spare machines may be removed; absent while no machine is spare."""
    failed_revision: str | None = None
    """The `worker` whose canary failed. Nothing is rolled to it."""
    lessons: Lessons | None = None
    """Rentals that did not turn out as expected."""
    alerts: list[str] = []
    """The alerts that have been raised and have not recovered."""
    sent_alerts: list[SentAlert] | None = None
    """The last ten alerts, oldest first."""
    notes: NewNotes | None = None
    """Set while the advisor is enabled and a person has left a note on a machine."""
    undelivered_alerts: list[str] = []
    """Alerts that have not been delivered to the alert webhook yet."""
    last_advisor_alert: str | None = None
    """The UID of the Proposal whose alert was raised last, so that a restart repeats none."""
    alert_test: AlertTest | None = None
    """The newest test alert."""
    failing_alike: FailingAlike | None = None
    """Set while launches and removals go one at a time."""
    circuit_breaker: CircuitBreaker | None = None
    """Set while the breaker is open. `failingAlike` and `failedRevision` are derived from it."""
    failures_cleared_at: Time | None = None
    """Failures before this time do not count toward opening the circuit breaker."""


class ProvingFleet(Resource):
    """A capacity in proofs per hour, held on rented vast.ai machines within limits."""

    kind = "ProvingFleet"
    plural = "provingfleets"
    short_names = ("pf",)
    scale = (".spec.targetProofsPerHour", ".status.readyProofsPerHour")
    rules = (short_name(50, "it is part of each instance's name and each rental's label"),)
    columns = (
        Column("Target", ".spec.targetProofsPerHour", "integer"),
        Column("Desired", ".status.desiredProofsPerHour", "integer", wide=True),
        Column("Ready", ".status.readyProofsPerHour", "integer"),
        Column("Projected", ".status.projectedProofsPerHour", "integer"),
        Column("Queue", ".status.demand.queued", "integer"),
        Column("Demand", ".status.demand.state", wide=True),
        Column("$/h", ".status.dollarsPerHour", "number"),
        Column("$/proof", ".status.dollarsPerProof", "number"),
        Column("Status", '.status.conditions[?(@.type=="AtCapacity")].reason'),
        AGE,
        Column("Message", '.status.conditions[?(@.type=="AtCapacity")].message', wide=True),
    )

    spec: FleetSpec
    status: FleetStatus = FleetStatus()

    @property
    def halt(self) -> Halt | None:
        """The halt in force. Any value but `all` halts launches, so that a typo still halts."""
        value = self.metadata.annotations.get(HALT_ANNOTATION)
        if value is None:
            return None
        return Halt.ALL if value == Halt.ALL else Halt.LAUNCHES
