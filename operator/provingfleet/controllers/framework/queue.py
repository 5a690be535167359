"""The work queue that drives one controller.

Triggers and other controllers put keys in, such as a fleet's name. The queue calls the controller's
`reconcile` for each key, never twice at once for one key, and tries again after an error.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from datetime import timedelta

from provingfleet.clients.cluster import ClusterError, ConflictError, NotFoundError
from provingfleet.clients.vast import VastError

log = logging.getLogger(__name__)

Reconcile = Callable[[str], Awaitable[timedelta | None]]
"""Returns how soon to run again, or None to wait until the key is enqueued."""

_FIRST_RETRY, _LAST_RETRY = 0.05, 30.0
# Two writers that disagree, such as replicas that overlap, would wake each other without end.
# So a key runs at most _BURST times in a row, and after that once in _GAP seconds.
_BURST, _GAP = 50, 0.1


class Queue:
    """Up to `at_once` keys run concurrently. Each fails alone, so it stalls no other."""

    def __init__(self, name: str, at_once: int = 1) -> None:
        self.name = name
        self._places = asyncio.Semaphore(at_once)
        self.crashes = 0
        """Reconciles that ended in an error that nobody expected."""
        self._reconcile: Reconcile | None = None
        self._woken: dict[str, None] = {}
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._timers: dict[str, asyncio.TimerHandle] = {}
        self._gathering: dict[str, asyncio.TimerHandle] = {}
        self._failures: dict[str, int] = {}
        self._failing_since: dict[str, float] = {}
        self._began: dict[str, float] = {}
        self._spent_until: dict[str, float] = {}

    def start(self, reconcile: Reconcile) -> None:
        self._reconcile = reconcile

    def stop(self) -> list[asyncio.Task[None]]:
        """Cancel all that runs or waits. Returns the tasks, which are still to be awaited."""
        self._reconcile = None
        tasks = list(self._tasks.values())
        for timer in (*self._timers.values(), *self._gathering.values()):
            timer.cancel()
        for task in tasks:
            task.cancel()
        for table in (self._woken, self._tasks, self._timers, self._gathering, self._began):
            table.clear()
        self._failing_since.clear()
        return tasks

    def enqueue(self, key: str = "") -> None:
        """Run it soon, and once more if it is running now. Before `start`, this does nothing."""
        if self._reconcile is None:
            return
        self._woken[key] = None
        if key not in self._tasks:
            self._tasks[key] = asyncio.create_task(self._run(key, self._reconcile))

    def enqueue_after(self, key: str, seconds: float) -> None:
        """Run it after that time. Further calls until then add no run."""
        if self._reconcile and key not in self._gathering:
            self._gathering[key] = asyncio.get_running_loop().call_later(seconds, self._due, key)

    def _due(self, key: str) -> None:
        del self._gathering[key]
        self.enqueue(key)

    def longest_run(self) -> float:
        """Seconds that the oldest unfinished reconcile has taken."""
        now = asyncio.get_running_loop().time()
        return now - min(self._began.values(), default=now)

    def longest_failure(self) -> float:
        """Seconds for which some key has failed at every attempt. vast.ai's errors do not count."""
        now = asyncio.get_running_loop().time()
        return now - min(self._failing_since.values(), default=now)

    async def _run(self, key: str, reconcile: Reconcile) -> None:
        loop = asyncio.get_running_loop()
        delay = None
        while key in self._woken:
            spent = self._spent_until[key] = max(loop.time(), self._spent_until.get(key, 0)) + _GAP
            if (wait := spent - _BURST * _GAP - loop.time()) > 0:
                await asyncio.sleep(wait)
            async with self._places:
                del self._woken[key]
                if timer := self._timers.pop(key, None):
                    timer.cancel()
                self._began[key] = loop.time()
                delay = await self._attempt(key, reconcile)
            if self._reconcile is not reconcile:
                return  # It was stopped, and a library swallowed the cancellation.
            del self._began[key]
            if key in self._woken:
                await asyncio.sleep(0)
        del self._tasks[key]
        if delay is not None:
            self._timers[key] = loop.call_later(delay, self.enqueue, key)
        else:
            del self._spent_until[key]

    async def _attempt(self, key: str, reconcile: Reconcile) -> float | None:
        try:
            after = await reconcile(key)
        except (ConflictError, NotFoundError) as error:
            log.debug("%s %s changed meanwhile: %s", self.name, key, error)
        except (ClusterError, VastError) as error:
            log.warning("%s %s will be tried again: %s", self.name, key, error)
            if isinstance(error, VastError):
                self._failing_since.pop(key, None)
                return self._retry_after(key)
        except Exception:
            self.crashes += 1
            log.exception("%s %s failed", self.name, key)
        else:
            self._failures.pop(key, None)
            self._failing_since.pop(key, None)
            return None if after is None else max(0, after.total_seconds())
        self._failing_since.setdefault(key, asyncio.get_running_loop().time())
        return self._retry_after(key)

    def _retry_after(self, key: str) -> float:
        failures = self._failures[key] = self._failures.get(key, 0) + 1
        return float(min(_LAST_RETRY, _FIRST_RETRY * 2 ** min(failures - 1, 20)))
