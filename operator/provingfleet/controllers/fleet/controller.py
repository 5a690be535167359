"""One pass over a fleet, in a fixed order: deletion, finalizer, admission, planner, status."""

import logging
from contextlib import suppress
from datetime import timedelta

from provingfleet.api.base import CREATED_BY_LABEL
from provingfleet.api.fleet import FleetStatus, ProvingFleet
from provingfleet.api.grant import Action
from provingfleet.api.instance import InstanceSpec, VastInstance
from provingfleet.clients.cluster import ClusterError, RefusedError
from provingfleet.controllers.account.market import Market
from provingfleet.controllers.context import UNTRACKED, Context
from provingfleet.controllers.fleet.gate import Gate
from provingfleet.controllers.fleet.teardown import Teardown
from provingfleet.controllers.fleet.views import reading_of
from provingfleet.controllers.instance.editing import request_diagnosis, write_spec
from provingfleet.policy.fleet.conditions import Outages, report
from provingfleet.policy.fleet.view import Blocker, FleetView
from provingfleet.policy.instance.capacity import never_rented
from provingfleet.policy.instance.edits import pending_edit
from provingfleet.policy.instance.specs import edited, new_instance
from provingfleet.policy.planner import Change, Launch, Plan, plan, plan_reaping
from provingfleet.policy.planner.grow import SEARCHING

log = logging.getLogger(__name__)

_PAST = timedelta(milliseconds=10)
_NOT_READ_YET = Blocker("NotReadYet", "Curio's database has not been read yet.")


