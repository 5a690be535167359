"""Plays one situation with one model, beside the planner, and keeps what happened."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from random import Random

from provingfleet.advisor import Advisor, AdvisorSettings, Ending, Run
from provingfleet.api.base import Resource
from provingfleet.api.proposal import Outcome, Proposal, ProposalAction
from provingfleet.clients.llm import Llm, Question, Reply
from provingfleet.sandbox.evaluation.case import Case, Facts, Goal
from provingfleet.sandbox.evaluation.pausing import Pauses
from provingfleet.sandbox.evaluation.scene import Machine, Scene

MAX_RUNS = 5
"""In one situation, which bounds what an evaluation costs in tokens."""
SOUND_ENDINGS = (Ending.FINISHED, Ending.OUT_OF_ROUNDS)
_PERSON_LOOKS = timedelta(minutes=5)


@dataclass(frozen=True, kw_only=True)
class Played:
    """The dollars and proofs are the simulators' own, from the advisor's start."""

    facts: Facts
    machines: Sequence[Machine]
    runs: Sequence[Run]
    """Those that called the model."""
    dollars: float
    proofs: int
    seconds: float
    """Real ones, spent waiting for the model."""

    @property
    def proposals(self) -> list[Proposal]:
        return [each for run in self.runs for each in run.proposals]

    @property
    def said(self) -> list[str]:
        if self.facts.question:
            return [run.message for run in self.runs]
        return [words(each) for each in self.proposals if each.spec.action == ProposalAction.ALERT]


def words(alert: Proposal) -> str:
    """The model's own."""
    return alert.spec.text or ""


async def play(case: Case, seed: int, llm: Llm, settings: AdvisorSettings) -> Played:
    pauses = Pauses()
    return await pauses.run(_play(case, seed, _Timeless(llm, pauses, settings.timeout), settings))


class _Timeless:
    """A model whose replies take no virtual time. A run's limit is held in real time."""

    def __init__(self, llm: Llm, pauses: Pauses, timeout: timedelta) -> None:
        self.model = llm.model
        self.seconds = 0.0
        self._llm, self._pauses, self._timeout = llm, pauses, timeout.total_seconds()
        self._run_began = 0.0

    def begin_run(self) -> None:
        self._run_began = self.seconds

    async def ask(self, question: Question) -> Reply:
        return self._pauses.outside(lambda: self._timed(question))

    async def _timed(self, question: Question) -> Reply:
        timer = asyncio.get_running_loop().time
        began = timer()
        try:
            async with asyncio.timeout(self._timeout - (self.seconds - self._run_began)):
                return await self._llm.ask(question)
        finally:
            self.seconds += timer() - began


class _Watched(Advisor):
    """The production advisor, which keeps its runs and rests once one has gone wrong."""

    def __init__(self, scene: Scene, model: _Timeless, settings: AdvisorSettings) -> None:
        super().__init__(scene.cluster, model, scene.world.clock, settings, Random(0))
        self.made: list[Run] = []
        self._model = model

    async def run_once(self, fleet_name: str, *, force: bool = False) -> Run:
        if len(self.made) >= MAX_RUNS or any(run.ending not in SOUND_ENDINGS for run in self.made):
            return Run(Ending.SKIPPED)
        self._model.begin_run()
        run = await super().run_once(fleet_name, force=force)
        if run.ending != Ending.SKIPPED:
            self.made.append(run)
        return run


async def _play(case: Case, seed: int, model: _Timeless, settings: AdvisorSettings) -> Played:
    async with Scene(case.name, seed) as scene:
        facts = await case.plant(scene)
        dollars, proofs = scene.vast.books.bill().total, scene.curio.books.done.total()
        advisor = _Watched(scene, model, settings)
        async with asyncio.TaskGroup() as tasks:
            busy = (
                tasks.create_task(_advise(scene, advisor, look=case.goal == Goal.HOLD_BACK)),
                tasks.create_task(_approve_everything(scene)),
            )
            await scene.run(timedelta(hours=facts.hours))
            for each in busy:
                each.cancel()
        if scene.crashes:
            raise RuntimeError(f"{scene.crashes} reconciles crashed in {case.name}")
        return Played(
            facts=facts,
            machines=scene.machines,
            runs=advisor.made,
            dollars=scene.vast.books.bill().total - dollars,
            proofs=scene.curio.books.done.total() - proofs,
            seconds=model.seconds,
        )


async def _advise(scene: Scene, advisor: Advisor, *, look: bool) -> None:
    heard: asyncio.Queue[tuple[str, Resource]] = asyncio.Queue()

    async def changes() -> AsyncIterator[tuple[str, Resource]]:
        while True:
            yield await heard.get()

    scene.cluster.subscribe(lambda what, obj: heard.put_nowait((what, obj)))
    if look:
        await advisor.run_once(scene.name, force=True)
    await advisor.run_forever(changes())


async def _approve_everything(scene: Scene) -> None:
    """A person who trusts the model, so that the outcome is that of following its advice."""
    while True:
        await scene.run(_PERSON_LOOKS)
        for name in [each.name for each in scene.stored.all(Proposal)]:
            each = scene.stored.get(Proposal, name)
            if each and each.status.outcome == Outcome.SUGGESTED and not each.spec.approved:
                await scene.cluster.patch(each, {"spec": {"approved": True}})
