"""Decides when the advisor runs for a fleet, and limits each run.

A timer queues every fleet, and a watch queues a fleet when it has a new concern. Each turn has its
working machines looked at if that is due, and calls the model only if a concern is.
"""

import asyncio
import random
from collections import Counter, defaultdict
from collections.abc import AsyncIterable
from dataclasses import dataclass, field
from datetime import datetime

from provingfleet.advisor import concerns
from provingfleet.advisor.briefing import briefing, diagnoses_shown
from provingfleet.advisor.budget import Budget, OutOfTokensError
from provingfleet.advisor.conversation import Conversation
from provingfleet.advisor.dialects import DIALECTS
from provingfleet.advisor.executor import AdviceDisabledError, OperatorTimeoutError, ToolExecutor
from provingfleet.advisor.meter import Meter
from provingfleet.advisor.patrol import Patrol, ReadLines
from provingfleet.advisor.runs import Ending, Run, RunLog, log
from provingfleet.advisor.settings import AdvisorSettings
from provingfleet.advisor.situation import Situation, is_advised, read_situation
from provingfleet.advisor.tuning import reviews
from provingfleet.advisor.tuning.simulations import Simulations, Simulator
from provingfleet.advisor.tuning.tuner import Tuner
from provingfleet.api.base import Resource
from provingfleet.api.diagnosis import Diagnosis
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.instance import VastInstance
from provingfleet.api.machine import VastMachine
from provingfleet.api.proposal import Proposal
from provingfleet.api.units import format_duration
from provingfleet.clients.clock import Clock
from provingfleet.clients.cluster import Cluster, ClusterError
from provingfleet.clients.llm import Llm, LlmError
from provingfleet.policy.market.machine_notes import by_people

Changes = AsyncIterable[tuple[str, Resource]]

DEBOUNCE_SECONDS = 3
_ENDINGS = {
    OutOfTokensError: Ending.OUT_OF_TOKENS,
    LlmError: Ending.MODEL_ERROR,
    ClusterError: Ending.CLUSTER_ERROR,
    OperatorTimeoutError: Ending.NO_ANSWER,
    AdviceDisabledError: Ending.DISABLED,
}


@dataclass
class _Memory:
    """What the advisor keeps of one fleet. Losing it costs a run."""

    patrol: Patrol
    history: concerns.ConcernHistory = field(default_factory=concerns.ConcernHistory)
    lines: ReadLines = field(default_factory=ReadLines)
    last: Situation | None = None


