"""One pass over a fleet, in a fixed order: deletion, finalizer, admission, planner, status."""

import logging
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from provingfleet.api.base import CREATED_BY_LABEL
from provingfleet.api.conditions import ConditionType
from provingfleet.api.fleet import FleetStatus, ProvingFleet
from provingfleet.api.instance import VastInstance
from provingfleet.api.proposal import Proposal
from provingfleet.clients.clock import Clock
from provingfleet.clients.cluster import ClusterError, RefusedError
from provingfleet.controllers.account.credit import Credit
from provingfleet.controllers.account.machines import MachineHistory
from provingfleet.controllers.account.market import Market
from provingfleet.controllers.account.rentals import RentalCache
from provingfleet.controllers.fleet.demand import DemandReader
from provingfleet.controllers.fleet.gate import Gate
from provingfleet.controllers.fleet.review import WebhookStatus
from provingfleet.controllers.fleet.teardown import Teardown
from provingfleet.controllers.framework.events import Recorder
from provingfleet.controllers.framework.queues import Queues
from provingfleet.controllers.framework.store import UNTRACKED, Store
from provingfleet.controllers.instance.editing import Editor
from provingfleet.controllers.options import Options
from provingfleet.policy.fleet.blockers import SEARCHING, Blocker, BlockerReason
from provingfleet.policy.fleet.conditions import Outages, report
from provingfleet.policy.fleet.view import FleetView, View
from provingfleet.policy.history.authors import with_last_halt
from provingfleet.policy.history.record import PLANNER
from provingfleet.policy.instance.capacity import never_rented
from provingfleet.policy.instance.edits import pending_edit
from provingfleet.policy.planner import Change, Launch, Plan, notes, plan_reaping

log = logging.getLogger(__name__)

_PAST = timedelta(milliseconds=10)
_NOT_READ_YET = Blocker(BlockerReason.NOT_READ_YET, "Demand has not been read yet.")


