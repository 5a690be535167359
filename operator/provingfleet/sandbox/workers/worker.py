"""One worker's way through its phases, as `provingfleet-worker start` takes it."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from provingfleet.api.fleet_spec import Proof, WorkerMode
from provingfleet.api.worker import PARAMETERS_GB, PROOF_PARAMETERS_GIB, WorkerPhase
from provingfleet.clients.clock import Clock
from provingfleet.sandbox.workers.cuzk import CuzkFault, SimulatedCuzk
from provingfleet.sandbox.workers.dead_man import DeadMan
from provingfleet.sandbox.workers.host import Fault, Host

_RETRY_SECONDS = 15
_CRASH_LIMIT = 5
_PATIENCE_SECONDS = 300
_CURIO_EXITS_WITHIN_SECONDS = 5
# The warm-up takes about 6 of a benchmark's 30 minutes.
_WARM_UP_SHARE = 0.2
# How far into a step a fault strikes.
_PART_WAY = 0.4
_ENDED_BY_RESTART = frozenset({Fault.CUZK_CRASH, Fault.ZOMBIE_CURIO})
_KILLS_CUZK = (Fault.OUT_OF_MEMORY, Fault.GPU_LOST, Fault.DISK_FULL)
_FATAL_IN = {
    WorkerPhase.FETCHING: (Fault.BROKEN_IMAGE, Fault.DISK_FULL),
    WorkerPhase.BENCHMARKING: (Fault.BROKEN_IMAGE, *_KILLS_CUZK),
    WorkerPhase.STARTING: (Fault.BROKEN_IMAGE, *_KILLS_CUZK, Fault.CUZK_CRASH),
    WorkerPhase.RUNNING: (Fault.BROKEN_IMAGE, *_KILLS_CUZK, Fault.CUZK_CRASH),
}


@dataclass(frozen=True, slots=True)
class Surroundings:
    clock: Clock
    on_curio: Callable[[int, bool], None]
    on_download: Callable[[int, float], None]
    cluster_reachable: Callable[[], bool]
    storage_reachable: Callable[[], bool]
    curio_error: Callable[[], str | None]
    tasks_done: Callable[[int], int] = lambda vast_id: 0
    ask_to_stop: Callable[[int], object] = lambda vast_id: None


class Worker:
    def __init__(self, vast_id: int, host: Host, around: Surroundings) -> None:
        self.vast_id = vast_id
        self.host = host
        self.clock = around.clock
        self.faults = {host.fault} if host.fault else set()
        self.extra_lines: list[str] = []
        self.lines: dict[Fault, str] = {}
        """The text that came with a fault."""
        self.cuzk = SimulatedCuzk(host.proofs_per_hour, lambda gb: around.on_download(vast_id, gb))
        """It takes calls in mode Cuzk alone."""
        self.dead_man = DeadMan(
            lambda: self.cuzk.proved + around.tasks_done(vast_id),
            lambda: around.ask_to_stop(vast_id),
        )
        # On its disk.
        self.config: list[tuple[str, str]] = []
        self.digest = ""
        self.trial = False
        self.proofs: tuple[Proof, ...] = ()
        """Empty unless its mode is Cuzk."""
        self.gateway_key = ""
        self.fetched = 0.0
        self.benchmarked = False
        # Since the script started.
        self.phase: WorkerPhase | None = None
        """None while the script is not running."""
        self.history: list[tuple[datetime, WorkerPhase]] = []
        self.failure: tuple[Fault, WorkerPhase] | None = None
        self.curio_exits: list[str] = []
        """The error of each."""
        self.warm = False
        self.slow_start: float | None = None
        """The seconds that its daemons take to start again, if not the host's usual."""
        self.stopped_curio = False
        """It is Connecting because its checks failed while Curio ran."""
        self._around = around
        self._timer: asyncio.TimerHandle | None = None
        self._moved_at = self.clock.now()
        self._goal = 0.0
        self._proving = False

    @property
    def parameters_gb(self) -> float:
        gib = sum(PROOF_PARAMETERS_GIB[each] for each in self.proofs)
        return gib * 2**30 / 1e9 if gib else PARAMETERS_GB

    @property
    def _fetch_seconds(self) -> float:
        return self.host.fetch_seconds * (self.parameters_gb / PARAMETERS_GB)

    @property
    def reaches_cluster(self) -> bool:
        return Fault.CLUSTER_UNREACHABLE not in self.faults and self._around.cluster_reachable()

    @property
    def blocker(self) -> Fault | None:
        """What its check of the cluster finds."""
        if self.proofs:
            return None
        if not self.reaches_cluster:
            return Fault.CLUSTER_UNREACHABLE
        if Fault.DATABASE_REFUSED in self.faults:
            return Fault.DATABASE_REFUSED
        lost = Fault.STORAGE_UNREACHABLE in self.faults or not self._around.storage_reachable()
        return Fault.STORAGE_UNREACHABLE if lost else None

    @property
    def crashes(self) -> int:
        supervised = (WorkerPhase.STARTING, WorkerPhase.RUNNING)
        gave_up = self.failure and self.failure[1] in supervised
        return _CRASH_LIMIT if gave_up else len(self.curio_exits)

    @property
    def _curio_error(self) -> str | None:
        if self.proofs:
            return None
        if Fault.CURIO_EXITS in self.faults:
            return self.lines.get(Fault.CURIO_EXITS, "")
        return self._around.curio_error()

    @property
    def pretends(self) -> bool:
        return Fault.CLAIMS_TO_START in self.faults

    @property
    def progress(self) -> float | None:
        if self.phase == WorkerPhase.FETCHING:
            return min(self._goal, self.fetched + self._share(self._fetch_seconds))
        if self.phase == WorkerPhase.BENCHMARKING:
            return self._share(self.host.benchmark_seconds)
        return None

    @property
    def seconds_since_progress(self) -> float:
        moving = self._timer and self.progress is not None
        return 0 if moving or self.pretends else self._elapsed()

    def start(self) -> None:
        if self.history:
            self.faults -= _ENDED_BY_RESTART
        self.stop()
        self.history = []
        if Fault.MISSING_SCRIPT in self.faults:
            return
        self.dead_man.start()
        if self.pretends:
            self._pretend()
        elif Fault.BROKEN_IMAGE in self.faults:
            self._fail(Fault.BROKEN_IMAGE)
        elif self.digest:
            self._connect()
        else:
            self._enter(WorkerPhase.WAITING)

    def stop(self) -> None:
        self.failure, self.warm, self.stopped_curio = None, False, False
        self.curio_exits = []
        self.dead_man.halt()
        self._enter(None)

    def configure(self, config: list[tuple[str, str]], digest: str) -> None:
        self.config, self.digest = config, digest
        if (told := dict(config)).get("mode") == WorkerMode.CUZK:
            self.proofs = tuple(map(Proof, told["proofs"].split(",")))
            self.gateway_key = told["gateway-key"]
        if self.pretends:
            return
        if self.phase in (WorkerPhase.WAITING, WorkerPhase.CONNECTING):
            self._connect()
        elif self.phase == WorkerPhase.FAILED:
            self.start()

    def inject(self, fault: Fault, line: str = "") -> None:
        self.faults.add(fault)
        self.lines[fault] = line
        if fault == Fault.MISSING_SCRIPT:
            self.stop()
        elif self.pretends:
            if self.phase:
                self._pretend()
        elif self._fatal():
            self._fail(fault)
        elif fault == Fault.STALLED_FETCH and self.phase == WorkerPhase.FETCHING:
            self._enter(WorkerPhase.FETCHING)
        self.watch_cluster()
        self._tell_curio()

    def heal(self) -> None:
        if self.pretends:
            self.stop()
        self.faults.clear()
        self.extra_lines.clear()
        self.cuzk.heal()
        if self.phase == WorkerPhase.FETCHING:
            self._fetch()
        self.watch_cluster()
        self._tell_curio()

    def watch_cluster(self) -> None:
        """A running worker has no other timer than the one that stops Curio."""
        if self.phase != WorkerPhase.RUNNING:
            return
        if (error := self._curio_error) is not None:
            self._curio_exited(error)
        elif self.blocker and not self._timer:
            self._after(_PATIENCE_SECONDS, self._stop_curio)
        elif self._timer and not self.blocker:
            self._timer.cancel()
            self._timer = None

    def _pretend(self) -> None:
        named = {str(each): each for each in WorkerPhase if each != WorkerPhase.RUNNING}
        self.failure = None
        self._enter(named.get(self.lines.get(Fault.CLAIMS_TO_START, ""), WorkerPhase.STARTING))

    def _curio_exited(self, error: str) -> None:
        self.curio_exits.append(error)
        if len(self.curio_exits) >= _CRASH_LIMIT:
            self._fail(Fault.CURIO_EXITS)
        else:
            self._enter(WorkerPhase.STARTING)
            pause = 2 ** len(self.curio_exits)
            self._after(pause + _CURIO_EXITS_WITHIN_SECONDS, self._start_curio)

    def _stop_curio(self) -> None:
        self.stopped_curio = True
        self._connect()

    def _connect(self) -> None:
        if self.trial or self.proofs:
            (self._fetch if self.fetched < 1 else self._benchmark)()
            return
        self._enter(WorkerPhase.CONNECTING)
        # With its parameters in place, the time to connect is part of the time to start.
        self._after(0 if self.benchmarked else self.host.connect_seconds, self._try_cluster)

    def _try_cluster(self) -> None:
        if blocker := self.blocker:
            if blocker != Fault.CLUSTER_UNREACHABLE:
                self._moved_at = self.clock.now()  # An answer from the database is progress.
            self._after(_RETRY_SECONDS, self._try_cluster)
        elif self.fetched < 1:
            self._fetch()
        else:
            self._benchmark()

    def _fetch(self) -> None:
        self._enter(WorkerPhase.FETCHING)
        cut_short = self._fatal() or Fault.STALLED_FETCH in self.faults
        self._goal = max(self.fetched, _PART_WAY) if cut_short else 1
        self._after((self._goal - self.fetched) * self._fetch_seconds, self._end_fetch)

    def _end_fetch(self) -> None:
        self._count_download(self._goal)
        if fault := self._fatal():
            self._fail(fault)
        elif self.fetched == 1:
            self._benchmark()
        else:
            self._enter(WorkerPhase.FETCHING)

    def _benchmark(self) -> None:
        if self.benchmarked:
            self._start_daemons()
        else:
            self._step(WorkerPhase.BENCHMARKING, self.host.benchmark_seconds, self._start_daemons)

    def _start_daemons(self) -> None:
        warm = self.warm or not self.benchmarked
        self.benchmarked, self.stopped_curio = True, False
        if self.trial:
            self._enter(WorkerPhase.WAITING)
            return
        warm_up = 0 if warm else self.host.benchmark_seconds * _WARM_UP_SHARE
        seconds = (not warm and self.slow_start) or self.host.start_seconds + warm_up
        self._step(WorkerPhase.STARTING, seconds, self._start_curio)

    def _start_curio(self) -> None:
        if self.blocker:
            self._connect()
        elif (error := self._curio_error) is not None:
            self._curio_exited(error)
        else:
            self.warm = True
            self._enter(WorkerPhase.RUNNING)

    def _step(self, phase: WorkerPhase, seconds: float, then: Callable[[], None]) -> None:
        def strike() -> None:
            if fault := self._fatal():
                self._fail(fault)
            else:
                self._after(seconds * (1 - _PART_WAY), then)

        self._enter(phase)
        self._after(seconds * _PART_WAY, strike)

    def _fatal(self) -> Fault | None:
        fatal = _FATAL_IN.get(self.phase, ()) if self.phase else ()
        return next((fault for fault in fatal if fault in self.faults), None)

    def _fail(self, fault: Fault) -> None:
        self.failure = fault, self.phase or WorkerPhase.WAITING
        self._enter(WorkerPhase.FAILED)

    def _enter(self, phase: WorkerPhase | None) -> None:
        if self.phase == WorkerPhase.FETCHING:
            self._count_download(self.progress or 0)
        if self._timer:
            self._timer.cancel()
        self._timer, self._goal, self._moved_at = None, self.fetched, self.clock.now()
        if phase and phase != self.phase:
            self.history.append((self._moved_at, phase))
        self.phase = phase
        self._tell_curio()

    def _after(self, seconds: float, then: Callable[[], None]) -> None:
        self._timer = asyncio.get_running_loop().call_later(seconds, then)

    def _count_download(self, share: float) -> None:
        if share > self.fetched:
            more, self.fetched = share - self.fetched, share
            self._around.on_download(self.vast_id, more * self.parameters_gb)

    def _tell_curio(self) -> None:
        cut_off = self.faults & {Fault.ZOMBIE_CURIO, Fault.CLUSTER_UNREACHABLE}
        proving = self.phase == WorkerPhase.RUNNING and (bool(self.proofs) or not cut_off)
        if proving != self._proving:
            self._proving = proving
            if self.proofs and proving:
                self.cuzk.start(self.proofs, warmed=True)
            else:
                self.cuzk.stop()
            self._around.on_curio(self.vast_id, proving)
        if self.cuzk.running and Fault.ZOMBIE_CURIO in self.faults:
            self.cuzk.inject(CuzkFault.HANGS)

    def _elapsed(self) -> float:
        return (self.clock.now() - self._moved_at).total_seconds()

    def _share(self, seconds: float) -> float:
        return min(1, self._elapsed() / seconds) if seconds else 1
