"""The liveness probe fails when work stands still, and not while it only fails."""

import asyncio
from datetime import timedelta
from types import SimpleNamespace

import httpx
from prometheus_client import CollectorRegistry

from provingfleet.runtime.http import serve_http
from provingfleet.runtime.watches import Watches
from provingfleet.sandbox.processes import LOOPBACK, free_port
from provingfleet.sandbox.virtual_time import run_virtual
from tests.support.rig import scenario


@scenario()
async def test_a_reconcile_that_never_returns_fails_it_and_an_outage_does_not(scene):
    await scene.working(45)
    manager = scene.replicas[0].manager
    scene.vast.fail("list", "server_error", None)
    await scene.run("1h")
    assert manager.healthy()
    manager.clients.vast.list_rentals = lambda *_: asyncio.Future()
    await scene.run("25m")
    assert manager.healthy()
    await scene.until(lambda: not manager.healthy(), "15m")


def test_watches_that_kopf_never_opens_again_fail_it():
    async def main():
        cluster = SimpleNamespace()
        watches = Watches(cluster, None, timedelta(seconds=1))
        await asyncio.sleep(240)
        assert watches.healthy()
        await asyncio.sleep(120)
        assert not watches.healthy()

    run_virtual(main())


async def test_the_probe_answers_503_while_its_check_fails():
    port, state = free_port(), SimpleNamespace(healthy=True)
    probes = {"healthy": lambda: state.healthy, "ready": lambda: True}
    async with (
        serve_http(LOOPBACK, port, registry=CollectorRegistry(), **probes),
        httpx.AsyncClient(base_url=f"http://{LOOPBACK}:{port}", trust_env=False) as client,
    ):
        assert (await client.get("/healthz")).status_code == 200
        state.healthy = False
        assert (await client.get("/healthz")).status_code == 503
        assert (await client.get("/readyz")).status_code == 200
