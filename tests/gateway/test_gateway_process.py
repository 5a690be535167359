"""`provingfleet gateway` as a process, with a real API server and a real sshd."""

import asyncio
import itertools
import os
import platform
import signal

import pytest

from provingfleet.api.gateway import KEY_SECRET
from provingfleet.clients.gateway import HttpGateway
from provingfleet.clients.kubernetes import connect
from provingfleet.clients.ssh import generate_key, public_key
from provingfleet.runtime.gateway.settings import GatewaySettings
from provingfleet.runtime.objects import secret_slot, settle_secret
from provingfleet.runtime.settings import SetupError, from_environment
from provingfleet.runtime.ssh_key import PRIVATE, ensure_gateway_key
from provingfleet.sandbox.cuzk.requests import curio_request, open_channel, prove
from provingfleet.sandbox.processes import LOOPBACK
from tests.support.gateway_process import GatewayProcess, add_fleet, add_rental
from tests.support.gateway_server import Relay, proof_for, warm_daemon
from tests.support.sshd import Sshd, scratch_directory
from tests.support.waiting import eventually


async def test_an_upgrade_fails_no_call(control_plane, namespace, tmp_path):
    sectors, proved, stop = itertools.count(1), [], asyncio.Event()

    async def one(channel):
        request = curio_request(next(sectors), size=100_000)
        assert (await prove(channel, request)).proof == proof_for(request)
        proved.append(request.request_id)

    async def keep_calling(channel):
        while not stop.is_set():
            await one(channel)

    def start(daemon):
        backends = [{"name": "own", "address": f"{LOOPBACK}:{daemon.port}"}]
        settings = {"backends": backends, "drain_delay": "1s"}
        return GatewayProcess(tmp_path, control_plane.kubeconfig, namespace, **settings)

    # Each has a daemon to itself, so that the old one's calls can be made to outlast the change.
    async with warm_daemon(proofs_per_hour=72_000) as a, warm_daemon(proofs_per_hour=72_000) as b:
        with start(a) as old, start(b) as new:
            await asyncio.gather(old.listens(), new.listens())
            async with (
                Relay(old.port) as service,
                open_channel(f"{LOOPBACK}:{service.entry}") as channel,
                asyncio.TaskGroup() as curio,
            ):
                curio.create_task(keep_calling(channel))
                await eventually(lambda: proved)
                a.working.clear()
                for _ in range(5):
                    curio.create_task(one(channel))

                async def open_calls():
                    work = (await old.report()).work["PoRep"]
                    return work.held + work.running

                async def moved_on():
                    curio.create_task(one(channel))
                    return b.submitted

                await eventually(lambda: _is(open_calls(), 6))
                service.port = new.port
                os.kill(old.child.pid, signal.SIGTERM)
                await eventually(moved_on)
                assert (await old.get("/readyz"))[0] == 503
                assert (await old.get("/healthz"))[0] == (await new.get("/readyz"))[0] == 200
                (report,) = await HttpGateway(old.url, 30).reports()
                assert report.draining
                assert await open_calls() > 6  # It took calls for a while after the signal.

                a.working.set()
                await eventually(lambda: old.child.returncode is not None)
                stop.set()
            assert old.child.returncode == 0
    assert len(proved) == next(sectors) - 1 == a.submitted.total() + b.submitted.total()


async def _is(awaited, wanted):
    return await awaited == wanted


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it is glibc that keeps freed memory")
async def test_held_requests_leave_no_memory_behind(control_plane, cluster, tmp_path):
    megabytes, count = 40, 4

    async def send(gateway, sector):
        async with open_channel(gateway.address) as channel:
            await prove(channel, curio_request(sector, size=megabytes * 10**6))

    async def held(gateway):
        return (await gateway.report()).work["PoRep"].held

    await add_fleet(cluster)  # It has no machine, so its calls are held.
    await ensure_gateway_key(cluster, cluster.namespace)
    with GatewayProcess(tmp_path, control_plane.kubeconfig, cluster.namespace) as gateway:
        await gateway.listens()
        before = gateway.megabytes("VmRSS")
        async with asyncio.TaskGroup() as curio:
            calls = [curio.create_task(send(gateway, sector)) for sector in range(count)]
            await eventually(lambda: _is(held(gateway), count), timeout=120)
            assert gateway.megabytes("VmRSS") - before < megabytes
            for call in calls:
                call.cancel()


