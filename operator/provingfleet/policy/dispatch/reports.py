"""The backends' records and the flow of work, in the terms that the operator reads."""

from collections import Counter, deque
from collections.abc import Iterable

from provingfleet.api.curio import FLOW_SECONDS, NAMED_SECTORS, RATE_SECONDS, RECENT_SECONDS
from provingfleet.api.fleet_spec import Proof
from provingfleet.api.gateway import Backend, BackendReport, ReturnedRequest, WorkReport, tasks_of
from provingfleet.policy.dispatch.attempts import Attempts
from provingfleet.policy.dispatch.history import Answer, History
from provingfleet.policy.dispatch.limits import DispatchLimits
from provingfleet.policy.dispatch.load import is_own
from provingfleet.policy.dispatch.record import Record

_NAMED_RETURNS = 50
_KEPT_DELIVERIES, _KEPT_FAILING = 20_000, 1000


def backend_report(
    backend: Backend, record: Record, live: bool, running: int, now: float, limits: DispatchLimits
) -> BackendReport:
    standing = record.standing(now)
    recently = max(now - RECENT_SECONDS, record.started_at)
    recent_failures = [each for each in record.failures if each.at > recently]
    since = max(now - RATE_SECONDS, record.started_at, *record.proved_at.values())
    failed = {each.history for each in record.failures if each.at > since}
    successes = 0
    for answer in reversed(record.answers):
        if answer.at <= recently:
            break
        successes += not answer.held_against
    return BackendReport(
        name=backend.name,
        vast_id=backend.vast_id,
        fleet=backend.fleet,
        proofs=list(backend.proofs),
        live=live,
        cordoned=backend.cordoned,
        suspended=now < record.suspended_until,
        suspensions=record.suspensions,
        running=running,
        recent_successes=successes,
        recent_failures=len(recent_failures),
        last_error=recent_failures[-1].error if recent_failures else "",
        busy_proofs_per_hour=standing.measured,
        stated_proofs_per_hour=backend.proofs_per_hour if is_own(backend) else None,
        failed_tasks=len(failed),
        own_failed_tasks=sum(
            len(each.failed_on) == 1 or each.proved_at is not None for each in failed
        ),
        returned=_returned(record, now, limits),
        completed=record.completed,
        busy_seconds=record.busy_seconds,
    )


def _returned(record: Record, now: float, limits: DispatchLimits) -> list[ReturnedRequest]:
    ages = {
        each.history.id: now - each.returned_at
        for each in record.answers
        if each.returned_at is not None and _points(each, record, now - limits.confirm_seconds)
    }
    newest = sorted(ages.items(), key=lambda each: each[1])[:_NAMED_RETURNS]
    return [ReturnedRequest(id=name, age_seconds=age) for name, age in newest]


def _points(answer: Answer, record: Record, before: float) -> bool:
    """Whether a return is ground to remove the machine, which takes more than to suspend it."""
    if answer.excused:
        return False
    if answer.history.stayed_away_from(answer.backend, before):
        return True
    # With no other machine to compare, it takes a second round of returns.
    returns = answer.history.returns()
    alone = all(each.backend == answer.backend for each in returns)
    return alone and record.convicted and (record.suspensions > 1 or len(returns) > 1)


class Flow:
    """The proofs that were delivered of late, and the requests that keep failing."""

    def __init__(self, limits: DispatchLimits) -> None:
        self._limits = limits
        self._delivered: deque[Answer] = deque(maxlen=_KEPT_DELIVERIES)
        self._failing: dict[History, None] = {}

    def note_delivery(self, answer: Answer) -> None:
        self._delivered.append(answer)
        while self._delivered[0].at < answer.at - FLOW_SECONDS:
            self._delivered.popleft()

    def note_failing(self, history: History, now: float) -> None:
        history.failing_at = now
        self._failing[history] = None
        if len(self._failing) > _KEPT_FAILING:
            del self._failing[next(iter(self._failing))]

    def note_return(self, answer: Answer) -> None:
        if answer.history.failing_at is not None:
            self.note_failing(answer.history, answer.history.failing_at)

    def report(
        self, served: Iterable[Proof], calls: Iterable[tuple[Attempts, bool]], now: float
    ) -> dict[str, WorkReport]:
        """`calls` are the open ones, each with whether it is held."""
        waits: dict[str, list[float]] = {}
        running: Counter[str] = Counter()
        for attempts, held in calls:
            if held:
                waits.setdefault(attempts.history.task, []).append(now - attempts.arrived_at)
            else:
                running[attempts.history.task] += 1
        done = Counter(
            each.history.task
            for each in self._delivered
            if each.at > now - FLOW_SECONDS and each.returned_at is None
        )
        self._failing = {
            each: None for each in self._failing if (each.failing_at or 0) > now - RATE_SECONDS
        }
        before = now - self._limits.confirm_seconds
        failing = {
            (each.task, each.sector)
            for each in self._failing
            if each.sector and each.failing(before)
        }
        return {
            task: WorkReport(
                held=len(waits.get(task, ())),
                running=running[task],
                oldest_wait_seconds=max(waits.get(task, [0])),
                done_per_hour=done[task] * 3600 / FLOW_SECONDS,
                failing_sectors=sorted(sector for of, sector in failing if of == task)[
                    :NAMED_SECTORS
                ],
            )
            for task in sorted({*tasks_of(served), *waits, *running, *done})
        }
