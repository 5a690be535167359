"""The simulated Curio cluster's controls. Its state is brought up to the clock at each call."""

import itertools
import math
import random
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, date, datetime

from provingfleet.api.curio import MARKET, POREP, SNAP, SNARK_TASKS, CurioSnapshot, Sector
from provingfleet.api.fleet_spec import CurioSource
from provingfleet.api.revenue import Payments
from provingfleet.api.worker import curio_address, curio_name
from provingfleet.clients.clock import Clock
from provingfleet.clients.curio import Curio, CurioError
from provingfleet.clients.curio.payments import SAMPLE, per_proof
from provingfleet.sandbox.curio.node import Layer, Node, Prove
from provingfleet.sandbox.curio.pipeline import Pipeline
from provingfleet.sandbox.curio.scheduler import Scheduler
from provingfleet.sandbox.curio.shapes import Shape
from provingfleet.sandbox.curio.snapshot import snapshot_of
from provingfleet.sandbox.curio.state import MINER, Agenda, Books, Machine, Task, Timings

SEALER = "sealer"
"""The storage provider's own node. It is always up, and runs no SNARK task."""
NODE = "snark"
"""The storage provider's node that has `Cuzk.Address`, once there is one."""
_MARKET_DEPTH = 8
_LOTS_AN_HOUR = 4
_WEEK_SECONDS = 7 * 86_400


