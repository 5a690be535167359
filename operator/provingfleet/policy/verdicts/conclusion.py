"""What a rule concludes, before its quotes are redacted and cut.

It holds every `Cause`, and a constructor for each verdict that the rules return.
"""

from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum

from provingfleet.api.diagnosis import FaultDomain, Remedy, Verdict

Line = tuple[str, str]
"""A source and a line of its text."""


class Cause(StrEnum):
    UNTRACKED = "Untracked"
    STOPPED = "Stopped"
    STOPPED_ITSELF = "StoppedItself"
    INTERRUPTED = "Interrupted"
    OUT_OF_CREDIT = "OutOfCredit"
    CONTRACT_ENDED = "ContractEnded"
    RESUME_FAILED = "ResumeFailed"
    NEVER_STARTED = "NeverStarted"
    WRONG_HARDWARE = "WrongHardware"
    BAD_IMAGE = "BadImage"
    BOOT_ERROR = "BootError"
    STUCK_LOADING = "StuckLoading"
    CONTAINER_EXITED = "ContainerExited"

    OFFLINE = "Offline"
    NO_ANSWER = "NoAnswer"
    LOGIN_REFUSED = "LoginRefused"
    HOST_KEY_CHANGED = "HostKeyChanged"
    HOST_UNRESPONSIVE = "HostUnresponsive"
    NO_WORKER = "NoWorker"
    NO_SSHD = "NoSshd"

    NOT_CONFIGURED = "NotConfigured"
    STALLED = "Stalled"
    START_OVERDUE = "StartOverdue"
    CRASH_LOOP = "CrashLoop"
    WORKER_FAILED = "WorkerFailed"
    NOT_REGISTERED = "NotRegistered"
    WRONG_TASKS = "WrongTasks"
    SLOW = "Slow"
    CHECK_FAILED = "CheckFailed"

    OUT_OF_MEMORY = "OutOfMemory"
    MEMORY_BUDGET = "MemoryBudget"
    PINNED_MEMORY = "PinnedMemory"
    DISK_FULL = "DiskFull"
    GPU_DRIVER = "GpuDriver"
    GPU_FAULT = "GpuFault"
    WRONG_PROOF = "WrongProof"
    PARAMETERS = "Parameters"
    DOWNLOAD_FAILED = "DownloadFailed"
    WRONG_DIGEST = "WrongDigest"
    CUZK_DOWN = "CuzkDown"
    CUZK_STUCK = "CuzkStuck"
    CURIO_EXITED = "CurioExited"
    TASKS_FAILING = "TasksFailing"

    CLUSTER_UNREACHABLE = "ClusterUnreachable"
    DATABASE_UNREACHABLE = "DatabaseUnreachable"
    INDEX_UNREACHABLE = "IndexUnreachable"
    CHAIN_UNREACHABLE = "ChainUnreachable"
    INPUT_UNREACHABLE = "InputUnreachable"

    STORAGE_UNREACHABLE = "StorageUnreachable"
    DATABASE_REFUSED = "DatabaseRefused"
    BAD_INPUT = "BadInput"


@dataclass(frozen=True, slots=True)
class Conclusion:
    verdict: Verdict
    cause: Cause | None
    summary: str
    """The summary reaches Events and alerts, so it must hold no text that a host sent."""
    quotes: tuple[Line, ...] = ()
    remedy: Remedy | None = None
    cluster_side: bool = False
    domain: FaultDomain | None = None
    url: str = ""
    """A URL to show, redacted, after the summary. A host sent it, so its form is checked."""


def starting(summary: str, *quotes: Line) -> Conclusion:
    return Conclusion(Verdict.STARTING, None, summary, quotes)


def degraded(cause: Cause, summary: str, *quotes: Line) -> Conclusion:
    return Conclusion(Verdict.DEGRADED, cause, summary, quotes)


def inconclusive(cause: Cause, summary: str, *quotes: Line) -> Conclusion:
    return Conclusion(Verdict.INCONCLUSIVE, cause, summary, quotes)


def failed(cause: Cause, remedy: Remedy, summary: str, *quotes: Line) -> Conclusion:
    return Conclusion(Verdict.FAILED, cause, summary, quotes, remedy)


def cluster_fault(
    cause: Cause, summary: str, *quotes: Line, domain: FaultDomain = FaultDomain.CLUSTER
) -> Conclusion:
    """A failure with no remedy, since nothing that is done to the machine would help."""
    return Conclusion(Verdict.FAILED, cause, summary, quotes, cluster_side=True, domain=domain)


def minutes(span: timedelta) -> str:
    return f"{span // timedelta(minutes=1)} min"
