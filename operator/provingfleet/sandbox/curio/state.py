"""What the simulated Curio is made of. Times are Unix seconds."""

import asyncio
import heapq
import itertools
from collections import Counter, defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

MINER = 1000
"""Whose sectors they all are. It is the default of `sp_id` in the schema."""
MAX_PENDING = 10
"""Tasks that one worker holds. It finishes them one after another."""


@dataclass(frozen=True)
class Timings:
    """Seconds, each multiplied by `scale`. A pair is the range of a uniform draw."""

    scale: float = 1
    poll: float = 30
    """How long a cordon goes unnoticed."""
    forgotten_after: tuple[float, float] = (600, 900)
    """From a machine's last heartbeat until its row is deleted."""
    failure: float = 2
    """How long a failing worker takes to fail a task."""
    sdr: tuple[float, float] = (3 * 3600, 4 * 3600)
    trees: tuple[float, float] = (20 * 60, 40 * 60)
    batch_timeout: float = 4 * 3600
    batch_sectors: int = 256
    """A precommit batch is sent when it is this large, or has waited `batch_timeout`."""
    seed: float = 153 * 30
    encode: tuple[float, float] = (5 * 60, 15 * 60)


@dataclass
class Books:
    """What really happened. A worker's key is its vast.ai id, or a foreign prover's name."""

    done: Counter[int | str] = field(default_factory=Counter)
    busy_seconds: defaultdict[int | str, float] = field(default_factory=lambda: defaultdict(float))
    lost: Counter[int | str] = field(default_factory=Counter)
    """Proofs that a worker held when it went down or lost its row. They are done again later."""
    failures: Counter[int | str] = field(default_factory=Counter)
    dropped: int = 0
    """Tasks given up after too many failures."""
    waits: list[float] = field(default_factory=list)
    """For each finished proof, the seconds from when it was due until a prover last took it."""
    done_by_day: defaultdict[int | str, Counter[int]] = field(
        default_factory=lambda: defaultdict(Counter)
    )
    """Days are counted from 1970, in UTC."""
    wrong_proofs: Counter[str] = field(default_factory=Counter)
    """By task type, those that a call brought back. A wrong Snap is taken as done."""


class Failure(NamedTuple):
    """One failed attempt at a task."""

    at: float
    machine: int | str
    good_here: float
    """When that machine had last finished a task of this type."""
    good_anywhere: float
    """When any machine had last finished a task."""


@dataclass(slots=True, eq=False)
class Task:
    id: int
    name: str
    due: float
    sector: int
    """The number of its sector or market request. A sector that is resumed gets a new task."""
    posted: float = 0
    claimed: float = 0
    sent: float | None = None
    """When its present attempt last reached a prover. A gateway may hold it long after a claim."""
    retries: int = 0
    done: bool = False
    failures: tuple[Failure, ...] = ()


class Attempt(NamedTuple):
    """A row of `harmony_task_history`."""

    task_id: int
    name: str
    posted: float
    work_start: float
    work_end: float
    result: bool
    err: str
    address: str


class Window:
    """The count and the sum of the values of the last `seconds`."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._entries: deque[tuple[float, float]] = deque()
        self._sum = 0.0

    def add(self, at: float, value: float = 0) -> None:
        self._entries.append((at, value))
        self._sum += value

    def read(self, now: float) -> tuple[int, float]:
        entries, since = self._entries, now - self._seconds
        while entries and entries[0][0] <= since:
            self._sum -= entries.popleft()[1]
        return len(entries), self._sum


class Remote(Protocol):
    """What proves the tasks of a machine that has no GPU of its own, all at once."""

    def begin(self, task: Task) -> None: ...

    def abandon(self) -> None: ...


@dataclass(slots=True, eq=False, kw_only=True)
class Machine:
    key: int | str
    address: str
    name: str
    tasks: tuple[str, ...] = ()
    seconds_per_proof: float = 0
    max_pending: float = MAX_PENDING
    remote: Remote | None = None
    up: bool = False
    row: int | None = None
    """Its id in `harmony_machines`. One that is up with no row is a zombie."""
    started: float = 0
    last_contact: float = 0
    """Set when it goes down. While it is up, its heartbeat is always fresh."""
    cordoned_at: float | None = None
    failing: bool = False
    error: str | None = None
    """The text that it fails tasks with. None stands for that of a dead cuzk."""
    doomed_by: str | None = None
    """The text of the fault that its current attempt began under, which may since have ended."""
    last_error: str | None = None
    """The text of its last failed attempt."""
    owned: deque[Task] = field(default_factory=deque)
    run: int = 0
    """Goes up at each start and stop. An event scheduled under an earlier number is ignored."""
    busy_since: float | None = None
    last_proof: float = 0
    successes: Window
    failures: Window
    gaps: Window
    """The seconds between proofs that it finished back to back."""


class Agenda:
    """Events in order of time. They are run when someone looks, so no timer is needed."""

    def __init__(self, now: float) -> None:
        self.now = now
        self._events: list[tuple[float, int, Callable[..., None], tuple[Any, ...]]] = []
        self._order = itertools.count()
        self._clock: Callable[[], float] | None = None
        self._timer: asyncio.TimerHandle | None = None

    def after(self, seconds: float, action: Callable[..., None], *arguments: Any) -> None:
        event = (self.now + seconds, next(self._order), action, arguments)
        heapq.heappush(self._events, event)
        if self._clock and self._events[0] is event:
            self._set_timer()

    def keep_time(self, clock: Callable[[], float]) -> None:
        """From now on run each event when it is due, because it may lead to a call."""
        self._clock = clock
        self._set_timer()

    def _set_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        if self._clock and self._events:
            # A clock shows whole microseconds, so a timer for the very instant may find it ahead.
            seconds = self._events[0][0] - self._clock() + 1e-3
            self._timer = asyncio.get_running_loop().call_later(seconds, self._ring, self._clock)

    def _ring(self, clock: Callable[[], float]) -> None:
        self.run_until(clock())
        self._set_timer()

    def run_until(self, time: float) -> None:
        events, time = self._events, max(time, self.now)
        while events and events[0][0] <= time:
            self.now, _, action, arguments = heapq.heappop(events)
            action(*arguments)
        self.now = time
