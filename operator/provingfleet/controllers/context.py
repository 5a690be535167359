"""What the controllers share: clients, the store, memory, and the means to wake each other."""

import asyncio
import logging
import random
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from provingfleet.api.base import Resource
from provingfleet.api.fleet_spec import CurioSource
from provingfleet.api.machine import VastMachine
from provingfleet.clients.alerts import AlertSink
from provingfleet.clients.clock import Clock
from provingfleet.clients.cluster import Cluster
from provingfleet.clients.curio import Curio
from provingfleet.clients.vast import Vast
from provingfleet.clients.workers import Workers
from provingfleet.controllers.framework.queue import Queue
from provingfleet.controllers.framework.store import Store
from provingfleet.controllers.memory import Memory
from provingfleet.policy.market.rates import MachineStats

log = logging.getLogger("provingfleet")

UNTRACKED = ""
"""The key of instances that have no fleet."""

_NAME_LETTERS = "bcdfghjklmnpqrstvwxz2456789"


@dataclass(frozen=True, kw_only=True)
class Options:
    installation: str
    poll: timedelta = timedelta(seconds=30)
    reap_untracked: bool = False

    @property
    def listing_lag(self) -> timedelta:
        """How long a new rental may take to be listed. vast.ai does not say, so this is ample."""
        return max(self.poll * 10, timedelta(minutes=1))


@dataclass(frozen=True, kw_only=True)
class Clients:
    cluster: Cluster
    vast: Vast
    workers: Workers
    ssh_public_key: str
    connect_curio: Callable[[str, CurioSource], Curio]
    alerts: AlertSink | None = None


@dataclass(frozen=True)
class Queues:
    mirror: Queue = field(default_factory=lambda: Queue("mirror"))
    account: Queue = field(default_factory=lambda: Queue("account"))
    fleets: Queue = field(default_factory=lambda: Queue("fleet"))
    offers: Queue = field(default_factory=lambda: Queue("offers"))
    demand: Queue = field(default_factory=lambda: Queue("demand"))
    instances: Queue = field(default_factory=lambda: Queue("instance"))
    workers: Queue = field(default_factory=lambda: Queue("worker"))
    diagnoses: Queue = field(default_factory=lambda: Queue("diagnosis"))
    proposals: Queue = field(default_factory=lambda: Queue("proposal"))
    machines: Queue = field(default_factory=lambda: Queue("machines"))
    alerts: Queue = field(default_factory=lambda: Queue("alerts"))
    pruning: Queue = field(default_factory=lambda: Queue("pruning"))

    def all(self) -> list[Queue]:
        return list(vars(self).values())


class Context:
    def __init__(
        self, options: Options, clients: Clients, clock: Clock, chance: random.Random
    ) -> None:
        self.options = options
        self.poll = options.poll
        self.clients = clients
        self.vast = clients.vast
        self.now: Callable[[], datetime] = clock.now
        self.store = Store(clients.cluster)
        self.memory = Memory()
        self.queues = Queues()
        self.fleet_locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        """Held while a fleet's edits are judged or made."""
        self._chance = chance
        self._stats: MachineStats | None = None

    @property
    def stats(self) -> MachineStats:
        if self._stats is None:
            self._stats = MachineStats(self.store.all(VastMachine), self.now())
        return self._stats

    def forget_knowledge(self) -> None:
        self._stats = None

    def new_name(self, prefix: str) -> str:
        stem = prefix[:57].rstrip("-.")
        return f"{stem}-{''.join(self._chance.choices(_NAME_LETTERS, k=5))}"

    async def record_event(
        self, obj: Resource, reason: str, message: str, *, warning: bool = False
    ) -> None:
        """Tell of a decision, in the log and as an Event."""
        level = logging.WARNING if warning else logging.INFO
        log.log(level, "%s %s: %s: %s", obj.kind, obj.name, reason, message)
        await self.clients.cluster.record_event(obj, reason, message, warning=warning)
