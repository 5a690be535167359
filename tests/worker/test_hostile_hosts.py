"""ParamikoShell ends every command within its limits, whatever the host does."""

import asyncio
import contextlib
import random

import pytest

from provingfleet.api.evidence import SshFault
from provingfleet.api.vast import Endpoint
from provingfleet.api.worker import SshTarget
from provingfleet.clients.ssh import Limits, ParamikoShell, SshError, generate_key
from provingfleet.clients.workers import WorkerClient
from provingfleet.sandbox.processes import LOOPBACK, free_port
from tests.support.sshd import Sshd, scratch_directory
from tests.support.waiting import eventually
from tests.support.workers import KEY, PUBLIC_KEY

AMPLE = Limits(seconds=60, output_bytes=100_000, login_seconds=60)


@pytest.fixture
def shell():
    with contextlib.closing(ParamikoShell(KEY, max_connections=4)) as made:
        yield made


@pytest.fixture
def sshd():
    with scratch_directory() as directory, Sshd(directory, PUBLIC_KEY) as running:
        yield running


def target_of(sshd):
    return SshTarget((sshd.endpoint,), sshd.host_key)


class Impostor:
    """Listens where sshd should, sends `first` and then `again` for ever, and counts."""

    def __init__(self, first=b"", again=b"", pause=0):
        self._plan = first, again, pause
        self.sent = self.open = self.accepted = 0

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, LOOPBACK)
        self.endpoint = Endpoint(*self._server.sockets[0].getsockname())
        self.target = SshTarget((self.endpoint,), None)
        return self

    async def __aexit__(self, *_):
        self._server.close()

    async def _serve(self, reader, writer):
        first, again, pause = self._plan
        self.open += 1
        self.accepted += 1
        with contextlib.closing(writer), contextlib.suppress(ConnectionError):
            writer.write(first)
            while again:
                writer.write(again)
                await writer.drain()
                self.sent += len(again)
                await asyncio.sleep(pause)
            await reader.read()
        self.open -= 1


async def test_input_output_and_status_pass_unchanged(shell, sshd):
    binary = random.Random(1).randbytes(90_000)
    first_contact = SshTarget((sshd.endpoint,), None)
    outcome = await shell.run(first_contact, "cat; echo no >&2; exit 3", binary, AMPLE)
    assert (outcome.stdout, outcome.stderr, outcome.status) == (binary, b"no\n", 3)
    assert outcome.host_key == sshd.host_key


@pytest.mark.parametrize("stream", ["", ">&2"], ids=["stdout", "stderr"])
async def test_a_gigabyte_is_cut_at_the_limit(shell, sshd, stream):
    outcome = await shell.run(target_of(sshd), f"head -c 1G /dev/zero {stream}", b"", AMPLE)
    assert (len(outcome.stdout + outcome.stderr), outcome.status) == (AMPLE.output_bytes, None)


@pytest.mark.parametrize("stdin", [b"", bytes(2**23)], ids=["silent", "never-reads"])
async def test_a_command_that_hangs_is_cut_off(shell, sshd, stdin):
    limits = Limits(seconds=1, output_bytes=1000)
    command = "tail --pid=$PPID -f /dev/null"
    assert (await shell.run(target_of(sshd), command, stdin, limits)).status is None


async def test_a_changed_host_key_is_sent_nothing(shell, sshd):
    pinned = target_of(sshd)
    sshd.stop()
    sshd.change_key()
    sshd.start()
    with pytest.raises(SshError) as raised:
        await shell.run(pinned, "cat", b"secret", AMPLE)
    assert raised.value.fault == SshFault.HOST_KEY_CHANGED
    assert "Accepted" not in sshd.log.read_text()


async def test_another_key_is_refused(sshd):
    with contextlib.closing(ParamikoShell(generate_key())) as shell, pytest.raises(SshError) as no:
        await shell.run(target_of(sshd), "true", b"", AMPLE)
    assert no.value.fault == SshFault.LOGIN_REFUSED


async def test_an_image_without_the_script_says_so(shell, sshd):
    _, evidence = await WorkerClient(shell).collect(target_of(sshd))
    assert evidence.report is None and "command not found" in evidence.sections["entrypoint"]
    with pytest.raises(SshError, match="exited with 127"):
        await WorkerClient(shell).restart(target_of(sshd))


@pytest.mark.parametrize(
    "plan",
    [
        {},
        {"again": b"x", "pause": 0.02},
        {"again": b"x" * 4096},
        {"first": b"SSH-2.0-x\r\n"},
        {"first": b"SSH-2.0-x\r\n\x7f\xff\xff\xfc", "again": bytes(4096)},
        {"first": b"SSH-2.0-x\r\n" + random.Random(1).randbytes(4096)},
    ],
    ids=["silent", "trickle", "endless-banner", "no-handshake", "2-GB-packet", "noise"],
)
async def test_a_login_is_bounded_and_then_the_proxy_is_tried(shell, sshd, plan):
    limits = Limits(seconds=60, output_bytes=1000, login_seconds=1.5)
    async with Impostor(**plan) as direct:
        target = SshTarget((direct.endpoint, sshd.endpoint), sshd.host_key)
        assert (await shell.run(target, "echo proxy", b"", limits)).stdout == b"proxy\n"
        await eventually(lambda: direct.accepted == 1 and direct.open == 0)
        # What the kernel's buffers hold, and no more.
        assert direct.sent < 2**25


async def test_endpoints_that_lead_nowhere_are_no_answer(shell):
    for endpoints in ((), (Endpoint(LOOPBACK, free_port()),), (Endpoint(LOOPBACK, 0),)):
        with pytest.raises(SshError) as raised:
            await shell.run(SshTarget(endpoints, None), "true", b"", AMPLE)
        assert raised.value.fault == SshFault.NO_ANSWER


async def test_connections_are_bounded_and_a_cancelled_call_frees_its_own(shell):
    async with Impostor() as silent:
        calls = [asyncio.create_task(shell.run(silent.target, "", b"", AMPLE)) for _ in range(12)]
        await eventually(lambda: silent.open == 4)
        calls[0].cancel()
        await eventually(lambda: silent.accepted == 5 and silent.open == 4, timeout=10)
        shell.close()
        await asyncio.gather(*calls, return_exceptions=True)
        await eventually(lambda: silent.open == 0, timeout=10)
        assert silent.accepted == 5


async def test_hosts_known_to_hang_leave_room_for_the_others(shell, sshd):
    async with Impostor() as silent:
        with pytest.raises(SshError):
            await shell.run(
                silent.target, "", b"", Limits(seconds=1, output_bytes=1, login_seconds=0.2)
            )
        calls = [asyncio.create_task(shell.run(silent.target, "", b"", AMPLE)) for _ in range(12)]
        await eventually(lambda: silent.accepted == 3)
        assert (await shell.run(target_of(sshd), "true", b"", AMPLE)).status == 0
        assert not any(call.done() for call in calls)
        shell.close()
        await asyncio.gather(*calls, return_exceptions=True)
