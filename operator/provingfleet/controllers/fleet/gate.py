"""Admission inside the operator: it judges a fleet's edits one at a time, and stores their grants.

Nothing is rented or removed without a grant. The webhook asks the same gate beforehand, so that
whoever makes an edit hears the answer at once.
"""

import asyncio
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace

from provingfleet.api.conditions import ConditionType
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.grant import Action, Grant, Quote
from provingfleet.api.instance import InstanceStatus, VastInstance
from provingfleet.clients.clock import Clock
from provingfleet.clients.cluster import NotFoundError
from provingfleet.controllers.account.machines import MachineHistory
from provingfleet.controllers.account.market import Market
from provingfleet.controllers.fleet.desired import DesiredCapacities
from provingfleet.controllers.fleet.views import Views
from provingfleet.controllers.fleet.worker_config import WorkerConfigs
from provingfleet.controllers.framework.events import Recorder
from provingfleet.controllers.framework.store import Store
from provingfleet.controllers.history.authors import Authors
from provingfleet.policy.admission import Refusal, check_edit, gate, grants
from provingfleet.policy.checks.spec import disk_too_small
from provingfleet.policy.fleet.blockers import Blocker, BlockerReason
from provingfleet.policy.fleet.status import assess
from provingfleet.policy.fleet.view import FleetView, View
from provingfleet.policy.history.choice import choice_of
from provingfleet.policy.instance.edits import Edit, pending_edit
from provingfleet.policy.market.offers import Ranking

# The API server gives the webhook five seconds.
_LOOKUP_SECONDS = 3


