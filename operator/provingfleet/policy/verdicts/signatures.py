"""What Curio, cuzk and CUDA print when they fail, and the remedy for each failure.

The rules match logs against these signatures to name the cause of a failure.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from provingfleet.api.diagnosis import Remedy
from provingfleet.api.evidence import Evidence
from provingfleet.api.text import clean
from provingfleet.policy.verdicts.conclusion import Cause, Conclusion, Line, failed

MAX_TEXT_CHARS = 64 * 1024
_QUOTES = 3


@dataclass(frozen=True, slots=True)
class Signature:
    cause: Cause
    remedy: Remedy
    summary: str
    pattern: str


# The first match wins, so a root cause is listed before the errors that follow from it. Every
# repeat in a pattern is bounded, or a host could write a log that stalls the search.
_HOST = (
    Signature(
        Cause.BAD_IMAGE,
        Remedy.REPLACE,
        "worker.image has no curio: build it with one, or set worker.mode to Cuzk.",
        r"the image is broken: it has no curio",
    ),
    Signature(Cause.BAD_IMAGE, Remedy.REPLACE, "worker.image is broken.", r"the image is broken"),
    Signature(Cause.DISK_FULL, Remedy.REPLACE, "Its disk is full.", r"[Nn]o space left on device"),
    Signature(
        Cause.OUT_OF_MEMORY,
        Remedy.REPLACE,
        "It ran out of memory.",
        r"Killed\b|(?:exit|exited|status|code):? 137\b|oom_kill [1-9]",
    ),
    Signature(
        Cause.MEMORY_BUDGET,
        Remedy.REPLACE,
        "It has too little memory for a proof.",
        r"insufficient memory budget for SRS|acquire request exceeds total budget",
    ),
    Signature(
        Cause.GPU_DRIVER,
        Remedy.REPLACE,
        "Its GPU or driver cannot run this image.",
        r"CUDA driver version is insufficient|no kernel image is available",
    ),
    Signature(
        Cause.WRONG_PROOF,
        Remedy.REPLACE,
        "It computes wrong proofs.",
        r"self-check FAILED|porep (?:proof )?failed to validate|proof check failed",
    ),
    Signature(
        Cause.WRONG_DIGEST,
        Remedy.REPLACE,
        "It downloaded wrong proof parameters twice. If others do too, check IPFS_GATEWAY.",
        r"wrong digest: \d downloads",
    ),
    Signature(
        Cause.DOWNLOAD_FAILED,
        Remedy.RESTART,
        "It cannot download the proof parameters. If no machine can, set another IPFS_GATEWAY.",
        r"the download failed: aria2c",
    ),
    Signature(
        Cause.PARAMETERS,
        Remedy.RESTART,
        "Its proof parameters are missing or damaged.",
        r"SRS param file not found|checksum mismatch in param file"
        r"|fetching proof parameters:|failed to fetch params",
    ),
    Signature(
        Cause.GPU_FAULT,
        Remedy.REBOOT,
        "Its GPU fails.",
        r"partition GPU proving failed|GPU prove (?:start|finish) failed|GPU proving task panicked"
        r"|nvidia-smi not available|panicked at|cudaGetLastError\(\)@|out of memory"
        r"|illegal memory access|no CUDA-capable device|Failed to initialize NVML"
        r"|nvidia-smi failed|NVIDIA-SMI has failed|No devices were found",
    ),
)
PINNED = Signature(
    Cause.PINNED_MEMORY,
    Remedy.REBOOT,
    "It cannot pin memory for the GPU.",
    r"cudaHostAlloc failed|pinned pool checkout FAILED",
)
CLUSTER = (
    Signature(
        Cause.INDEX_UNREACHABLE,
        Remedy.RESTART,
        "It cannot reach Curio's index store.",
        r"failed to start index store|creating cassandra session",
    ),
    Signature(
        Cause.CHAIN_UNREACHABLE,
        Remedy.RESTART,
        "It cannot use the chain node.",
        r"failed to establish connection with all chain nodes|could not get API info"
        r"|Network mismatch for node",
    ),
    Signature(
        Cause.DATABASE_UNREACHABLE,
        Remedy.RESTART,
        "It cannot reach Curio's database.",
        r"Cannot keepalive|failed to check node flags|Could not record completion \(retrying\)"
        r"|Cannot determine ownership|Unable to connect to database|redacted db error"
        r"|failed to connect to .{0,200}database=",
    ),
    Signature(
        Cause.INPUT_UNREACHABLE,
        Remedy.RESTART,
        "It cannot get its input from the storage nodes.",
        r"failed to generate vanilla proof|read snap vanilla proof|failed to get proof",
    ),
)
# cuzk reports input that it cannot read and parameters that it cannot load under one heading.
_UNREADABLE = (
    Signature(
        Cause.BAD_INPUT,
        Remedy.RESTART,
        "cuzk cannot prove what it is sent, such as a sector that is not of 32 GiB.",
        r"failed to parse C1 output|failed to decode base64 Phase1Output"
        r"|failed to deserialize SealCommitPhase1Output|supports only 32 GiB",
    ),
    Signature(
        Cause.PARAMETERS,
        Remedy.RESTART,
        "Its proof parameters are missing or damaged.",
        r"C1 parse/SRS load failed",
    ),
)
_NO_SSHD = Signature(
    Cause.NO_SSHD,
    Remedy.REPLACE,
    "It has no sshd: worker.image lacks one, and vast.ai could not install it on this host.",
    r"sshd: No such file",
)
ROOTS = (*_HOST, *_UNREADABLE, *CLUSTER)
CUZK_CALLS = (
    Signature(
        Cause.CUZK_STUCK,
        Remedy.RESTART,
        "cuzk takes proofs and does not finish them.",
        r"cuzk Prove RPC:.{0,200}DeadlineExceeded|cuzk stopped answering",
    ),
    Signature(
        Cause.CUZK_DOWN,
        Remedy.RESTART,
        "cuzk does not answer.",
        r"cuzk Prove RPC:.{0,200}(?:Unavailable|connection refused)",
    ),
)
SYMPTOMS = (
    *CUZK_CALLS,
    PINNED,
    Signature(
        Cause.CURIO_EXITED,
        Remedy.RESTART,
        "Curio exits with an error.",
        r"(?m)^ERROR: |ffi self test failed",
    ),
    Signature(
        Cause.TASKS_FAILING,
        Remedy.RESTART,
        "Its tasks fail.",
        r"cuzk proof failed:|Do\(\) returned error",
    ),
)
HARMLESS = re.compile(
    r"aria2c fetch failed|\(non-fatal\)|params not ready, not scheduling|Work not accepted for"
    r"|failed to connect to peer|evicted for memory pressure"
)
# These lines mark a good proof. cuzk does not check a Snap proof, which ends with the second of
# them. A PoRep proof that fails its check logs that later, so its failure is still seen.
_SUCCESSES = ("self-check PASSED", "all partitions complete, proof assembled", " proof received")


def tail(text: str) -> str:
    """The cleaned end of a text. A split first line is dropped, as it may hold half a secret."""
    if len(text) >= MAX_TEXT_CHARS:
        text = text[-MAX_TEXT_CHARS:].partition("\n")[2]
    return clean(text.replace("\r", "\n"))


def unresolved(log: str) -> str:
    """What a log says after its last good proof, less the errors that are harmless."""
    last = max(log.rfind(success) for success in _SUCCESSES)
    lines = log[max(last, 0) :].split("\n")
    return "\n".join(line for line in lines if not HARMLESS.search(line))


def recognise(texts: Mapping[str, str], signatures: Iterable[Signature]) -> Conclusion | None:
    """Conclude from the first signature that any text matches, and quote its last matches."""
    for signature in signatures:
        search = re.compile(signature.pattern).search
        lines: list[Line] = [
            (source, line)
            for source, text in texts.items()
            if search(text)
            for line in [line for line in text.split("\n") if search(line)][-_QUOTES:]
        ]
        if lines:
            return failed(signature.cause, signature.remedy, signature.summary, *lines)
    return None


def in_container_log(evidence: Evidence, at_least: Remedy | None) -> Conclusion | None:
    """Name the cause from vast.ai's container log, for a rental that does not answer SSH.

    A restart needs SSH, so the remedy is at least a reboot.
    """
    found = recognise({"vast-logs": unresolved(tail(evidence.vast_logs))}, (_NO_SSHD, *_HOST))
    if found is None or found.cause is None:
        return None
    remedy = Remedy.REPLACE if Remedy.REPLACE in (found.remedy, at_least) else Remedy.REBOOT
    return failed(found.cause, remedy, found.summary, *found.quotes)
