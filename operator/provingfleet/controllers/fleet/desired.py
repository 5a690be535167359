"""Each fleet's desired capacity, where several fleets may serve one Curio queue."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from provingfleet.api.curio import CurioSnapshot
from provingfleet.api.fleet import DemandStatus, ProvingFleet
from provingfleet.api.fleet_spec import ScalingMode, WorkerMode
from provingfleet.api.instance import VastInstance
from provingfleet.api.worker import curio_address
from provingfleet.clients.clock import Clock
from provingfleet.controllers.fleet.demand import CurioReading, DemandReader
from provingfleet.controllers.framework.store import Store
from provingfleet.policy.demand import gateway, sources
from provingfleet.policy.demand.desired import DesiredCapacity, desire, fixed
from provingfleet.policy.demand.siblings import GRACE, Sibling
from provingfleet.policy.demand.supply import Supply
from provingfleet.policy.fleet.instance_set import InstanceSet
from provingfleet.policy.fleet.view import FleetView, total


@dataclass(kw_only=True)
class DesiredCapacities:
    clock: Clock
    store: Store
    demand: DemandReader

    def __post_init__(self) -> None:
        self._last_worked: dict[str, datetime] = {}
        """By instance name. A restart forgets it, which only shortens a machine's grace."""

    def of(self, view: FleetView) -> tuple[DemandStatus | None, DesiredCapacity]:
        fleet, status = view.fleet, view.fleet.status
        if sources.of_fleet(view.spec) is None:
            return None, self._desire(fleet)
        reading = self.demand.reading(fleet)
        shares = reading and reading.snapshot and _follows(fleet)
        if reading is None or (shares and self._awaits_readings(fleet)):
            # A new process keeps what the status says until it has its first readings.
            unread = self._desire(fleet)
            if unread.proofs_per_hour == status.desired_proofs_per_hour and status.desired_reason:
                unread = replace(
                    unread, reason=status.desired_reason, needed_at=status.desired_needed_at
                )
            return status.demand, unread
        desired = self._share(view, reading) if shares else self._alone(fleet)
        if self.demand.is_news(fleet, reading.demand):
            self.demand.mark_shown(fleet)
            return reading.demand, desired
        return status.demand, desired

    def _alone(self, fleet: ProvingFleet) -> DesiredCapacity:
        """The user's own daemons count toward the targets of Fixed fleets, the oldest first."""
        source, calls = sources.of_fleet(fleet.spec), self.demand.at_gateway(fleet)
        if _follows(fleet) or source is None or calls is None:
            return self._desire(fleet)
        daemons = filter(gateway.is_own, gateway.serving(calls, source.tasks).provers)
        taken = sum(
            other.spec.target_proofs_per_hour
            for other in self.store.all(ProvingFleet)
            if other.spec.worker.mode == WorkerMode.CUZK and _turn(other) < _turn(fleet)
            if set(other.spec.worker.proofs) & set(fleet.spec.worker.proofs)
        )
        return fixed(fleet, self.clock.now(), list(daemons), taken)

    def _awaits_readings(self, fleet: ProvingFleet) -> bool:
        """Whether a fleet whose database has not been tried yet may turn out to be a sibling."""
        return any(
            sources.of_fleet(other.spec) and self.demand.reading(other) is None
            for other in self.store.all(ProvingFleet)
            if other.name != fleet.name
        )

    def _share(self, view: FleetView, reading: CurioReading) -> DesiredCapacity:
        """Works out the shares of the fleets before this one, and then its own.

        All are worked out from one snapshot. A sibling's status may be a poll behind, and both
        fleets would then rent for work that has just arrived.
        """
        queue = self.demand.queue_id(view.fleet)
        others = [
            self._sibling(each, InstanceSet(self.store.of(VastInstance, each.name)), reading)
            for each in self.store.all(ProvingFleet)
            if each.name != view.fleet.name and self.demand.queue_id(each) == queue
        ]
        if not others:
            return self._desire(view.fleet, reading.snapshot, view.instances)
        own = self._sibling(view.fleet, view.instances, reading)
        siblings = sorted([own, *others], key=lambda each: _turn(each.fleet))
        self._note_working(siblings)
        addresses = {address for each in siblings for address in _addresses(each.instances)}
        holdings = [each.holding() for each in siblings]
        earlier: list[Supply] = []

        def share(turn: int) -> DesiredCapacity:
            fleet, instances = siblings[turn].fleet, siblings[turn].instances
            # A fleet that cannot read the database does not act on this snapshot.
            theirs = self.demand.reading(fleet)
            snapshot = reading.snapshot if theirs and theirs.snapshot else None
            later = [supply for holding in holdings[turn + 1 :] for supply in holding]
            return self._desire(fleet, snapshot, instances, addresses, earlier, later)

        own_turn = next(turn for turn, each in enumerate(siblings) if each is own)
        for turn in range(own_turn):
            earlier += siblings[turn].supply(share(turn).proofs_per_hour)
        return share(own_turn)

    def _sibling(
        self, fleet: ProvingFleet, instances: InstanceSet, reading: CurioReading
    ) -> Sibling:
        return Sibling(
            fleet=fleet,
            instances=instances,
            provers=reading.provers,
            last_worked=self._last_worked,
            now=self.clock.now(),
        )

    def _note_working(self, siblings: Sequence[Sibling]) -> None:
        now, last_worked = self.clock.now(), self._last_worked
        last_worked.update((name, now) for each in siblings for name in each.working)
        for name in [name for name, at in last_worked.items() if now - at >= GRACE]:
            del last_worked[name]

    def _desire(
        self,
        fleet: ProvingFleet,
        snapshot: CurioSnapshot | None = None,
        instances: InstanceSet | None = None,
        fleets_addresses: set[str] | None = None,
        earlier: Sequence[Supply] = (),
        later: Sequence[Supply] = (),
    ) -> DesiredCapacity:
        instances = instances or InstanceSet()
        return desire(
            fleet,
            snapshot,
            ready_proofs_per_hour=total(instances.ready),
            own_addresses=_addresses(instances),
            covered_by_other_fleets=earlier,
            other_fleets_addresses=fleets_addresses or (),
            held_by_later_fleets=later,
            machines=instances.counted,
            now=self.clock.now(),
        )


def _addresses(instances: InstanceSet) -> set[str]:
    return {curio_address(each.vast_id) for each in instances if each.vast_id}


def _follows(fleet: ProvingFleet) -> bool:
    return fleet.spec.scaling.mode == ScalingMode.FOLLOW_DEMAND


def _turn(fleet: ProvingFleet) -> tuple[bool, str, str]:
    """Fixed fleets come first, because they rent whatever the others do. Then the oldest."""
    return _follows(fleet), str(fleet.metadata.creation_timestamp), fleet.name
