"""The heartbeat tells of work, and not only of a process."""

import asyncio
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest

from provingfleet.api.heartbeat import TROUBLE
from provingfleet.clients.cluster import RefusedError
from provingfleet.runtime.heartbeat import Heartbeat, get_url
from provingfleet.sandbox.processes import LOOPBACK, free_port
from tests.support.rig import scenario


@asynccontextmanager
async def beating(scene, may_write=True):
    heard = SimpleNamespace(troubles=[], pings=0)

    async def read():
        return None

    async def write(_, fields):
        if not may_write:
            raise RefusedError(403, "leases is forbidden")
        heard.troubles.append(fields["metadata"]["annotations"][TROUBLE])

    async def ping():
        heard.pings += 1

    heartbeat = Heartbeat(
        lease=SimpleNamespace(read=read, write=write),
        clock=scene.world.clock,
        identity="one",
        annotations={},
        trouble=scene.replicas[0].manager.trouble,
        ping=ping,
    )
    term = asyncio.create_task(heartbeat.beside(asyncio.Future))
    try:
        yield heard
    finally:
        term.cancel()
        await asyncio.wait([term])


@scenario()
async def test_a_working_leader_beats_and_pings_until_its_term_ends_and_writes_no_fleet(scene):
    await scene.working(45)
    await scene.run("30m")
    version = scene.fleet.metadata.resource_version
    async with beating(scene) as heard:
        await scene.run("9m55s")
    await scene.run("5m")
    assert (heard.troubles, heard.pings) == ([""] * 60, 10)
    assert scene.fleet.metadata.resource_version == version


def hang_the_listing(scene, manager):
    manager.clients.vast.list_rentals = lambda *_: asyncio.Future()


def fail_the_listing(scene, manager):
    scene.vast.fail("list", "server_error", None)


def hang_a_pass(scene, manager):
    manager.controllers.gate.run = lambda *_: asyncio.Future()
    manager.queues.fleets.enqueue("mainnet")


def refuse_every_pass(scene, manager):
    async def refuse(*_):
        raise RefusedError(403, "provingfleets/status is forbidden")

    manager.controllers.gate.run = refuse
    manager.queues.fleets.enqueue("mainnet")


@pytest.mark.parametrize(
    ("harm", "said"),
    [
        (hang_the_listing, "no recent listing"),
        (fail_the_listing, "no recent listing"),
        (hang_a_pass, "a controller hangs"),
        (refuse_every_pass, "fleet controller keeps failing"),
    ],
)
@scenario()
async def test_a_leader_that_does_no_work_says_so_and_stops_pinging(scene, harm, said):
    await scene.working(45)
    async with beating(scene) as heard:
        await scene.run("1m")
        harm(scene, scene.replicas[0].manager)
        await scene.run("125s")
        assert said in heard.troubles[-1]
        pings = heard.pings
        await scene.run("5m")
        assert heard.pings == pings


@scenario()
async def test_pings_come_back_with_the_work_and_need_no_lease(scene, caplog):
    await scene.working(45)
    scene.vast.fail("list", "server_error", 20)
    await scene.until(scene.replicas[0].manager.trouble, "5m")
    async with beating(scene, may_write=False) as heard:
        await scene.run("5s")
        assert heard.pings == 0
        await scene.until(lambda: heard.pings, "15m")
    assert caplog.text.count("leases is forbidden") == 1


async def test_a_failed_ping_is_explained_without_the_url(monitor):
    assert await get_url(monitor.url) is None
    monitor.status = 404
    assert await get_url(monitor.url) == "it answered 404"
    assert await get_url(f"http://{LOOPBACK}:{free_port()}/secret-token") == "ConnectError"
