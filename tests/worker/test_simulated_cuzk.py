"""Mode Cuzk in the sandbox: the worker, its daemon, Curio's node and the gateway between them."""

import asyncio
import contextlib
from dataclasses import replace
from random import Random

import pytest

from provingfleet.api.curio import POREP, SNAP
from provingfleet.api.fleet_spec import CurioSource, Proof, WorkerMode
from provingfleet.api.worker import SshTarget, WorkerConfig, WorkerPhase
from provingfleet.clients.clock import SystemClock
from provingfleet.clients.cuzk.client import GrpcCuzk
from provingfleet.clients.cuzk.protocol import CuzkError, UnknownJobError
from provingfleet.clients.cuzk.routes import SshRoute
from provingfleet.clients.gateway import GatewayError
from provingfleet.clients.ssh import ParamikoShell, SshError, generate_key, public_key
from provingfleet.clients.workers import WorkerClient
from provingfleet.policy.dispatch.proofs import malformed
from provingfleet.sandbox.curio import NODE, Layer, SimulatedCurio, over_grpc
from provingfleet.sandbox.cuzk.requests import curio_request, open_channel, proof_request
from provingfleet.sandbox.cuzk.server import serve_cuzk
from provingfleet.sandbox.proofs import proof_of
from provingfleet.sandbox.virtual_time import VirtualClock, run_virtual
from provingfleet.sandbox.workers import CuzkFault, Fault, Host, SimulatedWorkers, serve_ssh
from tests.support.rig import scenario
from tests.support.waiting import eventually
from tests.support.workers import KEY, PUBLIC_KEY, VAST_ID

GATEWAY_KEY = generate_key()
CONFIG = WorkerConfig(
    vast_id=VAST_ID,
    env={},
    mode=WorkerMode.CUZK,
    proofs=(Proof.POREP,),
    gateway_key=public_key(GATEWAY_KEY),
)
REQUEST = proof_request(curio_request(7))
SOURCE = CurioSource.model_validate({"dsnSecretRef": {"name": "curio", "key": "dsn"}})


class Rental:
    """A worker that can reach no cluster."""

    def __init__(self, clock):
        self.downloads = []
        self.workers = SimulatedWorkers(
            clock,
            on_curio=lambda *_: None,
            on_download=lambda _, gb: self.downloads.append(gb),
            cluster_reachable=lambda: False,
        )
        self.client = WorkerClient(self.workers.shell(PUBLIC_KEY))

    async def launch(self, **host):
        self.workers.authorize(VAST_ID, PUBLIC_KEY)
        endpoints = self.workers.boot(VAST_ID, Host(**host))
        contact = await self.client.probe(SshTarget(endpoints, None))
        self.target = SshTarget(endpoints, contact.host_key)
        await self.client.configure(self.target, CONFIG)
        self.daemon = self.workers.cuzk(VAST_ID)


def with_a_rental(test):
    async def main():
        rental = Rental(VirtualClock())
        await rental.launch(proofs_per_hour=60)
        await asyncio.sleep(3600)
        await test(rental, rental.workers.tunnel(rental.target, CONFIG.gateway_key))

    return lambda: run_virtual(main())


@with_a_rental
async def test_it_fetches_only_its_own_parameters_and_runs_no_curio(rental, cuzk):
    assert sum(rental.downloads) == pytest.approx(44 * 2**30 / 1e9)
    host = (await rental.client.collect(rental.target))[1]
    assert host.report.phase == WorkerPhase.RUNNING
    assert "cuzk" in host.sections["processes"]
    assert "curio" not in host.sections["processes"] + host.sections["curio"]
    assert (await cuzk.status()).completed == 1


@with_a_rental
async def test_only_the_gateways_key_and_the_pinned_host_key_lead_to_cuzk(rental, cuzk):
    workers, target = rental.workers, rental.target
    for wrong in (
        workers.tunnel(target, PUBLIC_KEY),
        workers.tunnel(replace(target, host_key=PUBLIC_KEY), CONFIG.gateway_key),
        workers.tunnel(replace(target, host_key=None), CONFIG.gateway_key),
    ):
        with pytest.raises(CuzkError):
            await wrong.status()
    with pytest.raises(SshError):
        await WorkerClient(workers.shell(CONFIG.gateway_key)).probe(target)
    workers.inject(VAST_ID, Fault.NO_SSH)
    with pytest.raises(CuzkError):
        await cuzk.status()


@with_a_rental
async def test_a_result_outlasts_a_broken_tunnel_and_not_a_restart(rental, cuzk):
    loop = asyncio.get_running_loop()
    began = loop.time()
    await cuzk.submit("a", REQUEST)
    loop.call_later(10, rental.daemon.break_tunnel)
    with pytest.raises(CuzkError):
        await cuzk.result("a")
    proof = (await cuzk.result("a")).proof
    assert (loop.time() - began, rental.downloads[-1]) == pytest.approx((60, 0.051))
    assert proof == proof_of(Proof.POREP, REQUEST.digest)
    assert malformed(Proof.POREP, proof) is None
    rental.daemon.restart()
    with pytest.raises(UnknownJobError):
        await cuzk.result("a")


