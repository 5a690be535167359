"""Each fleet's desired capacity, where several fleets may serve one Curio queue."""

from collections.abc import Sequence
from dataclasses import dataclass

from provingfleet.api.curio import SNARK_TASKS, CurioSnapshot
from provingfleet.api.fleet import DemandStatus, ProvingFleet
from provingfleet.api.fleet_spec import ScalingMode
from provingfleet.api.instance import VastInstance
from provingfleet.api.worker import curio_address
from provingfleet.clients.clock import Clock
from provingfleet.controllers.fleet.demand import DemandReader
from provingfleet.controllers.framework.store import Store
from provingfleet.policy.demand.desired import DesiredCapacity
from provingfleet.policy.demand.desired import desire as desired_capacity
from provingfleet.policy.fleet.view import FleetView, total


@dataclass(kw_only=True)
class DesiredCapacities:
    clock: Clock
    store: Store
    demand: DemandReader

    def of(self, view: FleetView) -> tuple[DemandStatus | None, DesiredCapacity]:
        fleet, source, status = view.fleet, view.spec.demand.curio, view.fleet.status
        reading = self.demand.reading(fleet)
        snapshot = reading.snapshot if reading else None
        follows = view.spec.scaling.mode == ScalingMode.FOLLOW_DEMAND
        sharing = self._sharing(fleet, snapshot) if snapshot and follows else [fleet]
        if source and (reading is None or sharing is None):
            # Until a new process has its first readings, the last word stands.
            unread = self._desire(fleet, None, total(view.ready), 0, [fleet])
            if unread.proofs_per_hour == status.desired_proofs_per_hour and status.desired_reason:
                unread = DesiredCapacity(
                    unread.proofs_per_hour, status.desired_reason, status.desired_needed_at
                )
            return status.demand, unread
        # Fleets on one queue take their shares in a fixed order, so that none is rented twice.
        covered = 0
        for other in sharing or ():
            if _turn(other) < _turn(fleet) and not (other.deleting or other.halt):
                ready = other.status.ready_proofs_per_hour
                covered += self._desire(
                    other, snapshot, ready, covered, sharing or ()
                ).proofs_per_hour
        desire = self._desire(fleet, snapshot, total(view.ready), covered, sharing or ())
        if reading and self.demand.is_news(fleet, reading.demand):
            self.demand.mark_shown(fleet)
            return reading.demand, desire
        return status.demand if source else None, desire

    def _sharing(self, fleet: ProvingFleet, snapshot: CurioSnapshot) -> list[ProvingFleet] | None:
        """The fleets that serve the same work, in turn. None while one of them might."""
        found = []
        for other in sorted(self.store.all(ProvingFleet), key=_turn):
            if _tasks(other) & _tasks(fleet):
                theirs = self.demand.reading(other)
                if theirs is None and _turn(other) < _turn(fleet):
                    return None
                if theirs and theirs.snapshot and theirs.snapshot.queue_id == snapshot.queue_id:
                    found.append(other)
        return found

    def _desire(
        self,
        fleet: ProvingFleet,
        snapshot: CurioSnapshot | None,
        ready: float,
        covered: float,
        sharing: Sequence[ProvingFleet],
    ) -> DesiredCapacity:
        # Fixed mode has no use for addresses, and a large fleet has many.
        follows = fleet.spec.scaling.mode == ScalingMode.FOLLOW_DEMAND
        others = [each for each in sharing if each.name != fleet.name]
        return desired_capacity(
            fleet,
            snapshot,
            ready_proofs_per_hour=ready,
            own_addresses=self._addresses([fleet] if follows else []),
            covered_by_other_fleets=covered,
            other_fleets_addresses=self._addresses(others),
            now=self.clock.now(),
        )

    def _addresses(self, fleets: list[ProvingFleet]) -> set[str]:
        return {
            curio_address(each.vast_id)
            for fleet in fleets
            for each in self.store.of(VastInstance, fleet.name)
            if each.vast_id
        }


def _tasks(fleet: ProvingFleet) -> set[str]:
    source = fleet.spec.demand.curio
    return set(source.tasks or SNARK_TASKS) if source else set()


def _turn(fleet: ProvingFleet) -> tuple[bool, str, str]:
    follows = fleet.spec.scaling.mode == ScalingMode.FOLLOW_DEMAND
    return follows, str(fleet.metadata.creation_timestamp), fleet.name
