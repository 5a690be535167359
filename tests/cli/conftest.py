from functools import partial

import psycopg
import pytest

from provingfleet.cli.main import app as provingfleet_app
from provingfleet.cli.plugin.main import app as plugin_app
from provingfleet.clients.clock import SystemClock
from provingfleet.clients.curio.checks import GRANTS
from provingfleet.sandbox.vast import FixedMarket, SimulatedVast, make_offer, serve
from tests.support.cli import beat, invoke
from tests.support.operator import operating


@pytest.fixture
def unattended(control_plane, namespace, monkeypatch):
    """`kubectl proving -n NAMESPACE ...`"""
    monkeypatch.setenv("KUBECONFIG", str(control_plane.kubeconfig))
    return partial(invoke, plugin_app, "-n", namespace)


@pytest.fixture
def proving(unattended, cluster):
    """The same, just after an operator's heartbeat."""

    async def run(*args, **options):
        await beat(cluster)
        return await unattended(*args, **options)

    return run


@pytest.fixture
async def operator(cluster):
    async with operating(cluster) as running:
        yield running


@pytest.fixture
def provingfleet():
    return partial(invoke, provingfleet_app)


@pytest.fixture
async def vast(monkeypatch):
    """Twelve offers that fit, cheapest first, and one with too little RAM."""
    offers = [make_offer(n, gpu_dollars_per_hour=0.4 + n / 100) for n in range(1, 13)]
    simulator = SimulatedVast(SystemClock(), FixedMarket([*offers, make_offer(99, ram_mb=64_000)]))
    async with serve(simulator) as url:
        monkeypatch.setenv("VAST_URL", url)
        monkeypatch.setenv("VAST_API_KEY", simulator.api_key)
        monkeypatch.setenv("VAST_PACING_SCALE", "0")
        yield simulator


@pytest.fixture
def sql(postgres):
    """Runs a statement as the owner of Curio's tables."""
    with psycopg.connect(postgres.admin_dsn, autocommit=True) as admin:
        admin.execute("SET search_path = curio")
        admin.execute("DELETE FROM harmony_task_history")
        yield admin.execute
        admin.execute("DELETE FROM harmony_config WHERE title NOT IN ('base', 'snark')")
        admin.execute(GRANTS)


@pytest.fixture
async def dsn_secret(cluster, postgres):
    body = {"metadata": {"name": "curio"}, "stringData": {"dsn": postgres.dsn}}
    await cluster.request("POST", f"/api/v1/namespaces/{cluster.namespace}/secrets", body=body)


@pytest.fixture
def doctor(provingfleet, control_plane, cluster, namespace, vast, dsn_secret, sql):
    """Gives what is not ok, as `name: (result, detail)`, with the lines of one name joined."""

    async def run(*args, code):
        await beat(cluster)
        flags = ("--kubeconfig", control_plane.kubeconfig, "-n", namespace, "-o", "json")
        data = (await provingfleet("doctor", *flags, *args, code=code)).json
        assert data["ok"] == (code == 0)
        found = {}
        for each in data["checks"]:
            if each["result"] != "ok":
                result, before = found.get(each["name"], (each["result"], ""))
                found[each["name"]] = result, f"{before}\n{each['detail']}".strip()
        return found

    return run
