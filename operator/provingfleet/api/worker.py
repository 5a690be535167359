"""What passes between the operator and a worker over SSH."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from provingfleet.api.fleet_spec import Proof, Tunnel, WorkerMode, WorkerSpec
from provingfleet.api.vast import Endpoint

PARAMETERS_GB = 135 * 2**30 / 1e9
"""What each launch downloads in mode Curio, which fetches the parameters of every proof."""
PROOF_PARAMETERS_GIB = {Proof.POREP: 44, Proof.SNAP: 33}
SSH_SECRET, SSH_SECRET_KEY = "provingfleet-ssh", "ssh-privatekey"
"""Where the operator keeps the key that it logs in with, in its own namespace."""
CUZK_PORT = 9820
"""Where cuzk listens on a rental's loopback."""
STOPPING_ITSELF = "stopping this rental: no operator and no work"
"""What a worker writes to its container's log before it asks vast.ai to stop it."""
UNKNOWN_MODE_STATUS = 86
"""A script from before mode Cuzk, if it is given that mode, reports this as `preStart`'s status."""


def parameters_gb(worker: WorkerSpec) -> float:
    """What each launch downloads."""
    if worker.mode == WorkerMode.CURIO:
        return PARAMETERS_GB
    return sum(PROOF_PARAMETERS_GIB[each] for each in worker.proofs) * 2**30 / 1e9


class WorkerPhase(StrEnum):
    WAITING = "Waiting"
    """The worker waits for its configuration."""
    CONNECTING = "Connecting"
    """Opening the tunnel, and waiting for the cluster and its storage. Curio is not running."""
    FETCHING = "Fetching"
    BENCHMARKING = "Benchmarking"
    STARTING = "Starting"
    """cuzk is coming up and being warmed, for the first time or again. Curio is not running."""
    RUNNING = "Running"
    FAILED = "Failed"


@dataclass(frozen=True, slots=True, kw_only=True)
class WorkerReport:
    """The worker's phase file. It gives ages, not times, since a host's clock may be wrong."""

    phase: WorkerPhase
    progress: float | None = None
    """From 0 to 1."""
    seconds_since_progress: float = 0
    proofs_per_hour: float | None = None
    """The benchmark's result."""
    crashes: int = 0
    """Exits of cuzk or Curio that nobody asked for, since the worker last started."""
    error: str = ""
    config_digest: str = ""
    """Identifies the configuration that it holds; empty before the first."""


@dataclass(frozen=True, slots=True, kw_only=True)
class WorkerConfig:
    """All that a worker is told."""

    vast_id: int
    env: Mapping[str, str] = field(repr=False)
    layers: tuple[str, ...] = ()
    tunnel: Tunnel | None = None
    tunnel_key: str | None = field(default=None, repr=False)
    pre_start: str | None = field(default=None, repr=False)
    ram_mb: int = 0
    """The rental's share of RAM, which its cgroup may exceed. 0 if vast.ai does not say."""
    cores: int = 0
    """The rental's share of vCPUs. 0 if vast.ai does not say."""
    tasks: tuple[str, ...] = ()
    """`demand.curio.tasks`: empty if the fleet does not name them."""
    mode: WorkerMode = WorkerMode.CURIO
    proofs: tuple[Proof, ...] = ()
    """In mode Cuzk, the kinds whose parameters it fetches."""
    gateway_key: str = ""
    """In mode Cuzk, the public SSH key that may open cuzk's port, and do nothing else."""


@dataclass(frozen=True, slots=True)
class SshTarget:
    endpoints: tuple[Endpoint, ...]
    """Tried in order."""
    host_key: str | None
    """The pinned key; None at first contact."""


def curio_name(vast_id: int) -> str:
    """The worker's `machine_name` in Curio."""
    return f"vast-{vast_id}"


def curio_address(vast_id: int) -> str:
    """The worker's `host_and_port`. Workers with equal ones would share a row and its tasks."""
    rest, low = divmod(vast_id, 250)
    rest, middle = divmod(rest, 250)
    rest, high = divmod(rest, 250)
    return f"127.{high + 1}.{middle}.{low + 1}:{12300 + rest}"
