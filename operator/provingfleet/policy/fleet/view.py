"""What admission and the planner decide by: a set of instances at one moment.

The instances of a fleet are judged with that fleet's spec and status. Rentals of no fleet are
judged together too, with no target and no caps.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from provingfleet.api.conditions import ConditionType
from provingfleet.api.fleet import DemandState, Halt, ProvingFleet
from provingfleet.api.fleet_spec import Disruption, FleetSpec, ScalingMode
from provingfleet.api.instance import Phase, VastInstance
from provingfleet.api.ledger import InstallationLimits
from provingfleet.api.month import Rates
from provingfleet.policy.fleet.blockers import Blocker
from provingfleet.policy.fleet.instance_set import InstanceSet
from provingfleet.policy.instance.capacity import capacity, rate, shown_capacity

EPSILON = 1e-6
_DEFAULT_DISRUPTION = Disruption()
_SWAP_SETTLES = timedelta(minutes=30)


@dataclass(frozen=True, kw_only=True)
class View:
    """A plain View holds the rentals that belong to no fleet."""

    instances: InstanceSet
    """Finished ones too, each with its newest grant applied."""
    now: datetime
    fresh: bool
    """Whether the instances reflect a recent, complete listing from vast.ai."""

    @property
    def disruption(self) -> Disruption:
        return _DEFAULT_DISRUPTION

    @property
    def rentals(self) -> list[VastInstance]:
        return self.instances.rentals

    @property
    def staying(self) -> list[VastInstance]:
        return self.instances.staying

    @property
    def counted(self) -> list[VastInstance]:
        return self.instances.counted

    @property
    def ready(self) -> list[VastInstance]:
        return self.instances.ready

    @property
    def in_service(self) -> list[VastInstance]:
        return self.instances.in_service

    @property
    def planned(self) -> list[VastInstance]:
        return self.instances.planned

    @property
    def successors(self) -> dict[str, VastInstance]:
        return self.instances.successors

    @property
    def dollars_per_hour(self) -> float:
        return self.instances.dollars_per_hour


@dataclass(frozen=True, kw_only=True)
class Installation:
    """The caps on all fleets together, and what the other fleets take of them."""

    limits: InstallationLimits
    others_spent: float
    """This month, deleted fleets included."""
    others: Rates
    largest_other: tuple[float, float, str] | None
    """The highest `shedding_rank` among the others that can give machines back."""


def shedding_rank(fleet: str, rates: Rates) -> tuple[float, float, str]:
    """Only the highest fleet sheds for the installation, or together they would shed too much."""
    return round(rates.staying - rates.disks, 4), rates.staying, fleet


@dataclass(frozen=True, kw_only=True)
class FleetView(View):
    fleet: ProvingFleet
    installation: Installation | None = None
    """None if it has no caps."""
    launch_blocker: Blocker | None = None
    """Why a launch would fail now, whatever the offer."""

    @property
    def disruption(self) -> Disruption:
        return self.spec.disruption

    @property
    def spec(self) -> FleetSpec:
        return self.fleet.spec

    @property
    def planned(self) -> list[VastInstance]:
        """In an emergency, no launch waits for a paused bid."""
        planned = self.instances.planned
        if self.emergency:
            return [each for each in planned if each.status.phase != Phase.INTERRUPTED]
        return planned

    @property
    def desired(self) -> int:
        """Read from the spec where it can be, since the status may lag behind an edit."""
        target = self.spec.target_proofs_per_hour
        if self.fleet.halt == Halt.ALL:
            return 0
        if self.spec.scaling.mode == ScalingMode.FIXED:
            return max(0, target - (self.fleet.status.own_proofs_per_hour or 0))
        return min(target, self.fleet.status.desired_proofs_per_hour or 0)

    @property
    def min_instances(self) -> int:
        return 0 if self.fleet.halt == Halt.ALL else self.spec.limits.min_instances

    @property
    def emergency(self) -> bool:
        return self.desired > 0 and self.fleet.status.holds(ConditionType.EMERGENCY)

    @property
    def demand_unknown(self) -> bool:
        demand = self.fleet.status.demand
        return demand is not None and demand.state == DemandState.UNKNOWN

    @property
    def just_swapped(self) -> list[VastInstance]:
        """Successors that have lately become Ready. What they free goes without the usual wait."""
        since = self.now - max(self.spec.scaling.scale_down_after, _SWAP_SETTLES)
        return [
            each
            for each in self.ready
            if each.spec.replaces and (each.status.ready_at or since) > since
        ]

    def covered_by(self, instances: Sequence[VastInstance]) -> bool:
        """Whether these alone give the desired capacity and `minInstances`."""
        return total(instances) + EPSILON >= self.desired and len(instances) >= self.min_instances

    def covered_now_by(self, ready: Sequence[VastInstance]) -> bool:
        """The same for machines that are proving, at the rates that they give while they do."""
        enough = sum(rate(each.status) for each in ready) + EPSILON >= self.desired
        return enough and len(ready) >= self.min_instances

    def shown_as_covered_by(self, instances: Sequence[VastInstance]) -> bool:
        """The same for the fleet's conditions, in which benchmarks count."""
        enough = shown_total(instances) + EPSILON >= self.desired
        return enough and len(instances) >= self.min_instances


def shown_total(instances: Sequence[VastInstance]) -> float:
    return sum(map(shown_capacity, instances))


def total(instances: Sequence[VastInstance]) -> float:
    """The proofs an hour that they can be counted on for."""
    return sum(map(capacity, instances))


def without(instances: Sequence[VastInstance], name: str | None) -> list[VastInstance]:
    return [each for each in instances if each.metadata.name != name]
