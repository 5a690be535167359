"""Keeps the vast.ai client within the API's limits.

`Pacer` leaves a gap between calls to one endpoint, and `RowBudget` counts the daily quota of search
rows.
"""

import asyncio
from collections.abc import Mapping
from datetime import UTC, datetime, time, timedelta

from provingfleet.clients.clock import Clock
from provingfleet.clients.vast.errors import QuotaError, RateLimitedError

DOCUMENTED_GAPS: Mapping[str, float] = {
    "create": 4.5,
    "destroy": 3,
    "show": 2,
    "list": 1,
    "change": 1,
    "reboot": 1,
    "charges": 1,
    # vast.ai gives no figure for these, or one that it was not seen to enforce.
    "search": 1,
    "bid": 1,
    "logs": 1,
    "attach": 1,
    "account": 1,
}
"""Seconds between two calls to an endpoint. Start, stop and label share `change`."""

NO_PACING: Mapping[str, float] = {}

DAILY_ROWS = 20_000
RESERVED_ROWS = 6_000

_MARGIN = 1.05
"""Calls that are sent a full gap apart can arrive closer together, and be refused."""
_LONGEST_WAIT = 15.0
"""A call waits out a 429 for at most this long. A longer pause raises `RateLimitedError`."""
_LONGEST_BACKOFF = 60.0


class Pacer:
    """Spaces out the calls to one endpoint, first come first served."""

    def __init__(self, gap: float) -> None:
        self._gap = gap * _MARGIN
        self._queue = asyncio.Lock()
        self._next_at = self._paused_until = float("-inf")
        self._backoff = 0.0

    async def __aenter__(self) -> None:
        """Wait for a turn. The call is to be sent as soon as the block ends."""
        await self._queue.acquire()
        try:
            now = asyncio.get_running_loop().time
            while (wait := max(self._next_at, self._paused_until) - now()) > 1e-3:
                if (pause := self._paused_until - now()) > _LONGEST_WAIT:
                    raise RateLimitedError(f"vast.ai asked for a pause; {pause:.0f}s left", pause)
                await asyncio.sleep(wait)
        except BaseException:
            self._queue.release()
            raise

    async def __aexit__(self, *_: object) -> None:
        self._next_at = asyncio.get_running_loop().time() + self._gap
        self._queue.release()

    async def give_way(self) -> None:
        """Wait out the gap without joining the queue, so that any other caller goes first."""
        if (wait := self._next_at - asyncio.get_running_loop().time()) > 1e-3:
            await asyncio.sleep(wait)

    def passed(self) -> None:
        self._backoff = 0

    def throttled(self, retry_after: float) -> float:
        """Pause for as long as vast.ai asked or, if it did not say, twice as long as last time."""
        self._backoff = min(2 * max(self._backoff, self._gap, 1), _LONGEST_BACKOFF)
        pause = retry_after or self._backoff
        self._paused_until = max(self._paused_until, asyncio.get_running_loop().time() + pause)
        return pause


class RowBudget:
    """Counts the search rows that were asked for today.

    vast.ai does not say whether its quota counts those or the rows returned. This count may be too
    high, so it never stops a search for a launch: only vast.ai's own refusal does.
    """

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._spent = 0
        self._resets_at = self._refused_until = datetime.min.replace(tzinfo=UTC)

    @property
    def left(self) -> int:
        now = self._clock.now()
        if self._resets_at - now > timedelta(days=1):  # The clock was ahead, and has been set back.
            self._resets_at = self._refused_until = now
        if now >= self._resets_at:
            self._spent = 0
            self._resets_at = datetime.combine(now.astimezone(UTC), time(), UTC) + timedelta(days=1)
        return 0 if now < self._refused_until else max(DAILY_ROWS - self._spent, 0)

    def take(self, rows: int, *, for_launch: bool) -> None:
        left, now = self.left, self._clock.now()
        if now < self._refused_until:
            message = "vast.ai's daily quota of search rows is used up"
            raise QuotaError(message, (self._refused_until - now).total_seconds())
        if not for_launch and left - rows < RESERVED_ROWS:
            message = f"the {left} search rows that are left today are kept for launches"
            raise QuotaError(message, (self._resets_at - now).total_seconds())
        self._spent += rows

    def give_back(self, rows: int) -> None:
        self._spent = max(self._spent - rows, 0)

    def exhausted(self, retry_after: float) -> float:
        """vast.ai refused a search for its quota. Returns the seconds until the next may go."""
        now = self._clock.now()
        seconds = retry_after or (self._resets_at - now).total_seconds()
        self._refused_until = now + timedelta(seconds=seconds)
        return seconds
