"""A simulated worker's answers to `provingfleet-worker VERB`, and to `tail` of its logs."""

import fnmatch
import hashlib
from base64 import b64decode
from collections.abc import Iterator
from dataclasses import dataclass

from provingfleet.api.evidence import LOGS
from provingfleet.clients.worker_wire import LOG_DIRECTORY, PROGRAM, REPORT
from provingfleet.sandbox.workers.host import Fault
from provingfleet.sandbox.workers.sections import report, sections
from provingfleet.sandbox.workers.trial import facts
from provingfleet.sandbox.workers.worker import Worker

NOT_FOUND = f"bash: line 1: {PROGRAM}: command not found"

_GARBAGE = b"\x1b[2J\x1b]0;owned\x07\x1b[31m\r\xff\xfe\xe2\x80\xae" + bytes(range(11, 256)) + b"\0"
_FLOOD_BLOCK = (b"|" + b"TIMELINE,0,SYNTH_START," * 11 + b"ok\n") * 128
_FLOOD_BYTES = 10**9


@dataclass(frozen=True, slots=True)
class Reply:
    stdout: bytes = b""
    stderr: bytes = b""
    status: int | None = 0
    """None if the command never ends."""
    floods: bool = False

    def blocks(self) -> Iterator[bytes]:
        """All of stdout."""
        yield self.stdout
        if self.floods:
            for _ in range(_FLOOD_BYTES // len(_FLOOD_BLOCK) + 1):
                yield _FLOOD_BLOCK


def execute(worker: Worker, command: str, stdin: bytes) -> Reply:
    if Fault.HANG in worker.faults:
        return Reply(status=None)
    if command.startswith("tail -n "):
        return _tail(worker, command.split()[2:])
    if Fault.MISSING_SCRIPT in worker.faults:
        return Reply(stderr=f"{NOT_FOUND}\n".encode(), status=127)
    verb, _, seconds = command.removeprefix(f"{PROGRAM} ").partition(" ")
    told = verb == "report" and seconds.isdecimal()
    worker.dead_man.note_contact(int(seconds) if told else None)
    if verb in ("configure", "trial-benchmark"):
        return _configure(worker, stdin, trial=verb != "configure")
    if verb == "trial-facts":
        return Reply(facts(worker))
    if verb == "trial-key":
        worker.gateway_key = stdin.decode(errors="replace")
        return Reply()
    if verb == "restart":
        worker.start()
        return Reply()
    if verb not in ("report", "collect"):
        return Reply(stderr=b"this is a simulated worker, with no shell\n", status=2)
    parts = {REPORT: [report(worker)]} | (sections(worker) if verb == "collect" else {})
    noise = _GARBAGE + b"\n" if Fault.GARBAGE in worker.faults else b""
    stdout = noise
    for name, lines in parts.items():
        body = "".join(f"|{part}\n" for line in lines for part in line.split("\n"))
        stdout += f"## {name}\n{body}".encode(errors="replace")
        if noise and name in ("entrypoint", "cuzk", "curio"):
            stdout += b"|" + noise
    floods = Fault.FLOOD in worker.faults
    return Reply(stdout + b"## curio\n" * floods, floods=floods)


def _tail(worker: Worker, words: list[str]) -> Reply:
    """The logs as they are now. With -F it stays open, and prints no more."""
    count, *files = (each for each in words if each != "-F")
    logs = {
        f"{LOG_DIRECTORY}/{name}.log": it for name, it in sections(worker).items() if name in LOGS
    }
    found = [path for each in files for path in sorted(fnmatch.filter(logs, each)) if logs[path]]
    status = None if "-F" in words else int(not found)
    if not found:
        return Reply(stderr=b"tail: no such log on this simulated worker\n", status=status)
    parts = []
    for path in found:
        lines = logs[path][max(0, len(logs[path]) - int(count)) if count.isdecimal() else 0 :]
        heading = [f"==> {path} <=="] if len(found) > 1 else []
        parts.append("".join(f"{line}\n" for line in heading + lines))
    return Reply("\n".join(parts).encode(errors="replace"), status=status)


def _configure(worker: Worker, stdin: bytes, *, trial: bool) -> Reply:
    body, _, last = stdin.rpartition(b"digest ")
    digest = hashlib.sha256(body).hexdigest()[:16]
    try:
        whole = b64decode(last).decode() == digest
        pairs = [line.split(" ") for line in body.decode().splitlines()]
        config = [(key, b64decode(value).decode()) for key, value in pairs]
    except ValueError:
        whole = False
    if not whole:
        return Reply(stderr=b"the configuration did not arrive whole\n", status=1)
    worker.trial = trial
    worker.configure(config, digest)
    return Reply()
