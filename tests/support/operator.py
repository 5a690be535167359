"""The controllers on the real API server, in the test's own process."""

import asyncio
from contextlib import asynccontextmanager
from datetime import timedelta
from functools import partial
from types import SimpleNamespace

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.instance import VastInstance
from provingfleet.api.kinds import KINDS
from provingfleet.clients.clock import SystemClock
from provingfleet.clients.vast import NO_PACING, VastClient
from provingfleet.clients.workers import WorkerClient
from provingfleet.controllers.manager import Manager
from provingfleet.controllers.options import Clients, Options
from provingfleet.sandbox.memory_cluster import MemoryVault
from provingfleet.sandbox.vast import FixedMarket, Timing, make_offer
from provingfleet.sandbox.world import World, usual
from tests.support.rig import Inbox
from tests.support.waiting import eventually

SSH_KEY = "ssh-ed25519 AAAAtest"
STEPS = ("connect_seconds", "fetch_seconds", "benchmark_seconds", "start_seconds")


@asynccontextmanager
async def operating(cluster):
    """With no webhook. Machines start in a moment."""
    clock = SystemClock()
    world = World(
        clock,
        FixedMarket(make_offer(n, gpu_dollars_per_hour=0.4 + n / 100) for n in range(1, 9)),
        nature=partial(usual, **dict.fromkeys(STEPS, 0.01)),
        timing=Timing(loading=0.01, starting=0.01, stopping=0.01, log_upload=0),
    )
    vast, inbox = world.vast, Inbox()
    clients = Clients(
        cluster=cluster,
        vast=VastClient(
            vast.URL, lambda: vast.api_key, clock, transport=vast.transport(), pacing=NO_PACING
        ),
        workers=WorkerClient(world.workers.shell(SSH_KEY)),
        ssh_public_key=SSH_KEY,
        connect_curio=lambda dsn, source: world.curio.client(source),
        vault=MemoryVault(),
        alerts=inbox,
    )
    manager = Manager(Options(installation="acme", poll=timedelta(seconds=0.2)), clients, clock)
    seen = manager.store

    async def watch(kind):
        async for change, obj in cluster.watch(kind):
            (seen.deleted if change == "deleted" else seen.changed)(obj)

    async def working(made):
        await cluster.create(made)
        await eventually(lambda: (f := seen.get(ProvingFleet, made.name)) and at_capacity(f))
        return sorted(seen.of(VastInstance, made.name), key=lambda each: each.vast_id)

    async def reaches(instance, phase):
        await eventually(lambda: seen.get(VastInstance, instance.name).status.phase == phase, phase)

    tasks = [asyncio.create_task(each) for each in (manager.lead(), *map(watch, KINDS))]
    try:
        yield SimpleNamespace(
            world=world,
            vast=vast,
            manager=manager,
            working=working,
            reaches=reaches,
            seen=seen,
            inbox=inbox,
        )
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await clients.vast.aclose()


def at_capacity(found):
    return found.status.holds("AtCapacity")