class SimulatedCurio:
    def __init__(self, clock: Clock, chance: random.Random, timings: Timings | None = None) -> None:
        self._clock = clock
        self._chance = chance
        self._timings = timings = timings or Timings()
        self._agenda = Agenda(clock.now().timestamp())
        self._ids = itertools.count(1)
        self._market_round = 0
        self.queue_id = f"simulated/{chance.getrandbits(64):x}"
        self.market_enabled = False
        self.market_ask = 0
        """The least that the cluster asks for a market proof, in attoFIL."""
        self.unreachable = False
        self.scheduler = Scheduler(self._agenda, timings)
        self.pipeline = Pipeline(self._agenda, chance, timings, self._ids, self._due)
        self.add_prover(SEALER, 0, ("SDR", "TreeD", "TreeRC", "UpdateEncode", "WdPost"))

    def advance(self) -> float:
        """Run what has fallen due, and give the time."""
        self._agenda.run_until(self._clock.now().timestamp())
        return self._agenda.now

    @property
    def books(self) -> Books:
        self.advance()
        self.scheduler.settle(self.scheduler.registered)
        return self.scheduler.books

    def queue_waits(self) -> list[float]:
        """Each proof's wait in seconds, with the wait so far of those that are not finished."""
        now, scheduler = self.advance(), self.scheduler
        unclaimed = itertools.chain(scheduler.waiting(), *scheduler.unposted.values())
        return [
            *scheduler.books.waits,
            *(now - task.due for task in unclaimed),
            *(
                ((task.sent or now) if machine.up else now) - task.due
                for machine in scheduler.registered
                for task in machine.owned
            ),
        ]

    # Machines. A `worker` is a vast.ai id, or the name of a foreign prover.

    def worker_up(
        self, vast_id: int, proofs_per_hour: float, tasks: Sequence[str] = SNARK_TASKS
    ) -> None:
        """Start Curio on a rental, or restart it."""
        self._start(self._machine(vast_id), proofs_per_hour, tasks)

    def add_prover(
        self, name: str, proofs_per_hour: float, tasks: Sequence[str] = SNARK_TASKS
    ) -> None:
        """Start a machine that is not ours."""
        self._start(self._machine(name), proofs_per_hour, tasks)

    def add_node(
        self,
        prove: Prove,
        tasks: Sequence[str] = SNARK_TASKS,
        layer: Layer | None = None,
        name: str = NODE,
    ) -> None:
        """Start a machine that calls `Cuzk.Address` for each proof, or restart it."""
        machine, layer = self._machine(name), layer or Layer()
        if machine.up:
            self.scheduler.stop(machine)
        machine.tasks, machine.max_pending = tuple(tasks), layer.max_pending or math.inf
        machine.remote = Node(self.scheduler, machine, self.advance, prove, layer)
        self._agenda.keep_time(lambda: self._clock.now().timestamp())
        self.scheduler.start(machine)

    def set_tasks(self, worker: int | str, tasks: Sequence[str]) -> None:
        """Change what it claims. It finishes what it holds."""
        self._machine(worker).tasks = tuple(tasks)
        self.scheduler.dispatch()

    def worker_down(self, worker: int | str) -> None:
        """Its tasks are stranded until it is back, or its row is deleted."""
        machine = self._machine(worker)
        if machine.up:
            self.scheduler.stop(machine)
            wait = self._chance.uniform(*self._timings.forgotten_after) * self._timings.scale
            self._agenda.after(wait, self._forget, machine, machine.run)

    def fail_tasks(self, worker: int | str, failing: bool = True, error: str | None = None) -> None:
        """It keeps its heartbeat, claims tasks and fails them, by default as with a dead cuzk."""
        machine = self._machine(worker)
        self.scheduler.settle([machine])
        machine.failing, machine.error = failing, error

    def fail_all(self, error: str | None) -> None:
        """Every task fails with this text on every machine, new ones too. None ends that."""
        self.advance()
        self.scheduler.settle(self.scheduler.registered)
        self.scheduler.shared_error = error

    def cordon(self, worker: int | str, cordoned: bool = True) -> None:
        machine = self._machine(worker)
        if not cordoned:
            machine.cordoned_at = None
            self.scheduler.dispatch()
        elif machine.row is not None and machine.cordoned_at is None:
            machine.cordoned_at = self._agenda.now

    def delete_row(self, worker: int | str) -> None:
        """Free its tasks. If it is up, it is a zombie until it is restarted."""
        self.scheduler.delete_row(self._machine(worker))

    def running(self, worker: int | str) -> int:
        """How many proofs it is working on."""
        machine = self._machine(worker)
        return len(machine.owned) if machine.up else 0

    def is_zombie(self, worker: int | str) -> bool:
        machine = self._machine(worker)
        return machine.up and machine.row is None

    # Work

    def post(self, count: int, task: str = POREP) -> None:
        """Put tasks straight into the queue."""
        now = self.advance()
        for number in itertools.islice(self._ids, count):
            self.scheduler.post(Task(number, task, now, number))
        self.scheduler.dispatch()

    def post_bad(self, error: str, task: str = POREP) -> Sector:
        """Post one sector whose proof fails with this text wherever it runs, even if resumed."""
        now, number = self.advance(), next(self._ids)
        self.scheduler.bad_sectors[number] = error
        self.scheduler.post(Task(number, task, now, number))
        self.scheduler.dispatch()
        return Sector(MINER, number)

    def seal(self, count: int) -> None:
        """Begin sectors that will each need a PoRep."""
        self.advance()
        self.pipeline.seal(count)

    def snap(self, count: int) -> None:
        """Begin sectors that will each need an UpdateProve."""
        self.advance()
        self.pipeline.snap(count)

    def resume_sectors(self) -> None:
        """As Resume All in Curio's web UI: each sector whose task was dropped is due again."""
        now = self.advance()
        for task, sectors in self.scheduler.dropped.items():
            resumed = [Task(next(self._ids), task, now, sector) for sector in sectors]
            self.scheduler.unposted[task].extend(resumed)
            sectors.clear()
        self.scheduler.dispatch()

    def follow(self, shape: Shape | None, *, snap: bool = False) -> None:
        """From now on, begin sectors at random at the shape's rate. None ends that."""
        self.advance()
        self.pipeline.follow(shape, snap=snap)

    def replay(self, hours: Sequence[int], *, snap: bool = False) -> None:
        """Have this many proofs fall due in each hour from now, in a few lots at random times."""
        self.advance()
        for hour, proofs in enumerate(hours):
            for lot in range(_LOTS_AN_HOUR):
                if count := (proofs + lot) // _LOTS_AN_HOUR:
                    self.pipeline.expect(count, (hour + self._chance.random()) * 3600, snap=snap)

    def market(self, proofs_per_hour: float) -> None:
        """Offer this much market work; what is not taken goes elsewhere. 0 leaves the market."""
        self.advance()
        self.market_enabled = proofs_per_hour > 0
        self._market_round += 1
        if self.market_enabled:
            self._offer(self._market_round, 3600 / proofs_per_hour)

    # The operator's side

    def outage(self, on: bool = True) -> None:
        """Cut the in-memory clients off. The cluster works on. With a mirror, stop PostgreSQL."""
        self.unreachable = on

    def snapshot(self, source: CurioSource) -> CurioSnapshot:
        now, heartbeat = self.advance(), source.heartbeat_timeout.total_seconds()
        return snapshot_of(
            self.scheduler, self.pipeline, now, heartbeat, self.queue_id, self.market_enabled
        )

    def client(self, source: CurioSource) -> Curio:
        return _MemoryCurio(self, source)

    def _machine(self, key: int | str) -> Machine:
        self.advance()
        if isinstance(key, int):
            return self.scheduler.machine(key, curio_address(key), curio_name(key))
        return self.scheduler.machine(key, f"192.0.2.1:{12300 + len(self.scheduler.machines)}", key)

    def _start(self, machine: Machine, proofs_per_hour: float, tasks: Sequence[str]) -> None:
        if proofs_per_hour <= 0 and set(tasks) & set(SNARK_TASKS):
            raise ValueError("a prover's proofs_per_hour must be above 0")
        if machine.up:
            self.scheduler.stop(machine)
        machine.tasks = tuple(tasks)
        machine.seconds_per_proof = 3600 / proofs_per_hour if proofs_per_hour else 0
        self.scheduler.start(machine)

    def _forget(self, machine: Machine, run: int) -> None:
        if machine.run == run:
            self.scheduler.delete_row(machine)

    def _due(self, task: str, ids: list[int]) -> None:
        now = self._agenda.now
        self.scheduler.unposted[task].extend(Task(number, task, now, number) for number in ids)
        self.scheduler.dispatch()

    def _offer(self, round_: int, interval: float) -> None:
        if round_ != self._market_round:
            return
        scheduler = self.scheduler
        own_work = scheduler.queued[POREP] or scheduler.queued[SNAP]
        unclaimed = len(scheduler.unposted[MARKET]) + len(scheduler.queued[MARKET])
        if unclaimed < _MARKET_DEPTH and not own_work and scheduler.runs(MARKET):
            self._due(MARKET, [next(self._ids)])
        self._agenda.after(interval, self._offer, round_, interval)