class Advisor:
    def __init__(
        self,
        cluster: Cluster,
        llm: Llm,
        clock: Clock,
        settings: AdvisorSettings,
        chance: random.Random | None = None,
        simulator: Simulator | None = None,
    ) -> None:
        """Without a `simulator` it reviews no policy."""
        self._simulations = simulator and Simulations(simulator, settings, clock)
        self._reviews = reviews.Reviews(settings)
        self.runs = RunLog()
        self.budget = Budget(settings.tokens_per_day, clock, settings.state_dir)
        self.ready = False
        """Whether the last listing of the fleets worked. It does not depend on the model."""
        self._cluster = cluster
        self._llm = llm
        self._clock = clock
        self._settings = settings
        self._chance = chance or random.Random()
        self._budget_restored = False
        self._memory: dict[str, _Memory] = defaultdict(
            lambda: _Memory(Patrol(cluster, settings.patrol, self._chance))
        )
        self._queued: set[str] = set()
        self._running: Counter[str] = Counter()
        self._reviewing: set[str] = set()

    async def run_forever(self, *changes: Changes) -> None:
        """Run on the timer, and on new concerns in watches of fleets, instances and machines."""
        async with asyncio.TaskGroup() as tasks:
            for each in changes:
                tasks.create_task(self._listen(tasks, each))
            while True:
                pause = self._settings.interval.total_seconds()
                try:
                    for fleet in filter(is_advised, await self._cluster.list(ProvingFleet)):
                        self._enqueue(tasks, fleet.name)
                    self.ready = True
                except ClusterError as error:
                    log.warning("Cannot list the fleets: %s", error)
                    self.ready, pause = False, min(pause, 10)
                await asyncio.sleep(pause)

    async def run_once(self, fleet_name: str, *, force: bool = False) -> Run:
        """With `force`, the model is called even if no concern is due."""
        try:
            run = await self._run(fleet_name, force)
        except ClusterError as error:
            run = Run(Ending.CLUSTER_ERROR, str(error))
        self.runs.add(fleet_name, run)
        return run

    async def _listen(self, tasks: asyncio.TaskGroup, changes: Changes) -> None:
        known: dict[tuple[str, str], set[concerns.Concern]] = {}
        async for event, obj in changes:
            found = _concerns_of(obj, self._clock.now()) if event != "deleted" else set()
            before = known.pop((obj.kind, obj.name), set())
            if found:
                known[obj.kind, obj.name] = found
            # A fleet that has just been enabled may be about to rent a machine with a note.
            new = isinstance(obj, ProvingFleet) and is_advised(obj) and obj.name not in self._memory
            if new or found - before:
                own = obj.spec.fleet if isinstance(obj, VastInstance) else obj.name
                # A note concerns every fleet.
                for fleet in tuple(self._memory) if isinstance(obj, VastMachine) else [own or ""]:
                    self._enqueue(tasks, fleet)

    def _enqueue(self, tasks: asyncio.TaskGroup, fleet: str) -> None:
        self._queued.add(fleet)
        if self._running[fleet] < self._lanes(fleet):
            self._running[fleet] += 1
            tasks.create_task(self._work(fleet))

    def _lanes(self, fleet: str) -> int:
        """A review takes minutes, so one other run may go beside it."""
        return 2 if fleet in self._reviewing else 1

    async def _work(self, fleet: str) -> None:
        """Each fleet has its own task, so its runs take turns and delay no other fleet."""
        try:
            while fleet in self._queued and self._running[fleet] <= self._lanes(fleet):
                await asyncio.sleep(DEBOUNCE_SECONDS)
                self._queued.discard(fleet)
                await self.run_once(fleet)
                await self._patrol(fleet)
        except Exception:
            # A crash would forget the tokens that this run spent, and then spend them again.
            log.exception("Fleet %s: the run failed", fleet)
        finally:
            self._running[fleet] -= 1

    async def _patrol(self, fleet: str) -> None:
        if (memory := self._memory.get(fleet)) and memory.last:
            try:
                await memory.patrol.look(memory.last)
            except ClusterError as error:
                log.warning("Fleet %s: no routine Diagnosis: %s", fleet, error)

    async def _run(self, name: str, force: bool) -> Run:
        fleet = await self._cluster.get(ProvingFleet, name)
        if fleet is None or not is_advised(fleet):
            self._memory.pop(name, None)
            return Run(Ending.DISABLED)
        memory, now = self._memory[name], self._clock.now()
        situation = memory.last = await read_situation(self._cluster, fleet, now, memory.last)
        standing = concerns.of_situation(situation, memory.lines.unread(situation))
        due = memory.history.due(standing, now)
        found = concerns.for_one_run(standing if force and not due else due)
        tuner = None if due or force else self._tuner_if_due(situation)
        if not (force or due or tuner):
            return Run(Ending.SKIPPED)
        if not self._budget_restored:
            self.budget.restore(await self._cluster.list(Proposal))
            self.budget.restore(await self._cluster.list(Diagnosis))
            self._budget_restored = True
        if tuner:
            return await self._review(situation, tuner)
        run = await self._consult(situation, found)
        if len(due) > len(found) and run.ending == Ending.FINISHED:
            self._queued.add(name)
        return run

    def _tuner_if_due(self, situation: Situation) -> Tuner | None:
        simulations, fleet = self._simulations, situation.fleet
        if not (simulations and simulations.left_today and fleet.status.recent):
            return None
        due = fleet.name not in self._reviewing and self._reviews.due(situation)
        return Tuner(simulations, situation, fleet.status.recent) if due else None

    async def _review(self, situation: Situation, tuner: Tuner) -> Run:
        name = situation.fleet.name
        self._reviews.note(name, situation.now, finished=False)
        self._reviewing.add(name)
        try:
            run = await self._consult(situation, [], tuner)
        finally:
            self._reviewing.discard(name)
        if run.ending in (Ending.FINISHED, Ending.OUT_OF_ROUNDS):
            self._reviews.note(name, situation.now, finished=True)
        return run

    async def _consult(
        self, situation: Situation, found: list[concerns.Concern], tuner: Tuner | None = None
    ) -> Run:
        settings = self._settings
        meter = Meter(self._llm, self.budget, settings.reply_tokens)
        executor = ToolExecutor(self._cluster, meter, self._clock, self._chance, situation, tuner)
        told = briefing(situation, found)
        if tuner:
            told["concerns"] = [reviews.CONCERN]
        conversation = Conversation(meter, executor, DIALECTS[settings.output], told)
        try:
            async with asyncio.timeout(settings.timeout.total_seconds()) as deadline:
                if tuner:
                    tuner.deadline = deadline
                ending = Ending.FINISHED if await conversation.run() else Ending.OUT_OF_ROUNDS
            message = conversation.summary
            self._note_seen(situation, found, executor)
        except TimeoutError:
            ending = Ending.OUT_OF_TIME
            message = f"PROVINGFLEET_ADVISOR_TIMEOUT is {format_duration(settings.timeout)}"
        except tuple(_ENDINGS) as error:
            ending = next(end for kind, end in _ENDINGS.items() if isinstance(error, kind))
            message = str(error)
        diagnosed = list(executor.diagnosed)
        return Run(
            ending,
            message,
            conversation.rounds,
            conversation.errors,
            meter.tokens,
            diagnosed,
            executor.proposals,
            executor.unusable_readings,
        )

    def _note_seen(
        self, situation: Situation, found: list[concerns.Concern], executor: ToolExecutor
    ) -> None:
        """The verdicts that the model asked for are among them, so those start no run."""
        memory, now = self._memory[situation.fleet.name], situation.now
        asked = [e for one in executor.diagnosed.values() for e in concerns.of_instance(one, now)]
        memory.history.note([*found, *asked], now)
        memory.lines.note(situation, found, [*diagnoses_shown(situation, found), *executor.looks])


def _concerns_of(obj: Resource, now: datetime) -> set[concerns.Concern]:
    if isinstance(obj, ProvingFleet) and is_advised(obj):
        return set(concerns.of_fleet(obj, now))
    if isinstance(obj, VastInstance):
        return set(concerns.of_instance(obj, now))
    if isinstance(obj, VastMachine) and not obj.spec.avoid:
        return {concerns.of_notes(*each) for each in by_people([obj]).items()}
    return set()
