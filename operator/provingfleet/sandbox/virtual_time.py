"""An event loop whose clock jumps to the next timer, so that days pass in seconds."""

import asyncio
import selectors
from collections.abc import Coroutine
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

T = TypeVar("T")

EPOCH = datetime(2027, 1, 4, tzinfo=UTC)


class _JumpingSelector(selectors.SelectSelector):
    """Never waits for I/O: there is none in virtual time."""

    elapsed = 0.0

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        if timeout is None:
            raise RuntimeError("every task waits, and no timer is set: real I/O or a deadlock")
        self.elapsed += timeout
        return []


class VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self) -> None:
        self._jumping = _JumpingSelector()
        super().__init__(self._jumping)
        # After weeks, a float no longer resolves the default of a nanosecond.
        self._clock_resolution = 1e-6

    def time(self) -> float:
        return self._jumping.elapsed


class VirtualClock:
    """The time of day on the running `VirtualLoop`."""

    def __init__(self, epoch: datetime = EPOCH) -> None:
        self._epoch = epoch

    def now(self) -> datetime:
        return self._epoch + timedelta(seconds=asyncio.get_running_loop().time())


def run_virtual(main: Coroutine[Any, Any, T]) -> T:
    """`asyncio.run`, in virtual time."""
    with asyncio.Runner(loop_factory=VirtualLoop) as runner:
        return runner.run(main)
