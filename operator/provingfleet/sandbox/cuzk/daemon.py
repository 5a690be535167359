"""How a cuzk daemon behaves, without a socket. It also runs in virtual time."""

import asyncio
from collections import Counter
from enum import StrEnum

from provingfleet.clients.cuzk.protocol import (
    CuzkError,
    DaemonStatus,
    ProofRequest,
    ProofResult,
    UnknownJobError,
)
from provingfleet.sandbox.proofs import proof_of

FAILURE = "GPU prove failed: CUDA error: an illegal memory access was encountered"
_SPOILT = "partition 0 already inserted"
_FLOOD_BYTES = 16 * 2**20


class Fault(StrEnum):
    FAIL = "fail"
    """Each job fails."""
    HANG = "hang"
    """It takes jobs, and finishes none."""
    RUBBISH = "rubbish"
    """It answers at once, with a wrong proof of the right shape."""
    SHORT = "short"
    """Its proofs lack a partition."""
    FLOOD = "flood"
    """Its proofs are megabytes long."""


def true_proof(request: ProofRequest) -> bytes:
    """What an honest stand-in answers. It follows from the request, so a caller can verify it."""
    return proof_of(request.proof, request.digest)


class StandInCuzk:
    """A `Cuzk` that proves one job at a time, in the order of arrival.

    `precompute_seconds` is how long the circuit's precomputation takes. Each job that arrives
    before one has finished starts another, and they share the machine.
    """

    def __init__(
        self,
        proofs_per_hour: float = 3_600_000,
        *,
        fault: Fault | None = None,
        precompute_seconds: float = 0,
    ) -> None:
        self.proofs_per_hour = proofs_per_hour
        self.fault = fault
        self.submitted = Counter[str]()
        """How often each job id has arrived, over all restarts."""
        self.precomputations = 0
        self.working = asyncio.Event()
        """Clear it to keep jobs from finishing."""
        self.working.set()
        self._precompute_seconds = precompute_seconds
        self._tasks: set[asyncio.Task[None]] = set()
        self._jobs: dict[str, asyncio.Future[ProofResult | None]] = {}
        self.restart()

    @property
    def busy(self) -> bool:
        return self._gpu.locked()

    def restart(self) -> None:
        """Lose every job and result, and the precomputation."""
        for task in self._tasks:
            task.cancel()
        for job in self._jobs.values():
            if not job.done():
                job.set_result(None)
        self._jobs = {}
        self._gpu = asyncio.Lock()
        self._completed = 0
        self._started = asyncio.get_running_loop().time()
        self.precomputed = not self._precompute_seconds

    async def status(self) -> DaemonStatus:
        uptime = asyncio.get_running_loop().time() - self._started
        return DaemonStatus(uptime_seconds=int(uptime), completed=self._completed)

    async def submit(self, job_id: str, request: ProofRequest) -> None:
        self.submitted[job_id] += 1
        earlier = self._jobs.get(job_id)
        if earlier and not earlier.done():
            earlier.set_result(ProofResult(error=_SPOILT))
        job = self._jobs[job_id] = asyncio.get_running_loop().create_future()
        self.precomputations += not self.precomputed
        lie = self.fault == Fault.RUBBISH
        proof = proof_of(request.proof, job_id) if lie else true_proof(request)
        work = self._prove(job, proof, precompute=not self.precomputed)
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)

    async def result(self, job_id: str) -> ProofResult:
        if job_id not in self._jobs:
            raise UnknownJobError(f"job not found: {job_id}")
        # A job runs on when its caller has left.
        if (result := await asyncio.shield(self._jobs[job_id])) is None:
            raise CuzkError("the daemon restarted")
        return result

    async def aclose(self) -> None:
        """A caller's leaving changes nothing."""

    async def _prove(
        self, job: asyncio.Future[ProofResult | None], proof: bytes, *, precompute: bool
    ) -> None:
        if self.fault == Fault.HANG:
            return
        if self.fault != Fault.RUBBISH:
            async with self._gpu:
                seconds = 3600 / self.proofs_per_hour + precompute * self._precompute_seconds
                await asyncio.sleep(seconds)
                await self.working.wait()
                self.precomputed = True
        if not job.done():
            self._completed += self.fault != Fault.FAIL
            job.set_result(self._outcome(proof))

    def _outcome(self, proof: bytes) -> ProofResult:
        match self.fault:
            case Fault.FAIL:
                return ProofResult(error=FAILURE)
            case Fault.SHORT:
                return ProofResult(proof[:-192])
            case Fault.FLOOD:
                return ProofResult(bytes(_FLOOD_BYTES))
        return ProofResult(proof)
