"""A fleet's instances, sorted by what they count for. Each list is worked out once."""

from datetime import UTC, datetime
from functools import cached_property

from provingfleet.api.base import CREATED_BY_LABEL
from provingfleet.api.grant import State
from provingfleet.api.instance import VastInstance
from provingfleet.policy.instance.capacity import is_ready
from provingfleet.policy.instance.edits import Edit, pending_edit


class InstanceSet(tuple[VastInstance, ...]):
    """It depends on no spec and no time, so it serves for as long as no instance changes."""

    @cached_property
    def rentals(self) -> list[VastInstance]:
        """Those that cost money, or may."""
        return [
            each for each in self if not each.finished and (each.status.machine or each.vast_id)
        ]

    @cached_property
    def staying(self) -> list[VastInstance]:
        """Rentals whose destruction has not been granted."""
        return [each for each in self.rentals if each.status.granted_state != State.DESTROYED]

    @cached_property
    def counted(self) -> list[VastInstance]:
        """Those that are working or starting."""
        return [each for each in self.rentals if each.status.proofs_per_hour > 0]

    @cached_property
    def ready(self) -> list[VastInstance]:
        return [each for each in self.counted if is_ready(each)]

    @cached_property
    def in_service(self) -> list[VastInstance]:
        """The Ready ones, and bids that were Ready and are paused or on their way back."""
        return [
            each
            for each in self.counted
            if is_ready(each) or (each.status.ready_at and each.status.interruptions)
        ]

    @cached_property
    def successors(self) -> dict[str, VastInstance]:
        """By the name of the instance that each replaces, while that one is still to go."""
        staying = {each.name: each for each in self.staying}
        return {
            old: each
            for each in self.counted
            if (old := each.spec.replaces) in staying
            # A later object of the same name is not the one that was meant.
            and _born(staying[old]) <= _born(each)
            and old != each.name
            and not _left_to_scale_in(staying[old], each)
        }

    @cached_property
    def planned(self) -> list[VastInstance]:
        """Those that count and have no successor."""
        return [each for each in self.counted if each.name not in self.successors]

    @cached_property
    def dollars_per_hour(self) -> float:
        return sum(each.status.dollars_per_hour for each in self.rentals)

    @cached_property
    def priced_ids(self) -> set[int | None]:
        """The rentals whose cost is counted."""
        return {each.vast_id for each in self.rentals if each.status.machine}

    @cached_property
    def edits(self) -> list[Edit]:
        """What their specs ask for that has not been granted."""
        return [edit for each in self if (edit := pending_edit(each))]


def _left_to_scale_in(old: VastInstance, new: VastInstance) -> bool:
    """The planner's swap for savings ends once the new machine is Ready and its rate is known.

    From then on they are two machines of the fleet, and scale-in keeps the better.
    """
    if new.status.ready_at is None or new.metadata.labels.get(CREATED_BY_LABEL) != "planner":
        return False
    return not old.status.drift or bool(new.status.drift)


def _born(instance: VastInstance) -> datetime:
    """When it was created. One that is not stored yet is the youngest."""
    return instance.metadata.creation_timestamp or datetime.max.replace(tzinfo=UTC)
