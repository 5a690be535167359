"""When the advisor runs, and the bounds on a run."""

import asyncio
import random
from collections import defaultdict
from collections.abc import AsyncIterable

from provingfleet.advisor import concerns
from provingfleet.advisor.briefing import briefing
from provingfleet.advisor.budget import Budget, OutOfTokensError
from provingfleet.advisor.conversation import Conversation
from provingfleet.advisor.desk import CalledOffError, NoAnswerError, ToolExecutor
from provingfleet.advisor.dialects import DIALECTS
from provingfleet.advisor.meter import Meter
from provingfleet.advisor.runs import Ending, Run, RunLog, log
from provingfleet.advisor.settings import AdvisorSettings
from provingfleet.advisor.situation import Situation, is_advised, read_situation
from provingfleet.api.base import Resource
from provingfleet.api.diagnosis import Diagnosis
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.instance import VastInstance
from provingfleet.api.proposal import Proposal
from provingfleet.api.units import format_duration
from provingfleet.clients.clock import Clock
from provingfleet.clients.cluster import Cluster, ClusterError
from provingfleet.clients.llm import Llm, LlmError

Changes = AsyncIterable[tuple[str, Resource]]

DEBOUNCE_SECONDS = 3
_ENDINGS = {
    OutOfTokensError: Ending.OUT_OF_TOKENS,
    LlmError: Ending.MODEL_ERROR,
    ClusterError: Ending.CLUSTER_ERROR,
    NoAnswerError: Ending.NO_ANSWER,
    CalledOffError: Ending.DISABLED,
}


class Advisor:
    def __init__(
        self,
        cluster: Cluster,
        llm: Llm,
        clock: Clock,
        settings: AdvisorSettings,
        chance: random.Random | None = None,
    ) -> None:
        self.runs = RunLog()
        self.budget = Budget(settings.tokens_per_day, clock, settings.state_dir)
        self.ready = False
        """Whether its last listing of the fleets worked. The model's health is no part of it."""
        self._cluster = cluster
        self._llm = llm
        self._clock = clock
        self._settings = settings
        self._chance = chance or random.Random()
        self._recalled = False
        self._judged: dict[str, concerns.Judged] = defaultdict(
            lambda: concerns.Judged(settings.interval)
        )
        self._woken: set[str] = set()
        self._served: set[str] = set()

    async def run_forever(self, *changes: Changes) -> None:
        """Run on the timer, and on news in these watches of fleets and instances."""
        async with asyncio.TaskGroup() as tasks:
            for each in changes:
                tasks.create_task(self._listen(tasks, each))
            while True:
                pause = self._settings.interval.total_seconds()
                try:
                    for fleet in filter(is_advised, await self._cluster.list(ProvingFleet)):
                        self._wake(tasks, fleet.name)
                    self.ready = True
                except ClusterError as error:
                    log.warning("Cannot list the fleets: %s", error)
                    self.ready, pause = False, min(pause, 10)
                await asyncio.sleep(pause)

    async def run_once(self, fleet_name: str, *, force: bool = False) -> Run:
        """`force` asks the model even if nothing needs judgement."""
        try:
            run = await self._run(fleet_name, force)
        except ClusterError as error:
            run = Run(Ending.CLUSTER_ERROR, str(error))
        self.runs.add(fleet_name, run)
        return run

    async def _listen(self, tasks: asyncio.TaskGroup, changes: Changes) -> None:
        known: dict[tuple[str, str], set[concerns.Concern]] = {}
        async for event, obj in changes:
            fleet, found = _news(obj)
            before = known.pop((obj.kind, obj.name), set())
            if fleet and found and event != "deleted":
                known[obj.kind, obj.name] = found
                if found - before:
                    self._wake(tasks, fleet)

    def _wake(self, tasks: asyncio.TaskGroup, fleet: str) -> None:
        self._woken.add(fleet)
        if fleet not in self._served:
            self._served.add(fleet)
            tasks.create_task(self._serve(fleet))

    async def _serve(self, fleet: str) -> None:
        """One run of a fleet at a time. A slow one holds up no other fleet."""
        try:
            while fleet in self._woken:
                await asyncio.sleep(DEBOUNCE_SECONDS)
                self._woken.discard(fleet)
                await self.run_once(fleet)
        except Exception:
            # A crash would forget the tokens that this run spent, and then spend them again.
            log.exception("Fleet %s: the run failed", fleet)
        finally:
            self._served.discard(fleet)

    async def _run(self, name: str, force: bool) -> Run:
        fleet = await self._cluster.get(ProvingFleet, name)
        if fleet is None or not is_advised(fleet):
            self._judged.pop(name, None)
            return Run(Ending.DISABLED)
        situation = await read_situation(self._cluster, fleet, self._clock.now())
        found = concerns.of_situation(situation)
        if not (force or any(self._judged[name].due(each, situation.now) for each in found)):
            return Run(Ending.SKIPPED)
        if not self._recalled:
            self.budget.recall(await self._cluster.list(Proposal))
            self.budget.recall(await self._cluster.list(Diagnosis))
            self._recalled = True
        return await self._consult(situation, found)

    async def _consult(self, situation: Situation, found: list[concerns.Concern]) -> Run:
        settings = self._settings
        meter = Meter(self._llm, self.budget, settings.reply_tokens)
        desk = ToolExecutor(self._cluster, meter, self._clock, self._chance, situation)
        talk = Conversation(meter, desk, DIALECTS[settings.output], briefing(situation))
        try:
            async with asyncio.timeout(settings.timeout.total_seconds()):
                ending = Ending.FINISHED if await talk.hold() else Ending.OUT_OF_ROUNDS
            message = talk.summary
            # A verdict that it asked for itself is no news to it.
            learnt = [each for one in desk.diagnosed.values() for each in concerns.of_instance(one)]
            self._judged[situation.fleet.name].note(found + learnt, situation.now)
        except TimeoutError:
            ending = Ending.OUT_OF_TIME
            message = f"PROVINGFLEET_ADVISOR_TIMEOUT is {format_duration(settings.timeout)}"
        except tuple(_ENDINGS) as error:
            ending = next(end for kind, end in _ENDINGS.items() if isinstance(error, kind))
            message = str(error)
        diagnosed = list(desk.diagnosed)
        return Run(
            ending, message, talk.rounds, talk.errors, meter.tokens, diagnosed, desk.proposals
        )


def _news(obj: Resource) -> tuple[str | None, set[concerns.Concern]]:
    if isinstance(obj, ProvingFleet) and is_advised(obj):
        return obj.name, set(concerns.of_fleet(obj))
    if isinstance(obj, VastInstance):
        return obj.spec.fleet, set(concerns.of_instance(obj))
    return None, set()
