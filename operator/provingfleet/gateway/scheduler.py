"""Gives held calls to backends, and decides what the end of each job means."""

import asyncio
import itertools
import logging
import math
from bisect import insort
from collections.abc import Coroutine, Iterator
from typing import Any

from provingfleet.api.fleet_spec import Proof
from provingfleet.clients.cuzk.protocol import ProofResult
from provingfleet.gateway.calls import Call, Job, now, words
from provingfleet.gateway.link import Link
from provingfleet.gateway.observer import Move, Observer
from provingfleet.policy.dispatch import load
from provingfleet.policy.dispatch.attempts import Machine
from provingfleet.policy.dispatch.limits import DispatchLimits
from provingfleet.policy.dispatch.proofs import SeenProofs, malformed
from provingfleet.policy.dispatch.reports import Flow

log = logging.getLogger(__name__)


class Scheduler:
    def __init__(self, process: str, limits: DispatchLimits, observer: Observer) -> None:
        self.observer = observer
        self.links: dict[str, Link] = {}
        self.calls: set[Call] = set()
        self.tasks: set[asyncio.Task[None]] = set()
        self.flow = Flow(limits)
        self._process, self._limits = process, limits
        self._held: list[Call] = []
        self._numbers = itertools.count(1)
        self._seen = SeenProofs()
        self._timer: asyncio.TimerHandle | None = None

    def hold(self, call: Call) -> None:
        call.held = True
        insort(self._held, call, key=lambda each: each.place)

    def release(self, call: Call) -> None:
        if call.held:
            call.held = False
            self._held.remove(call)

    def _machines(self, proof: Proof, time: float) -> list[Machine]:
        return [link.machine for link in self.links.values() if link.serves(proof, time)]

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self.tasks.add(task)
        task.add_done_callback(self.tasks.discard)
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
        rooms = {link: at for link in self.links.values() if (at := link.room_at(time)) < math.inf}
        if not rooms:
            return
        free = [link for link, at in rooms.items() if at <= due]
        wake = math.inf
        for call in self._in_turn(free, time):
            if not free:
                break
            able = [link for link in free if link.takes(call.request.proof)]
            if not able or call.result.done():
                continue
            if call.jobs or not call.attempts.untroubled:
                has_it = {job.link.backend.name for job in call.jobs}
                machines = self._machines(call.request.proof, time)
                others = [each for each in machines if each.name not in has_it]
                choices = call.attempts.choices(others, time, self._limits)
                wake = min([wake, *(at for at in choices.values() if at > due)])
                able = [link for link in able if choices.get(link.backend.name, math.inf) <= due]
            if able:
                link = min(able, key=_preference)
                self._send(call, link)
                rooms[link] = link.room_at(time)
                if rooms[link] > due:
                    free.remove(link)
        wake = min([wake, *(at for at in rooms.values() if at > due)])
        if self._held and wake < math.inf:
            self._timer = asyncio.get_running_loop().call_at(wake, self.dispatch)

    def _in_turn(self, free: list[Link], time: float) -> Iterator[Call]:
        """The oldest first, but those whose deadline would pass during their job come last.

        Otherwise, behind a long queue, every job would be for a call that is about to end.
        """
        if not free:
            return
        needed = max(
            load.needs(link.backend, link.record.standing(time), len(link.jobs), self._limits)
            for link in free
        )
        last = []
        for call in tuple(self._held):
            if call.attempts.seconds_left(time) < needed:
                last.append(call)
            else:
                yield call
        yield from last

    def _send(self, call: Call, link: Link) -> None:
        self.release(call)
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
            self.hold(call)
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
            if job.sent_at > link.record.started_at:
                error = "it does not know a job that it was sent"
                link.record.note_failure(link.backend.name, job.call.attempts.history, error, now())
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
            self.flow.note_failing(history, time)
        machines = self._machines(call.request.proof, time)
        if not call.jobs and call.attempts.work_is_bad(machines, len(self.calls) == 1):
            self.release(call)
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
        link.note_proof(call.request.proof)
        answer = link.record.note_answer(
            link.backend.name, call.attempts.history, job.sent_at, time
        )
        self.observer.proved(call.request.proof, answer.seconds)
        if not call.result.done():
            self.release(call)
            call.answer = answer
            call.result.set_result(ProofResult(proof))


def _preference(link: Link) -> tuple[bool, int, float]:
    """The user's own machines first, then the emptiest, then the one whose turn it is."""
    return not link.machine.own, len(link.jobs), link.sent_at
