"""A change to a fleet's spec, as a Proposal carries it, with the simulation that backs it."""

from enum import StrEnum

from pydantic import Field

from provingfleet.api.base import Model
from provingfleet.api.units import Duration

TUNABLE = (
    "limits.maxDollarsPerHour",
    "limits.maxDollarsPerDay",
    "limits.maxDollarsPerMonth",
    "limits.minInstances",
    "limits.maxInstances",
    "offers.maxDollarsPerHour",
    "offers.maxDollarsPerProof",
    "offers.maxDownloadDollarsPerGb",
    "offers.gpuNames",
    "offers.minVram",
    "offers.minRam",
    "offers.minCores",
    "offers.minDownloadMbps",
    "offers.minReliability",
    "offers.countries",
    "offers.excludeCountries",
    "offers.verified",
    "offers.capacityTypes",
    "offers.onDemandShare",
    "scaling.mode",
    "scaling.minProofsPerHour",
    "scaling.scaleDownAfter",
    "scaling.keepStoppedFor",
    "scaling.resumeLate",
    "scaling.replaceForSavings",
)
"""The only fields of a fleet's spec that a Proposal may change. A new field is out of its reach
until it is listed here, and in `policy.tuning.flags` if a change to it carries a risk."""

MAX_CHANGES = 6
MAX_VALUE = 1000
MIN_SEEDS, MAX_SEEDS = 3, 20


class Flag(StrEnum):
    """A risk that the saving does not price in. Whoever applies the change must accept it."""

    RAISED_CAP = "RaisedCap"
    LOWERED_CAP = "LoweredCap"
    LOOSER_TRUST = "LooserTrust"
    LESS_HARDWARE = "LessHardware"
    MORE_BIDS = "MoreBids"
    FEWER_PROOFS = "FewerProofs"
    LONGER_WAITS = "LongerWaits"


class FieldChange(Model):
    """A new value for one field."""

    # The type stays text, so that the operator can read and refuse what another CRD let in.
    field: str = Field(max_length=64, json_schema_extra={"enum": list(TUNABLE)})
    """Its path under the fleet's `spec`."""
    value: str | None = Field(default=None, max_length=MAX_VALUE)
    """In JSON, where text needs no quotes: `0.95`, `256Gi`, `["RTX 4090"]`. Absent: the field is
    removed, and so gets its default."""


class Figures(Model):
    """What one spec paid and proved in one simulated run."""

    dollars: float = Field(ge=0, le=1e9)
    """All that it paid."""
    proofs: int = Field(ge=0, le=10**9)
    """All that it proved."""
    p95_wait_minutes: float = Field(default=0, ge=0, le=1e9)
    """The wait that 95% of the proofs stayed within."""


class SeedResult(Model):
    """Both specs, on the same machines and demand."""

    before: Figures
    """The fleet's own spec."""
    after: Figures
    """The changed spec."""


class DemandFrom(StrEnum):
    RECORD = "Record"
    TARGET = "Target"


class Simulated(Model):
    """The advisor's code writes this. The model cannot."""

    span: Duration
    """The simulated time of each run."""
    demand_from: DemandFrom
    """Record replays the fleet's own demand. Target is full load, for lack of a record."""
    offers: int = Field(ge=0)
    """How many offers the simulated market had."""
    seeds: list[SeedResult] = Field(min_length=MIN_SEEDS, max_length=MAX_SEEDS)
    """The result with each seed, from 0 up."""


class Tuning(Model):
    """A change to the fleet's spec. The operator checks it, and only a person applies it."""

    fleet_uid: str = Field(min_length=1, max_length=64)
    """The UID of the fleet that was simulated."""
    fleet_generation: int = Field(ge=1)
    """The generation of its spec. Any other edit makes the Proposal Stale."""
    changes: list[FieldChange] = Field(min_length=1, max_length=MAX_CHANGES)
    """What to change."""
    proves_less: bool = False
    """The advisor says that the fleet would make fewer proofs. Without this, that is refused."""
    simulated: Simulated
    """The figures, from which the saving is worked out."""