@dataclass(kw_only=True)
class Gate:
    clock: Clock
    store: Store
    events: Recorder
    market: Market
    machines: MachineHistory
    views: Views
    desired: DesiredCapacities
    configs: WorkerConfigs
    authors: Authors

    def __post_init__(self) -> None:
        self.locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        """By fleet: held while its edits are made or judged."""

    async def review(
        self, view: View, old: VastInstance | None, new: VastInstance
    ) -> Refusal | Blocker | None:
        """What will become of a write that is not stored yet."""
        market = await self._offers_for(view, new) if isinstance(view, FleetView) else (None, {})
        outcome = gate.review(view, old, new, *market)
        if isinstance(outcome, Refusal):
            self.events.count("refusals", outcome.rule)
        return outcome

    async def run(self, name: str) -> FleetView:
        """Grant what may be granted, and hold the rest. The caller holds the fleet's lock."""
        await self.machines.review_bans(self._fleet(name))
        while True:
            view = await self._view(name)
            edits = gate.waiting(view)
            asking = [edit for edit in edits if _names_offer(edit) and not check_edit(view, edit)]
            ids = [gate.named_offer(view, edit.instance.spec) for edit in asking]
            named = await self.market.appraise(view.fleet, ids)
            if ids:  # The fleet may have changed during the lookup.
                view = await self._view(name)
            named = self.market.unless_taken(view.fleet, named)
            if not await self._grant_next(view, self.market.ranking(view.fleet), named):
                return view

    async def run_untracked(self) -> View:
        """Judge the edits of rentals that belong to no fleet."""
        while await self._grant_next(view := self.views.untracked(), None, {}):
            pass
        return view

    async def grant(self, view: View, edit: Edit) -> None:
        edit = self.authors.attribute(edit, view.fleet if isinstance(view, FleetView) else None)
        if isinstance(view, FleetView) and isinstance(edit.offer, Quote):
            choice = choice_of(view, self.market.ranking(view.fleet), edit.offer)
            edit = replace(edit, choice=choice)
        grant, instance, fleet = grants.issue(view, edit)
        if fleet and isinstance(view, FleetView):
            if grant.quote:
                self.market.claim(fleet.name, grant.quote)
            if view.installation and grant.action in gate.ADDING:
                await self.views.books.reserve(
                    fleet, lambda latest: not check_edit(replace(view, installation=latest), edit)
                )
            # This fails if anything was granted since the view was taken, on any replica.
            await self.store.set_status(view.fleet, fleet.status)
            await self._copy(edit.instance, grant)
        else:
            await self.store.set_status(edit.instance, instance.status)
        self.events.count("grants", grant.action)
        await self.events.record(edit.instance, f"{grant.action}Granted", _describe(grant))

    async def hold(self, instance: VastInstance, why: Refusal | Blocker) -> None:
        refused = isinstance(why, Refusal)
        reason, message = (
            (why.rule, str(why)) if isinstance(why, Refusal) else (why.reason, why.message)
        )
        before = instance.status.condition(ConditionType.ADMITTED)
        status = instance.status.with_condition(
            ConditionType.ADMITTED, False if refused else None, reason, message, self.clock.now()
        )
        if instance.vast_id is None:
            status = status.but(message=message)
        await self.store.set_status(instance, status)
        if reason != BlockerReason.SEARCHING and (before is None or before.reason != reason):
            if refused:
                self.events.count("refusals", reason)
            await self.events.record(instance, "Held", message, warning=True)

    async def _grant_next(
        self, view: View, ranking: Ranking | None, named: gate.NamedOffers
    ) -> bool:
        """Grant the first edit that is allowed. If there is none, say on each why it waits."""
        held = []
        for edit in gate.waiting(view):
            outcome = gate.decide(view, edit, ranking, named)
            if isinstance(outcome, Edit):
                await self.grant(view, outcome)
                return True
            held.append((edit, outcome))
        for edit, why in held:
            if (
                isinstance(view, FleetView)
                and edit.action == Action.LAUNCH
                and not _names_offer(edit)
            ):
                self.market.want_if(
                    view.fleet, why.rule if isinstance(why, Refusal) else why.reason
                )
            await self.hold(edit.instance, why)
        return False

    async def _offers_for(
        self, view: FleetView, new: VastInstance
    ) -> tuple[Ranking | None, gate.NamedOffers]:
        status, key = view.fleet.status, gate.named_offer(view, new.spec)
        ranking = self.market.ranking(view.fleet)
        if (
            ranking is None
            and status.offers
            and status.observed_generation == view.fleet.metadata.generation
        ):
            # A replica that does not lead makes no searches, and goes by the leader's shortlist.
            ranking = Ranking(view.now, tuple(status.offers), status.rejected_offers)
        quotes = ranking.quotes if ranking else ()
        listed = next((each for each in quotes if each.key == key), None)
        named: gate.NamedOffers = {key: listed} if listed else {}
        edit = pending_edit(new)
        if edit and _names_offer(edit) and not named and check_edit(view, edit) is None:
            with suppress(TimeoutError):
                async with asyncio.timeout(_LOOKUP_SECONDS):
                    named = await self.market.appraise(view.fleet, [key])
        return ranking, self.market.unless_taken(view.fleet, named)

    async def _view(self, name: str) -> FleetView:
        fleet = self._fleet(name)
        stored = {each.name: each for each in self.store.of(VastInstance, name)}
        for instance_name, grant in grants.uncopied(fleet, stored.values()).items():
            await self._copy(stored[instance_name], grant)
        config = None if fleet.deleting else await self.configs.of(fleet)
        fleet, now = self._fleet(name), self.clock.now()
        for behind in sorted(grants.unseen(fleet, self.store.of(VastInstance, name), now)):
            await self.store.refresh(VastInstance, behind)
        unfit = disk_too_small(fleet.spec) or (config if isinstance(config, Blocker) else None)
        view = self.views.of(fleet, unfit)
        demand, desire = self.desired.of(view)
        instances = self.store.of(VastInstance, name)
        return assess(view, instances, demand, desire, self.market.ranking(fleet))

    def _fleet(self, name: str) -> ProvingFleet:
        fleet = self.store.get(ProvingFleet, name)
        if fleet is None:
            raise NotFoundError(f"ProvingFleet {name} is gone")
        return fleet

    async def _copy(self, instance: VastInstance, grant: Grant) -> None:
        def granted(latest: VastInstance) -> InstanceStatus:
            own = latest.status.grant
            newer = latest.finished or (own and own.sequence >= grant.sequence)
            return latest.status if newer else grants.apply_grant(latest, grant)

        with suppress(NotFoundError):
            await self.store.amend(instance, granted)


def _names_offer(edit: Edit) -> bool:
    return edit.action == Action.LAUNCH and edit.instance.spec.offer_id is not None


def _describe(grant: Grant) -> str:
    if offer := grant.quote:
        kind = "launch of" if offer.bid is None else "bid for"
        return (
            f"{grant.priority} {kind} offer {offer.offer_id}: {offer.num_gpus}x"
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
