"""One fleet at one moment: all that admission and the planner judge by."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from provingfleet.api.fleet import DemandState, Halt, ProvingFleet
from provingfleet.api.fleet_spec import FleetSpec, ScalingMode
from provingfleet.api.instance import VastInstance
from provingfleet.policy.fleet.instance_set import InstanceSet

EPSILON = 1e-6


@dataclass(frozen=True, slots=True)
class Blocker:
    """Why a fleet cannot grow now."""

    reason: str
    message: str
    stalls: bool = False
    """It will not pass by waiting."""


@dataclass(frozen=True)
class FleetView:
    fleet: ProvingFleet
    instances: InstanceSet
    """All that name the fleet, finished ones too, each with its newest grant applied."""
    now: datetime
    fresh: bool
    """A recent, complete listing has been taken in."""
    launch_blocker: Blocker | None = None
    """A launch would fail now, whatever the offer."""

    @property
    def spec(self) -> FleetSpec:
        return self.fleet.spec

    @property
    def desired(self) -> int:
        """Read from the spec where it can be, since the status may lag behind an edit."""
        target = self.spec.target_proofs_per_hour
        if self.fleet.halt == Halt.ALL:
            return 0
        if self.spec.scaling.mode == ScalingMode.FIXED:
            return target
        return min(target, self.fleet.status.desired_proofs_per_hour or 0)

    @property
    def min_instances(self) -> int:
        return 0 if self.fleet.halt == Halt.ALL else self.spec.limits.min_instances

    @property
    def emergency(self) -> bool:
        return self.desired > 0 and self.fleet.status.holds("Emergency")

    @property
    def demand_unknown(self) -> bool:
        demand = self.fleet.status.demand
        return demand is not None and demand.state == DemandState.UNKNOWN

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
    def planned(self) -> list[VastInstance]:
        return self.instances.planned

    @property
    def successors(self) -> dict[str, VastInstance]:
        return self.instances.successors

    @property
    def dollars_per_hour(self) -> float:
        return self.instances.dollars_per_hour

    def covered_by(self, instances: Sequence[VastInstance]) -> bool:
        """Whether these alone give the desired capacity and `minInstances`."""
        return total(instances) + EPSILON >= self.desired and len(instances) >= self.min_instances


def total(instances: Sequence[VastInstance]) -> float:
    return sum(each.status.proofs_per_hour for each in instances)


def without(instances: Sequence[VastInstance], name: str | None) -> list[VastInstance]:
    return [each for each in instances if each.metadata.name != name]
