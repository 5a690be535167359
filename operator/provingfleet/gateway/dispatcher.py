"""Holds Curio's calls, and sees each through to one end on whichever backends it takes."""

import asyncio
import itertools
import logging
import math
import secrets
from bisect import insort
from collections.abc import Callable, Coroutine
from typing import Any

from provingfleet.api.fleet_spec import Proof
from provingfleet.api.gateway import Backend, GatewayReport, Roster
from provingfleet.clients.clock import Clock
from provingfleet.clients.cuzk.protocol import Cuzk, ProofRequest, ProofResult
from provingfleet.gateway.link import Call, Job, Link, now, words
from provingfleet.gateway.observer import Move, Observer, Outcome
from provingfleet.policy.dispatch import load
from provingfleet.policy.dispatch.attempts import Attempts, Machine
from provingfleet.policy.dispatch.history import Histories, History
from provingfleet.policy.dispatch.limits import DispatchLimits
from provingfleet.policy.dispatch.proofs import SeenProofs, malformed
from provingfleet.policy.dispatch.record import Record
from provingfleet.policy.dispatch.reports import Flow, backend_report

__all__ = ["DispatchLimits", "Dispatcher", "RefusedError"]

log = logging.getLogger(__name__)

_KEPT_RECORDS = 200
_DEFAULT_LIMITS = DispatchLimits()


class RefusedError(Exception):
    """A call that is not taken. `full` says that the same call may be taken later."""

    def __init__(self, reason: str, full: bool = False) -> None:
        super().__init__(reason)
        self.reason, self.full = reason, full


