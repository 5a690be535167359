"""The controllers as one unit: what runs on the leader, and what every replica answers."""

import asyncio
import logging
import random
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.grant import State
from provingfleet.api.instance import VastInstance
from provingfleet.api.kinds import KINDS
from provingfleet.clients.clock import Clock
from provingfleet.clients.cluster import ClusterError
from provingfleet.controllers.account.credit import reconcile_account
from provingfleet.controllers.account.machines import reconcile_machine
from provingfleet.controllers.account.market import Market
from provingfleet.controllers.account.mirror import reconcile_mirror
from provingfleet.controllers.alerts import Alerts
from provingfleet.controllers.context import Clients, Context, Options
from provingfleet.controllers.fleet.controller import Fleets
from provingfleet.controllers.fleet.demand import Demand
from provingfleet.controllers.fleet.gate import Gate, no_such_fleet
from provingfleet.controllers.fleet.views import NO_FLEET, fleet_view
from provingfleet.controllers.fleet.worker_config import WorkerConfigs
from provingfleet.controllers.framework.triggers import wake_all, wake_for
from provingfleet.controllers.instance.diagnosis import Diagnoses
from provingfleet.controllers.instance.launcher import Launcher
from provingfleet.controllers.instance.lifecycle import Lifecycle
from provingfleet.controllers.instance.prober import Prober
from provingfleet.controllers.memory import Memory
from provingfleet.controllers.proposals import Proposals
from provingfleet.controllers.pruning import reconcile_pruning
from provingfleet.policy.admission import Refusal
from provingfleet.policy.instance.edits import pending_edit

log = logging.getLogger(__name__)

# Every call has a deadline, and waits for pacing are far shorter than this.
_STUCK = timedelta(minutes=30)


@dataclass(frozen=True, slots=True)
class Answer:
    refusal: Refusal | None = None
    warning: str | None = None
    """Of a write that is allowed, and will have to wait."""


class Manager:
    def __init__(
        self, options: Options, clients: Clients, clock: Clock, chance: random.Random | None = None
    ) -> None:
        ctx = self.ctx = Context(options, clients, clock, chance or random.SystemRandom())
        ctx.store.listener = partial(wake_for, ctx)
        self.leading = False
        self._market = Market(ctx)
        self._configs = WorkerConfigs(ctx)
        self._gate = Gate(ctx, self._market, self._configs)

    async def load(self) -> None:
        """Take the API server's word for every object."""
        for kind in KINDS:
            await self.ctx.store.resync(kind)

    async def lead(self) -> None:
        """Run the controllers until cancelled."""
        ctx = self.ctx
        # What an earlier term saw is no ground for anything now.
        ctx.memory = Memory(
            admission_trouble=ctx.memory.admission_trouble, counts=ctx.memory.counts
        )
        while not await self._reload():
            await asyncio.sleep(1)
        demand = Demand(ctx, self._configs.secrets)
        try:
            self._start(demand)
            self.leading = True
            wake_all(ctx)
            await asyncio.Future()
        finally:
            self.leading = False
            # All are cancelled before any is awaited, so that none acts after the term.
            tasks = [task for queue in ctx.queues.all() for task in queue.stop()]
            await asyncio.gather(*tasks, return_exceptions=True)
            await demand.aclose()

    def healthy(self) -> bool:
        return all(each.longest_run() < _STUCK.total_seconds() for each in self.ctx.queues.all())

    async def review(self, old: VastInstance | None, new: VastInstance | None) -> Answer:
        """Judge a write. `old` is None for a create, and `new` for a delete."""
        ctx = self.ctx
        if new is None:
            if old is None or old.deleting:
                return Answer()
            new = old.but(metadata=old.metadata.but(deletion_timestamp=ctx.now()))
        elif old and old.spec == new.spec:
            return Answer()
        elif old and new.spec.fleet and not old.spec.fleet and old.spec.state == new.spec.state:
            return Answer()  # An adoption asks for nothing; the gate judges what follows from it.
        # A write cannot change the status, whatever it carries.
        new = new.but(status=old.status if old else VastInstance.model_fields["status"].default)
        if pending_edit(new) is None and new.status.granted_state != State.DESTROYED:
            return Answer()
        fleet = NO_FLEET
        if new.spec.fleet:
            # Read from the API: its grants correct whatever this replica's cache has missed.
            found = await ctx.store.refresh(ProvingFleet, new.spec.fleet)
            if found is None:
                return Answer(
                    warning=None if new.deleting else no_such_fleet(new.spec.fleet).message
                )
            fleet = found
        view = fleet_view(ctx, fleet)
        if ctx.memory.listing is None or not self.leading:
            # Only the leader lists the account, and it says in the status whether it can.
            synced = fleet.status.condition("Synced")
            view = replace(view, fresh=synced is None or synced.status == "True")
        outcome = await self._gate.review(view, old, new)
        if isinstance(outcome, Refusal):
            return Answer(refusal=outcome)
        return Answer(warning=f"This edit waits: {outcome.message}" if outcome else None)

    async def _reload(self) -> bool:
        try:
            await self.load()
        except ClusterError as error:
            log.warning("the objects cannot be listed: %s", error)
            return False
        return True

    def _start(self, demand: Demand) -> None:
        ctx, queues = self.ctx, self.ctx.queues
        market, configs, gate, alerts = self._market, self._configs, self._gate, Alerts(ctx)
        queues.mirror.start(partial(reconcile_mirror, ctx))
        queues.account.start(partial(reconcile_account, ctx))
        queues.fleets.start(Fleets(ctx, gate, market).reconcile)
        queues.offers.start(market.reconcile)
        queues.demand.start(demand.reconcile)
        queues.instances.start(Lifecycle(ctx, Launcher(ctx, market, configs)).reconcile)
        queues.workers.start(Prober(ctx, configs).reconcile)
        queues.diagnoses.start(Diagnoses(ctx, configs).reconcile)
        queues.proposals.start(Proposals(ctx, gate, alerts).reconcile)
        queues.machines.start(partial(reconcile_machine, ctx))
        queues.alerts.start(alerts.reconcile)
        queues.pruning.start(partial(reconcile_pruning, ctx))