class _MemoryCurio:
    def __init__(self, cluster: SimulatedCurio, source: CurioSource) -> None:
        self._cluster = cluster
        self._source = source

    async def snapshot(self) -> CurioSnapshot:
        return self._reach().snapshot(self._source)

    async def proofs_by_day(
        self, vast_ids: Iterable[int], start: datetime, end: datetime
    ) -> Mapping[int, Mapping[date, int]]:
        """The books are kept by the day, so `start` and `end` must be midnights."""
        cluster = self._reach()
        cluster.advance()
        return {
            vast_id: {
                midnight.date(): count
                for day, count in cluster.scheduler.books.done_by_day[vast_id].items()
                if start <= (midnight := datetime.fromtimestamp(day * 86_400, UTC)) < end
            }
            for vast_id in vast_ids
        }

    async def payments(self, start: datetime, end: datetime) -> Payments:
        cluster = self._reach()
        week_ago, made = cluster.advance() - _WEEK_SECONDS, cluster.scheduler.payments
        paid = [amount for at, amount in made if start.timestamp() <= at < end.timestamp()]
        latest = [amount for _, amount in made[-SAMPLE:]]
        recent = bool(made) and made[-1][0] > week_ago
        each = per_proof(sum(latest), len(latest), 0, cluster.market_ask, recent=recent)
        return Payments(atto_fil=sum(paid), proofs=len(paid), per_proof=each)

    async def cordon(self, vast_id: int) -> None:
        self._reach().cordon(vast_id)

    async def uncordon(self, vast_id: int) -> None:
        self._reach().cordon(vast_id, False)

    async def release(self, vast_id: int) -> None:
        self._reach().delete_row(vast_id)

    async def aclose(self) -> None:
        """It holds nothing open."""

    def _reach(self) -> SimulatedCurio:
        if self._cluster.unreachable:
            raise CurioError(
                "DatabaseUnreachable", "Curio's database cannot be reached. Check that it is up."
            )
        return self._cluster
