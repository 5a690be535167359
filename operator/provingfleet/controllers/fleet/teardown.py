"""The end of a fleet. It needs no new object and no Secret, so it works in a deleted namespace."""

from datetime import timedelta

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.fleet_spec import DeletionPolicy
from provingfleet.api.grant import Action, State
from provingfleet.api.instance import VastInstance
from provingfleet.controllers.context import Context
from provingfleet.controllers.fleet.gate import Gate, no_such_fleet
from provingfleet.controllers.fleet.views import fleet_view
from provingfleet.controllers.instance.editing import write_spec
from provingfleet.policy.fleet.view import FleetView
from provingfleet.policy.instance.capacity import never_rented
from provingfleet.policy.instance.edits import Edit
from provingfleet.policy.instance.specs import in_fleet


class Teardown:
    def __init__(self, ctx: Context, gate: Gate) -> None:
        self._ctx = ctx
        self._gate = gate

    async def run(self, fleet: ProvingFleet) -> bool:
        """Carry out deletionPolicy. False once the fleet has been let go."""
        ctx = self._ctx
        view = fleet_view(ctx, fleet)
        members = ctx.store.of(VastInstance, fleet.name)
        for name in [each.name for each in members]:
            each = ctx.store.get(VastInstance, name)
            if each is None:
                continue
            if each.finished or never_rented(each) or each.status.granted_state == State.DESTROYED:
                await ctx.store.delete(each)
            elif fleet.spec.deletion_policy == DeletionPolicy.DESTROY:
                await self._gate.grant(view, Edit(Action.DESTROY, each))
                await ctx.store.delete(each)
            elif each.vast_id:
                await self._orphan(each)
        if members or view.instances or not self._none_unseen(view):
            return True
        await ctx.record_event(fleet, "Deleted", f"Carried out {fleet.spec.deletion_policy}.")
        await ctx.store.set_finalizer(fleet, False)
        ctx.memory.setbacks.pop(fleet.name, None)
        return False

    def _none_unseen(self, view: FleetView) -> bool:
        """A rental with no object shows only in a listing, so Destroy waits for one."""
        if view.fresh or view.spec.deletion_policy == DeletionPolicy.RETAIN:
            return True
        # But a fleet that never rented can be deleted though the key is wrong.
        listing, trouble = self._ctx.memory.listing, self._ctx.memory.listing_trouble
        seen = listing is not None and view.fleet.name in listing.ours
        return view.fleet.status.sequence == 0 and bool(trouble and trouble.stalls) and not seen

    async def without_fleet(self, name: str) -> timedelta | None:
        """Instances that name a fleet which does not exist. None of them is destroyed for it."""
        ctx = self._ctx
        members = [each for each in ctx.store.of(VastInstance, name) if not each.finished]
        if not members or await ctx.store.refresh(ProvingFleet, name):
            return None
        for each in members:
            if each.status.vast_id:
                await self._orphan(each)
            elif never_rented(each) and not each.deleting:
                await self._gate.hold(each, no_such_fleet(name))
        return ctx.poll

    async def _orphan(self, instance: VastInstance) -> None:
        ctx = self._ctx
        status = instance.status.but(orphaned=True, vast_id=instance.vast_id)
        instance = await ctx.store.set_status(instance, status)
        await write_spec(ctx, instance, in_fleet(instance, None))
        await ctx.record_event(
            instance, "Retained", "Its fleet is gone. It stays, and bills, untracked."
        )