class Fleets:
    def __init__(self, ctx: Context, gate: Gate, market: Market) -> None:
        self._ctx = ctx
        self._gate = gate
        self._market = market
        self._teardown = Teardown(ctx, gate)

    async def reconcile(self, name: str) -> timedelta | None:
        ctx = self._ctx
        async with ctx.fleet_locks[name]:
            if name == UNTRACKED:
                return await self._untracked()
            fleet = ctx.store.get(ProvingFleet, name)
            if fleet is None:
                return await self._teardown.without_fleet(name)
            if fleet.deleting:
                view = await self._gate.run(name) if await self._teardown.run(fleet) else None
                if view:
                    await self._report(view, None)
                return ctx.poll
            await ctx.store.set_finalizer(fleet, True)
            view = await self._gate.run(name)
            planned = plan(view, self._market.ranking(view.fleet), ctx.poll)
            # Stored first, since the webhook judges the planner's edit by this status.
            fleet = await self._report(view, planned.obstacle)
            await self._tidy(view)
            return await self._follow(fleet, planned) or self._next_look(view, planned)

    async def _untracked(self) -> timedelta:
        view = await self._gate.run(UNTRACKED)
        await self._tidy(view)
        planned = plan_reaping(view) if self._ctx.options.reap_untracked else Plan()
        return await self._follow(view.fleet, planned) or self._next_look(view, planned)

    async def _report(self, view: FleetView, blocker: Blocker | None) -> ProvingFleet:
        ctx, fleet = self._ctx, view.fleet
        if blocker:
            self._market.want_if(fleet, blocker.reason)
        if blocker is SEARCHING:
            blocker = self._market.trouble(fleet) or blocker
        reading = reading_of(ctx, fleet)
        outages = Outages(
            listing=ctx.memory.listing_trouble,
            demand=reading.trouble if reading else _NOT_READ_YET,
            admission=ctx.memory.admission_trouble,
        )
        status = self._with_credit(report(view, blocker, outages))
        stored = ctx.store.get(ProvingFleet, fleet.name) or fleet
        before = stored.status
        fleet = await ctx.store.set_status(fleet.but(status=before), status)
        stalled, was = status.condition("Stalled"), before.condition("Stalled")
        if before.desired_proofs_per_hour != status.desired_proofs_per_hour:
            message = f"{status.desired_proofs_per_hour} proofs/h. {status.desired_reason}"
            await ctx.record_event(fleet, "Desired", message)
        if (stalled and stalled.reason) != (was and was.reason) or (
            status.holds("Emergency"),
            status.holds("FailingAlike"),
        ) != (before.holds("Emergency"), before.holds("FailingAlike")):
            ctx.queues.alerts.enqueue()
        return fleet

    def _with_credit(self, status: FleetStatus) -> FleetStatus:
        account, shown = self._ctx.memory.account, status.credit
        if account and (shown is None or abs(account.credit - shown) > max(1, abs(shown) / 10)):
            return status.but(credit=round(account.credit, 2))
        return status

    async def _tidy(self, view: FleetView) -> None:
        """Clear up after edits that were held."""
        store = self._ctx.store
        for each in store.of(VastInstance, view.fleet.name):
            held = each.status.condition("Admitted")
            if held is None:
                continue
            with suppress(ClusterError):  # The next pass tries again.
                if pending_edit(each) is None:  # It was reverted.
                    await store.set_status(each, each.status.without_condition("Admitted"))
                elif _ours_to_drop(each) and held.reason != SEARCHING.reason:
                    await store.delete(each)

    async def _follow(self, fleet: ProvingFleet, planned: Plan) -> timedelta | None:
        ctx, step = self._ctx, planned.step
        for look in planned.diagnoses:
            try:
                await request_diagnosis(ctx, look.instance, look.why)
            except ClusterError as error:  # The step is about another machine, or needs none.
                log.warning("%s got no Diagnosis: %s", look.instance.name, error)
        if step is None:
            return None
        try:
            if isinstance(step, Launch):
                await self._launch(fleet, step)
            else:
                await self._change(fleet, step)
        except RefusedError as error:
            await ctx.record_event(fleet, "Refused", error.message, warning=True)
            return ctx.poll
        # The gate takes it at once, so that the next plan counts it.
        view = await self._gate.run(fleet.name)
        if any(edit.instance.status.condition("Admitted") for edit in view.instances.edits):
            return min(ctx.poll, timedelta(seconds=1))
        ctx.queues.fleets.enqueue(fleet.name)
        return None

    async def _launch(self, fleet: ProvingFleet, step: Launch) -> None:
        ctx = self._ctx
        spec = InstanceSpec(
            fleet=fleet.name,
            offer_id=step.offer.offer_id,
            priority=step.priority,
            replaces=step.replaces,
        )
        made = await ctx.store.create(new_instance(ctx.new_name(fleet.name), spec, "planner"))
        await ctx.record_event(fleet, "Launching", f"{made.name}: {step.why}.")

    async def _change(self, fleet: ProvingFleet, step: Change) -> None:
        ctx, edit = self._ctx, step.edit
        instance = edit.instance
        hold = instance.spec.hold_until if edit.action in (Action.RESTART, Action.REBOOT) else None
        spec = edited(instance.spec, edit.action, edit.reason, ctx.now(), hold)
        await write_spec(ctx, instance, spec)
        about = instance if fleet.name == UNTRACKED else fleet
        await ctx.record_event(about, edit.action, f"{instance.name}: {step.why}.")

    def _next_look(self, view: FleetView, planned: Plan) -> timedelta:
        status = view.fleet.status
        times = (status.next_launch_at, status.scale_in_at)
        soon = [time - view.now + _PAST for time in times if time and time > view.now]
        calm = planned == Plan() and self._ctx.memory.listing_trouble is None and _calm(view)
        return min([self._ctx.poll * (10 if calm else 1), *soon])


def _calm(view: FleetView) -> bool:
    """Nothing is about to fall due but by a change, which wakes the fleet."""
    return view.fresh and not any(
        each.status.suspicion
        or each.status.drift
        or each.status.inactive_since
        or pending_edit(each)
        for each in view.instances
        if not each.finished
    )


def _ours_to_drop(instance: VastInstance) -> bool:
    """A launch of the operator's is planned anew, not kept waiting."""
    return never_rented(instance) and CREATED_BY_LABEL in instance.metadata.labels
