"""Free loopback ports, and child processes that cannot outlive us."""

import contextlib
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Self

LOOPBACK = "127.0.0.1"

# Reads a pipe that only we hold. However we end, the kernel closes it, and the group is killed.
_GUARD = ("/bin/sh", "-c", "read _; kill -s KILL 0")

_handed_out: set[int] = set()


class SandboxError(Exception):
    """A part of the sandbox could not be installed or run. The text is fit to show."""


def free_port() -> int:
    """A loopback port that is free now, and that this process has not been given before."""
    while True:
        with socket.socket() as probe:
            probe.bind((LOOPBACK, 0))
            port: int = probe.getsockname()[1]
        if port not in _handed_out:
            _handed_out.add(port)
            return port


def listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


def wait_until(ready: Callable[[], bool], timeout: float = 120) -> bool:
    """Block until `ready()`. False if time runs out."""
    deadline = time.monotonic() + timeout
    while not ready():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


class Child:
    """A program that runs until `stop`, or until we end, even by kill -9.

    It has a process group of its own, so Ctrl-C reaches us alone and we choose the order of
    stopping. Its output is appended to `log`. `user` is a uid and a gid to run it as.
    """

    def __init__(
        self,
        command: Sequence[str | Path],
        log: Path,
        *,
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
        user: tuple[int, int] | None = None,
    ) -> None:
        self.log = log
        self._name = Path(command[0]).name
        self._guard = subprocess.Popen(
            _GUARD,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        try:
            with log.open("ab") as output:
                self._process = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=subprocess.STDOUT,
                    env=env,
                    cwd=cwd,
                    user=user[0] if user else None,
                    group=user[1] if user else None,
                    extra_groups=[] if user else None,
                    process_group=self._guard.pid,
                )
        except OSError as error:
            self._kill_group()
            raise SandboxError(f"cannot start {self._name}: {error}") from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def returncode(self) -> int | None:
        """None while it runs."""
        return self._process.poll()

    def wait_until(self, ready: Callable[[], bool], timeout: float = 120) -> None:
        """Block until `ready()`. If it exits or takes too long, raise with the end of its log."""
        if not wait_until(lambda: self.returncode is not None or ready(), timeout):
            raise self._failure(f"was not ready after {timeout:.0f}s")
        if self.returncode is not None and not ready():
            raise self._failure(f"exited with code {self.returncode}")

    def stop(self, how: signal.Signals = signal.SIGTERM, grace: float = 10) -> None:
        """Signal it, give it `grace` seconds, then kill what is left of its process group."""
        try:
            self._process.send_signal(how)
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(grace)
        finally:
            self._kill_group()
            self._process.kill()
            self._process.wait()

    def kill(self) -> None:
        self.stop(signal.SIGKILL)

    def _kill_group(self) -> None:
        if self._guard.returncode is None:
            self._guard.communicate()

    def _failure(self, what: str) -> SandboxError:
        tail = "\n".join(self.log.read_text(errors="replace").splitlines()[-15:])
        return SandboxError(f"{self._name} {what}. The end of {self.log}:\n{tail}")
