"""What admission and the planner decide by: a set of instances at one moment.

The instances of a fleet are judged with that fleet's spec and status. Rentals of no fleet are
judged together too, with no target and no caps.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from provingfleet.api.conditions import ConditionType
from provingfleet.api.fleet import DemandState, Halt, ProvingFleet
from provingfleet.api.fleet_spec import Disruption, FleetSpec, ScalingMode
from provingfleet.api.instance import VastInstance
from provingfleet.policy.fleet.blockers import Blocker
from provingfleet.policy.fleet.instance_set import InstanceSet
from provingfleet.policy.instance.capacity import capacity

EPSILON = 1e-6
_DEFAULT_DISRUPTION = Disruption()


@dataclass(frozen=True, kw_only=True)
class View:
    """On its own, it stands for the rentals of no fleet."""

    instances: InstanceSet
    """Finished ones too, each with its newest grant applied."""
    now: datetime
    fresh: bool
    """A recent, complete listing has been taken in."""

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
    def planned(self) -> list[VastInstance]:
        return self.instances.planned

    @property
    def successors(self) -> dict[str, VastInstance]:
        return self.instances.successors

    @property
    def dollars_per_hour(self) -> float:
        return self.instances.dollars_per_hour


@dataclass(frozen=True, kw_only=True)
class FleetView(View):
    fleet: ProvingFleet
    launch_blocker: Blocker | None = None
    """A launch would fail now, whatever the offer."""

    @property
    def disruption(self) -> Disruption:
        return self.spec.disruption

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
        return self.desired > 0 and self.fleet.status.holds(ConditionType.EMERGENCY)

    @property
    def demand_unknown(self) -> bool:
        demand = self.fleet.status.demand
        return demand is not None and demand.state == DemandState.UNKNOWN

    def covered_by(self, instances: Sequence[VastInstance]) -> bool:
        """Whether these alone give the desired capacity and `minInstances`."""
        return total(instances) + EPSILON >= self.desired and len(instances) >= self.min_instances


def total(instances: Sequence[VastInstance]) -> float:
    return sum(map(capacity, instances))


def without(instances: Sequence[VastInstance], name: str | None) -> list[VastInstance]:
    return [each for each in instances if each.metadata.name != name]
