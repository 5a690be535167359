"""Real `provingfleet` processes against the simulated vast.ai, and a fleet in trouble."""

import asyncio
import sys
import time
from contextlib import ExitStack
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from aiohttp import web
from prometheus_client import CollectorRegistry, Gauge

from provingfleet.api.fleet import DaySpend, DemandStatus, FleetStatus
from provingfleet.api.gateway import BackendReport, GatewayReport, WorkReport
from provingfleet.api.instance import InstanceStatus
from provingfleet.api.ledger import InstallationLimits
from provingfleet.api.revenue import RevenueStatus
from provingfleet.clients.clock import SystemClock
from provingfleet.controllers.budget.charges import Check
from provingfleet.controllers.manager import Manager
from provingfleet.controllers.options import Clients, Options
from provingfleet.gateway.metrics import Metrics
from provingfleet.runtime.http import serve_app
from provingfleet.runtime.metrics import OperatorCollector
from provingfleet.sandbox.processes import LOOPBACK, Child, free_port
from provingfleet.sandbox.stack import Pod, bare_environment
from provingfleet.sandbox.vast import SimulatedVast, serve
from tests.support.fleets import make_fleet, make_instance, plain_market
from tests.support.waiting import eventually


class Process(Pod):
    @property
    def output(self):
        return self.log.read_text()

    async def says(self, text):
        def said():
            assert text in self.output, self.output
            return True

        await eventually(said, text, timeout=120)

    async def terminate(self):
        await asyncio.to_thread(self.stop)
        return self.returncode


class KopfProcess(Process):
    def __init__(self, flags, log, environment):
        command = [sys.executable, "-m", "kopf", "run", "--standalone", *flags]
        command += ["-m", "provingfleet.runtime.handlers"]
        Child.__init__(self, command, log, env=bare_environment() | environment)


@pytest.fixture
async def vast():
    simulator = SimulatedVast(SystemClock(), plain_market(), api_key="sandbox")
    async with serve(simulator) as url:
        simulator.url = url
        yield simulator


@pytest.fixture
async def monitor():
    """An outside monitor, which answers a ping with `status`."""
    state = SimpleNamespace(pings=0, status=200)

    async def ping(_):
        state.pings += 1
        return web.Response(status=state.status)

    app = web.Application()
    app.router.add_get("/secret-token", ping)
    async with serve_app(app, LOOPBACK, 0) as port:
        state.url = f"http://{LOOPBACK}:{port}/secret-token"
        yield state


@pytest.fixture
def spawn(vast, tmp_path):
    """Starts a command with the given variables and no others of ours."""
    usual = {
        "TMPDIR": str(tmp_path),
        "VAST_URL": vast.url,
        "VAST_API_KEY": vast.api_key,
        "VAST_PACING_SCALE": "0",
        "PROVINGFLEET_POLL_INTERVAL": "1s",
        "PROVINGFLEET_BIND_ADDRESS": LOOPBACK,
    }
    with ExitStack() as stack:

        def start(env, command="run", kopf=None):
            log, env = tmp_path / f"{command}-{free_port()}.log", dict(env) | usual
            process = KopfProcess(kopf, log, env) if kopf else Process(command, log, env)
            stack.callback(process.kill)
            return process

        yield start


@pytest.fixture
def troubled():
    """The metrics of a leader for which everything goes wrong."""
    unused = dict.fromkeys(("cluster", "workers", "ssh_public_key", "connect_curio", "vault"))
    clients = Clients(vast=SimpleNamespace(search_rows_left=7), **unused)
    caps = InstallationLimits(max_dollars_per_hour=10, max_dollars_per_month=1000)
    manager = Manager(Options(installation="proving", limits=caps), clients, SystemClock())
    manager.leading = True
    demand = DemandStatus(state="WorkersDead", queued=59, running=0, dropped=2)
    dead = FleetStatus(demand=demand, desired_proofs_per_hour=90, dollars_per_hour=5000)
    for name in ("Stalled", "FailingAlike", "Synced", "DemandKnown", "AdmissionActive"):
        holds = name in ("Stalled", "FailingAlike")
        dead = dead.with_condition(name, holds, "Trouble", "", datetime.now(UTC))
    now = datetime.now(UTC)
    dead = dead.but(
        today=DaySpend(day=now.date(), dollars=950, at=now, dollars_per_hour=5000),
        revenue=RevenueStatus(trouble="No grant."),
    )
    manager.controllers.charges.last = Check(now, 1000, {"dead": 50})
    orphan = InstanceStatus(orphaned=True, dollars_per_hour=0.5)
    for each in (
        make_fleet(name="dead", limits={"maxDollarsPerMonth": 1000}).but(status=dead),
        make_fleet(name="blind").but(status=FleetStatus(demand=DemandStatus(state="Unknown"))),
        make_instance("one", "dead").but(status=InstanceStatus(phase="Offline")),
        make_instance("vast-1", None).but(status=orphan),
    ):
        manager.store.changed(each)
    manager.events.count("proposals", "Applied")
    registry = CollectorRegistry()
    registry.register(OperatorCollector(manager))
    return registry


@pytest.fixture
def troubled_gateway():
    """The metrics of a gateway for which more goes wrong at each scrape."""
    metrics = Metrics(CollectorRegistry())

    def report():
        metrics.refused("post")
        metrics.refused("spool_full")
        metrics.ended("PoRep", "timed_out")
        for _ in range(3):
            metrics.returned("PoRep")
        own = BackendReport(name="gpu-1", proofs=["PoRep"], live=False)
        work = {"PoRep": WorkReport(held=399, oldest_wait_seconds=13_000)}
        return GatewayReport(
            process="a", uptime_seconds=1, draining=True, backends=[own], work=work
        )

    metrics.follow(report)
    for name, value in (
        *(("open_calls", 399), ("max_calls", 400), ("roster_age_seconds", 3600)),
        *(("spool_bytes", 1), ("spool_limit_bytes", 20)),
    ):
        metrics.gauge(name, "", lambda value=value: value)
    Gauge("process_start_time_seconds", "", registry=metrics.registry).set_function(time.time)
    return metrics.registry
