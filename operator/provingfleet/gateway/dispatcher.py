"""Holds Curio's calls, and sees each through to one end on whichever backends it takes."""

import asyncio
import itertools
import logging
import secrets
from collections.abc import Callable

from provingfleet.api.fleet_spec import Proof
from provingfleet.api.gateway import Backend, GatewayReport, Roster
from provingfleet.clients.clock import Clock
from provingfleet.clients.cuzk.protocol import Cuzk, ProofRequest, ProofResult
from provingfleet.gateway.calls import Call, now
from provingfleet.gateway.link import Link
from provingfleet.gateway.observer import Move, Observer, Outcome
from provingfleet.gateway.scheduler import Scheduler
from provingfleet.policy.dispatch.attempts import Attempts
from provingfleet.policy.dispatch.history import Histories, History
from provingfleet.policy.dispatch.limits import DispatchLimits
from provingfleet.policy.dispatch.record import Record
from provingfleet.policy.dispatch.reports import backend_report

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
        self._connect, self._limits = connect, limits
        self._process = f"{clock.now():%Y%m%d-%H%M%S}-{secrets.token_hex(4)}"
        self._scheduler = Scheduler(self._process, limits, observer or Observer())
        self._links, self._calls = self._scheduler.links, self._scheduler.calls
        self._started_at: float | None = None
        self._running = self._draining = False
        self._roster: Roster | None = None
        self._departed: dict[str, Record] = {}
        self._numbers = itertools.count(1)
        self._histories = Histories()
        self._call_ended = asyncio.Event()

    @property
    def observer(self) -> Observer:
        return self._scheduler.observer

    @observer.setter
    def observer(self, observer: Observer) -> None:
        self._scheduler.observer = observer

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
            await asyncio.gather(*self._scheduler.tasks, return_exceptions=True)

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
                self._scheduler.dispatch()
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
        calls = ((each.attempts, each.held) for each in self._calls)
        return GatewayReport(
            process=self._process,
            uptime_seconds=0 if self._started_at is None else time - self._started_at,
            draining=self._draining,
            backends=backends,
            work=self._scheduler.flow.report(
                self._roster.served if self._roster else (), calls, time
            ),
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
                self._links[name] = Link(
                    backend, record, self._connect, self._scheduler, self._limits
                )
        for name in list(self._departed)[:-_KEPT_RECORDS]:
            del self._departed[name]
        self._scheduler.dispatch()

    def _record(self, name: str) -> Record | None:
        return self._links[name].record if name in self._links else self._departed.get(name)

    def _accept(self, request: ProofRequest, deadline_seconds: float | None) -> Call:
        time = now()
        history = self._histories.of(request.id, request.proof, request.digest, time)
        answered = history.answers and history.answers[-1].returned_at is None
        if answered and history.sector and not history.open_calls:
            self._note_return(history, time)
        history.open_calls += 1
        attempts = Attempts(history, time, deadline_seconds)
        call = Call(next(self._numbers), request, attempts, asyncio.Future())
        self._calls.add(call)
        self._scheduler.hold(call)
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
        self._scheduler.flow.note_return(answer)
        link = self._links.get(answer.backend)
        record = self._record(answer.backend)
        if record and record.note_return(answer, time) and link:
            log.warning("%s is suspended: its proofs keep coming back", answer.backend)
            for job in link.jobs:
                self._scheduler.move(job, Move.DISTRUSTED)

    def _end(self, call: Call, outcome: Outcome) -> None:
        call.result.cancel()
        self._calls.remove(call)
        self._scheduler.release(call)
        attempts = call.attempts
        attempts.history.open_calls -= 1
        for job in call.jobs:
            if job.uploading:
                job.interrupt()
        if outcome == Outcome.CANCELLED:
            # A caller that gives up at its deadline has not gone away, and its clock fires first.
            if attempts.seconds_left(now()) <= self._limits.answer_seconds:
                outcome = Outcome.TIMED_OUT
            else:
                self._histories.note_cancelled(now())
        if outcome == Outcome.PROVED and call.answer:
            attempts.history.deliver(call.answer)
            self._scheduler.flow.note_delivery(call.answer)
            if record := self._record(call.answer.backend):
                record.completed += 1
        self.observer.ended(call.request.proof, outcome)
        self._call_ended.set()
        self._scheduler.dispatch()
