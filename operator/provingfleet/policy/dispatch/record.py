"""What the gateway has seen a backend do, and how far it trusts that backend."""

import math
from collections import deque
from dataclasses import dataclass
from itertools import islice

from provingfleet.api.curio import RATE_SECONDS, RECENT_SECONDS, busy_rate
from provingfleet.api.fleet_spec import Proof
from provingfleet.policy.dispatch.history import Answer, History
from provingfleet.policy.dispatch.limits import DispatchLimits, doubled

_KEPT_ANSWERS, _KEPT_FAILURES = 1000, 200
# Accepted proofs that make a backend proven.
_PROVEN = 3
# Of a backend's latest proofs, so many sectors' returns raise a doubt, and so many convict it.
_LATEST, _DOUBT, _CONVICTION = 12, 2, 3
_FAILURES_IN_A_ROW = 3
_LONGEST_SUSPENSION = 3600
_REVIEW_SECONDS = 60


@dataclass(frozen=True, slots=True)
class Failure:
    at: float
    history: History
    error: str


@dataclass(frozen=True, slots=True)
class Standing:
    proven: bool = False
    doubted: bool = False
    measured: float | None = None
    """Its busy rate, from proofs that have had the time to return and did not."""
    at_least: float = 0
    """The rate that the duration of those proofs shows, had it made one at a time."""


class Record:
    def __init__(self, limits: DispatchLimits) -> None:
        self._limits = limits
        self.answers: deque[Answer] = deque(maxlen=_KEPT_ANSWERS)
        self.failures: deque[Failure] = deque(maxlen=_KEPT_FAILURES)
        self.proved_at: dict[Proof, float] = {}
        self.completed = 0
        self.busy_seconds = 0.0
        self.started_at = self._restarted_at = -math.inf
        self.suspended_at = self.suspended_until = -math.inf
        self.suspensions = 0
        """How often it has been suspended since it last passed a trial."""
        self.convicted = False
        """It is on trial for proofs that returned, so only an accepted proof makes up for it."""
        self._doublings = self._strikes = self._accepted = 0
        self._accepted_at = self._counted_until = self._reviewed_at = -math.inf
        self._standing = Standing()

    @property
    def on_trial(self) -> bool:
        """It was suspended, and has not made up for that. It gets one job at a time."""
        return self.suspensions > 0

    def note_restart(self, now: float) -> None:
        """A restart leaves its failures behind, unless it restarts often, or says that it does."""
        if now - self._restarted_at > RECENT_SECONDS:
            self.started_at = now
        self._restarted_at = now

    def note_answer(self, backend: str, history: History, sent_at: float, now: float) -> Answer:
        previous = self.answers[-1].at if self.answers else -math.inf
        # Time that went to a failed job, as of a bad sector, says nothing of the machine's speed.
        failed_at = self.failures[-1].at if self.failures else -math.inf
        gap = now - previous if sent_at < previous and failed_at < previous else None
        answer = Answer(backend, history, now, now - sent_at, gap)
        self.answers.append(answer)
        self.proved_at[history.proof] = now
        self._strikes = 0
        if self.on_trial and not self.convicted and sent_at > self.suspended_at:
            self.suspensions = 0
        return answer

    def note_failure(self, backend: str, history: History, error: str, now: float) -> None:
        self.failures.append(Failure(now, history, error))
        history.failed_on.add(backend)

    def strike(self, sent_at: float, now: float) -> bool:
        """Count a job that came to nothing, and say whether that suspends the backend."""
        if sent_at <= self.suspended_at:
            return False
        self._strikes += 1
        if suspend := self.on_trial or self._strikes >= _FAILURES_IN_A_ROW:
            self.suspend(now)
        return suspend

    def suspend(self, now: float, convicted: bool = False) -> None:
        if not self.on_trial and now - self.suspended_until > RATE_SECONDS:
            self._doublings = 0
        first = self._limits.confirm_seconds if convicted else self._limits.retry_seconds
        self.suspended_at = now
        self.suspended_until = now + doubled(first, self._doublings, _LONGEST_SUSPENSION)
        self._doublings += 1
        self._strikes, self.suspensions = 0, self.suspensions + 1
        self.convicted |= convicted
        self.reconsider()

    def note_return(self, answer: Answer, now: float) -> bool:
        """Count a proof that came back, and say whether that suspends the backend."""
        self.completed -= 1
        first = next(each for each in answer.history.returns() if each.backend == answer.backend)
        again = first is not answer
        # Curio has accepted its other proofs meanwhile, so the sector is the likelier cause.
        answer.excused |= again and self._accepted_at > first.at
        first.excused |= again and answer.excused
        self.reconsider()
        if answer.excused or answer.at <= self.suspended_at or (again and self.convicted):
            return False
        if suspend := self.convicted or self.keeps_returning():
            self._accepted = 0
            self.suspend(now, convicted=True)
        return suspend

    def keeps_returning(self) -> bool:
        """Several sectors came back, and not in one wave, as after a restart of a Curio node."""
        returns = self._latest_returns()
        if len({each.history.sector for each in returns}) < _CONVICTION:
            return False
        return max(each.at for each in returns) > min(each.returned_at or 0 for each in returns)

    def _latest_returns(self) -> list[Answer]:
        """Without the requests that another machine's proof had not satisfied either."""
        delivered = (each for each in reversed(self.answers) if each.delivered)
        return [
            each
            for each in islice(delivered, _LATEST)
            if each.held_against and each.history.answers[0].backend == each.backend
        ]

    def free_at(self) -> float:
        """When its suspension ends, or the proof that it gave on trial has had time to return."""
        if self.convicted and self.answers:
            last = self.answers[-1]
            if last.returned_at is None and last.at > self.suspended_at:
                return max(self.suspended_until, last.at + self._limits.confirm_seconds)
        return self.suspended_until

    def reconsider(self) -> None:
        self._reviewed_at = -math.inf

    def standing(self, now: float) -> Standing:
        if self.convicted or now - self._reviewed_at >= _REVIEW_SECONDS:
            self._reviewed_at, self._standing = now, self._review(now)
        return self._standing

    def _review(self, now: float) -> Standing:
        before = now - self._limits.confirm_seconds
        since, counted_until = now - RATE_SECONDS, self._counted_until
        settled, seconds, gaps, gap_seconds, returns = 0, 0.0, 0, 0.0, 0
        for each in self.answers:
            if each.returned_at is not None:
                returns += 1
            elif (at := each.at) <= before:
                if at > counted_until and each.delivered:
                    self._accept(at)
                if at >= since:
                    settled += 1
                    seconds += each.seconds
                    if each.gap is not None:
                        gaps += 1
                        gap_seconds += each.gap
        self._counted_until = before
        while self.answers and self.answers[0].at < since:
            self.answers.popleft()
        while self.failures and self.failures[0].at < since:
            self.failures.popleft()
        if self.convicted or (
            returns and len({each.history.sector for each in self._latest_returns()}) >= _DOUBT
        ):
            return Standing(doubted=True)
        proven = self._accepted >= _PROVEN
        at_least = settled * self._limits.hour / seconds if proven and seconds else 0
        measured = busy_rate(gaps, gap_seconds * self._limits.time_scale)
        return Standing(proven, False, measured, at_least)

    def _accept(self, at: float) -> None:
        self._accepted, self._accepted_at = self._accepted + 1, at
        if self.convicted and at > self.suspended_at:
            self.convicted, self.suspensions = False, 0
