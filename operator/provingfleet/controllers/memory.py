"""What the operator has seen and not stored. All of it is seen again after a restart."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from provingfleet.api.curio import CurioSnapshot, Prover
from provingfleet.api.fleet import DemandState, DemandStatus
from provingfleet.api.vast import Account, Rental
from provingfleet.clients.curio import Curio
from provingfleet.policy.fleet.instance_set import InstanceSet
from provingfleet.policy.fleet.view import Blocker
from provingfleet.policy.instance.observation import Probe

NOT_LISTED_YET = Blocker("NotListedYet", "Waiting for the first complete listing from vast.ai.")
NO_WEBHOOK = Blocker(
    "NoWebhook",
    "No webhook is configured, so a refused edit is stored and then held with the condition"
    " Admitted=False. Install the chart to hear refusals at once.",
)


@dataclass(frozen=True, slots=True)
class Listing:
    """One complete walk of the account."""

    began_at: datetime
    ended_at: datetime
    rentals: Mapping[int, Rental]
    unchanged_since: Mapping[int, datetime]
    ours: Mapping[str, Mapping[int, str]]
    """By fleet, then by id: the instance that a rental's label names."""


@dataclass(frozen=True, slots=True)
class Reading:
    """One look at a fleet's Curio database."""

    began_at: datetime
    curio: Curio | None = None
    snapshot: CurioSnapshot | None = None
    provers: Mapping[str, Prover] = field(default_factory=dict)
    """By address."""
    demand: DemandStatus = field(default_factory=lambda: DemandStatus(state=DemandState.UNKNOWN))
    trouble: Blocker | None = None


@dataclass(frozen=True, slots=True)
class Setback:
    """A refusal by vast.ai that the next launch would meet too."""

    blocker: Blocker
    until: datetime
    pause: timedelta


@dataclass
class Memory:
    listing: Listing | None = None
    listing_trouble: Blocker | None = NOT_LISTED_YET
    admission_trouble: Blocker | None = NO_WEBHOOK
    account: Account | None = None
    setbacks: dict[str, Setback] = field(default_factory=dict)
    """By fleet."""
    readings: dict[str, Reading] = field(default_factory=dict)
    """By fleet."""
    rosters: dict[str, InstanceSet] = field(default_factory=dict)
    """By fleet: the last one, since sorting 1,000 instances would be most of a review's time."""
    demand_shown_at: dict[str, datetime] = field(default_factory=dict)
    """By fleet: when `status.demand` last changed."""
    probes: dict[int, Probe] = field(default_factory=dict)
    """By rental."""
    ssh_answered_at: datetime | None = None
    """When any rental last answered."""
    gone: dict[int, datetime] = field(default_factory=dict)
    """Rentals confirmed gone of late, which a lagging listing may still show."""
    counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    """For metrics: how often each thing happened, by its outcome."""
