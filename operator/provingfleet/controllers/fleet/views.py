"""Builds the views that admission and the planner decide by, from the caches."""

from collections.abc import Sequence
from dataclasses import dataclass

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.instance import Ownership, VastInstance
from provingfleet.clients.clock import Clock
from provingfleet.controllers.account.launch_backoff import LaunchBackoff
from provingfleet.controllers.account.rentals import RentalCache
from provingfleet.controllers.budget.bookkeeper import Bookkeeper
from provingfleet.controllers.framework.store import UNTRACKED, Store
from provingfleet.policy.admission import grants
from provingfleet.policy.fleet.blockers import HALF_UPGRADED, Blocker
from provingfleet.policy.fleet.instance_set import InstanceSet
from provingfleet.policy.fleet.view import FleetView, View


@dataclass(kw_only=True)
class Views:
    clock: Clock
    store: Store
    rentals: RentalCache
    backoff: LaunchBackoff
    books: Bookkeeper

    def __post_init__(self) -> None:
        self._sets: dict[str, InstanceSet] = {}

    def of(self, fleet: ProvingFleet, launch_blocker: Blocker | None = None) -> FleetView:
        now = self.clock.now()
        stored = self.store.of(VastInstance, fleet.name)
        instances = self._sorted(fleet.name, grants.overlay(fleet, stored, now))
        if self.store.lacks_ledger:
            launch_blocker = HALF_UPGRADED
        return FleetView(
            fleet=self.books.inheriting(fleet),
            installation=self.books.installation(fleet.name),
            instances=instances,
            now=now,
            fresh=self.taken_in(fleet.name, instances),
            launch_blocker=launch_blocker or self.backoff.blocker(fleet.name),
        )

    def untracked(self) -> View:
        instances = self._sorted(UNTRACKED, self.store.of(VastInstance, UNTRACKED))
        return View(instances=instances, now=self.clock.now(), fresh=self.rentals.is_recent())

    def taken_in(self, fleet: str, instances: InstanceSet) -> bool:
        """Whether the listing is recent, and each rental with this fleet's label is counted."""
        if not self.rentals.is_recent():
            return False
        labelled = self.rentals.labelled_for(fleet)
        unclaimed = labelled.keys() - instances.priced_ids - self.rentals.gone
        if not unclaimed:
            return True
        sent = {each.name for each in instances if each.status.sent_at and not each.finished}
        retaining = (home := self.store.get(ProvingFleet, fleet)) is not None and home.deleting
        left = (Ownership.RELEASED, *([Ownership.ORPHANED] if retaining else []))
        elsewhere = {
            each.vast_id
            for each in self.store.all(VastInstance)
            if each.ownership in left or each.spec.fleet not in (None, fleet)
        }
        return all(labelled[id_] in sent or id_ in elsewhere for id_ in unclaimed)

    def _sorted(self, key: str, instances: Sequence[VastInstance]) -> InstanceSet:
        """Reuse the last set if it is equal: sorting 1,000 instances takes most of a review."""
        if self._sets.get(key) != (new := InstanceSet(instances)):
            self._sets[key] = new
        return self._sets[key]