async def test_it_follows_the_cluster_and_proves_on_without_it(control_plane, cluster, tmp_path):
    key, sectors = generate_key(), itertools.count(1)

    async def proves(gateway):
        async with open_channel(gateway.address) as channel:
            request = curio_request(next(sectors))
            return (await prove(channel, request, 60)).proof == proof_for(request)

    async def backends(gateway):
        return [each.vast_id for each in (await gateway.report()).backends]

    api_port = int(control_plane.url.rpartition(":")[2])
    async with Relay(api_port) as api, warm_daemon() as first, warm_daemon() as second:
        kubeconfig = tmp_path / "kubeconfig"
        text = control_plane.kubeconfig.read_text()
        kubeconfig.write_text(text.replace(f":{api_port}", f":{api.entry}"))
        with scratch_directory() as directory, Sshd(directory, public_key(key)) as sshd:
            await add_fleet(cluster)
            gone = await add_rental(cluster, sshd, first.port)
            with GatewayProcess(tmp_path, kubeconfig, cluster.namespace) as gateway:
                await eventually(lambda: "has no key yet" in gateway.log.read_text())
                assert (await gateway.get("/readyz"))[0] == (await gateway.get("/report"))[0] == 503
                slot = secret_slot(cluster, cluster.namespace, KEY_SECRET)
                await settle_secret(slot, lambda _: {PRIVATE: key.encode()})
                await gateway.listens()
                assert await proves(gateway)

                await add_rental(cluster, sshd, second.port)
                await cluster.delete(gone)
                await eventually(lambda: _is(backends(gateway), [second.port]), timeout=30)

                await api.__aexit__()
                assert await proves(gateway)
            with GatewayProcess(tmp_path, kubeconfig, cluster.namespace) as restarted:
                await restarted.listens()
                assert await proves(restarted)
                assert key.splitlines()[1] not in restarted.log.read_text()
    assert (first.submitted.total(), second.submitted.total()) == (1, 2)
    assert (tmp_path / "spool/roster.json").stat().st_mode & 0o777 == 0o600


async def test_the_operator_makes_the_key_once_and_can_do_without_the_right(control_plane, cluster):
    namespace = cluster.namespace
    control_plane.kubectl("create", "serviceaccount", "nobody", "-n", namespace)
    async with connect(namespace, control_plane.kubeconfig_for("nobody", namespace)) as powerless:
        assert await ensure_gateway_key(powerless, namespace) is None
    key = await ensure_gateway_key(cluster, namespace)
    assert await ensure_gateway_key(cluster, namespace) == key
    assert (await cluster.read_secret(KEY_SECRET))[PRIVATE] == key


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("BACKENDS", "gpu:9820", "Invalid JSON"),
        ("BACKENDS", '[{"name": "a", "address": "gpu"}]', "0.address"),
        ("BACKENDS", '[{"name":"a","address":"a:1"},{"name":"b","address":"a:1"}]', "a:1 stands"),
        ("SPOOL_SIZE", "20", "write a size"),
        ("MAX_CALLS", "0", "greater than or equal to 1"),
    ],
)
def test_a_bad_setting_is_named(monkeypatch, name, value, words):
    monkeypatch.setenv(f"PROVINGFLEET_GATEWAY_{name}", value)
    with pytest.raises(SetupError, match=f"PROVINGFLEET_GATEWAY_{name}: .*{words}"):
        from_environment(GatewaySettings)
