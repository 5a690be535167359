"""What the gateway needs of one cuzk daemon."""

from dataclasses import dataclass
from typing import Protocol

from provingfleet.api.fleet_spec import Proof


class CuzkError(Exception):
    """The daemon gave no usable answer. A job that it has taken may still be running."""


class UnknownJobError(CuzkError):
    """The daemon answered that it has no such job: it never arrived, or the daemon restarted."""


class Body(Protocol):
    """A request as Curio sent it. It is tens of megabytes, so it waits on disk."""

    async def read(self) -> bytes:
        """The serialized `SubmitProofRequest`."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ProofRequest:
    id: str
    """Curio's id for it, such as `porep-1000-7`. Each attempt at a task has the same one."""
    proof: Proof
    digest: str
    """A hash of what is to be proved."""
    body: Body


@dataclass(frozen=True, slots=True)
class ProofResult:
    """How a job ended: with a proof, or else with cuzk's words."""

    proof: bytes | None = None
    error: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class DaemonStatus:
    """What a daemon says of itself. On a rental, none of it need be true."""

    uptime_seconds: int
    completed: int


class Cuzk(Protocol):
    """Each method raises `CuzkError`, and connects again if it must. The caller bounds the time."""

    async def status(self) -> DaemonStatus: ...

    async def submit(self, job_id: str, request: ProofRequest) -> None:
        """Start a job. cuzk would prove a repeated id again, and spoil the first job with it."""

    async def result(self, job_id: str) -> ProofResult:
        """Wait for a job. It may be asked again, since cuzk keeps results until it restarts."""

    async def aclose(self) -> None: ...
