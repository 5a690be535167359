"""Admission at both gates: the answer to a webhook, and the grant that counts."""

import asyncio
from contextlib import suppress

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.grant import Action, Grant
from provingfleet.api.instance import InstanceStatus, VastInstance
from provingfleet.clients.cluster import NotFoundError
from provingfleet.controllers.account.market import Market
from provingfleet.controllers.context import UNTRACKED, Context
from provingfleet.controllers.fleet.demand import demand_of
from provingfleet.controllers.fleet.views import NO_FLEET, fleet_view
from provingfleet.controllers.fleet.worker_config import WorkerConfigs
from provingfleet.policy.admission import Refusal, check_edit, gate, grants
from provingfleet.policy.checks.spec import disk_too_small
from provingfleet.policy.fleet.status import assess
from provingfleet.policy.fleet.view import Blocker, FleetView
from provingfleet.policy.instance.edits import Edit, pending_edit
from provingfleet.policy.market.offers import Ranking
from provingfleet.policy.planner.grow import SEARCHING

# The API server gives the webhook five seconds.
_LOOKUP_SECONDS = 3


def no_such_fleet(name: str) -> Blocker:
    return Blocker("FleetNotFound", f"There is no ProvingFleet {name}. Create it.", stalls=True)


class Gate:
    def __init__(self, ctx: Context, market: Market, configs: WorkerConfigs) -> None:
        self._ctx = ctx
        self._market = market
        self._configs = configs

    async def review(
        self, view: FleetView, old: VastInstance | None, new: VastInstance
    ) -> Refusal | Blocker | None:
        """What will become of a write that is not stored yet."""
        status, offer_id = view.fleet.status, new.spec.offer_id or 0
        ranking = self._market.ranking(view.fleet)
        if (
            ranking is None
            and status.offers
            and status.observed_generation == view.fleet.metadata.generation
        ):
            # A replica that does not lead makes no searches, and goes by the leader's shortlist.
            ranking = Ranking(view.now, tuple(status.offers), status.rejected_offers)
        quotes = ranking.quotes if ranking else ()
        listed = next((each for each in quotes if each.offer_id == offer_id), None)
        named: gate.NamedOffers = {offer_id: listed} if listed else {}
        edit = pending_edit(new)
        if edit and _names_offer(edit) and not named and check_edit(view, edit) is None:
            with suppress(TimeoutError):
                async with asyncio.timeout(_LOOKUP_SECONDS):
                    named = await self._market.appraise(view.fleet, [offer_id])
        outcome = gate.review(view, old, new, ranking, named)
        if isinstance(outcome, Refusal):
            self._ctx.memory.counts["refusals", outcome.rule] += 1
        return outcome

    async def run(self, name: str) -> FleetView:
        """Grant what may be granted, and hold the rest. The caller holds the fleet's lock."""
        while True:
            view = await self._look(name)
            edits = gate.waiting(view)
            if not edits:
                return view
            asking = [edit for edit in edits if _names_offer(edit) and not check_edit(view, edit)]
            ids = [edit.instance.spec.offer_id or 0 for edit in asking]
            named = await self._market.appraise(view.fleet, ids)
            if ids:  # The lookup took time.
                view = await self._look(name)
                edits = gate.waiting(view)
            ranking = self._market.ranking(view.fleet)
            held = []
            for edit in edits:
                outcome = gate.decide(view, edit, ranking, named)
                if isinstance(outcome, Edit):
                    await self.grant(view, outcome)
                    break
                held.append((edit, outcome))
            else:
                for edit, outcome in held:
                    self._search_for(view, edit, outcome)
                    await self.hold(edit.instance, outcome)
                return view

    async def grant(self, view: FleetView, edit: Edit) -> None:
        ctx, grant = self._ctx, grants.make_grant(view, edit)
        if view.fleet.name == UNTRACKED or view.fleet.deleting:  # No limit is at stake.
            await ctx.store.set_status(edit.instance, grants.apply_grant(edit.instance, grant))
        else:
            # Fails if anything was granted since this view was taken, here or by another replica.
            recorded = grants.record(view, grant)
            await ctx.store.set_status(view.fleet, recorded)
            await self._copy(edit.instance, grant)
        ctx.memory.counts["grants", grant.action] += 1
        await ctx.record_event(edit.instance, f"{grant.action}Granted", _describe(grant))

    async def hold(self, instance: VastInstance, why: Refusal | Blocker) -> None:
        ctx = self._ctx
        refused = isinstance(why, Refusal)
        reason, message = (
            (why.rule, str(why)) if isinstance(why, Refusal) else (why.reason, why.message)
        )
        before = instance.status.condition("Admitted")
        status = instance.status.with_condition(
            "Admitted", False if refused else None, reason, message, ctx.now()
        )
        if instance.vast_id is None:
            status = status.but(message=message)
        await ctx.store.set_status(instance, status)
        if why is not SEARCHING and (before is None or before.reason != reason):
            ctx.memory.counts["refusals", reason] += refused
            await ctx.record_event(instance, "Held", message, warning=True)

    async def _look(self, name: str) -> FleetView:
        ctx = self._ctx
        if name == UNTRACKED:
            return fleet_view(ctx, NO_FLEET)
        fleet = self._fleet(name)
        stored = {each.name: each for each in ctx.store.of(VastInstance, name)}
        for instance_name, grant in grants.uncopied(fleet, stored.values()).items():
            await self._copy(stored[instance_name], grant)
        config = None if fleet.deleting else await self._configs.of(fleet)
        fleet = self._fleet(name)
        unfit = disk_too_small(fleet.spec) or (config if isinstance(config, Blocker) else None)
        view = fleet_view(ctx, fleet, unfit)
        demand, desire = demand_of(ctx, view)
        instances = ctx.store.of(VastInstance, name)
        return assess(view, instances, demand, desire, self._market.ranking(fleet))

    def _fleet(self, name: str) -> ProvingFleet:
        fleet = self._ctx.store.get(ProvingFleet, name)
        if fleet is None:
            raise NotFoundError(f"ProvingFleet {name} is gone")
        return fleet

    async def _copy(self, instance: VastInstance, grant: Grant) -> None:
        def granted(latest: VastInstance) -> InstanceStatus:
            own = latest.status.grant
            newer = latest.finished or (own and own.sequence >= grant.sequence)
            return latest.status if newer else grants.apply_grant(latest, grant)

        with suppress(NotFoundError):
            await self._ctx.store.amend(instance, granted)

    def _search_for(self, view: FleetView, edit: Edit, outcome: Refusal | Blocker) -> None:
        if edit.action == Action.LAUNCH and not _names_offer(edit):
            reason = outcome.rule if isinstance(outcome, Refusal) else outcome.reason
            self._market.want_if(view.fleet, reason)


def _names_offer(edit: Edit) -> bool:
    return edit.action == Action.LAUNCH and edit.instance.spec.offer_id is not None


def _describe(grant: Grant) -> str:
    if offer := grant.quote:
        return (
            f"{grant.priority} launch of offer {offer.offer_id}: {offer.num_gpus}x"
            f" {offer.gpu_name} at ${offer.dollars_per_hour:.3f}/h, for about"
            f" {offer.proofs_per_hour:g} proofs/h."
        )
    if grant.reason:
        return f"As {grant.reason}" + (
            f", on Diagnosis {grant.diagnosis}." if grant.diagnosis else "."
        )
    return (
        "Its fleet is being deleted." if grant.action == Action.DESTROY else "Admission allows it."
    )
