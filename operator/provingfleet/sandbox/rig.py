"""The production controllers and clients on a simulated world, with no socket: for virtual time."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from random import Random
from typing import Self

from provingfleet.api.base import Resource
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.fleet_spec import WorkerMode
from provingfleet.api.instance import VastInstance
from provingfleet.clients.alerts import AlertSink
from provingfleet.clients.cluster import ClusterError, RefusedError
from provingfleet.clients.vast import VastClient
from provingfleet.clients.workers import WorkerClient
from provingfleet.controllers.framework.store import Store
from provingfleet.controllers.manager import Manager
from provingfleet.controllers.options import Clients, Options
from provingfleet.policy.dispatch.roster import roster
from provingfleet.sandbox import gateway
from provingfleet.sandbox.memory_cluster import MemoryCluster, MemoryVault
from provingfleet.sandbox.world import World

_PUBLIC_KEY = "ssh-ed25519 AAAAsandbox"


class Replica:
    """One life of one operator process. `stop` cuts it off at any await, as a crash does."""

    def __init__(self, rig: "Rig") -> None:
        world, cluster = rig.world, rig.cluster
        self._vast = VastClient(
            world.vast.URL, lambda: rig.api_key, world.clock, transport=world.vast.transport()
        )
        clients = Clients(
            cluster=cluster,
            vast=self._vast,
            workers=WorkerClient(world.workers.shell(_PUBLIC_KEY)),
            ssh_public_key=_PUBLIC_KEY,
            connect_curio=lambda dsn, source: world.curio.client(source),
            vault=rig.vault,
            alerts=rig.alerts,
            gateway=rig.gateway,
            gateway_public_key=gateway.PUBLIC_KEY,
        )
        self.manager = Manager(rig.options, clients, world.clock, Random(rig.chance.random()))
        self.manager.report_webhook(None)
        self._rig = rig
        self._unsubscribe = cluster.subscribe(self._watch)
        self.task = asyncio.create_task(self.manager.lead())

    async def stop(self) -> None:
        self._unsubscribe()
        for queue in self.manager.queues.all():
            queue.stop()
        self.task.cancel()
        with suppress(asyncio.CancelledError):
            await self.task
        await self._vast.aclose()

    def _watch(self, what: str, obj: Resource) -> None:
        take = _taker(self.manager.store, what)
        if self._rig.watch_lag:
            asyncio.get_running_loop().call_later(self._rig.watch_lag, take, obj)
        else:
            take(obj)


class Rig:
    def __init__(
        self,
        world: World,
        options: Options | None = None,
        *,
        seed: int = 0,
        alerts: AlertSink | None = None,
    ) -> None:
        self.world = world
        self.options = options or Options(installation="proving")
        self.alerts = alerts
        self.chance = Random(f"operator {seed}")
        self.api_key = world.vast.api_key
        self.webhook = True
        """Whether the first gate answers."""
        self.watch_lag = 0.0
        """Seconds by which the operator and the gateway hear of others' writes late."""
        self.cluster = MemoryCluster(world.clock)
        self.cluster.admission = self._admit
        self.vault = MemoryVault()
        self.stored = Store(self.cluster)
        """What the API server holds now, to read without a call."""
        self.cluster.subscribe(lambda what, obj: _taker(self.stored, what)(obj))
        self.gateway = gateway.SimulatedGateway(world)
        """It lives on while no operator runs."""
        self.gateway.on_own = self._tell_gateway
        self.cluster.subscribe(self._gateway_watches)
        self._telling: asyncio.Handle | None = None
        self.replicas: list[Replica] = []
        self._crashes = 0

    async def __aenter__(self) -> Self:
        self.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.stop()
        self.gateway.crash()

    @property
    def crashes(self) -> int:
        """Reconciles and dispatches that ended in an error which nobody expected, in any life."""
        queues = (queue for each in self.replicas for queue in each.manager.queues.all())
        return self._crashes + len(self.gateway.errors) + sum(queue.crashes for queue in queues)

    def start(self) -> Replica:
        """Start an operator. A second one leads beside the first, as if the Lease had failed."""
        self.replicas.append(Replica(self))
        return self.replicas[-1]

    async def stop(self, *replicas: Replica) -> None:
        """Stop these, or all."""
        for each in replicas or tuple(self.replicas):
            self.replicas.remove(each)
            self._crashes += sum(queue.crashes for queue in each.manager.queues.all())
            await each.stop()

    async def restart(self) -> None:
        await self.stop()
        self.start()

    async def run(self, span: timedelta) -> None:
        """Move the clock on."""
        await asyncio.sleep(span.total_seconds())

    def _gateway_watches(self, what: str, obj: Resource) -> None:
        calls_for_it = isinstance(obj, ProvingFleet) and obj.spec.worker.mode == WorkerMode.CUZK
        watched = self.gateway.used and isinstance(obj, ProvingFleet | VastInstance)
        if (calls_for_it or watched) and self._telling is None:
            loop = asyncio.get_running_loop()
            self._telling = loop.call_later(self.watch_lag, self._tell_gateway)

    def _tell_gateway(self) -> None:
        self._telling, stored = None, self.stored
        latest = roster(stored.all(ProvingFleet), stored.all(VastInstance), self.gateway.own)
        if latest != self.gateway.roster:
            self.gateway.set_roster(latest)

    async def _admit(self, old: Resource | None, new: Resource | None) -> None:
        if not (self.webhook and self.replicas):
            return
        if isinstance(old, VastInstance | None) and isinstance(new, VastInstance | None):
            try:
                refusal = (await self.replicas[-1].manager.review(old, new)).refusal
            except ClusterError:
                return  # failurePolicy: Ignore
            if refusal:
                raise RefusedError(refusal.code, str(refusal))


def _taker(store: Store, what: str) -> Callable[[Resource], None]:
    return store.deleted if what == "deleted" else store.changed
