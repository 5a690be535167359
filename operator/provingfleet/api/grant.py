"""The gate's record of what it has allowed. A granted edit is not checked again."""

from enum import StrEnum

from pydantic import Field

from provingfleet.api.base import Model, Time
from provingfleet.api.vast import OfferKey


class State(StrEnum):
    RUNNING = "Running"
    STOPPED = "Stopped"
    DESTROYED = "Destroyed"


class Priority(StrEnum):
    NORMAL = "Normal"
    EMERGENCY = "Emergency"


class Reason(StrEnum):
    UNHEALTHY = "Unhealthy"
    SURPLUS = "Surplus"
    REPLACED = "Replaced"
    OVER_LIMIT = "OverLimit"
    INACTIVE = "Inactive"
    INTERRUPTED = "Interrupted"
    OVERRIDE = "Override"


class Action(StrEnum):
    LAUNCH = "Launch"
    RESUME = "Resume"
    STOP = "Stop"
    DESTROY = "Destroy"
    RESTART = "Restart"
    REBOOT = "Reboot"
    RECONFIGURE = "Reconfigure"
    REBID = "Rebid"


class BidRisk(Model):
    """What interruptions are expected to cost a bid."""

    hours_between_interruptions: float
    """The mean time that it runs before one."""
    availability: float
    """The share of the time in which it is counted on to prove, which leaves a reserve."""
    dollars_per_proving_hour: float
    """Pauses, restarts and successors, for each hour in which it proves."""


class Quote(Model):
    """A machine with its price and estimated rate, for one fleet's disk."""

    offer_id: int | None = None
    """vast.ai's offer id."""
    machine_id: int
    """vast.ai's id of the physical machine."""
    gpu_name: str
    """The GPU model."""
    num_gpus: int
    """How many GPUs."""
    ram_gib: int
    """The rental's share of RAM."""
    cores: float | None = None
    """Its share of vCPUs, if that was stated."""
    cpu_name: str | None = Field(default=None, max_length=64)
    """The CPU model, if that was stated."""
    disk_gb: float
    """The disk that is priced in."""
    country: str | None = None
    """The two-letter code of its country."""
    verified: bool | None = None
    """Whether vast.ai had verified it when it was quoted. Absent: that was not recorded."""
    download_mbps: float = 0
    """Download bandwidth in Mbit/s."""
    download_dollars_per_gb: float = 0
    """The price of incoming traffic."""
    parameters_gb: float | None = None
    """What its launch downloads, in mode Cuzk. Absent: the 135 GiB of mode Curio."""
    dollars_per_hour: float
    """GPU and disk, while it runs."""
    stopped_dollars_per_hour: float
    """The disk alone."""
    proofs_per_hour: float
    """The estimated rate."""
    dollars_per_proof: float
    """The estimated cost over the expected stay, with download and startup."""
    bid: float | None = None
    """What is bid for its GPUs, in dollars an hour without the disk. Absent: it is on demand."""
    risk: BidRisk | None = None
    """Set for a bid. `dollarsPerProof` includes it."""

    @property
    def availability(self) -> float:
        return self.risk.availability if self.risk else 1

    @property
    def delivered_per_hour(self) -> float:
        """The proofs that it is expected to give, with its interruptions."""
        return self.proofs_per_hour * self.availability

    @property
    def key(self) -> OfferKey:
        return OfferKey(self.offer_id or 0, self.bid is not None)


class RunnerUp(Model):
    """The best offer that a launch did not rent."""

    offer_id: int | None = None
    """vast.ai's offer id."""
    gpu: str = Field(max_length=64)
    """Its GPUs."""
    dollars_per_hour: float
    """Its price."""
    dollars_per_proof: float
    """Its estimated cost of a proof."""


class Choice(Model):
    """How a launch's offer ranked by its cost of a proof, among the free offers within the caps."""

    offer_id: int | None = None
    """The offer that was rented."""
    dollars_per_proof: float
    """Its estimated cost of a proof."""
    rank: int
    """1 is the cheapest. A dearer offer is rented if its size fits the fleet better."""
    of: int
    """How many offers there were."""
    runner_up: RunnerUp | None = None
    """The best of the others."""


class Grant(Model):
    """One edit that passed the gate."""

    sequence: int
    """Rises with each grant, so that a newer one can be told from an older."""
    instance: str
    """The VastInstance."""
    uid: str
    """Its UID."""
    generation: int
    """The generation of its spec that admission checked."""
    action: Action
    """What was allowed."""
    at: Time
    """When it was granted."""
    priority: Priority | None = None
    """The priority of a launch, which decides the launch limit that it counts toward."""
    quote: Quote | None = None
    """The offer that a launch rents."""
    bid: float | None = None
    """The new price of a Rebid."""
    reason: Reason | None = None
    """The reason that a removal was allowed for. A fleet's teardown has none."""
    diagnosis: str | None = None
    """The Diagnosis that justified a removal."""
    done_at: Time | None = None
    """When it was carried out or given up."""
    void: bool = False
    """The launch surely rented nothing, so it does not count toward the launch limit."""
    by: str | None = None
    """Which program asked for it, such as planner. The history has the Kubernetes user."""
    claimed: bool | None = None
    """`by` and `why` are only what an annotation says."""
    why: str | None = None
    """Its reason, in words."""
    choice: Choice | None = None
    """How a launch's offer ranked."""
