"""The dispatcher's contact with one daemon: whether it answers, and the jobs that it has."""

import asyncio
import logging
import math
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, Protocol

from provingfleet.api.fleet_spec import Proof
from provingfleet.api.gateway import Backend
from provingfleet.clients.cuzk.protocol import (
    Cuzk,
    CuzkError,
    DaemonStatus,
    ProofResult,
    UnknownJobError,
)
from provingfleet.gateway.calls import Call, Job, now, words
from provingfleet.gateway.observer import Move
from provingfleet.policy.dispatch import load
from provingfleet.policy.dispatch.attempts import Machine
from provingfleet.policy.dispatch.limits import DispatchLimits, doubled
from provingfleet.policy.dispatch.record import Record, Standing

log = logging.getLogger(__name__)

# A job is awaited for this many times its patience. Then its slot is free again.
_GIVE_UP = 3


class Listener(Protocol):
    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]: ...

    def dispatch(self) -> None:
        """A backend may have room."""

    def move(self, job: Job, reason: Move) -> None: ...

    def job_is_late(self, job: Job) -> None: ...

    def job_ended(self, job: Job, result: ProofResult | None) -> None:
        """With no result, the daemon does not know the job or has kept it too long."""


class Link:
    def __init__(
        self,
        backend: Backend,
        record: Record,
        connect: Callable[[Backend], Cuzk],
        listener: Listener,
        limits: DispatchLimits,
    ) -> None:
        self.backend, self.record = backend, record
        self.machine = Machine(backend.name, load.is_own(backend), record)
        self.jobs: list[Job] = []
        self.sent_at = self.lost_at = self.ended_at = -math.inf
        self.answers = False
        """It has not been out of reach for long."""
        self.warm = False
        self._connect, self._listener, self._limits = connect, listener, limits
        self._cuzk = connect(backend)
        self._in_touch = False
        """Nothing has gone wrong since its last status."""
        self._warming = False
        self._warm_for: set[Proof] = set()
        self._uptime = 0
        self._heard_at = self._paced_until = -math.inf
        self._busy_at = now()
        self._sized_for: Standing | None = None
        self._slots, self._burst = 0, 0.0
        self._nap: asyncio.Future[None] | None = None
        self._watcher = listener.spawn(self._watch())

    @property
    def live(self) -> bool:
        return self.answers and (self.warm or not self._warms_itself)

    @property
    def _warms_itself(self) -> bool:
        """A worker proves a sample, which only PoRep has. Other daemons get one job alone."""
        return not self.machine.own and Proof.POREP in self.backend.proofs

    def serves(self, proof: Proof, time: float) -> bool:
        """Whether it takes such work, and is worth waiting for when it has no room."""
        if proof not in self.backend.proofs or not self.live or self.backend.cordoned:
            return False
        clogged = any(job.late for job in self.jobs) and self.room_at(time) == math.inf
        return not clogged and time >= self.record.free_at()

    def takes(self, proof: Proof) -> bool:
        return proof in self.backend.proofs and (
            self._is_warm_for(proof) or all(job.call.request.proof != proof for job in self.jobs)
        )

    def _is_warm_for(self, proof: Proof) -> bool:
        """Each kind has its own precomputation, and a daemon's status does not tell them apart."""
        sampled = proof == Proof.POREP and self._warms_itself
        return sampled or len(self.backend.proofs) == 1 or proof in self._warm_for

    def room_at(self, time: float) -> float:
        """When it can take another job; infinity if that takes more than time."""
        if not (self._in_touch and self.live) or self.backend.cordoned:
            return math.inf
        standing = self.record.standing(time)
        if standing is not self._sized_for:  # Every backend is asked several times for each proof.
            self._sized_for, self._slots = (
                standing,
                load.slots(self.backend, standing, self._limits),
            )
            self._burst = (self._slots - 1) * load.spacing(self.backend, standing, self._limits)
        jobs = len(self.jobs)
        if jobs >= self._slots or (jobs and (self._warming or self.record.on_trial)):
            return math.inf
        return max(self.record.free_at(), self._paced_until - self._burst)

    def send(self, job_id: str, call: Call) -> None:
        time = self.sent_at = now()
        standing, limits = self.record.standing(time), self._limits
        spacing = load.spacing(self.backend, standing, limits)
        self._paced_until = max(self._paced_until, time) + spacing
        left = call.attempts.seconds_left(time)
        patience = load.patience(self.backend, standing, len(self.jobs), left, limits)
        if self._warming or not self._is_warm_for(call.request.proof):
            patience += load.WARMING_SECONDS
        job = Job(job_id, call, self, time, patience, spacing)
        self.count_busy_time()
        self.jobs.append(job)
        call.jobs.append(job)
        job.task = self._listener.spawn(self._run(job))

    def count_busy_time(self) -> None:
        time = now()
        if self.jobs and self.answers:
            self.record.busy_seconds += time - self._busy_at
        self._busy_at = time

    def note_proof(self, proof: Proof) -> None:
        self._warm_for.add(proof)
        self.warm, self._warming = True, False

    def update(self, backend: Backend) -> None:
        old, self.backend, self._sized_for = self.backend, backend, None
        if (old.ssh, old.address) != (backend.ssh, backend.address):
            self._listener.spawn(self._hang_up(self._cuzk))
            self._cuzk = self._connect(backend)
            self._in_touch = False
            self._watcher.cancel()
            self._watcher = self._listener.spawn(self._watch())
            for job in self.jobs:
                job.interrupt()

    def close(self) -> None:
        self._watcher.cancel()
        for job in list(self.jobs):
            self._forget(job)
            self._listener.move(job, Move.REMOVED)
            if job.task:
                job.task.cancel()
        self._listener.spawn(self._hang_up(self._cuzk))

    async def _hang_up(self, cuzk: Cuzk) -> None:
        with suppress(CuzkError, TimeoutError):
            await asyncio.wait_for(cuzk.aclose(), self._limits.answer_seconds)

    def _forget(self, job: Job) -> None:
        self.count_busy_time()
        self.jobs.remove(job)
        job.call.jobs.remove(job)

    async def _run(self, job: Job) -> None:
        late = asyncio.get_running_loop().call_later(job.patience, self._late, job)
        try:
            async with asyncio.timeout(_GIVE_UP * job.patience):
                result = await self._prove(job)
        except TimeoutError:
            result = None
        finally:
            late.cancel()
        if job in self.jobs:
            self._forget(job)
            if result and result.proof is None:
                self._paced_until -= job.spacing
            self._listener.job_ended(job, result)

    def _late(self, job: Job) -> None:
        if job in self.jobs:
            job.late = True
            if not job.uploading:
                job.interrupt()
            self._listener.job_is_late(job)

    async def _prove(self, job: Job) -> ProofResult | None:
        if job.call.result.done():
            return None
        try:
            async with asyncio.timeout(self._limits.upload_seconds) as job.wait:
                await self._cuzk.submit(job.id, job.call.request)
        except Exception as error:
            # The job may have arrived all the same. Asking for its result settles that.
            self._note_trouble(error)
        finally:
            job.wait, job.uploading = None, False
        errors = 0
        while True:
            try:
                async with asyncio.timeout(None) as job.wait:
                    if errors:
                        await asyncio.sleep(self._redial_wait(errors - 1))
                    result = await self._cuzk.result(job.id)
            except UnknownJobError as error:
                self._note_trouble(error)
                return None
            except Exception as error:
                if job.wait and job.wait.expired():
                    errors = 0
                else:
                    errors += 1
                    self._note_trouble(error)
            else:
                self._heard_at = now()
                return result
            finally:
                job.wait = None

    def _redial_wait(self, errors: int) -> float:
        return doubled(self._limits.redial_seconds, errors, self._limits.status_seconds)

    def _note_trouble(self, error: Exception) -> None:
        """Send it nothing more until it has given its status, since it may have restarted."""
        expected = isinstance(error, CuzkError | TimeoutError)
        level = logging.DEBUG if expected else logging.WARNING
        log.log(level, "%s: %s", self.backend.name, words(repr(error)))
        if self._in_touch:
            self._in_touch = False
            self._wake()

    def _wake(self) -> None:
        if self._nap and not self._nap.done():
            self._nap.set_result(None)

    async def _watch(self) -> None:
        loop, limits = asyncio.get_running_loop(), self._limits
        errors, failing_since = 0, math.inf
        while True:
            asked_at = now()
            try:
                async with asyncio.timeout(limits.answer_seconds):
                    status = await self._cuzk.status()
            except Exception as error:
                self._note_trouble(error)
                failing_since = min(failing_since, asked_at)
                left = failing_since + limits.lost_seconds - now()
                if left <= 0:
                    self._lose(error)
                await asyncio.sleep(min(self._redial_wait(errors), left if left > 0 else math.inf))
                errors += 1
                continue
            self._take(status, after_silence=errors > 0)
            errors, failing_since = 0, math.inf
            while (
                self._in_touch and (left := self._heard_at + limits.status_seconds - now()) > 1e-3
            ):
                self._nap = loop.create_future()
                timer = loop.call_later(left, self._wake)
                try:
                    await self._nap
                finally:
                    timer.cancel()
            if (left := asked_at + limits.redial_seconds - now()) > 0:
                await asyncio.sleep(left)

    def _lose(self, error: Exception) -> None:
        if self.answers:
            log.warning("%s is out of reach: %s", self.backend.name, words(error) or "no answer")
            self.count_busy_time()
            self.answers = False
            for job in self.jobs:
                self._listener.move(job, Move.UNREACHABLE)
            self._listener.dispatch()

    def _take(self, status: DaemonStatus, after_silence: bool) -> None:
        before = self._in_touch, self.answers, self.warm
        restarted = status.uptime_seconds < self._uptime or (self.warm and not status.completed)
        if restarted:
            log.info("%s has restarted", self.backend.name)
            self.record.note_restart(now())
            self._warm_for.clear()
        if restarted or not status.completed:
            # Each job that comes before cuzk has its precomputation starts another one of 26 GiB.
            self._warming = True
        elif self.machine.own:
            self._warming = False
        if restarted or after_silence:
            for job in self.jobs:
                if not job.uploading:
                    job.interrupt()
        self.count_busy_time()
        self._in_touch = self.answers = True
        self.warm, self._uptime, self._heard_at = status.completed > 0, status.uptime_seconds, now()
        if before != (True, True, self.warm):
            self._listener.dispatch()
