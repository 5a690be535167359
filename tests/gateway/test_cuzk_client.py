"""The client of a daemon, over a real sshd, and against hosts that misbehave."""

import asyncio
import contextlib

import asyncssh
import pytest
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.settings import SettingCodes

from provingfleet.api.fleet_spec import Proof
from provingfleet.api.gateway import Backend
from provingfleet.api.vast import Endpoint
from provingfleet.api.worker import SshTarget, WorkerPhase
from provingfleet.clients.cuzk import proving_pb2 as pb
from provingfleet.clients.cuzk.client import FileBody, GrpcCuzk
from provingfleet.clients.cuzk.protocol import CuzkError, ProofRequest, UnknownJobError
from provingfleet.clients.cuzk.routes import DirectRoute, SshRoute
from provingfleet.clients.ssh import generate_key, public_key
from provingfleet.sandbox.cuzk.daemon import FAILURE, Fault
from provingfleet.sandbox.cuzk.requests import curio_request, proof_request, prove
from provingfleet.sandbox.processes import LOOPBACK, free_port
from tests.support.gateway_server import Relay, proof_for, serving, warm_daemon
from tests.support.real_backend import GATEWAY_KEY, real_backend
from tests.support.sshd import Sshd, scratch_directory
from tests.support.waiting import eventually

KEY = generate_key()
REQUEST = curio_request(1)


@pytest.fixture(scope="module")
def sshd():
    with scratch_directory() as directory, Sshd(directory, public_key(KEY)) as running:
        yield running


def through(port, *ssh_ports, pin, key=KEY):
    target = SshTarget(tuple(Endpoint(LOOPBACK, each) for each in ssh_ports), pin)
    return contextlib.aclosing(GrpcCuzk(SshRoute(target, lambda: key, port)))


@contextlib.asynccontextmanager
async def impostor(talk):
    """A server on loopback that does `talk(reader, writer)`. Gives its port."""

    async def accept(reader, writer):
        with contextlib.suppress(OSError, asyncio.CancelledError), contextlib.closing(writer):
            await talk(reader, writer)

    async with await asyncio.start_server(accept, LOOPBACK, 0) as server:
        yield server.sockets[0].getsockname()[1]


async def test_a_proof_is_made_through_the_first_endpoint_that_answers(sshd):
    request = curio_request(1, size=6_000_000)
    async with (
        warm_daemon() as daemon,
        through(daemon.port, free_port(), sshd.endpoint.port, pin=sshd.host_key) as cuzk,
    ):
        await cuzk.submit("job", proof_request(request))
        assert (await cuzk.result("job")).proof == proof_for(request)
        assert (await cuzk.status()).completed == 2
        daemon.fault = Fault.FAIL
        await cuzk.submit("next", proof_request(REQUEST))
        assert (await cuzk.result("next")).error == FAILURE
        daemon.restart()
        with pytest.raises(UnknownJobError):
            await cuzk.result("job")


async def test_a_broken_tunnel_proves_nothing_twice(sshd, tmp_path):
    async with warm_daemon() as daemon, Relay(sshd.endpoint.port) as network:
        target = SshTarget((Endpoint(LOOPBACK, network.entry),), sshd.host_key)
        rental = Backend(name="vast-1", vast_id=1, proofs=(Proof.POREP,), ssh=target)
        cuzk = GrpcCuzk(SshRoute(target, lambda: KEY, daemon.port))
        async with serving(tmp_path, rental, connect=lambda _: cuzk) as gateway:
            daemon.working.clear()
            call = asyncio.create_task(prove(gateway.channel, REQUEST, 60))
            await eventually(lambda: daemon.submitted)
            network.cut()
            daemon.working.set()
            assert (await call).proof == proof_for(REQUEST)
            assert daemon.submitted.total() == gateway.value("jobs_total", proof="PoRep") == 1


async def test_the_key_that_the_real_worker_admits_reaches_cuzk_and_no_other_port(tmp_path):
    async with real_backend() as worker, warm_daemon(worker.cuzk_port), warm_daemon() as other:
        await worker.launch()
        await worker.reaches(WorkerPhase.RUNNING)
        rental = Backend(name="vast-1", vast_id=1, proofs=(Proof.POREP,), ssh=worker.target)
        cuzk = GrpcCuzk(SshRoute(worker.target, lambda: GATEWAY_KEY, worker.cuzk_port))
        async with serving(tmp_path, rental, connect=lambda _: cuzk) as gateway:
            assert (await prove(gateway.channel, REQUEST, 60)).proof == proof_for(REQUEST)
        sshd = worker.sshd
        async with through(other.port, sshd.endpoint.port, pin=sshd.host_key, key=GATEWAY_KEY) as c:
            with pytest.raises(CuzkError, match="forbids the forward"):
                await c.status()


async def test_each_way_that_a_tunnel_fails_is_named(sshd):
    async def fault(*ports, pin=sshd.host_key, **options):
        async with through(*ports, pin=pin, **options) as cuzk:
            with pytest.raises(CuzkError) as raised:
                await cuzk.submit("job", proof_request(REQUEST))
        return str(raised.value)

    stranger, port = generate_key(), sshd.endpoint.port
    async with warm_daemon() as daemon:
        assert "HostKeyChanged" in await fault(daemon.port, port, pin=public_key(stranger))
        assert "not pinned" in await fault(daemon.port, port, pin=None)
        assert "LoginRefused" in await fault(daemon.port, port, key=stranger)
        assert "NoAnswer" in await fault(daemon.port, free_port())
        assert "cuzk's port" in await fault(free_port(), port)
        assert not daemon.submitted


