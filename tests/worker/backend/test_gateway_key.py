"""What the gateway's key can do on a rental, by OpenSSH's own client and server."""

import asyncio
import contextlib
import os

import pytest

from provingfleet.api.worker import WorkerPhase
from provingfleet.clients.ssh import generate_key, public_key
from provingfleet.sandbox.processes import free_port
from provingfleet.sandbox.tools import ensure_tools
from tests.support.real_backend import GATEWAY_KEY
from tests.support.real_worker import Service
from tests.support.waiting import eventually
from tests.support.workers import KEY, PUBLIC_KEY


@pytest.fixture
async def ssh(backend, tmp_path):
    """Runs ssh with a key against a running backend, and gives its status and all that it said."""

    async def run(*arguments, key=GATEWAY_KEY, command=()):
        identity, endpoint = tmp_path / "key", backend.sshd.endpoint
        identity.write_text(key)
        identity.chmod(0o600)
        (tmp_path / "hosts").write_text(f"rental {backend.sshd.host_key}\n")
        options = ["BatchMode=yes", "IdentitiesOnly=yes", "ExitOnForwardFailure=yes"]
        options += ["HostKeyAlias=rental", f"UserKnownHostsFile={tmp_path}/hosts"]
        process = await asyncio.create_subprocess_exec(
            *(ensure_tools("ssh")["ssh"], "-F", os.devnull, "-i", identity, *arguments),
            *(*(f"-o{each}" for each in options), f"-p{endpoint.port}", f"root@{endpoint.host}"),
            *command,
            env={"SSH_AUTH_SOCK": str(tmp_path / "agent")},
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        said, _ = await process.communicate()
        return process.returncode, said.decode()

    cuzk = Service(greeting=b"cuzk here")
    cuzk.port = backend.cuzk_port
    await cuzk.open()
    await backend.launch()
    await backend.reaches(WorkerPhase.RUNNING)
    with contextlib.closing(cuzk):
        yield run


async def test_it_opens_cuzks_port_and_nothing_else(backend, ssh, tmp_path):
    assert await ssh(f"-W127.0.0.1:{backend.cuzk_port}") == (0, "cuzk here")

    async def hello(_, writer):
        writer.write(b"hello")
        writer.close()

    socket, agent = backend.root / "socket", tmp_path / "agent"
    async with (
        await asyncio.start_unix_server(hello, socket),
        await asyncio.start_unix_server(hello, agent),
    ):
        socket.chmod(0o777)
        for target in (f"127.0.0.1:{backend.cql.port}", f"localhost:{backend.cuzk_port}", socket):
            status, said = await ssh(f"-W{target}")
            assert (status, "open failed" in said, "hello" in said) == (255, True, False), said
        assert await ssh(f"-W127.0.0.1:{backend.cql.port}", key=KEY) == (0, "hello")

        shown = ('test -n "$SSH_AUTH_SOCK" && echo agent',)
        assert await ssh("-A", command=shown, key=KEY) == (0, "agent\n")
        assert await ssh("-A", command=shown) == (1, "")
        granted = (await ssh("-v", "-T"))[1].partition("key options: ")[2].partition("\n")[0]
        assert set(granted.split()) - {"permitlisten"} == {
            "command",
            "permitopen",
            "port-forwarding",
        }

    mark = backend.root / "mark"
    assert await ssh(command=("touch", str(mark))) == (1, "")
    assert await ssh("-T") == (1, "")
    assert "PTY allocation request failed" in (await ssh("-tt"))[1]
    for listen in (f"127.0.0.1:{free_port()}", "0", mark):
        status, said = await ssh(f"-R{listen}:127.0.0.1:{backend.cql.port}", "-T")
        assert (status, "remote port forwarding failed" in said) == (255, True), said
    assert not mark.exists()


async def test_its_line_outlasts_a_rewrite_and_follows_the_key(backend, ssh):
    keys, cuzk = backend.root / "sshd/authorized_keys", f"-W127.0.0.1:{backend.cuzk_port}"
    before, process = keys.read_text(), backend.pid("cuzk")
    assert before.count("\n") == 2

    keys.write_text(PUBLIC_KEY)
    await eventually(lambda: keys.read_text() == before)
    assert await ssh(cuzk) == (0, "cuzk here")

    other = generate_key()
    await backend.configure(gateway_key=f"{public_key(other)} a comment\n{public_key(GATEWAY_KEY)}")
    await eventually(lambda: public_key(other) in keys.read_text())
    assert keys.read_text() == before.replace(public_key(GATEWAY_KEY), public_key(other))
    assert await ssh(cuzk, key=other) == (0, "cuzk here")
    assert "Permission denied" in (await ssh(cuzk))[1]

    await backend.configure(gateway_key=f'permitopen="*:*" {public_key(other)}')
    await eventually(lambda: keys.read_text() == f"{PUBLIC_KEY}\n")
    assert (await backend.collect()).sections["cluster"] == "gateway-key missing"
    assert backend.pid("cuzk") == process
