"""What a storage provider asks of a fleet. Git owns it, and nothing here writes it."""

import hashlib
from datetime import timedelta
from enum import StrEnum
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from provingfleet.api.base import Dollars, KeyReference, Model, Port, Reference, Rule
from provingfleet.api.revenue import RevenueSpec
from provingfleet.api.units import Duration, Percent, Quantity, cel_duration

Host = Annotated[str, Field(max_length=253, pattern=r"^[A-Za-z0-9_:][-A-Za-z0-9_.:]*$")]
Country = Annotated[str, Field(pattern=r"^[A-Za-z]{2}$")]
ProofsPerHour = Annotated[int, Field(ge=0, le=1_000_000)]
SnarkTask = Literal["PoRep", "UpdateProve", "PSProve"]


def _at_least(field: str, least: str, *, optional: bool = False) -> Rule:
    value = cel_duration(f"self.{field}")
    rule = f"!has(self.{field}) || " * optional + f"{value} >= duration('{least}')"
    return Rule(rule, f"must be {least} or more", f".{field}")


class LaunchWindow(Model):
    """At most `count` launches in any span of `per`."""

    rules = (_at_least("per", "1s"),)

    count: int = Field(default=3, ge=0, le=1000)
    """How many launches."""
    per: Duration = timedelta(minutes=15)
    """The length of the sliding window."""


class EmergencyWindow(LaunchWindow):
    """At most `count` Emergency launches in any span of `per`."""

    count: int = Field(default=10, ge=0, le=1000)
    """How many launches."""


class Limits(Model):
    """Limits on a fleet. The caps win over minInstances, and minInstances wins over the target."""

    rules = (
        Rule(
            "self.minInstances <= self.maxInstances",
            "minInstances must not be above maxInstances",
            ".minInstances",
        ),
    )

    max_dollars_per_hour: Dollars
    """The cap on GPU and disk, stopped rentals included. No emergency lifts it."""
    max_dollars_per_day: Dollars | None = None
    """The cap on everything in one UTC day, traffic included."""
    max_dollars_per_month: Dollars | None = None
    """The cap on everything in one UTC month. It may be spent at any pace, and the fleet is given
    back when it runs out."""
    min_instances: int = Field(default=0, ge=0, le=10_000)
    """Keep this many machines working or starting, whatever the target."""
    max_instances: int = Field(default=20, ge=0, le=10_000)
    """Never hold more rentals than this, stopped ones included."""
    launches: LaunchWindow = LaunchWindow()
    """The rate limit on Normal launches."""
    emergency_launches: EmergencyWindow = EmergencyWindow()
    """The separate rate limit on Emergency launches."""
    headroom: Percent = "0%"
    """How far above the desired capacity a launch is still admitted. The planner leaves it free."""


class CapacityType(StrEnum):
    ON_DEMAND = "OnDemand"
    INTERRUPTIBLE = "Interruptible"


class OfferFilters(Model):
    """What an offer must have. Each is checked again on the rows that vast.ai returns."""

    max_dollars_per_hour: Dollars | None = None
    """The most that one rental may cost, with its disk."""
    max_dollars_per_proof: Dollars | None = None
    """Rent nothing estimated above this, and replace what measures above it."""
    gpu_names: list[Annotated[str, Field(min_length=1, max_length=64)]] = Field(
        default=[], max_length=100
    )
    """Only these GPUs. `RTX 4090`, `4090`, `rtx4090` and `NVIDIA GeForce RTX 4090` all match the
    same card. Empty allows all."""
    min_vram: Quantity = "12.5G"
    """Memory of one GPU. A card may report 7% less than its nominal size."""
    min_ram: Quantity = "128Gi"
    """The rental's share of RAM. A host may report 5% less than its nominal size. The least
    RAM is more for a fleet that makes both PoRep and Snap proofs, by `worker.proofs` or
    `demand.curio.tasks`."""
    min_cores: int = Field(default=0, ge=0, le=4096)
    """The rental's share of vCPUs."""
    min_cuda: float | None = Field(default=None, ge=0, le=100)
    """The CUDA version that the host's driver must support: that of your image. Absent: hosts
    that can run the default image, which has CUDA 12.8."""
    min_download_mbps: int = Field(default=0, ge=0, le=1_000_000)
    """Download bandwidth in Mbit/s."""
    max_download_dollars_per_gb: Dollars | None = None
    """The host's price for incoming traffic. Each launch downloads the proof parameters: 135 GiB
    in mode Curio; in mode Cuzk, 44 GiB for PoRep and 33 GiB for Snap."""
    min_reliability: float = Field(default=0, ge=0, le=1)
    """vast.ai's reliability score, from 0 to 1."""
    countries: list[Country] = Field(default=[], max_length=250)
    """Only these two-letter country codes. Empty allows all."""
    exclude_countries: list[Country] = Field(default=[], max_length=250)
    """Never these two-letter country codes."""
    verified: bool = False
    """Only machines that vast.ai has verified."""
    capacity_types: list[CapacityType] = Field(
        default=[CapacityType.ON_DEMAND], min_length=1, max_length=2
    )
    """How it may rent: OnDemand, Interruptible or both. Interruptible is a bid, which costs less
    and can be stopped without warning. An emergency rents on demand in any case."""
    on_demand_share: Percent = "0%"
    """With Interruptible, the share of the desired capacity that stays on demand."""

    @property
    def allows_bids(self) -> bool:
        return CapacityType.INTERRUPTIBLE in self.capacity_types


