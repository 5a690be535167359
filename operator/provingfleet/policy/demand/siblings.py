"""What a fleet counts for with its siblings, the other fleets on its queue.

Its desired capacity is only a claim. Machines that Curio shows at work count in full. Machines
that are starting, and launches that are still to come, count for a bounded time.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from provingfleet.api.conditions import ConditionType
from provingfleet.api.curio import Prover
from provingfleet.api.fleet import Halt, ProvingFleet
from provingfleet.api.grant import Action
from provingfleet.api.instance import VastInstance
from provingfleet.api.worker import curio_address
from provingfleet.policy.demand import sources
from provingfleet.policy.demand.desired import step_size
from provingfleet.policy.demand.state import task_types
from provingfleet.policy.demand.supply import Supply, takes_work
from provingfleet.policy.fleet.blockers import BlockerReason
from provingfleet.policy.fleet.instance_set import InstanceSet
from provingfleet.policy.fleet.view import total

START_LIMIT = timedelta(hours=3)
"""How long a new machine counts before it is Ready. A usual start takes 1 to 2 hours."""
GRACE = timedelta(minutes=30)
"""How long a fleet has to make its next launch, to resume a machine or to bring one back."""


@dataclass(frozen=True, kw_only=True)
class Sibling:
    fleet: ProvingFleet
    instances: InstanceSet
    provers: Mapping[str, Prover]
    """By address."""
    last_worked: Mapping[str, datetime]
    """By instance name, when each was last among the `working`."""
    now: datetime

    @cached_property
    def working(self) -> dict[str, Supply]:
        """By instance name, the Ready machines that Curio shows able to take work."""
        return {
            each.name: Supply(prover.tasks, each.status.proofs_per_hour)
            for each in self.instances.ready
            if each.vast_id
            and (prover := self.provers.get(curio_address(each.vast_id)))
            and takes_work(prover)
        }

    def supply(self, desired: float) -> list[Supply]:
        """What the fleets whose turn comes after this one may count on."""
        unrented = max(0, desired - total(self.instances.counted)) if self._launching() else 0
        return self._with(self._starting() + unrented, desired)

    def holding(self) -> list[Supply]:
        """What the fleets before this one may count on: the machines that it has and will keep."""
        target = self.fleet.spec.target_proofs_per_hour
        supplies = self._with(self._starting(), target)
        held = sum(each.proofs_per_hour for each in supplies)
        # Its share is rounded up to a step. Leaving it more than whole steps would make it rent.
        whole_steps = held - held % step_size(target)
        kept = min(target, max(whole_steps, self.fleet.status.desired_proofs_per_hour or 0))
        share = kept / held if held > kept else 1
        return [each._replace(proofs_per_hour=each.proofs_per_hour * share) for each in supplies]

    def _with(self, coming: float, desired: float) -> list[Supply]:
        """The working machines, and as much of what is coming as the fleet has use for."""
        source = sources.of_fleet(self.fleet.spec)
        if source is None or self.fleet.deleting or self.fleet.halt == Halt.ALL:
            return []
        supplies = list(self.working.values())
        coming = min(coming, desired - sum(each.proofs_per_hour for each in supplies))
        if coming > 0:
            # New machines will run what the present ones do, whatever the spec hopes for.
            tasks = {task for each in supplies for task in each.tasks} or task_types(source)
            supplies.append(Supply(tasks, coming, ready=False))
        return supplies

    def _starting(self) -> float:
        return total(
            [
                each
                for each in self.instances.counted
                if each.name not in self.working and self._expected(each)
            ]
        )

    def _expected(self, instance: VastInstance) -> bool:
        """Whether a machine that takes no work can be expected to do so soon."""
        status = instance.status
        if status.ready_at is None:
            began = status.sent_at or instance.metadata.creation_timestamp
            return not status.failure and self._delivers and self._within(START_LIMIT, began)
        resumed = _granted_at(instance, [Action.RESUME])
        return self._within(GRACE, resumed, self.last_worked.get(instance.name))

    def _launching(self) -> bool:
        """Whether the fleet can be expected to rent or resume what it lacks."""
        fleet, status = self.fleet, self.fleet.status
        blocked = status.holds(ConditionType.STALLED) or status.holds(ConditionType.FAILING_ALIKE)
        if blocked or fleet.spec.suspend or fleet.halt:
            return False
        ready = status.condition(ConditionType.READY)
        if ready and ready.reason == BlockerReason.WARM:
            return True  # It waits only for as long as no proof is due.
        launches = (_granted_at(each, [Action.LAUNCH, Action.RESUME]) for each in self.instances)
        return self._delivers and self._within(GRACE, self._held_at(ConditionType.READY), *launches)

    @cached_property
    def _delivers(self) -> bool:
        """Whether it was at capacity, or got a machine Ready, within the time of one start.

        Without this, a fleet could renew its claim for ever by replacing machines that never start.
        """
        ready = (each.status.ready_at for each in self.instances)
        return self._within(START_LIMIT, self._held_at(ConditionType.AT_CAPACITY), *ready)

    def _held_at(self, name: ConditionType) -> datetime | None:
        """When the condition was last true. For a new fleet, that is when it was created."""
        found = self.fleet.status.condition(name)
        if found is None:
            return self.fleet.metadata.creation_timestamp
        return self.now if found.status == "True" else found.last_transition_time

    def _within(self, span: timedelta, *times: datetime | None) -> bool:
        return any(time and self.now - time < span for time in times)


def _granted_at(instance: VastInstance, actions: Sequence[Action]) -> datetime | None:
    grant = instance.status.grant
    return grant.at if grant and grant.action in actions else None
