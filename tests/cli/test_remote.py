"""ssh and logs, with OpenSSH's client against a simulated worker and a real sshd."""

import asyncio
import contextlib
import os
import re
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from provingfleet.api.evidence import LOGS
from provingfleet.api.instance import SshAddress
from provingfleet.api.worker import SSH_SECRET, SSH_SECRET_KEY, SshTarget
from provingfleet.cli.plugin.remote import relay
from provingfleet.cli.plugin.remote.logs import tail_command
from provingfleet.clients.clock import SystemClock
from provingfleet.clients.ssh import generate_key, public_key
from provingfleet.clients.worker_wire import LOG_DIRECTORY
from provingfleet.clients.workers import WorkerClient
from provingfleet.sandbox.processes import LOOPBACK, free_port
from provingfleet.sandbox.tools import ensure_tools
from provingfleet.sandbox.workers import Fault, Host, SimulatedWorkers, serve_ssh
from tests.support.cli import HOSTILE, INERT, fleet, ready, store
from tests.support.sshd import Sshd, scratch_directory
from tests.support.waiting import eventually
from tests.support.workers import KEY, PUBLIC_KEY


@pytest.fixture
def key_file(monkeypatch, tmp_path):
    """It also puts OpenSSH's client on PATH."""
    (tmp_path / "ssh").symlink_to(ensure_tools("ssh")["ssh"])
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    (key := tmp_path / "key").touch(0o600)
    key.write_text(KEY)
    return key


@pytest.fixture
async def rental(cluster, monkeypatch, tmp_path, key_file):
    """Its first address is closed, so that each login has to take the second."""
    (scratch := tmp_path / "a 100% odd folder").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    workers = SimulatedWorkers(SystemClock(), on_curio=lambda *_: None, on_download=lambda *_: None)
    async with serve_ssh(workers):
        workers.authorize(1, PUBLIC_KEY)
        endpoints = workers.boot(1, Host())
        contact = await WorkerClient(workers.shell(PUBLIC_KEY)).probe(SshTarget(endpoints, None))
        ssh = [SshAddress(host=LOOPBACK, port=free_port())]
        ssh += (SshAddress(host=each.host, port=each.port) for each in endpoints)
        one = ready(await cluster.create(fleet()), 1, ssh=ssh, host_key=contact.host_key)
        yield SimpleNamespace(workers=workers, instance=await store(cluster, one))
    assert not list(scratch.glob("kubectl-proving-*"))


async def test_logs_and_commands_use_the_operators_key_and_stay_text(cluster, proving, rental):
    assert "there is no key in the operator's Secret" in (await proving("logs", 1, code=1)).err
    body = {"metadata": {"name": SSH_SECRET}, "stringData": {SSH_SECRET_KEY: KEY}}
    await cluster.request("POST", f"/api/v1/namespaces/{cluster.namespace}/secrets", body=body)
    rental.workers.inject(1, Fault.LOG_LINE, f"{HOSTILE} password=hunter22")
    last = await proving("logs", "vi/mainnet-1", "cuzk", "--tail", 1)
    assert last.out == f"{INERT} password=[redacted]\n"
    assert f"==> {LOG_DIRECTORY}/entrypoint.log <==" in (await proving("logs", 1)).out
    assert f"|{INERT}" in (await proving("ssh", 1, "--", "provingfleet-worker", "collect")).out
    assert "no shell" in (await proving("ssh", 1, "--", "ls", "-l", code=2)).err
    await proving("logs", 1, "cuzk; reboot", code=2)


async def test_only_the_pinned_host_key_is_trusted(cluster, proving, rental, key_file):
    one, report = rental.instance, ("-i", key_file, "--", "provingfleet-worker", "report")
    assert "## report" in (await proving("ssh", 1, *report)).out
    other = one.status.but(host_key=public_key(generate_key()), host_key_may_change=True)
    one = await cluster.write_status(one, other)
    refused = await proving("ssh", 1, *report, code=255)
    assert (refused.out, "Host key verification failed" in refused.err) == ("", True)
    assert (await proving("logs", 1, "-i", key_file, code=1)).out == ""
    await cluster.write_status(one, other.but(host_key=None))
    assert "no host key is pinned" in (await proving("ssh", 1, *report, code=1)).err


@pytest.mark.parametrize("sink", [relay.plain, relay.typed, relay.log_lines])
def test_no_escape_gets_through_however_it_is_cut(sink, capsys):
    text = f"{HOSTILE}\x1b]52;c;eA==\x07\x9b6n\x1bP$q\x1b\\"
    for cut in range(1, len(text)):
        write = sink()
        for piece in (text[:cut], text[cut:], ""):
            write(piece)
        out = capsys.readouterr().out
        assert "end" in out
        assert out.rstrip("\n").isprintable()


def test_the_tail_reads_the_files_that_the_worker_script_writes(tmp_path):
    script = (Path(__file__).parents[2] / "operator/worker/lib/state.sh").read_text()
    assert f"LOGS=$ROOT{LOG_DIRECTORY}\n" in script
    assert tuple(re.findall(r"LOG_NAMES=\((.*)\)", script)[0].split()) == LOGS
    (tmp_path / "cuzk.log").write_text("a\nb\n")
    (tmp_path / "cuzk.log.1").write_text("old\n")
    for lines, previous, out in [(1, False, "b\n"), (-1, False, "a\nb\n"), (5, True, "old\n")]:
        words = tail_command(["*"], lines, follow=False, previous=previous)
        command = " ".join(words).replace(LOG_DIRECTORY, ".")
        assert subprocess.check_output(["sh", "-c", command], cwd=tmp_path, text=True) == out


async def test_a_shell_on_a_real_sshd_can_edit_its_line_and_send_no_escape(
    cluster, unattended, key_file
):
    with scratch_directory() as directory, Sshd(directory, PUBLIC_KEY) as sshd:
        ssh = [SshAddress(host=LOOPBACK, port=sshd.endpoint.port)]
        await store(cluster, ready(fleet(), 1, ssh=ssh, host_key=sshd.host_key))
        screen, terminal = os.openpty()
        os.set_blocking(screen, False)
        plugin = Path(sysconfig.get_path("scripts"), "kubectl-proving")
        words = ("ssh", "1", "-n", cluster.namespace, "-i", key_file)
        ends = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
        process, shown = await asyncio.create_subprocess_exec(plugin, *words, **ends), bytearray()

        def shows(text):
            with contextlib.suppress(BlockingIOError):
                shown.extend(os.read(screen, 1 << 16))
            return text in shown

        try:
            await eventually(lambda: shows(b"$ ") or shows(b"# "))
            os.write(screen, b"printf '%s\\033[31m-\\033]0;t\\007x\\n' $TERM; exitt\x7f 7\r")
            await eventually(lambda: shows(b"dumb-x"))
            assert await process.wait() == 7
            assert b"\x1b" not in shown
        finally:
            with contextlib.suppress(ProcessLookupError):
                process.kill()
            os.close(screen)
            os.close(terminal)