class EnvSource(Model):
    """Where a variable's value is kept."""

    secret_key_ref: KeyReference
    """A key of a Secret."""


class EnvVar(Model):
    """One variable of the worker's environment."""

    rules = (Rule("!(has(self.value) && has(self.valueFrom))", "set value or valueFrom, not both"),)

    name: str = Field(max_length=128, pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")
    """The variable's name."""
    value: str | None = Field(default=None, max_length=8192)
    """A value that is no secret."""
    value_from: EnvSource | None = None
    """A secret value."""


class EnvFrom(Model):
    """All keys of one object, as variables."""

    rules = (
        Rule("has(self.secretRef) != has(self.configMapRef)", "set secretRef or configMapRef"),
    )

    secret_ref: Reference | None = None
    """A Secret."""
    config_map_ref: Reference | None = None
    """A ConfigMap."""


class Forward(Model):
    """A port on the rental's loopback that leads to a service of the cluster."""

    local_port: Port
    """The port on the rental."""
    host: Host
    """The service's address, as the jump host sees it."""
    port: Port
    """The service's port."""


class Tunnel(Model):
    """SSH forwards from each rental to your own jump host."""

    host: Host
    """The jump host's public address."""
    port: Port = 22
    """Its SSH port."""
    user: str = Field(max_length=64, pattern=r"^[A-Za-z0-9_][-A-Za-z0-9_.]*$")
    """The account to log in to."""
    key_secret_ref: KeyReference
    """That account's private key, with no passphrase."""
    host_key: str = Field(max_length=2048, pattern=r"^[-a-z0-9@.]+ [A-Za-z0-9+/=]+( .*)?\n?$")
    """The jump host's public key, such as `ssh-ed25519 AAAA...`."""
    forwards: list[Forward] = Field(min_length=1, max_length=64)
    """What to forward: SQL, CQL, the chain node and the storage nodes."""


class WorkerMode(StrEnum):
    CURIO = "Curio"
    CUZK = "Cuzk"


class Proof(StrEnum):
    POREP = "PoRep"
    SNAP = "Snap"


Proofs = Annotated[
    list[Proof],
    Field(min_length=1, max_length=2),
    AfterValidator(lambda proofs: sorted(set(proofs))),
]

_CUZK_DISKS = {(Proof.POREP,): "80Gi", (Proof.SNAP,): "60Gi", (Proof.POREP, Proof.SNAP): "130Gi"}


def _default_disk(worker: dict[str, Any]) -> str:
    """Room for the parameters, cuzk's precomputation and the logs."""
    return _CUZK_DISKS[*worker["proofs"]] if worker["mode"] == WorkerMode.CUZK else "250Gi"


def _not_with_cuzk(field: str, present: str, advice: str) -> Rule:
    rule = f"self.mode != 'Cuzk' || !(has(self.{field}){present})"
    return Rule(rule, f"is refused with mode Cuzk, {advice}", f".{field}")


class WorkerSpec(Model):
    """What runs on each rental. A new image, disk, mode or proofs replaces the machines, and any
    other change is applied in place."""

    rules = (
        _not_with_cuzk("tunnel", "", "where the gateway dials the rental: remove it"),
        _not_with_cuzk("layers", " && size(self.layers) > 0", "which runs no Curio: remove it"),
        _not_with_cuzk(
            "env",
            " && self.env.exists(e, has(e.valueFrom))",
            "which gives a rental no secret: remove each valueFrom",
        ),
        _not_with_cuzk(
            "envFrom",
            " && self.envFrom.exists(e, has(e.secretRef))",
            "which gives a rental no secret: remove each secretRef",
        ),
        Rule(
            "self.mode == 'Cuzk' || !('Snap' in self.proofs)",
            "needs mode Cuzk: in mode Curio, the layers choose the tasks",
            ".proofs",
        ),
    )

    image: str = Field(max_length=1024, pattern=r"^\S+$")
    """The worker image. In mode Curio it must be built for your cluster's version of Curio."""
    mode: WorkerMode = WorkerMode.CURIO
    """Cuzk runs only the prover, behind the gateway, and gets no secret. Curio runs a member of
    your cluster, which needs your database password."""
    proofs: Proofs = [Proof.POREP]
    """In mode Cuzk, the kinds of proof to serve: PoRep, Snap or both. They decide the parameters,
    the default disk and the least RAM. Curio does not verify a Snap proof of its own sectors, so
    listing Snap is a choice to trust the hosts."""
    image_pull_secret: Reference | None = None
    """A `kubernetes.io/dockerconfigjson` Secret. vast.ai and the host see this login."""
    disk: Quantity = Field(default_factory=_default_disk)
    """The rental's disk. It cannot be resized later. Absent: 250Gi in mode Curio; in mode Cuzk,
    80Gi for PoRep, 60Gi for Snap and 130Gi for both."""
    env: list[EnvVar] = Field(default=[], max_length=200)
    """Variables for Curio and cuzk, handed over SSH. They win over `envFrom`."""
    env_from: list[EnvFrom] = Field(default=[], max_length=20)
    """Secrets and ConfigMaps whose keys become variables, handed over SSH."""
    layers: list[Annotated[str, Field(max_length=300, pattern=r"^[^,\s]+$")]] = Field(
        default=[], max_length=20
    )
    """Curio configuration layers over `base`."""
    tunnel: Tunnel | None = None
    """How the rental reaches your cluster."""
    pre_start: str | None = Field(default=None, max_length=16384)
    """A shell script that runs before anything else, to open a tunnel of your own kind."""

    @property
    def revision(self) -> str:
        """A hash of the fields that are set, so that a new field with a default rolls nothing."""
        usual = {"disk"} if self.disk == _default_disk(vars(self)) else None
        text = self.model_dump_json(exclude_defaults=True, exclude=usual)
        return hashlib.sha256(text.encode()).hexdigest()[:10]


class ScalingMode(StrEnum):
    FIXED = "Fixed"
    FOLLOW_DEMAND = "FollowDemand"


class Scaling(Model):
    """How the desired capacity is chosen."""

    mode: ScalingMode = ScalingMode.FIXED
    """Fixed holds the target. FollowDemand holds what Curio needs, up to the target."""
    min_proofs_per_hour: ProofsPerHour = 0
    """The floor in FollowDemand. A lower target wins."""
    scale_down_after: Duration = timedelta(hours=1)
    """How long capacity must be spare before it goes. A lowered target acts at once."""
    keep_stopped_for: Duration = timedelta(0)
    """Stop spare machines and keep their disks this long. With 0s they are destroyed."""
    resume_late: bool = False
    """Resume the warm pool when the first proof is due, not when the forecast first sees it."""
    replace_for_savings: bool = True
    """Replace a working machine when a cheaper one repays the swap."""
    min_margin: Percent | None = None
    """In FollowDemand, rent for market work only what leaves this share of its pay as profit. `0%`
    is breaking even. Your own sectors are served whatever they cost."""


class CurioSource(Model):
    """The Curio cluster's database."""

    rules = (_at_least("heartbeatTimeout", "1s"),)

    dsn_secret_ref: KeyReference
    """A PostgreSQL connection string for it."""
    search_path: str = Field(default="curio", max_length=63, pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")
    """The schema that holds Curio's tables."""
    tasks: list[SnarkTask] = Field(default=[], max_length=3)
    """The task types that this fleet serves; a worker must run all of them. Empty means any."""
    heartbeat_timeout: Duration = timedelta(minutes=3)
    """A machine whose last heartbeat is older than this is not live."""
    claim_interval: Duration = timedelta(seconds=30)
    """How long a cordoned worker may go on claiming tasks: one poll of Curio's."""


class DemandSource(Model):
    """Where demand is read."""

    curio: CurioSource | None = None
    """In mode Curio, a fleet without it has no demand, no emergency and no drain. In mode Cuzk the
    gateway gives those, and this adds the forecast and Curio's verdict on each proof."""


class ScheduledBudget(Model):
    """A lower budget for voluntary disruption, which applies for a time after each start."""

    rules = (_at_least("duration", "1m"),)

    budget: Percent
    """The share of the fleet that may be disturbed at once. With 0%, none may."""
    schedule: str = Field(max_length=200, pattern=r"^[-0-9*,/]+( +[-0-9A-Za-z*,/#]+){4}$")
    """When it begins: five cron fields, in UTC, such as `0 9 * * mon-fri`."""
    duration: Duration
    """How long it lasts."""


class Disruption(Model):
    """How machines may be removed."""

    rules = (
        _at_least("diagnosisMaxAge", "5s"),
        _at_least("inactiveTimeout", "1s"),
        _at_least("stopWithoutOperatorAfter", "30m", optional=True),
    )

    diagnosis_max_age: Duration = timedelta(minutes=10)
    """How old the Diagnosis behind a stop or destroy may be."""
    inactive_timeout: Duration = timedelta(hours=3)
    """Destroy a rental that vast.ai has not shown running for this long."""
    drain_timeout: Duration = timedelta(minutes=45)
    """How long a removal waits for running proofs."""
    resume_timeout: Duration = timedelta(minutes=10)
    """Cancel a start that vast.ai has queued for this long."""
    stop_without_operator_after: Duration | None = None
    """A rental that has had no contact from the operator and has made no proof for this long
    stops itself, so that only its disk is billed. Absent: it runs on. A change rolls nothing."""
    budget: Percent = "20%"
    """The share of the fleet that may be removed or replaced at once. One machine always may."""
    budgets: list[ScheduledBudget] = Field(default=[], max_length=20)
    """Maintenance windows, given as the times when less is allowed. They hold back rolls, changes
    in place and swaps for savings, and never a repair, a scale-in or a cap."""


class AdvisorMode(StrEnum):
    DISABLED = "Disabled"
    SUGGEST = "Suggest"
    APPLY = "Apply"


class AdvisorSpec(Model):
    """What the LLM may do."""

    mode: AdvisorMode = AdvisorMode.DISABLED
    """Suggest makes dry runs that a person may approve. Apply acts, through admission."""


class DeletionPolicy(StrEnum):
    DESTROY = "Destroy"
    RETAIN = "Retain"


class FleetSpec(Model):
    """The capacity to hold, and the limits to hold it within."""

    rules = (
        Rule(
            "self.scaling.mode != 'FollowDemand' || has(self.demand.curio)"
            " || self.worker.mode == 'Cuzk'",
            "FollowDemand needs spec.demand.curio, or spec.worker.mode Cuzk",
            ".scaling.mode",
        ),
        Rule(
            "!has(self.revenue) || has(self.demand.curio)",
            "revenue needs spec.demand.curio, whose database holds the payments",
            ".revenue",
        ),
        Rule(
            "!has(self.scaling.minMargin)"
            " || (has(self.revenue) && self.scaling.mode == 'FollowDemand')",
            "minMargin needs spec.revenue and the mode FollowDemand",
            ".scaling.minMargin",
        ),
    )

    target_proofs_per_hour: ProofsPerHour
    """The capacity to hold; in FollowDemand, the most. `kubectl scale` sets it."""
    suspend: bool = False
    """Observe only: start nothing new. The rentals keep running, and billing."""
    deletion_policy: DeletionPolicy = DeletionPolicy.DESTROY
    """On deletion, drain and destroy the rentals, or Retain them as untracked."""
    limits: Limits
    """Caps on spend, instances and launches."""
    offers: OfferFilters = OfferFilters()
    """Which machines may be rented."""
    worker: WorkerSpec
    """What runs on them."""
    scaling: Scaling = Scaling()
    """How capacity follows the target or demand."""
    demand: DemandSource = DemandSource()
    """Where demand is read."""
    revenue: RevenueSpec | None = None
    """Set it to have the proof market's payments read, and shown against the cost."""
    disruption: Disruption = Disruption()
    """How machines may be removed."""
    advisor: AdvisorSpec = AdvisorSpec()
    """What the LLM may do."""
