"""Tasks and machines: posting, claiming, finishing, failing and stranding."""

import bisect
import heapq
import itertools
from collections import deque
from collections.abc import Iterable, Iterator

from provingfleet.api import curio
from provingfleet.api.curio import MARKET, POREP, SNAP, SNARK_TASKS
from provingfleet.sandbox.curio.failures import FailureLog
from provingfleet.sandbox.curio.state import Agenda, Attempt, Books, Machine, Task, Timings, Window

CUZK_DOWN = "error: cuzk Prove RPC: rpc error: code = Unavailable desc = connection refused"
_ATTEMPTS = {POREP: 10, SNAP: 3, MARKET: 20}


class Scheduler:
    def __init__(self, agenda: Agenda, timings: Timings) -> None:
        self.market_price = 0
        """What the market pays for a proof, in attoFIL."""
        self.payments: list[tuple[float, int]] = []
        self.books = Books()
        self.machines: dict[int | str, Machine] = {}
        self.registered: list[Machine] = []
        self.unposted: dict[str, deque[Task]] = {name: deque() for name in SNARK_TASKS}
        self.queued: dict[str, list[tuple[float, int, Task]]] = {name: [] for name in SNARK_TASKS}
        self.delayed: dict[Task, None] = {}
        """The tasks that wait out a retry delay."""
        self.dropped: dict[str, list[int]] = {POREP: [], SNAP: []}
        """By task type, the sorted numbers of the sectors whose task was given up."""
        self.shared_error: str | None = None
        """While this is set, every task fails with it on every machine."""
        self.bad_sectors: dict[int, str] = {}
        """The error of each sector whose proof fails wherever it runs."""
        self.failure_log = FailureLog()
        self.flow = {name: Window(curio.FLOW_SECONDS) for name in SNARK_TASKS}
        self.history: list[Attempt] | None = None
        """The attempts that a mirror has yet to write. With no mirror, none are kept."""
        self._agenda = agenda
        self._timings = timings
        self._rows = itertools.count(1)

    def machine(self, key: int | str, address: str, name: str) -> Machine:
        if key not in self.machines:
            self.machines[key] = Machine(
                key=key,
                address=address,
                name=name,
                successes=Window(curio.RECENT_SECONDS),
                failures=Window(curio.RECENT_SECONDS),
                gaps=Window(curio.RATE_SECONDS),
            )
        return self.machines[key]

    def start(self, machine: Machine) -> None:
        """A restart under the same address keeps the row, its cordon and its tasks."""
        if machine.row is None:
            machine.row = next(self._rows)
            self.registered.append(machine)
        machine.up, machine.started = True, self._agenda.now
        machine.run += 1
        machine.successes = Window(curio.RECENT_SECONDS)
        machine.failures = Window(curio.RECENT_SECONDS)
        self.failure_log.restarted(machine.key)
        for task in machine.owned:
            task.claimed = task.sent = self._agenda.now
            if machine.remote:
                machine.remote.begin(task)
        self._work(machine)
        self.dispatch()

    def stop(self, machine: Machine) -> None:
        self._interrupt(machine)
        machine.up, machine.last_contact = False, self._agenda.now

    def delete_row(self, machine: Machine) -> None:
        if machine.row is not None:
            self._interrupt(machine)
            self.registered.remove(machine)
            machine.row = machine.cordoned_at = None
            while machine.owned:
                self._enqueue(machine.owned.pop())
            self.dispatch()

    def post(self, task: Task) -> None:
        task.posted = self._agenda.now
        self._enqueue(task)

    def runs(self, name: str) -> bool:
        return any(each.up and name in each.tasks for each in self.registered)

    def dispatch(self) -> None:
        """Hand out what waits, a task at a time to the machine that holds fewest."""
        unposted = self.unposted[POREP]
        if unposted and self.runs(POREP):
            while unposted:
                self.post(unposted.popleft())
        takers = [each for each in self.registered if len(each.owned) < each.max_pending]
        while takers:
            taker = min(takers, key=lambda each: len(each.owned))
            if not self._claim(taker):
                takers.remove(taker)

    def answered(self, machine: Machine, task: Task, error: str | None) -> None:
        """A machine's call for a proof has ended."""
        machine.owned.remove(task)
        machine.last_error = error or machine.last_error
        self._record(machine, task, error is None)

    def waiting(self) -> Iterator[Task]:
        """Posted tasks with no owner."""
        yield from self.delayed
        yield from (task for heap in self.queued.values() for _, _, task in heap)

    def settle(self, machines: Iterable[Machine]) -> None:
        """Bring the busy seconds up to now."""
        now = self._agenda.now
        for machine in machines:
            if machine.busy_since is not None:
                if not self._fails_all(machine):
                    self.books.busy_seconds[machine.key] += now - machine.busy_since
                machine.busy_since = now

    def _fails_all(self, machine: Machine) -> bool:
        return machine.failing or self.shared_error is not None

    def _interrupt(self, machine: Machine) -> None:
        if machine.up and machine.owned:
            self.books.lost[machine.key] += len(machine.owned)
        self.settle([machine])
        machine.busy_since = None
        machine.run += 1
        if machine.remote:
            machine.remote.abandon()

    def _enqueue(self, task: Task) -> None:
        heapq.heappush(self.queued[task.name], (task.posted, task.id, task))

    def _claim(self, machine: Machine) -> bool:
        now, cordoned_at = self._agenda.now, machine.cordoned_at
        if not machine.up or len(machine.owned) >= machine.max_pending:
            return False
        if (
            cordoned_at is not None
            and now >= cordoned_at + self._timings.poll * self._timings.scale
        ):
            return False
        task = self._next_for(machine)
        if task is None:
            return False
        task.claimed = task.sent = now
        machine.owned.append(task)
        if machine.remote:
            machine.remote.begin(task)
        if machine.busy_since is None:
            self._work(machine)
        return True

    def _next_for(self, machine: Machine) -> Task | None:
        oldest = None
        for name in machine.tasks:
            if (heap := self.queued.get(name)) and (oldest is None or heap[0] < oldest[0]):
                oldest = heap
        if oldest:
            return heapq.heappop(oldest)[2]
        # Snap and market tasks are posted only by a machine that has room for them.
        for name in (SNAP, MARKET):
            if self.unposted[name] and name in machine.tasks:
                task = self.unposted[name].popleft()
                task.posted = self._agenda.now
                return task
        return None

    def _work(self, machine: Machine) -> None:
        machine.busy_since = self._agenda.now if machine.owned else None
        if machine.owned and not machine.remote:
            failure = self._timings.failure * self._timings.scale
            # A bad sector takes as long as a good one, because only its finished proof is checked.
            doomed = self._fails_all(machine)
            machine.doomed_by = self._error(machine, machine.owned[0])
            seconds = failure if doomed else machine.seconds_per_proof
            self._agenda.after(seconds, self._finish, machine, machine.run, doomed)

    def _error(self, machine: Machine, task: Task) -> str | None:
        """The text of the fault that the task meets first. None stands for a dead cuzk."""
        if self.shared_error is not None:
            return self.shared_error
        return machine.error if machine.failing else self.bad_sectors.get(task.sector)

    def _finish(self, machine: Machine, run: int, doomed: bool) -> None:
        if run != machine.run:
            return
        task = machine.owned.popleft()
        good = not (doomed or self._fails_all(machine) or task.sector in self.bad_sectors)
        if not good:
            machine.last_error = machine.doomed_by if doomed else self._error(machine, task)
        self._record(machine, task, good)

    def _record(self, machine: Machine, task: Task, good: bool) -> None:
        now = self._agenda.now
        self.settle([machine])
        if self.history is not None:
            span = task.posted, task.claimed, now
            error = "" if good else machine.last_error or CUZK_DOWN
            self.history.append(Attempt(task.id, task.name, *span, good, error, machine.address))
        if good:
            self.books.done[machine.key] += 1
            self.books.done_by_day[machine.key][int(now // 86_400)] += 1
            self.books.waits.append((task.sent or now) - task.due)
            self.flow[task.name].add(now)
            if task.name == MARKET:
                self.payments.append((now, self.market_price))
            machine.successes.add(now)
            self.failure_log.succeeded(machine.key, task, now)
            if task.claimed < machine.last_proof:
                machine.gaps.add(machine.last_proof, now - machine.last_proof)
            machine.last_proof = now
        else:
            self._fail(machine, task)
        self._work(machine)
        self._claim(machine)

    def _fail(self, machine: Machine, task: Task) -> None:
        self.books.failures[machine.key] += 1
        machine.failures.add(self._agenda.now)
        self.failure_log.failed(machine.key, task, self._agenda.now, machine.last_error)
        task.retries += 1
        if task.retries >= _ATTEMPTS[task.name]:
            self.books.dropped += 1
            self.failure_log.dropped(task)
            if task.name in self.dropped:
                bisect.insort(self.dropped[task.name], task.sector)
            return
        delay = {POREP: min(2**task.retries, 120), SNAP: 0, MARKET: 10 * task.retries}[task.name]
        self.delayed[task] = None
        self._agenda.after(delay * self._timings.scale, self._retry, task)

    def _retry(self, task: Task) -> None:
        del self.delayed[task]
        self._enqueue(task)
        self.dispatch()
