"""Runs the controllers as one unit.

The operator's process makes one Manager on each replica. It calls `lead` while it holds the Lease,
and `review` for each call of the admission webhook, whether it leads or not.
"""

import asyncio
import logging
import random
from contextlib import suppress
from datetime import timedelta

from provingfleet.api.base import Resource
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.instance import VastInstance
from provingfleet.api.kinds import KINDS
from provingfleet.api.ledger import Ledger
from provingfleet.clients.clock import Clock
from provingfleet.clients.cluster import ClusterError, NotServedError, RefusedError
from provingfleet.controllers.fleet.review import AdmissionResponse, WebhookStatus
from provingfleet.controllers.framework.events import Recorder
from provingfleet.controllers.framework.queues import Queues
from provingfleet.controllers.framework.steady_clock import SteadyClock
from provingfleet.controllers.framework.store import Store
from provingfleet.controllers.framework.throttle import ThrottledCluster
from provingfleet.controllers.options import Clients, Options
from provingfleet.controllers.timekeeping import Timekeeper
from provingfleet.controllers.wiring import Controllers
from provingfleet.policy.admission import Refusal
from provingfleet.policy.fleet.blockers import HALF_UPGRADED, Blocker

log = logging.getLogger(__name__)

# A reconcile that takes this long has hung: every call has a deadline, and waits are far shorter.
_STUCK = timedelta(minutes=30)
# A fleet's pass waits only for a few calls, and a failed pass is retried within 30 seconds.
_SLOW_PASS_SECONDS, _FAILING_SECONDS = 120, 60
# The clock is compared with the API server's this often, and sooner when the node's clock jumps.
_CLOCK_CHECK_SECONDS, _LEAST_CLOCK_CHECK_SECONDS = 300, 60


class Manager:
    def __init__(
        self, options: Options, clients: Clients, clock: Clock, chance: random.Random | None = None
    ) -> None:
        cluster = ThrottledCluster(clients.cluster)
        self.clients = clients
        self.clock = SteadyClock(clock, clients.cluster)
        self.store = Store(cluster)
        self.queues = Queues()
        self.events = Recorder(cluster)
        self.webhook = WebhookStatus()
        self.leading = False
        self._options = options
        self._chance = chance or random.SystemRandom()
        self._timekeeper = Timekeeper(clock=self.clock, store=self.store)
        self._holds_lease = False
        self._build_controllers()

    async def load(self) -> None:
        """Fill the cache from the API server. A replica that stands by also sets its clock."""
        await self._list_everything()
        if not self._holds_lease:
            correction = await self.clock.correction()
            if correction and not self._holds_lease:
                self.clock.set_by(correction)

    async def read_ledger(self) -> None:
        """Without it, the CRDs are older than the operator, and rentals must still be looked after.

        Such CRDs also drop the fields that keep launches from looping, so none is made.
        """
        lacked = self.store.lacks_ledger
        try:
            await self.store.resync(Ledger)
        except (NotServedError, RefusedError) as error:
            self.store.lacks_ledger = True
            if not lacked:
                log.warning("%s The error: %s", HALF_UPGRADED.message, error)
        else:
            self.store.lacks_ledger = False
            if lacked:
                log.warning("The Ledger is served now, and launches go on.")

    async def lead(self) -> None:
        """Run the controllers until cancelled. Trouble with the clock begins a new term."""
        self._holds_lease = True
        try:
            if correction := await self.clock.correction():
                self.clock.set_by(correction)
            while True:
                if correction := await self._serve_term():
                    self._timekeeper.set_clock(correction)
        finally:
            self._holds_lease = False

    def healthy(self) -> bool:
        return all(each.longest_run() < _STUCK.total_seconds() for each in self.queues.all())

    def trouble(self) -> str | None:
        """What keeps the leader from doing its work, in words that follow "The operator runs, but".

        The listing is the one thing that a settled operator does at every poll.
        """
        queues, rentals = self.queues, self.controllers.rentals
        if not self.leading:
            return "its controllers have not started"
        if queues.fleets.longest_run() > _SLOW_PASS_SECONDS or not self.healthy():
            return "a controller hangs"
        for queue in (queues.mirror, queues.fleets, queues.instances):
            if queue.longest_failure() > _FAILING_SECONDS:
                return f"a pass of its {queue.name} controller keeps failing"
        if self.store.lacks_ledger:
            return (
                "it launches nothing until you run `kubectl apply --server-side -f crds/` and"
                " apply the chart's RBAC"
            )
        if not rentals.is_recent():
            why = f" ({rentals.trouble.reason})" if rentals.trouble else ""
            return f"it has no recent listing of the rentals from vast.ai{why}"
        return None

    async def review(self, old: VastInstance | None, new: VastInstance | None) -> AdmissionResponse:
        """Answer the webhook. `old` is None for a create, and `new` for a delete."""
        return await self.controllers.reviewer.review(old, new, leading=self.leading)

    async def witness(
        self, old: Resource | None, new: Resource | None, user: str, refusal: Refusal | None
    ) -> None:
        """Tell the history who made a write that the webhook has answered."""
        await self.controllers.authors.witness(old, new, user, refusal)

    def report_webhook(self, trouble: Blocker | None) -> None:
        """Say in each fleet's AdmissionActive condition whether the webhook works."""
        self.webhook.trouble = trouble
        for fleet in self.store.all(ProvingFleet):
            self.queues.fleets.enqueue(fleet.name)

    async def _serve_term(self) -> timedelta:
        """Run a new set of controllers until the clock is in doubt. Returns its correction."""
        self._build_controllers()
        while not await self._prepare():
            await asyncio.sleep(1)
        try:
            self.controllers.start(self.queues)
            self.queues.future_times.start(self._timekeeper.reconcile)
            self.queues.future_times.enqueue()
            self.leading = True
            return await self._watch_clock()
        finally:
            self.leading = False
            self.controllers.history.end()
            # All are cancelled before any is awaited, so that none acts after the term.
            tasks = [task for queue in self.queues.all() for task in queue.stop()]
            await asyncio.gather(*tasks, return_exceptions=True)
            await self.controllers.demand.aclose()

    async def _watch_clock(self) -> timedelta:
        """Return when the clock is due to be set, or when the cluster begins to dispute it.

        A dispute can mean that the node was suspended, and then every cache is older than it seems.
        """
        clock = self.clock
        while True:
            await asyncio.sleep(_LEAST_CLOCK_CHECK_SECONDS)
            with suppress(TimeoutError):
                async with asyncio.timeout(_CLOCK_CHECK_SECONDS - _LEAST_CLOCK_CHECK_SECONDS):
                    await clock.jumped.wait()
            jumped, disputed = clock.jumped.is_set(), clock.disputed
            clock.jumped.clear()
            correction = await clock.correction()
            if correction or (jumped and clock.disputed and not disputed):
                return correction

    async def _prepare(self) -> bool:
        try:
            await self._list_everything()
            await self._timekeeper.store_shifts()
            await self._timekeeper.reconcile()
        except ClusterError as error:
            log.warning("the controllers cannot start yet: %s", error)
            return False
        return True

    async def _list_everything(self) -> None:
        for kind in KINDS:
            await (self.read_ledger() if kind is Ledger else self.store.resync(kind))

    def _build_controllers(self) -> None:
        self.controllers = Controllers(
            self._options,
            self.clients,
            self.clock,
            self._chance,
            store=self.store,
            queues=self.queues,
            events=self.events,
            webhook=self.webhook,
        )
        self.store.listener = self.controllers.changed
        self.store.before_write = self.controllers.history.before_write
