"""What Curio's history would say of failed tasks, kept so that a reading scans no history."""

import math
import re
from collections import defaultdict, deque

from provingfleet.api.curio import RATE_SECONDS, REJECTION, REPEATED_FAILURES
from provingfleet.sandbox.curio.state import Failure, Task

_NEVER = -math.inf
_MOST_REJECTED = 1000


class FailureLog:
    """A `machine` is the key of one. While no task fails, a reading costs next to nothing."""

    def __init__(self) -> None:
        self._streaks: dict[int | str, dict[Task, float]] = defaultdict(dict)
        """When each task last failed on a machine since its last start or success, oldest first."""
        self._retried: dict[str, set[Task]] = defaultdict(set)
        """By type, the tasks that have failed twice or more and will be tried again."""
        self._good_here: dict[tuple[int | str, str], float] = {}
        self._good_anywhere = _NEVER
        self._last_failed: Task | None = None
        self._other_failed_at = _NEVER
        """When a task other than `_last_failed` last failed."""
        self._rejected: deque[float] = deque(maxlen=_MOST_REJECTED)

    def restarted(self, machine: int | str) -> None:
        self._streaks.pop(machine, None)

    def succeeded(self, machine: int | str, task: Task, now: float) -> None:
        task.done = True
        self._streaks.pop(machine, None)
        self._retried[task.name].discard(task)
        self._good_here[machine, task.name] = self._good_anywhere = now

    def failed(self, machine: int | str, task: Task, now: float, error: str | None) -> None:
        if error and re.search(REJECTION, error):
            self._rejected.appendleft(now)
        streak = self._streaks[machine]
        streak.pop(task, None)
        streak[task] = now
        if task.failures:
            self._retried[task.name].add(task)
        if self._last_failed and self._last_failed is not task:
            self._other_failed_at = self._last_failed.failures[-1].at
        self._last_failed = task
        good_here = self._good_here.get((machine, task.name), _NEVER)
        task.failures += (Failure(now, machine, good_here, self._good_anywhere),)

    def dropped(self, task: Task) -> None:
        self._retried[task.name].discard(task)

    def rejected_proofs(self, now: float) -> tuple[float, ...]:
        while self._rejected and self._rejected[-1] <= now - RATE_SECONDS:
            self._rejected.pop()
        return tuple(now - each for each in self._rejected)

    def failed_tasks(self, machine: int | str, now: float) -> tuple[int, int]:
        """`Prover.failed_tasks` and `Prover.own_failed_tasks`."""
        streak, since = self._streaks.get(machine), now - RATE_SECONDS
        if not streak:
            return 0, 0
        while streak and streak[oldest := next(iter(streak))] <= since:
            del streak[oldest]
        own = sum(
            task.done or all(each.machine == machine or each.at <= since for each in task.failures)
            for task in streak
        )
        return len(streak), own

    def failing_sectors(self, name: str, now: float) -> list[int]:
        """The sorted numbers of the sectors that `Work.failing` counts."""
        if name not in REPEATED_FAILURES or not self._retried[name]:
            return []
        since = now - RATE_SECONDS
        return sorted(task.sector for task in self._retried[name] if self._travels(task, since))

    def _travels(self, task: Task, since: float) -> bool:
        failures = [each for each in task.failures if each.at > since]
        machines = {each.machine for each in failures}
        if len(machines) < 2 and len(failures) < REPEATED_FAILURES[task.name]:
            return False
        first = failures[0]
        alone = task is self._last_failed and self._other_failed_at <= max(
            first.good_anywhere, since
        )
        return alone or any(each.good_here > first.at for each in failures)
