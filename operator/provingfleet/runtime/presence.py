"""A process's name, and proof to its successor on the same machine that it has died.

Each process locks a file of its own, and the kernel drops the lock however the process ends. So a
restart after a crash need not wait for the Lease to run out.
"""

import fcntl
import hashlib
import secrets
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Presence:
    identity: str

    def has_died(self, identity: str) -> bool:
        """False unless that process ran here and surely runs no more."""
        path = _lock_path(identity)
        try:
            with path.open() as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            path.unlink(missing_ok=True)
        except OSError:
            return False
        return True


@contextmanager
def present() -> Iterator[Presence]:
    identity = f"{socket.gethostname()}_{secrets.token_hex(8)}"
    path = _lock_path(identity)
    with path.open("x") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        try:
            yield Presence(identity)
        finally:
            path.unlink(missing_ok=True)


def _lock_path(identity: str) -> Path:
    digest = hashlib.sha256(identity.encode()).hexdigest()[:32]
    return Path(tempfile.gettempdir(), f"provingfleet-{digest}.lock")
