"""An event loop whose clock jumps to the next timer, so that days pass in seconds."""

import asyncio
import gc
from collections.abc import Callable, Coroutine
from contextvars import Context, copy_context
from datetime import UTC, datetime, timedelta
from heapq import heapify, heappop, heappush
from typing import Any, TypeVar

T = TypeVar("T")

EPOCH = datetime(2027, 1, 4, tzinfo=UTC)

# After weeks, a float no longer resolves asyncio's default of a nanosecond.
_RESOLUTION = 1e-6
# These are as in asyncio, whose order of callbacks the loop keeps.
_LONGEST_JUMP = 24 * 3600
_FEW_TIMERS = 100
# Python's default of 700 spends a twentieth of a simulation on looking for garbage.
_NEW_OBJECTS_A_COLLECTION = 50_000


class _Callback(float):
    """A handle. It is its own time, so that the heap compares timers with no call of Python."""

    __slots__ = ("args", "context", "function", "loop")
    function: Callable[..., object] | None
    args: tuple[Any, ...]
    context: Context
    loop: "VirtualLoop | None"
    """Set while it is in the heap."""

    def when(self) -> float:
        return float(self)

    def cancelled(self) -> bool:
        return self.function is None

    def cancel(self) -> None:
        if self.loop and self.function is not None:
            self.loop.cancelled_timers += 1
        self.function, self.args = None, ()

    def __bool__(self) -> bool:
        return True


class VirtualLoop(asyncio.SelectorEventLoop):
    """It never waits for I/O: there is none in virtual time.

    A simulated week runs millions of callbacks, so it keeps them with less ado than asyncio does.
    """

    def __init__(self) -> None:
        self.cancelled_timers = 0
        self._now = 0.0
        self._timers: list[_Callback] = []
        self._due: list[_Callback] = []
        super().__init__()

    def time(self) -> float:
        return self._now

    def call_soon(  # type: ignore[override]
        self, callback: Any, *args: Any, context: Any = None
    ) -> Any:
        handle = _Callback()
        handle.function, handle.args, handle.loop = callback, args, None
        handle.context = copy_context() if context is None else context
        self._due.append(handle)
        return handle

    call_soon_threadsafe = call_soon  # type: ignore[assignment]

    def call_later(  # type: ignore[override]
        self, delay: float, callback: Any, *args: Any, context: Any = None
    ) -> Any:
        return self.call_at(self._now + delay, callback, *args, context=context)

    def call_at(  # type: ignore[override]
        self, when: float, callback: Any, *args: Any, context: Any = None
    ) -> Any:
        timer = _Callback(when)
        timer.function, timer.args, timer.loop = callback, args, self
        timer.context = copy_context() if context is None else context
        heappush(self._timers, timer)
        return timer

    def _run_once(self) -> None:
        timers, due = self._timers, self._due
        if len(timers) > _FEW_TIMERS and 2 * self.cancelled_timers > len(timers):
            timers[:] = [each for each in timers if each.function is not None]
            heapify(timers)
            self.cancelled_timers = 0
        while timers and timers[0].function is None:
            heappop(timers)
            self.cancelled_timers -= 1
        if not (due or self._stopping):  # type: ignore[attr-defined]
            if not timers:
                raise RuntimeError("every task waits, and no timer is set: real I/O or a deadlock")
            self._now += min(max(0, timers[0] - self._now), _LONGEST_JUMP)
        while timers and timers[0] < self._now + _RESOLUTION:
            due.append(timer := heappop(timers))
            timer.loop = None
        self._due = []
        for done, each in enumerate(due, 1):
            if (function := each.function) is None:
                continue
            try:
                each.context.run(function, *each.args)
            except (SystemExit, KeyboardInterrupt):
                self._due[:0] = due[done:]
                raise
            except BaseException as error:
                message = f"Exception in callback {function!r}"
                self.call_exception_handler({"message": message, "exception": error})


class VirtualClock:
    """The time of day on the running `VirtualLoop`."""

    def __init__(self, epoch: datetime = EPOCH) -> None:
        self._epoch = epoch
        self._seconds, self._now = 0.0, epoch

    def now(self) -> datetime:
        if (seconds := asyncio.get_running_loop().time()) != self._seconds:
            self._seconds, self._now = seconds, self._epoch + timedelta(0, seconds)
        return self._now


def run_virtual(main: Coroutine[Any, Any, T]) -> T:
    """`asyncio.run`, in virtual time."""
    thresholds = gc.get_threshold()
    gc.set_threshold(_NEW_OBJECTS_A_COLLECTION)
    try:
        with asyncio.Runner(loop_factory=VirtualLoop) as runner:
            return runner.run(main)
    finally:
        gc.set_threshold(*thresholds)