@with_a_rental
async def test_a_repeated_id_and_missing_parameters_fail_a_job(rental, cuzk):
    await cuzk.submit("a", REQUEST)
    await cuzk.submit("a", REQUEST)
    await cuzk.submit("b", proof_request(curio_request(7, Proof.SNAP)))
    assert "already inserted" in (await cuzk.result("a")).error
    assert "not found" in (await cuzk.result("b")).error


@pytest.fixture
async def over_ssh():
    """A rental behind real SSH, and a maker of the production client for it."""
    rental = Rental(SystemClock())
    async with serve_ssh(rental.workers), contextlib.AsyncExitStack() as exits:
        await rental.launch(
            proofs_per_hour=360_000, fetch_seconds=0, benchmark_seconds=0, start_seconds=0
        )
        await eventually(lambda: rental.daemon.running)

        def dial(key=GATEWAY_KEY, **route):
            cuzk = GrpcCuzk(SshRoute(rental.target, lambda: key, **route))
            exits.push_async_callback(cuzk.aclose)
            return cuzk

        yield rental, dial


async def test_over_real_ssh_the_gateways_key_opens_cuzks_port_and_nothing_else(over_ssh):
    rental, dial = over_ssh
    request, cuzk = proof_request(curio_request(7, size=3 * 2**20)), dial()
    await cuzk.submit("a", request)
    assert (await cuzk.result("a")).proof == proof_of(Proof.POREP, request.digest)
    for wrong in (dial(port=22), dial(KEY)):
        with pytest.raises(CuzkError, match="forbids"):
            await wrong.status()
    with contextlib.closing(ParamikoShell(GATEWAY_KEY)) as shell, pytest.raises(SshError):
        await WorkerClient(shell).probe(rental.target)
    rental.workers.halt(VAST_ID)
    with pytest.raises(CuzkError):
        await cuzk.status()


async def test_curios_node_verifies_proofs_that_come_over_grpc(over_ssh):
    _, dial = over_ssh
    curio = SimulatedCurio(SystemClock(), Random(0))
    async with serve_cuzk(dial()) as port, open_channel(f"127.0.0.1:{port}") as channel:
        curio.add_node(over_grpc(channel))
        curio.post(2)
        curio.post_bad("error: bad ticket")
        await eventually(lambda: curio.books.done[NODE] == 2 and curio.books.failures)
        curio.worker_down(NODE)
    assert curio.scheduler.machines[NODE].last_error.endswith("cuzk proof failed: bad ticket")


def node_of(scene):
    return next(each for each in scene.curio.snapshot(SOURCE).provers if each.name == NODE)


@scenario()
async def test_curio_has_its_tasks_proved_at_the_backends_rate_with_no_operator(scene):
    await scene.stop()
    scene.gateway.layer = Layer(max_pending=20)
    scene.gateway.add_backend("own", 60)
    scene.curio.post(90)
    await scene.run("61m")
    assert node_of(scene).running == 20
    assert 58 <= scene.curio.books.done[NODE] <= 61
    assert not scene.curio.books.failures


@scenario()
async def test_a_wrong_porep_costs_an_attempt_and_a_wrong_snap_passes(scene):
    scene.gateway.add_backend("own", 60, list(Proof)).inject(CuzkFault.WRONG)
    scene.curio.post(1, SNAP)
    scene.curio.post(1, POREP)
    await scene.until(lambda: scene.curio.books.failures)
    assert "cuzk porep proof failed to validate" in node_of(scene).last_error
    await scene.until(lambda: scene.curio.books.dropped)
    books = scene.curio.books
    assert (books.done[NODE], books.wrong_proofs) == (1, {POREP: 10, SNAP: 1})


@scenario()
async def test_a_call_fails_at_curios_deadline(scene):
    scene.gateway.layer = Layer(prove_timeout=1800)
    scene.gateway.add_backend("own", 60).stop()
    scene.curio.post(1)
    await scene.run("31m")
    assert scene.curio.books.failures[NODE] == 1
    assert "DeadlineExceeded" in node_of(scene).last_error


@scenario()
async def test_an_upgrade_fails_no_call_and_a_crash_fails_those_under_way(scene):
    gateway = scene.gateway
    gateway.add_backend("own", 60)
    scene.curio.post(10)
    await scene.run("3m")
    gateway.upgrade()
    await scene.run("1m")
    assert [each.draining for each in await gateway.reports()] == [True, False]
    await scene.until(lambda: len(gateway.processes) == 1)
    assert (scene.curio.books.done[NODE], scene.curio.books.failures[NODE]) == (10, 0)

    scene.curio.post(5)
    await scene.run("10s")
    gateway.crash()
    with pytest.raises(GatewayError):
        await gateway.reports()
    gateway.start()
    await scene.until(lambda: scene.curio.books.done[NODE] == 15)
    assert scene.curio.books.failures[NODE] == 5
