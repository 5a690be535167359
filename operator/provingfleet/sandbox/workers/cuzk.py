"""A simulated cuzk daemon. It proves one job after another, and forgets them when it restarts."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import StrEnum

from provingfleet.api.fleet_spec import Proof
from provingfleet.clients.cuzk.protocol import (
    CuzkError,
    DaemonStatus,
    ProofRequest,
    ProofResult,
    UnknownJobError,
)
from provingfleet.sandbox.proofs import UNPROVABLE, UNREADABLE, proof_of

INPUT_GB = {Proof.POREP: 0.051, Proof.SNAP: 0.012}
SLOWDOWN = 20
_AT_ONCE_SECONDS = 2
# Too fast for any GPU, and slow enough to pass for one.
_RUBBISH_SECONDS = 15
_HEAD_BYTES = 2048
_GPU_ERROR = "GPU prove start failed: an illegal memory access was encountered"


class CuzkFault(StrEnum):
    """Each lasts until `heal`, unless it says what else ends it."""

    HANGS = "Hangs"
    """It takes jobs and tells its status, and finishes nothing. A restart ends it."""
    FROZEN = "Frozen"
    """Its port is open, and no call is answered. A restart ends it."""
    SLOW = "Slow"
    """Each proof takes `SLOWDOWN` times as long."""
    FAILS = "Fails"
    """Every job fails within seconds, with `line` as the error."""
    RUBBISH = "Rubbish"
    """Every job ends in `_RUBBISH_SECONDS`, with a proof that has the right shape and is wrong."""
    WRONG = "Wrong"
    """The same wrong proofs, at its usual rate."""
    MALFORMED = "Malformed"
    """Every job ends within seconds, with bytes that are no proof."""


_STUCK = frozenset({CuzkFault.HANGS, CuzkFault.FROZEN})
_HASTY = frozenset({CuzkFault.FAILS, CuzkFault.MALFORMED})


@dataclass(slots=True, eq=False)
class _Job:
    kind: Proof
    proof: bytes
    error: str
    hasty: bool
    result: ProofResult | None = None
    waiters: list[asyncio.Future[None]] = field(default_factory=list)


class SimulatedCuzk:
    """Call it from the event loop. Its calls raise `CuzkError` while it is not running."""

    def __init__(
        self, proofs_per_hour: float, on_input: Callable[[float], None] = lambda gb: None
    ) -> None:
        self.proofs_per_hour = proofs_per_hour
        self.proofs: tuple[Proof, ...] = ()
        """The kinds whose parameters it has."""
        self.faults: dict[CuzkFault, str] = {}
        self.connection = 0
        """Goes up whenever the connections to it break."""
        # What really happened, in all its lives.
        self.submitted = self.proved = self.repeated_ids = 0
        self._busy_seconds = 0.0
        self._on_input = on_input
        self._started: float | None = None
        self.completed = 0
        self._jobs: dict[str, _Job] = {}
        self._queue: deque[_Job] = deque()
        self._timer: asyncio.TimerHandle | None = None
        self._began = 0.0
        self._warmed = False
        self._frozen: list[asyncio.Future[None]] = []

    @property
    def running(self) -> bool:
        return self._started is not None

    @property
    def sound(self) -> bool:
        return self.running and not self.faults

    @property
    def working(self) -> bool:
        return self._timer is not None

    @property
    def pending(self) -> int:
        """The jobs that it has not finished, abandoned ones too."""
        return len(self._queue)

    @property
    def busy_seconds(self) -> float:
        return self._busy_seconds + (_now() - self._began if self._timer else 0)

    # What befalls it

    def start(self, proofs: Iterable[Proof], *, warmed: bool = False) -> None:
        """A worker warms its daemon with a sample proof, which only PoRep has."""
        self.stop()
        self.proofs, self._started = tuple(proofs), _now()
        self._warmed = warmed and Proof.POREP in self.proofs
        self.completed = int(self._warmed)

    def stop(self) -> None:
        if self.running:
            self._pause()
            self.break_tunnel()
            self.faults = {k: line for k, line in self.faults.items() if k not in _STUCK}
            self._started, self._jobs, self._queue = None, {}, deque()

    def restart(self) -> None:
        """So quickly that its worker's phase does not show it. It is cold for one proof's time."""
        if self.running:
            self.start(self.proofs, warmed=self._warmed)
            self.completed = 0
            if self._warmed:
                self._queue.append(_Job(Proof.POREP, b"sample", "", hasty=False))
                self._work()

    def break_tunnel(self) -> None:
        """Every call that is under way fails. The jobs run on."""
        self.connection += 1
        for waiters in (self._frozen, *(job.waiters for job in self._queue)):
            _wake(waiters)

    def inject(self, fault: CuzkFault, line: str = "") -> None:
        self.faults[fault] = line
        self._pause()
        self._work()

    def heal(self) -> None:
        if self.faults:
            self.faults.clear()
            _wake(self._frozen)
            self._pause()
            self._work()

    # Its calls

    async def status(self) -> DaemonStatus:
        await self._answer()
        uptime = int(_now() - (self._started or 0))
        return DaemonStatus(uptime_seconds=uptime, completed=self.completed)

    async def submit(self, job_id: str, request: ProofRequest) -> None:
        await self._answer()
        job = self._job(request, (await request.body.read())[:_HEAD_BYTES])
        await self._answer()
        self.submitted += 1
        self._on_input(INPUT_GB[request.proof])
        if (first := self._jobs.get(job_id)) and first.result is None:
            self.repeated_ids += 1
            first.error = job.error = "synthesis task panicked: partition already inserted"
        self._jobs[job_id] = job
        self._queue.append(job)
        self._work()

    async def result(self, job_id: str) -> ProofResult:
        await self._answer()
        job = self._jobs.get(job_id)
        if job is None:
            raise UnknownJobError(f"job {job_id} not found")
        while job.result is None:
            await self._wait(job.waiters)
        return job.result

    async def _answer(self) -> None:
        while self.running and CuzkFault.FROZEN in self.faults:
            await self._wait(self._frozen)
        if not self.running:
            raise CuzkError("connection refused")

    async def _wait(self, waiters: list[asyncio.Future[None]]) -> None:
        connection, woken = self.connection, asyncio.get_running_loop().create_future()
        waiters.append(woken)
        try:
            await woken
        finally:
            waiters.remove(woken)
        if connection != self.connection:
            raise CuzkError("connection reset by peer")

    def _job(self, request: ProofRequest, head: bytes) -> _Job:
        kind = request.proof
        if kind not in self.proofs:
            return _Job(kind, b"", f"SRS param file not found for {kind}", hasty=True)
        for mark in (UNREADABLE, UNPROVABLE):
            if mark in head:
                error = head.partition(mark)[2].partition(b"\n")[0].decode(errors="replace")
                return _Job(kind, b"", error or "self-check FAILED", hasty=mark == UNREADABLE)
        return _Job(kind, proof_of(kind, request.digest), "", hasty=False)

    def _work(self) -> None:
        if self._timer or not self._queue or _STUCK.intersection(self.faults):
            return
        seconds = 3600 / self.proofs_per_hour * (SLOWDOWN if CuzkFault.SLOW in self.faults else 1)
        if self._queue[0].hasty or _HASTY.intersection(self.faults):
            seconds = min(seconds, _AT_ONCE_SECONDS)
        elif CuzkFault.RUBBISH in self.faults:
            seconds = min(seconds, _RUBBISH_SECONDS)
        self._began = _now()
        self._timer = asyncio.get_running_loop().call_later(seconds, self._finish)

    def _pause(self) -> None:
        if self._timer:
            self._busy_seconds = self.busy_seconds
            self._timer.cancel()
            self._timer = None

    def _finish(self) -> None:
        self._pause()
        job = self._queue.popleft()
        job.result = self._outcome(job)
        self.completed += job.result.proof is not None
        self.proved += job.result.proof == job.proof
        _wake(job.waiters)
        self._work()

    def _outcome(self, job: _Job) -> ProofResult:
        if CuzkFault.FAILS in self.faults:
            return ProofResult(error=self.faults[CuzkFault.FAILS] or _GPU_ERROR)
        if CuzkFault.MALFORMED in self.faults:
            return ProofResult(b"no proof")
        if CuzkFault.RUBBISH in self.faults or CuzkFault.WRONG in self.faults:
            return ProofResult(proof_of(job.kind, f"{self.completed} {job.proof[:16].hex()}"))
        return ProofResult(error=job.error) if job.error else ProofResult(job.proof)


def _wake(waiters: Iterable[asyncio.Future[None]]) -> None:
    for each in waiters:
        if not each.done():
            each.set_result(None)


def _now() -> float:
    return asyncio.get_running_loop().time()
