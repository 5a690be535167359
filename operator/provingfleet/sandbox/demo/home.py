"""The demo's directory, and the real servers that run in it."""

import fcntl
import os
import shlex
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from provingfleet.sandbox.control_plane import ControlPlane
from provingfleet.sandbox.postgres import Postgres
from provingfleet.sandbox.processes import SandboxError
from provingfleet.sandbox.tools import CONTROL_PLANE, ensure_tools

NAMESPACE = "proving"

_LOCK = ".provingfleet-demo"
_STATE, _KUBECONFIG, _ENV = "state", "kubeconfig", "env"
_SCRIPTS = ("provingfleet", "kubectl-proving", "kubectl_complete-proving")


@dataclass(frozen=True)
class Home:
    directory: Path
    plane: ControlPlane
    postgres: Postgres
    programs: Mapping[str, Path] = field(default_factory=dict)
    """Those that the env file puts on PATH, besides kubectl and our own."""

    @classmethod
    @contextmanager
    def open(cls, directory: Path) -> Iterator[Self]:
        """Each run begins empty, since the simulated account of the last one is gone."""
        with _claimed(directory):
            ensure_tools(*CONTROL_PLANE, "postgres")
            programs = {}
            with suppress(SandboxError):  # Only one suggested line needs it.
                programs = ensure_tools("grpcurl")
            state = directory / _STATE
            with (
                ControlPlane(state, controllers=True, namespace=NAMESPACE) as plane,
                Postgres(state) as postgres,
            ):
                yield cls(directory, plane, postgres, programs)

    @property
    def env_file(self) -> Path:
        return self.directory / _ENV

    def publish(self, variables: Mapping[str, str]) -> None:
        """Write `env`, and last `kubeconfig`: a script may take that as the sign to begin."""
        programs = self.plane.directory / "bin"
        programs.mkdir()
        for name, path in {**ensure_tools("kubectl"), **self.programs}.items():
            (programs / name).symlink_to(path)
        beside = f"{Path(sys.executable).parent}:{Path(sys.argv[0]).resolve().parent}"
        for name in _SCRIPTS:
            if found := shutil.which(name, path=beside):
                (programs / name).symlink_to(found)
        kubeconfig = self.directory.absolute() / _KUBECONFIG
        exported = {"KUBECONFIG": str(kubeconfig), **variables}
        lines = [
            f'export PATH={shlex.quote(str(programs))}:"$PATH"',
            *(f"export {name}={shlex.quote(value)}" for name, value in exported.items()),
            "unset VAST_API_KEY_FILE",
        ]
        self.env_file.write_bytes(os.fsencode("\n".join(lines) + "\n"))
        kubeconfig.hardlink_to(self.plane.kubeconfig)


@contextmanager
def _claimed(directory: Path) -> Iterator[None]:
    ours = [directory / name for name in (_KUBECONFIG, _ENV, _STATE)]
    directory.mkdir(parents=True, exist_ok=True)
    if not (directory / _LOCK).exists() and (taken := list(filter(os.path.lexists, ours))):
        raise SandboxError(f"{taken[0]} exists, and no demo made it. Choose another --dir.")
    with (directory / _LOCK).open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise SandboxError(
                f"a demo is running in {directory}. End it, or choose another --dir."
            ) from None
        (directory / _KUBECONFIG).unlink(missing_ok=True)
        (directory / _ENV).unlink(missing_ok=True)
        shutil.rmtree(directory / _STATE, ignore_errors=True)
        yield
