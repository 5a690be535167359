"""What a simulated worker runs on, and what can go wrong with it."""

from dataclasses import dataclass
from enum import StrEnum


class Fault(StrEnum):
    """Each lasts until `heal`, unless it says what else ends it."""

    OUT_OF_MEMORY = "OutOfMemory"
    DISK_FULL = "DiskFull"
    BROKEN_IMAGE = "BrokenImage"
    """The script runs, and Curio's binary does not."""
    MISSING_SCRIPT = "MissingScript"
    """The image has no `provingfleet-worker`."""
    GPU_LOST = "GpuLost"
    STALLED_FETCH = "StalledFetch"
    CUZK_CRASH = "CuzkCrash"
    """A restart ends it."""
    ZOMBIE_CURIO = "ZombieCurio"
    """The process is up and does nothing. A restart ends it. In mode Cuzk, cuzk hangs."""
    CLUSTER_UNREACHABLE = "ClusterUnreachable"
    """From this rental alone."""
    STORAGE_UNREACHABLE = "StorageUnreachable"
    """The database answers, and one storage URL does not."""
    DATABASE_REFUSED = "DatabaseRefused"
    """The database answers, and refuses the login."""
    NO_SSH = "NoSsh"
    NO_SSHD = "NoSshd"
    """vast.ai failed to install sshd, and says so in the container's log."""
    DIRECT_PORT_DEAD = "DirectPortDead"
    """The proxy still works."""
    KEYS_DROPPED = "KeysDropped"
    """vast.ai rewrote `authorized_keys`. Attaching a key ends it."""
    HANG = "Hang"
    """Logins work, and commands never answer."""
    FLOOD = "Flood"
    """Each reply goes on for a gigabyte."""
    GARBAGE = "Garbage"
    """Binary and terminal escapes, in the logs and around the reply."""
    CHANGED_HOST_KEY = "ChangedHostKey"
    LEAKED_SECRET = "LeakedSecret"
    """Its variables and its tunnel key are echoed in a log."""
    LOG_LINE = "LogLine"
    """The `line` given to `inject` appears in cuzk's log."""
    CURIO_EXITS = "CurioExits"
    """Curio exits as it starts, with `line` as its error."""
    CLAIMS_TO_START = "ClaimsToStart"
    """It proves nothing, and always reports progress in the phase that `line` names, or else in
    Starting. No restart or reboot ends it."""
    GPU_UNREADABLE = "GpuUnreadable"
    """nvidia-smi prints `line`. The worker stays Running, and its tasks fare as they did."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Host:
    gpu_name: str = "RTX 4090"
    ram_gib: float = 256
    proofs_per_hour: float = 50
    """The benchmark's result."""
    connect_seconds: float = 10
    fetch_seconds: float = 40 * 60
    """For the parameters of every proof. Mode Cuzk takes its share of that."""
    benchmark_seconds: float = 30 * 60
    """The warm-up is part of it."""
    start_seconds: float = 90
    """Of a cuzk that the benchmark has warmed. Any other start repeats the warm-up."""
    fault: Fault | None = None
    """Strikes during startup, at the step where it would show."""