async def test_a_huge_proof_is_a_failure_of_its_job(sshd):
    async with (
        warm_daemon(fault=Fault.FLOOD) as daemon,
        through(daemon.port, sshd.endpoint.port, pin=sshd.host_key) as cuzk,
    ):
        await cuzk.submit("job", proof_request(REQUEST))
        result = await cuzk.result("job")
        assert result.proof is None
        assert "over 32768 bytes" in result.error


def http2(settings=None):
    server = H2Connection(H2Configuration(client_side=False))
    server.initiate_connection()
    server.update_settings(settings or {})
    return server


def framed(message):
    return message.ByteSize().to_bytes(5) + message.SerializeToString()


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (b"", "not one gRPC message"),
        (b"\0\0\0\0\2\xff\xff", "no AwaitProofResponse"),
        (framed(pb.AwaitProofResponse(status=4)), "with status 4"),
        (framed(pb.AwaitProofResponse(error_message="\x1b[2Jno\n" + "x" * 9000)), "no xxx"),
    ],
    ids=["nothing", "rubbish", "no words", "escapes"],
)
async def test_a_strange_result_becomes_a_short_and_clean_failure(reply, words):
    async def talk(reader, writer):
        server = http2()
        while not server.highest_inbound_stream_id:
            server.receive_data(await reader.read(4096))
        server.send_headers(1, [(":status", "200")])
        server.send_data(1, reply)
        server.send_headers(1, [("grpc-status", "0")], end_stream=True)
        writer.write(server.data_to_send())
        await reader.read()

    async with impostor(talk) as port:
        result = await GrpcCuzk(DirectRoute(f"{LOOPBACK}:{port}")).result("job")
    assert result.proof is None
    assert words in result.error
    assert result.error.isprintable()
    assert len(result.error) <= 500


@pytest.mark.parametrize(
    "chatter", [b"\0\x40\0\xff\0\0\0\0\0" + bytes(2**14), b"\xff" * 2**14], ids=["frames", "noise"]
)
async def test_a_daemon_that_talks_without_end_is_cut_off(sshd, chatter):
    async def talk(_, writer):
        writer.write(http2().data_to_send())
        while not writer.is_closing():
            writer.write(chatter)
            await writer.drain()
            await asyncio.sleep(0)

    async with impostor(talk) as port, through(port, sshd.endpoint.port, pin=sshd.host_key) as ssh:
        with pytest.raises(CuzkError, match=r"SSH connection broke|rules of HTTP/2"):
            await ssh.status()
        with pytest.raises(CuzkError, match=r"bytes in one call|rules of HTTP/2"):
            await GrpcCuzk(DirectRoute(f"{LOOPBACK}:{port}")).status()


async def test_a_daemon_that_grants_a_vast_window_is_sent_only_what_it_confirms(tmp_path):
    received = 0

    async def talk(reader, writer):
        nonlocal received
        server = http2({SettingCodes.INITIAL_WINDOW_SIZE: 2**30})
        server.increment_flow_control_window(2**30)
        writer.write(server.data_to_send())
        while data := await reader.read(2**16):
            received += len(data)
            if received > 3 * 2**20:
                writer.write_eof()

    with (tmp_path / "body").open("w+b") as file:
        file.truncate(size := 51_000_000)
        request = ProofRequest(id="a", proof=Proof.POREP, digest="", body=FileBody(file, size))
        async with impostor(talk) as port:
            with pytest.raises(CuzkError, match="was closed"):
                await GrpcCuzk(DirectRoute(f"{LOOPBACK}:{port}")).submit("job", request)
    assert 3 * 2**20 < received < 4 * 2**20


class _Host(asyncssh.SSHServer):
    def __init__(self, forward):
        self._forward = forward

    def connection_made(self, connection):
        self._connection = connection

    def begin_auth(self, _):
        return False

    def connection_requested(self, *_):
        return self._forward(self._connection)


def tiny_packets(connection):
    return connection.create_tcp_channel(max_pktsize=1), asyncssh.SSHTCPSession()


def endless_debug_messages(connection):
    for _ in range(100):
        connection.send_debug("x" * 8000)
    return asyncssh.SSHTCPSession()


@pytest.mark.parametrize(
    ("forward", "words"),
    [
        (tiny_packets, "connection broke"),
        (endless_debug_messages, "connection broke"),
        (lambda _: False, "cuzk's port"),
    ],
)
async def test_an_sshd_that_misbehaves_costs_one_error(forward, words):
    host_key = generate_key()
    keys = [asyncssh.import_private_key(host_key)]
    async with (
        asyncssh.listen(
            LOOPBACK, 0, server_factory=lambda: _Host(forward), server_host_keys=keys
        ) as host,
        through(9820, host.get_port(), pin=public_key(host_key)) as cuzk,
    ):
        with pytest.raises(CuzkError, match=words):
            await cuzk.status()


async def test_the_stand_in_has_the_daemons_quirks():
    async with warm_daemon(precomputed=False) as daemon:
        cuzk = GrpcCuzk(DirectRoute(f"{LOOPBACK}:{daemon.port}"))
        daemon.working.clear()
        await cuzk.submit("same", proof_request(REQUEST))
        first = asyncio.create_task(daemon.result("same"))
        await cuzk.submit("same", proof_request(REQUEST))
        assert (await first).proof is None
        assert daemon.precomputations == 2
        daemon.working.set()
        assert await cuzk.result("same") == await cuzk.result("same")
