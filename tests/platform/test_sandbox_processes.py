"""The sandbox's programs are found, and never outlive it."""

import subprocess
import sys

import pytest

from provingfleet.sandbox.processes import Child, SandboxError, free_port, listening, wait_until
from provingfleet.sandbox.tools import ensure_tools

PARENT = """
import sys
from pathlib import Path
from provingfleet.sandbox.processes import Child

port = sys.argv[1]
serve = f"import socket as s, signal; _ = s.create_server(('127.0.0.1', {port})); signal.pause()"
child = Child([sys.executable, "-c", serve], Path(sys.argv[2]))
sys.stdin.read()
"""


def test_a_child_ends_when_its_parent_is_killed(tmp_path):
    port = free_port()
    command = [sys.executable, "-c", PARENT, str(port), tmp_path / "log"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as parent:
        assert wait_until(lambda: listening(port))
        parent.kill()
    assert wait_until(lambda: not listening(port), 30)


def test_a_child_that_fails_shows_its_log(tmp_path):
    with (
        Child(["sh", "-c", "echo port taken; exit 3"], tmp_path / "log") as child,
        pytest.raises(SandboxError, match=r"(?s)exited with code 3.*port taken"),
    ):
        child.wait_until(lambda: False)


def test_a_group_is_taken_from_path_only_if_it_is_whole(tmp_path, monkeypatch):
    ensure_tools()
    for name in ("helm", "kubectl"):
        (tmp_path / name).touch(mode=0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    found = ensure_tools("helm", "kubectl")
    assert found["helm"].parent == tmp_path != found["kubectl"].parent


def test_a_cache_that_cannot_be_written_says_what_to_set(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("PROVINGFLEET_CACHE", str(tmp_path / "file"))
    with pytest.raises(SandboxError, match="PROVINGFLEET_CACHE"):
        ensure_tools("etcd")
