"""What the gateway is told of its backends, and what it reports of them.

A backend is a cuzk daemon: on a rental in mode Cuzk, or on one of the user's own machines. The
report holds only what the gateway saw itself. Durations are ages by its own clock.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from pydantic import Field

from provingfleet.api.base import Model, Name
from provingfleet.api.curio import MARKET, POREP, SNAP, Sector
from provingfleet.api.fleet_spec import Proof, Proofs
from provingfleet.api.worker import SshTarget

GRPC_PORT, HTTP_PORT = 9820, 9821
KEY_SECRET = "provingfleet-gateway-ssh"
PROOF_BYTES = {Proof.POREP: 1920, Proof.SNAP: 3072}
SECTOR_BYTES = 32 * 2**30


def tasks_of(proofs: Iterable[Proof]) -> tuple[str, ...]:
    """Curio's task types that ask for these proofs. The market's asks for either kind."""
    return (*({Proof.POREP: POREP, Proof.SNAP: SNAP}[each] for each in proofs), MARKET)


class OwnBackend(Model):
    """A cuzk daemon of the user's: an entry of the chart's `gateway.backends`."""

    name: Name
    address: str = Field(max_length=260, pattern=r"^\S+:\d{1,5}$")
    proofs: Proofs = [Proof.POREP]
    proofs_per_hour: float | None = Field(default=None, gt=0, le=10_000)
    """What it counts for until the gateway has measured it."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Backend:
    """A daemon that the gateway may call. A rental's has `ssh`, and the user's own `address`."""

    name: str
    """A rental's is `curio_name` of its id."""
    proofs: tuple[Proof, ...]
    vast_id: int | None = None
    fleet: str | None = None
    ssh: SshTarget | None = None
    address: str | None = None
    cordoned: bool = False
    """It gets no more work, and finishes what it has."""
    proofs_per_hour: float | None = None
    """The rate to expect until the gateway has measured one."""


@dataclass(frozen=True, slots=True)
class Roster:
    backends: tuple[Backend, ...] = ()
    served: frozenset[Proof] = frozenset()
    """The kinds that a fleet or a backend serves. A call for one is held, also with no backend."""


class ReturnedRequest(Model):
    """A request that came again after a backend had answered it, so the proof may be wrong."""

    id: str
    """Curio's id for it."""
    age_seconds: float


class BackendReport(Model):
    """One backend. The fields that `curio.Prover` has too mean the same there."""

    name: str
    vast_id: int | None = None
    fleet: str | None = None
    proofs: list[Proof]
    live: bool
    """It answers, and is warm."""
    cordoned: bool = False
    """The gateway has seen the operator's cordon."""
    suspended: bool = False
    """The gateway itself keeps work from it, for its failures."""
    suspensions: int = 0
    """How often it has been suspended since it last passed a trial. Between two suspensions it is
    on trial, with one job at a time. It then fails too seldom for `recent_failures` to show it."""
    running: int = 0
    """The jobs on it whose result a call still waits for."""
    recent_successes: int = 0
    recent_failures: int = 0
    last_error: str = ""
    busy_proofs_per_hour: float | None = None
    stated_proofs_per_hour: float | None = None
    """For the user's own backend, the rate that the chart gives it."""
    failed_tasks: int = 0
    """Distinct requests that it failed or hung on, without those in `returned`."""
    own_failed_tasks: int = 0
    returned: list[ReturnedRequest] = []
    """Those of the last `curio.RATE_SECONDS` that point at this backend, the newest first."""
    completed: int = 0
    """Its proofs that were handed to Curio and did not return, since this process began."""
    busy_seconds: float = 0
    """How long it has had work, since this process began."""


class WorkReport(Model):
    """The calls of one of Curio's task types."""

    held: int = 0
    running: int = 0
    oldest_wait_seconds: float = 0
    done_per_hour: float = 0
    """Over the last `curio.FLOW_SECONDS`."""
    failing_sectors: list[Sector] = []
    """Sectors whose proof failed on several machines of late, and has not succeeded since."""


class GatewayReport(Model):
    process: str
    """Differs for each start of a gateway. The sums of a backend count from that start."""
    uptime_seconds: float
    draining: bool = False
    backends: list[BackendReport] = []
    work: dict[str, WorkReport] = {}
    """By task type, as `tasks_of` names them."""