class Dispatcher:
    def __init__(
        self,
        clock: Clock,
        connect: Callable[[Backend], Cuzk],
        limits: DispatchLimits = _DEFAULT_LIMITS,
        observer: Observer | None = None,
    ) -> None:
        self.observer = observer or Observer()
        self._connect, self._limits = connect, limits
        self._process = f"{clock.now():%Y%m%d-%H%M%S}-{secrets.token_hex(4)}"
        self._started_at: float | None = None
        self._running = self._draining = False
        self._roster: Roster | None = None
        self._links: dict[str, Link] = {}
        self._departed: dict[str, Record] = {}
        self._calls: dict[int, Call] = {}
        self._held: list[Call] = []
        self._numbers = itertools.count(1)
        self._histories, self._seen, self._flow = Histories(), SeenProofs(), Flow()
        self._tasks: set[asyncio.Task[None]] = set()
        self._timer: asyncio.TimerHandle | None = None
        self._call_ended = asyncio.Event()

    def set_roster(self, roster: Roster) -> None:
        changed, self._roster = roster != self._roster, roster
        if changed and self._running:
            self._follow(roster)

    async def run(self) -> None:
        """Keep in touch with the backends and send them work, until cancelled."""
        self._running, self._started_at = True, now()
        try:
            self._follow(self._roster or Roster())
            await asyncio.Event().wait()
        finally:
            self._running = False
            self._follow(Roster())
            await asyncio.gather(*self._tasks, return_exceptions=True)

    def check(self, proof: Proof) -> None:
        """Raise `RefusedError` if a call of this kind would not be taken."""
        if self._roster is not None and proof not in self._roster.served:
            refusal = RefusedError(
                f"nothing serves {proof} proofs: list {proof} in worker.proofs of a fleet in"
                " mode Cuzk, or in the proofs of one of gateway.backends"
            )
        elif len(self._calls) >= self._limits.max_calls:
            refusal = RefusedError(
                f"the gateway has its limit of {self._limits.max_calls} calls:"
                " lower Cuzk.MaxPending in Curio",
                full=True,
            )
        else:
            return
        self.observer.ended(proof, Outcome.REFUSED)
        raise refusal

    async def prove(
        self, request: ProofRequest, deadline_seconds: float | None = None
    ) -> ProofResult:
        """A proof, or cuzk's words if the work is bad. Raises `TimeoutError` at the deadline."""
        self.check(request.proof)
        call = self._accept(request, deadline_seconds)
        outcome = Outcome.CANCELLED
        try:
            async with asyncio.timeout(deadline_seconds):
                self.dispatch()
                result = await call.result
        except TimeoutError:
            outcome = Outcome.TIMED_OUT
            error = call.attempts.error
            raise TimeoutError(
                f"no proof by the deadline; the last failure was: {error}"
                if error
                else "no backend gave a proof by the deadline"
            ) from None
        else:
            outcome = Outcome.FAILED if result.proof is None else Outcome.PROVED
            return result
        finally:
            self._end(call, outcome)

    async def drain(self) -> None:
        """Return when no call is left. Calls are still taken, as a refusal costs an attempt."""
        self._draining = True
        while self._calls:
            self._call_ended.clear()
            await self._call_ended.wait()

    def report(self) -> GatewayReport:
        time, backends = now(), []
        for link in self._links.values():
            link.count_busy_time()
            running = sum(job.relied_on and not job.call.result.done() for job in link.jobs)
            backends.append(
                backend_report(link.backend, link.record, link.live, running, time, self._limits)
            )
        calls = ((each.attempts, each.held) for each in self._calls.values())
        return GatewayReport(
            process=self._process,
            uptime_seconds=0 if self._started_at is None else time - self._started_at,
            draining=self._draining,
            backends=backends,
            work=self._flow.report(self._roster.served if self._roster else (), calls, time),
        )

    def _follow(self, roster: Roster) -> None:
        wanted = {each.name: each for each in roster.backends}
        for name in [name for name in self._links if name not in wanted]:
            link = self._links.pop(name)
            link.close()
            self._departed[name] = link.record
        for name, backend in wanted.items():
            if name in self._links:
                self._links[name].update(backend)
            else:
                record = self._departed.pop(name, None) or Record(self._limits)
                self._links[name] = Link(backend, record, self._connect, self, self._limits)
        for name in list(self._departed)[:-_KEPT_RECORDS]:
            del self._departed[name]
        self.dispatch()

    def _accept(self, request: ProofRequest, deadline_seconds: float | None) -> Call:
        time = now()
        history = self._histories.of(request.id, request.proof, request.digest, time)
        answered = history.answers and history.answers[-1].returned_at is None
        if answered and history.sector and not history.open_calls:
            self._note_return(history, time)
        history.open_calls += 1
        attempts = Attempts(history, time, deadline_seconds)
        call = Call(next(self._numbers), request, attempts, asyncio.Future())
        self._calls[call.place] = call
        self._hold(call)
        return call

    def _note_return(self, history: History, time: float) -> None:
        answer = history.answers[-1]
        log.warning("%s came again after %s had answered it", history.id, answer.backend)
        self.observer.returned(history.proof)
        answer.excused = self._histories.may_be_lost(answer)
        trusted = {
            name
            for name, link in self._links.items()
            if link.machine.own or link.record.standing(time).proven
        }
        history.note_return(time, trusted)
        self._flow.note_return(answer)
        link = self._links.get(answer.backend)
        record = link.record if link else self._departed.get(answer.backend)
        if record and record.note_return(answer, time) and link:
            log.warning("%s is suspended: its proofs keep coming back", answer.backend)
            for job in link.jobs:
                self.move(job, Move.DISTRUSTED)

    def _end(self, call: Call, outcome: Outcome) -> None:
        call.result.cancel()
        del self._calls[call.place]
        self._release(call)
        attempts = call.attempts
        attempts.history.open_calls -= 1
        for job in call.jobs:
            if job.uploading:
                job.interrupt()
        # A caller that gives up at its deadline has not gone away.
        left = attempts.arrived_at + (attempts.deadline_seconds or math.inf) - now()
        if outcome == Outcome.CANCELLED and left > self._limits.answer_seconds:
            self._histories.note_cancelled(now())
        if outcome == Outcome.PROVED and call.answer:
            attempts.history.deliver(call.answer)
            self._flow.note_delivery(call.answer)
            if link := self._links.get(call.answer.backend):
                link.record.completed += 1
        self.observer.ended(call.request.proof, outcome)
        self._call_ended.set()
        self.dispatch()

    def _hold(self, call: Call) -> None:
        call.held = True
        insort(self._held, call, key=lambda each: each.place)

    def _release(self, call: Call) -> None:
        if call.held:
            call.held = False
            self._held.remove(call)

    def _machines(self, proof: Proof, time: float) -> list[Machine]:
        links = self._links.values()
        return [
            each.machine for each in links if proof in each.backend.proofs and each.serves(time)
        ]

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def dispatch(self) -> None:
        """Give the oldest calls to the backends with room, and set a timer for what must wait."""
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if not self._held:
            return
        time = now()
        due = time + 1e-3
        rooms = {link: link.room_at(time) for link in self._links.values()}
        free = [link for link, at in rooms.items() if at <= due]
        wake = math.inf
        for call in list(self._held):
            if not free:
                break
            able = [link for link in free if call.request.proof in link.backend.proofs]
            if not able or call.result.done():
                continue
            if call.jobs or not call.attempts.untroubled:
                has_it = {job.link.backend.name for job in call.jobs}
                machines = self._machines(call.request.proof, time)
                others = [each for each in machines if each.name not in has_it]
                names, not_before = call.attempts.choices(others, time, self._limits)
                if not_before > due:
                    wake = min(wake, not_before)
                    continue
                able = [link for link in able if link.backend.name in names]
            if able:
                link = min(able, key=_preference)
                self._send(call, link)
                rooms[link] = link.room_at(time)
                if rooms[link] > due:
                    free.remove(link)
        wake = min([wake, *(at for at in rooms.values() if at > due)])
        if self._held and wake < math.inf:
            self._timer = asyncio.get_running_loop().call_at(wake, self.dispatch)

    def _send(self, call: Call, link: Link) -> None:
        self._release(call)
        if not call.ever_sent:
            call.ever_sent = True
            self.observer.waited(call.request.proof, now() - call.attempts.arrived_at)
        self.observer.attempted(call.request.proof)
        link.send(f"{self._process}-{next(self._numbers)}", call)

    def move(self, job: Job, reason: Move) -> None:
        """Hold the job's call again, in its old place. The job may still be the first to answer."""
        call, relied_on, job.relied_on = job.call, job.relied_on, False
        job.distrusted |= reason == Move.DISTRUSTED
        if relied_on and not call.result.done():
            name = job.link.backend.name
            log.info("%s is moved off %s: %s", call.attempts.history.id, name, reason)
            call.attempts.note_setback(name, now())
            self._hold(call)
            self.observer.moved(call.request.proof, reason)

    def job_is_late(self, job: Job) -> None:
        link, history, time = job.link, job.call.attempts.history, now()
        if link.answers and link.ended_at <= job.sent_at:
            error = f"it ended no job in {job.patience / 60:.0f} min"
            link.record.note_failure(link.backend.name, history, error, time)
            link.record.strike(job.sent_at, time)
        self.move(job, Move.SLOW)
        self.dispatch()

    def job_ended(self, job: Job, result: ProofResult | None) -> None:
        if result is None:
            self._lost(job)
        elif result.proof is None:
            self._failed(job, words(result.error) or "cuzk gave no reason")
        elif fault := self._fault(job, result.proof):
            self._invalid(job, fault)
        elif not job.distrusted:
            self._proved(job, result.proof)
        self.dispatch()

    def _lost(self, job: Job) -> None:
        link = job.link
        # One restart loses all its jobs, and counts once.
        if job.relied_on and not job.call.result.done() and job.sent_at >= link.lost_at:
            link.lost_at = now()
            link.record.strike(job.sent_at, now())
        self.move(job, Move.LOST)

    def _failed(self, job: Job, error: str) -> None:
        link, call, time = job.link, job.call, now()
        history, link.ended_at = call.attempts.history, time
        log.warning("%s failed on %s: %s", history.id, link.backend.name, error)
        # Work that has failed before may be bad, and says nothing of this machine.
        if not history.failed_on or history.proved_at is not None:
            link.record.strike(job.sent_at, time)
        link.record.note_failure(link.backend.name, history, error, time)
        if call.result.done():
            return
        call.attempts.note_failure(link.machine, error, time)
        if len(call.attempts.failed) > 1:
            self._flow.note_failing(history, time)
        machines = self._machines(call.request.proof, time)
        if not call.jobs and call.attempts.work_is_bad(machines, len(self._calls) == 1):
            self._release(call)
            call.result.set_result(ProofResult(error=error))
        else:
            self.move(job, Move.FAILED)

    def _fault(self, job: Job, proof: bytes) -> str | None:
        request, seconds = job.call.request, now() - job.sent_at
        if fault := malformed(request.proof, proof):
            return fault
        if load.impossibly_fast(job.link.backend, seconds, self._limits):
            return f"it answered in {seconds:.1f} s, which is too fast for a real proof"
        if self._seen.replayed(proof, request.digest):
            return "its proof was given for other work before"
        return None

    def _invalid(self, job: Job, fault: str) -> None:
        link, time = job.link, now()
        log.warning("%s is suspended: %s", link.backend.name, fault)
        link.ended_at = time
        link.record.note_failure(link.backend.name, job.call.attempts.history, fault, time)
        if job.sent_at > link.record.suspended_at:
            link.record.suspend(time)
        self.move(job, Move.INVALID)

    def _proved(self, job: Job, proof: bytes) -> None:
        link, call, time = job.link, job.call, now()
        link.ended_at = time
        link.note_proof()
        answer = link.record.note_answer(
            link.backend.name, call.attempts.history, job.sent_at, time
        )
        self.observer.proved(call.request.proof, answer.seconds)
        if not call.result.done():
            self._release(call)
            call.answer = answer
            call.result.set_result(ProofResult(proof))


def _preference(link: Link) -> tuple[bool, int, float]:
    """The user's own machines first, then the emptiest, then the one whose turn it is."""
    return not link.machine.own, len(link.jobs), link.sent_at
