"""The controllers as one unit: what runs on the leader, and what every replica answers."""

import asyncio
import logging
import random
from datetime import timedelta
from functools import partial

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.instance import VastInstance
from provingfleet.api.kinds import KINDS
from provingfleet.clients.clock import Clock
from provingfleet.clients.cluster import ClusterError
from provingfleet.controllers.fleet.review import AdmissionResponse, WebhookStatus
from provingfleet.controllers.framework.events import Recorder
from provingfleet.controllers.framework.store import Store
from provingfleet.controllers.framework.triggers import Queues
from provingfleet.controllers.options import Clients, Options
from provingfleet.controllers.wiring import Controllers
from provingfleet.policy.fleet.blockers import Blocker

log = logging.getLogger(__name__)

# Every call has a deadline, and waits for pacing are far shorter than this.
_STUCK = timedelta(minutes=30)


class Manager:
    def __init__(
        self, options: Options, clients: Clients, clock: Clock, chance: random.Random | None = None
    ) -> None:
        self.clients = clients
        self.clock = clock
        self.store = Store(clients.cluster)
        self.queues = Queues()
        self.events = Recorder(clients.cluster)
        self.webhook = WebhookStatus()
        self.leading = False
        self._build = partial(
            Controllers,
            options,
            clients,
            clock,
            chance or random.SystemRandom(),
            store=self.store,
            queues=self.queues,
            events=self.events,
            webhook=self.webhook,
        )
        self._renew()

    async def load(self) -> None:
        """Take the API server's word for every object."""
        for kind in KINDS:
            await self.store.resync(kind)

    async def lead(self) -> None:
        """Run the controllers until cancelled."""
        self._renew()
        while not await self._reload():
            await asyncio.sleep(1)
        try:
            self.controllers.start(self.queues)
            self.leading = True
            await asyncio.Future()
        finally:
            self.leading = False
            # All are cancelled before any is awaited, so that none acts after the term.
            tasks = [task for queue in self.queues.all() for task in queue.stop()]
            await asyncio.gather(*tasks, return_exceptions=True)
            await self.controllers.demand.aclose()

    def healthy(self) -> bool:
        return all(each.longest_run() < _STUCK.total_seconds() for each in self.queues.all())

    async def review(self, old: VastInstance | None, new: VastInstance | None) -> AdmissionResponse:
        """Answer the webhook. `old` is None for a create, and `new` for a delete."""
        return await self.controllers.reviewer.review(old, new, leading=self.leading)

    def report_webhook(self, trouble: Blocker | None) -> None:
        """Say in each fleet's AdmissionActive condition whether the webhook works."""
        self.webhook.trouble = trouble
        for fleet in self.store.all(ProvingFleet):
            self.queues.fleets.enqueue(fleet.name)

    def _renew(self) -> None:
        self.controllers = self._build()
        self.store.listener = self.controllers.triggers.changed

    async def _reload(self) -> bool:
        try:
            await self.load()
        except ClusterError as error:
            log.warning("the objects cannot be listed: %s", error)
            return False
        return True
