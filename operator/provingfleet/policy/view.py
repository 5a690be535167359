"""One fleet at one moment: all that admission and the planner judge by."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from provingfleet.api.fleet import DemandState, Halt, ProvingFleet
from provingfleet.api.fleet_spec import FleetSpec, ScalingMode
from provingfleet.api.grant import State
from provingfleet.api.instance import VastInstance
from provingfleet.policy.capacity import is_ready

EPSILON = 1e-6


@dataclass(frozen=True, slots=True)
class Obstacle:
    """Why a fleet cannot grow now."""

    reason: str
    message: str
    stalls: bool = False
    """It will not pass by waiting."""


@dataclass(frozen=True)
class FleetView:
    fleet: ProvingFleet
    instances: Sequence[VastInstance]
    """All that name the fleet, finished ones too, each with its newest grant applied."""
    now: datetime
    fresh: bool
    """A recent, complete listing has been taken in."""
    setback: Obstacle | None = None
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

    @cached_property
    def rentals(self) -> list[VastInstance]:
        """Those that cost money, or may."""
        return [
            each
            for each in self.instances
            if not each.finished and (each.status.machine or each.vast_id)
        ]

    @cached_property
    def staying(self) -> list[VastInstance]:
        return [each for each in self.rentals if each.status.granted_state != State.DESTROYED]

    @cached_property
    def counted(self) -> list[VastInstance]:
        """Those that are working or starting."""
        return [each for each in self.rentals if each.status.proofs_per_hour > 0]

    @cached_property
    def ready(self) -> list[VastInstance]:
        return [each for each in self.counted if is_ready(each)]

    @cached_property
    def successors(self) -> dict[str, VastInstance]:
        """By the name of the instance that each replaces, while that one is still to go."""
        born = {each.name: each.metadata.creation_timestamp for each in self.staying}
        return {
            old: each
            for each in self.counted
            if (old := each.spec.replaces) in born
            # A later object of the same name is not the one that was meant.
            and (born[old] or self.now) <= (each.metadata.creation_timestamp or self.now)
            and old != each.name
        }

    @cached_property
    def planned(self) -> list[VastInstance]:
        """Those that count and have no successor."""
        return [each for each in self.counted if each.name not in self.successors]

    @cached_property
    def dollars_per_hour(self) -> float:
        return sum(each.status.dollars_per_hour for each in self.rentals)

    def covered_by(self, instances: Sequence[VastInstance]) -> bool:
        """Whether these alone give the desired capacity and `minInstances`."""
        return total(instances) + EPSILON >= self.desired and len(instances) >= self.min_instances


def total(instances: Sequence[VastInstance]) -> float:
    return sum(each.status.proofs_per_hour for each in instances)


def without(instances: Sequence[VastInstance], name: str | None) -> list[VastInstance]:
    return [each for each in instances if each.metadata.name != name]