@dataclass(kw_only=True)
class FleetController:
    options: Options
    clock: Clock
    store: Store
    queues: Queues
    events: Recorder
    rentals: RentalCache
    credit: Credit
    market: Market
    machines: MachineHistory
    demand: DemandReader
    gate: Gate
    teardown: Teardown
    editor: Editor
    webhook: WebhookStatus

    async def reconcile(self, name: str) -> timedelta | None:
        async with self.gate.locks[name]:
            if name == UNTRACKED:
                return await self._untracked()
            fleet = self.store.get(ProvingFleet, name)
            if fleet is None:
                return await self.teardown.without_fleet(name)
            if name in self.store.unserved:
                return None  # It is past the limit on fleets, and has no rental to look after.
            if fleet.deleting:
                view = await self.gate.run(name) if await self.teardown.run(fleet) else None
                if view:
                    await self._report(view, None)
                return self.options.poll
            await self.store.set_finalizer(fleet, True)
            if self.demand.awaits_gateway(fleet):
                return self.options.poll
            view = await self.gate.run(name)
            view = notes.noticed(view, self.machines.notes)
            doubted = notes.doubted(view, self.machines.notes, self.store.of(Proposal, name))
            ranking = self.market.ranking(view.fleet)
            planned = notes.plan_around(doubted, view, ranking, self.options.poll)
            if isinstance(planned.step, Launch):
                self.market.claim(name, planned.step.offer)
            # Stored first, since the webhook judges the planner's edit by this status.
            fleet = await self._report(view, planned.obstacle)
            await self._tidy(name)
            return await self._follow(planned, fleet) or self._next_pass(view, planned)

    async def _untracked(self) -> timedelta:
        view = await self.gate.run_untracked()
        await self._tidy(UNTRACKED)
        planned = plan_reaping(view) if self.options.reap_untracked else Plan()
        return await self._follow(planned, None) or self._next_pass(view, planned)

    async def _report(self, view: FleetView, blocker: Blocker | None) -> ProvingFleet:
        fleet = view.fleet
        if blocker:
            self.market.want_if(fleet, blocker.reason)
        if blocker == SEARCHING:
            blocker = self.market.trouble(fleet) or blocker
        reading = self.demand.reading(fleet)
        outages = Outages(
            listing=self.rentals.trouble,
            demand=reading.trouble if reading else _NOT_READ_YET,
            admission=self.webhook.trouble,
        )
        status = self._with_credit(report(view, blocker, outages))
        status = with_last_halt(status, fleet.halt, view.now)
        stored = self.store.get(ProvingFleet, fleet.name) or fleet
        before = stored.status
        fleet = await self.store.set_status(fleet.but(status=before), status)
        stalled, was = (
            status.condition(ConditionType.STALLED),
            before.condition(ConditionType.STALLED),
        )
        if before.desired_proofs_per_hour != status.desired_proofs_per_hour:
            message = f"{status.desired_proofs_per_hour} proofs/h. {status.desired_reason}"
            await self.events.record(fleet, "Desired", message)
        if (stalled and stalled.reason) != (was and was.reason) or (
            status.holds(ConditionType.EMERGENCY),
            status.holds(ConditionType.FAILING_ALIKE),
        ) != (before.holds(ConditionType.EMERGENCY), before.holds(ConditionType.FAILING_ALIKE)):
            self.queues.alerts.enqueue()
        return fleet

    def _with_credit(self, status: FleetStatus) -> FleetStatus:
        account, shown = self.credit.account, status.credit
        if account and (shown is None or abs(account.credit - shown) > max(1, abs(shown) / 10)):
            return status.but(credit=round(account.credit, 2))
        return status

    async def _tidy(self, name: str) -> None:
        """Clear up after edits that were held."""
        store = self.store
        for each in store.of(VastInstance, name):
            held = each.status.condition(ConditionType.ADMITTED)
            if held is None:
                continue
            with suppress(ClusterError):  # The next pass tries again.
                if pending_edit(each) is None:  # It was reverted.
                    await store.set_status(
                        each, each.status.without_condition(ConditionType.ADMITTED)
                    )
                elif _ours_to_drop(each) and held.reason != SEARCHING.reason:
                    await store.delete(each)

    async def _follow(self, planned: Plan, fleet: ProvingFleet | None) -> timedelta | None:
        step = planned.step
        for look in planned.diagnoses:
            try:
                await self.editor.request_diagnosis(look.instance, look.why)
            except ClusterError as error:  # The step is about another machine, or needs none.
                log.warning("%s got no Diagnosis: %s", look.instance.name, error)
        if step is None:
            return None
        try:
            if isinstance(step, Change):
                await self._change(fleet, step)
            elif fleet:
                await self._launch(fleet, step)
        except RefusedError as error:
            if about := fleet or (step.edit.instance if isinstance(step, Change) else None):
                await self.events.record(about, "Refused", error.message, warning=True)
            return self.options.poll
        # The gate takes it at once, so that the next plan counts it.
        view = await (self.gate.run(fleet.name) if fleet else self.gate.run_untracked())
        if any(
            edit.instance.status.condition(ConditionType.ADMITTED) for edit in view.instances.edits
        ):
            return min(self.options.poll, timedelta(seconds=1))
        self.queues.fleets.enqueue(fleet.name if fleet else UNTRACKED)
        return None

    async def _launch(self, fleet: ProvingFleet, step: Launch) -> None:
        made = await self.editor.launch(fleet.name, step.spec(fleet), PLANNER, step.why)
        await self.events.record(fleet, "Launching", f"{made.name}: {step.why}.")

    async def _change(self, fleet: ProvingFleet | None, step: Change) -> None:
        edit = step.edit
        instance = edit.instance
        await self.editor.write_spec(instance, step.spec(self.clock.now()), PLANNER, step.why)
        await self.events.record(fleet or instance, edit.action, f"{instance.name}: {step.why}.")

    def _next_pass(self, view: View, planned: Plan) -> timedelta:
        status = view.fleet.status if isinstance(view, FleetView) else FleetStatus()
        times = (status.next_launch_at, status.scale_in_at)
        soon = [time - view.now + _PAST for time in times if time and time > view.now]
        quiet = self.rentals.trouble is None and not status.holds(ConditionType.DRIFTED)
        calm = planned == Plan() and quiet and _calm(view)
        return min([self.options.poll * (10 if calm else 1), *soon])


def _calm(view: View) -> bool:
    """Nothing is about to fall due but by a change, which enqueues the fleet."""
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
