"""The real script's way to the cluster: directly, by preStart, and through a real jump host."""

import pytest

from provingfleet.api.fleet_spec import Forward, Tunnel
from provingfleet.api.worker import WorkerPhase
from provingfleet.clients.ssh import generate_key, public_key
from provingfleet.sandbox.processes import LOOPBACK, free_port
from tests.support.real_worker import Service
from tests.support.sshd import Sshd
from tests.support.waiting import eventually
from tests.support.worker_cluster import StorageNode
from tests.support.workers import PASSWORD, PUBLIC_KEY

TUNNEL_KEY = generate_key()


@pytest.fixture
def jump_host(worker):
    """With the limits on the key that the manual gives."""
    limits = 'restrict,port-forwarding,permitopen="127.0.0.1:*",permitopen="storage.test:*"'
    key = f'{limits},command="/bin/false" {public_key(TUNNEL_KEY)}'
    with Sshd(worker.root / "jump", key, user="prover", hosts=f"{LOOPBACK} storage.test\n") as sshd:
        yield sshd


def through(jump_host, *services, host_key=None):
    forwards = [Forward(local_port=free_port(), host=LOOPBACK, port=each.port) for each in services]
    tunnel = Tunnel(
        host=LOOPBACK,
        port=jump_host.endpoint.port,
        user="prover",
        key_secret_ref={"name": "tunnel", "key": "key"},
        host_key=host_key or jump_host.host_key,
        forwards=forwards,
    )
    sql, cql = (str(forward.local_port) for forward in forwards[:2])
    return {
        "tunnel": tunnel,
        # As an editor on Windows, and `--from-literal`, would leave it.
        "tunnel_key": TUNNEL_KEY.replace("\n", "\r\n").strip(),
        "env": {"CURIO_DB_PORT": sql, "CURIO_DB_CASSANDRA_PORT": cql},
    }


@pytest.fixture
def database(postgres):
    """Down, until the test starts it."""
    postgres.stop()
    yield postgres
    postgres.start()


async def test_nothing_is_downloaded_until_the_cluster_answers(worker, database):
    await worker.launch(env={"CURIO_DB_PORT": str(database.port)})
    report = await worker.reaches(WorkerPhase.CONNECTING, lambda report: report.error)
    assert report.error == f"the cluster does not answer at 127.0.0.1:{database.port}"
    assert worker.recorded("fetches") == []
    database.start()
    await worker.reaches(WorkerPhase.RUNNING)


async def test_the_tunnel_is_checked_to_its_far_end_and_opened_again(worker, jump_host):
    async def states():
        lines = (await worker.collect()).sections["cluster"].splitlines()
        return [line.split()[1] for line in lines]

    async def all_open():
        return await states() == ["open"] * 3

    chain = Service()
    await worker.launch(**through(jump_host, worker.sql, worker.cql, chain))
    only_chain = f" at 127.0.0.1:{worker.config.tunnel.forwards[2].local_port}"
    await worker.reaches(WorkerPhase.CONNECTING, lambda report: report.error.endswith(only_chain))
    assert worker.recorded("fetches") == []
    await chain.open()
    await worker.reaches(WorkerPhase.RUNNING)
    assert worker.curio_env()["CURIO_DB_LOAD_BALANCE"] == "false"

    jump_host.stop()
    assert await states() == ["closed"] * 3
    jump_host.start()
    await eventually(all_open)

    # With its parameters in place, it needs only the database and the storage.
    chain.close()
    await worker.client.restart(worker.target)
    await worker.reaches(WorkerPhase.RUNNING)


async def test_the_tunnel_leads_to_storage_at_an_address_that_only_the_jump_host_knows(
    worker, jump_host
):
    settings, port = through(jump_host, worker.sql, worker.cql), free_port()
    settings["env"]["PROVINGFLEET_SOCKS_PORT"] = str(port)
    async with StorageNode("a") as node:
        worker.sql.attach("a", f"http://storage.test:{node.port}/remote")
        await worker.launch(**settings)
        await worker.reaches(WorkerPhase.RUNNING)
    assert node.pings and worker.curio_env()["HTTP_PROXY"] == f"socks5://127.0.0.1:{port}"


async def test_a_jump_host_with_another_key_is_refused_until_the_spec_is_right(worker, jump_host):
    async def refused():
        return "Host key verification failed" in (await worker.collect()).sections["entrypoint"]

    await worker.launch(**through(jump_host, worker.sql, worker.cql, host_key=PUBLIC_KEY))
    await eventually(refused)
    assert (await worker.report()).phase == WorkerPhase.CONNECTING
    await worker.configure(**through(jump_host, worker.sql, worker.cql))
    await worker.reaches(WorkerPhase.RUNNING)


async def test_pre_start_has_the_secrets_is_retried_and_may_leave_a_process(worker):
    script = (
        'test -e "$CONTROL/vpn-is-up"\r\n'
        'echo "$CURIO_DB_PASSWORD" >>"$CONTROL/pre-starts"\r\n'
        'sleep 300 & echo $! >"$CONTROL/vpn.pid"\r\n'
    )
    await worker.launch(pre_start=script)
    report = await worker.reaches(WorkerPhase.CONNECTING, lambda report: report.error)
    assert report.error == "preStart exited with status 1"
    worker.switch_on("vpn-is-up")
    await worker.reaches(WorkerPhase.RUNNING)
    assert worker.recorded("pre-starts") == [PASSWORD] and worker.pid("vpn")


async def test_a_curio_that_cannot_reach_the_chain_is_retried_past_the_crash_limit(worker):
    worker.switch_on("curio-error", "failed to establish connection with all chain nodes")
    await worker.launch()
    await eventually(lambda: len(worker.recorded("curio-runs")) > 5)
    report = await worker.report()
    assert (report.phase, report.crashes) == (WorkerPhase.CONNECTING, 0)
    worker.switch_off("curio-error")
    await worker.reaches(WorkerPhase.RUNNING)
