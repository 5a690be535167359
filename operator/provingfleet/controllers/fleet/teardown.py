"""Carries out a deleted fleet's deletionPolicy, for the fleet controller.

It creates no object and reads no Secret, so it works while the namespace is being deleted.
"""

from dataclasses import dataclass
from datetime import timedelta

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.fleet_spec import DeletionPolicy
from provingfleet.api.grant import Action, State
from provingfleet.api.instance import VastInstance
from provingfleet.controllers.account.launch_backoff import LaunchBackoff
from provingfleet.controllers.account.rentals import RentalCache
from provingfleet.controllers.fleet.gate import Gate
from provingfleet.controllers.fleet.views import Views
from provingfleet.controllers.framework.events import Recorder
from provingfleet.controllers.framework.store import Store
from provingfleet.controllers.instance.editing import Editor
from provingfleet.controllers.options import Options
from provingfleet.policy.fleet.blockers import no_such_fleet
from provingfleet.policy.fleet.view import FleetView
from provingfleet.policy.instance.capacity import never_rented
from provingfleet.policy.instance.edits import Edit
from provingfleet.policy.instance.specs import in_fleet


@dataclass(kw_only=True)
class Teardown:
    options: Options
    store: Store
    events: Recorder
    rentals: RentalCache
    backoff: LaunchBackoff
    views: Views
    gate: Gate
    editor: Editor

    async def run(self, fleet: ProvingFleet) -> bool:
        """Carry out deletionPolicy. Returns False once the fleet's finalizer is removed."""
        view = self.views.of(fleet)
        members = self.store.of(VastInstance, fleet.name)
        for name in [each.name for each in members]:
            each = self.store.get(VastInstance, name)
            if each is None:
                continue
            if each.finished or never_rented(each) or each.status.granted_state == State.DESTROYED:
                await self.store.delete(each)
            elif fleet.spec.deletion_policy == DeletionPolicy.DESTROY:
                await self.gate.grant(view, Edit(Action.DESTROY, each))
                await self.store.delete(each)
            elif each.vast_id:
                await self._orphan(each)
        if members or view.instances or not self._all_accounted_for(view):
            return True
        await self.views.books.close()
        await self.events.record(fleet, "Deleted", f"Carried out {fleet.spec.deletion_policy}.")
        await self.store.set_finalizer(fleet, False)
        self.backoff.reset(fleet.name)
        return False

    def _all_accounted_for(self, view: FleetView) -> bool:
        """Whether no rental can be left behind. One with no object shows only in a listing."""
        if view.fresh or view.spec.deletion_policy == DeletionPolicy.RETAIN:
            return True
        # A fleet that never rented needs no listing, or a wrong API key would block its deletion.
        trouble, labelled = self.rentals.trouble, self.rentals.labelled_for(view.fleet.name)
        return view.fleet.status.sequence == 0 and bool(trouble and trouble.stalls) and not labelled

    async def without_fleet(self, name: str) -> timedelta | None:
        """Orphan or hold the instances whose fleet does not exist. None is destroyed for that."""
        members = [each for each in self.store.of(VastInstance, name) if not each.finished]
        if not members or await self.store.refresh(ProvingFleet, name):
            return None
        for each in members:
            if each.status.vast_id:
                await self._orphan(each)
            elif never_rented(each) and not each.deleting:
                await self.gate.hold(each, no_such_fleet(name))
        return self.options.poll

    async def _orphan(self, instance: VastInstance) -> None:
        status = instance.status.but(orphaned=True, vast_id=instance.vast_id)
        instance = await self.store.set_status(instance, status)
        await self.editor.write_spec(instance, in_fleet(instance, None))
        await self.events.record(
            instance, "Retained", "Its fleet is gone. It stays, and bills, untracked."
        )
