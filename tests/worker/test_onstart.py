"""What vast.ai runs at each start of the container, in a real shell."""

import subprocess

import pytest

from provingfleet.clients.workers import onstart
from tests.support.workers import PUBLIC_KEY

KEY = f"{PUBLIC_KEY} it's $(ours) 100%s"


@pytest.mark.parametrize("shell", ["/bin/sh", "/bin/bash"])
@pytest.mark.parametrize("before", [None, "ssh-rsa AAAA theirs", "ssh-rsa AAAA theirs\n"])
def test_it_adds_our_key_once_keeps_the_others_and_starts_the_worker(tmp_path, shell, before):
    keys, worker = tmp_path / ".ssh/authorized_keys", tmp_path / "provingfleet-worker"
    worker.write_text('#!/bin/sh\necho "$1"\n')
    worker.chmod(0o755)
    if before:
        keys.parent.mkdir()
        keys.write_text(before)
    env = {"HOME": str(tmp_path), "PATH": f"{tmp_path}:/usr/bin:/bin"}
    for _ in range(2):
        done = subprocess.run([shell, "-c", onstart(KEY)], env=env, capture_output=True, text=True)
        assert (done.returncode, done.stdout, done.stderr) == (0, "start\n", "")
    others = [before.strip()] if before else []
    assert list(filter(None, keys.read_text().split("\n"))) == [*others, KEY]
    assert (keys.stat().st_mode | keys.parent.stat().st_mode) & 0o077 == 0
