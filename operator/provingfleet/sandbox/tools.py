"""The real programs that the sandbox runs: from PATH, or from conda-forge through a cache."""

import fcntl
import hashlib
import importlib.util
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from provingfleet.sandbox.processes import SandboxError


@dataclass(frozen=True)
class _Group:
    """Programs that must be of one version, and so come from one place."""

    name: str
    programs: tuple[str, ...]
    packages: tuple[str, ...]


_GROUPS = (
    _Group("etcd", ("etcd",), ("etcd >=3.4,<3.7",)),
    _Group(
        "kubernetes",
        ("kube-apiserver", "kube-controller-manager", "kubectl"),
        ("kubernetes-server 1.34.*", "kubernetes-client 1.34.*"),
    ),
    _Group("helm", ("helm",), ("kubernetes-helm 4.2.*",)),
    _Group("postgresql", ("postgres", "initdb"), ("postgresql 18.*",)),
    _Group("openssh", ("sshd", "ssh", "ssh-keygen"), ("openssh 10.*",)),
    _Group("aria2", ("aria2c",), ("aria2 1.37.*",)),
    _Group("shellcheck", ("shellcheck",), ("shellcheck 0.11.*",)),
    _Group("actionlint", ("actionlint",), ("actionlint 1.7.*",)),
    _Group("prometheus", ("prometheus",), ("prometheus >=2.34,<4",)),
    _Group("grpcurl", ("grpcurl",), ("grpcurl 1.*",)),
    _Group("nss_wrapper", ("nss_wrapper.pl",), ("nss_wrapper",)),
)
_GROUP_OF = {program: group for group in _GROUPS for program in group.programs}
CONTROL_PLANE = ("etcd", "kube-apiserver", "kube-controller-manager", "kubectl", "helm")


def ensure_tools(*names: str) -> dict[str, Path]:
    """The paths of the named programs (by default the control plane's), installed if need be."""
    paths = {}
    for name in names or CONTROL_PLANE:
        if name not in _GROUP_OF:
            raise SandboxError(f"unknown tool {name!r}: choose from {', '.join(_GROUP_OF)}")
        group = _GROUP_OF[name]
        paths[name] = (_find(group, None) or _installed(group))[name]
    return paths


def cache_directory() -> Path:
    if chosen := os.environ.get("PROVINGFLEET_CACHE"):
        return Path(chosen).absolute()
    if os.geteuid() == 0:
        # PostgreSQL refuses to run as root, and no other user can read root's home.
        return Path("/var/cache/provingfleet")
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "provingfleet"


def _find(group: _Group, search_path: str | None) -> dict[str, Path]:
    """All of the group's programs, or none."""
    found = {
        program: Path(path).absolute()
        for program in group.programs
        if (path := shutil.which(program, path=search_path))
    }
    return found if len(found) == len(group.programs) else {}


def _installed(group: _Group) -> dict[str, Path]:
    digest = hashlib.sha256(" ".join(group.packages).encode()).hexdigest()[:8]
    prefix = cache_directory() / f"{group.name}-{digest}"
    complete = prefix / ".complete"
    if not complete.exists():
        try:
            _install(group, prefix, complete)
        except OSError as error:
            raise SandboxError(
                f"cannot install {group.name}: {error}."
                " Set PROVINGFLEET_CACHE to a directory that you can write."
            ) from error
    found = _find(group, f"{prefix}/bin:{prefix}/sbin")
    if not found:
        raise SandboxError(f"{prefix} lacks one of {', '.join(group.programs)}: delete it")
    return found


def _install(group: _Group, prefix: Path, complete: Path) -> None:
    by_hand = f"or put {', '.join(group.programs)} on PATH"
    if importlib.util.find_spec("rattler") is None:
        raise SandboxError(f"install the extra provingfleet[sandbox], {by_hand}")
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with prefix.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if complete.exists():
            return
        # Packages bake their prefix in, so they cannot be installed aside and then renamed.
        shutil.rmtree(prefix, ignore_errors=True)
        print(f"Installing {group.name} from conda-forge into {prefix}", file=sys.stderr)
        # A process of its own frees the solver's memory, and works from inside an event loop.
        # It shares the lock, so that one which outlives us still keeps the next install out.
        done = subprocess.run(
            [sys.executable, "-m", "provingfleet.sandbox.conda", prefix, *group.packages],
            pass_fds=[lock.fileno()],
            umask=0o022,
        )
        if done.returncode != 0:
            raise SandboxError(f"could not install {group.name}: check the network, {by_hand}")
        complete.touch()
