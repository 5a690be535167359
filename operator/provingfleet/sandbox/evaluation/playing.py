"""Plays one situation with one model, beside the planner, and keeps what happened."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from random import Random

from provingfleet.advisor import Advisor, AdvisorSettings, Ending, Run
from provingfleet.advisor.tuning.simulations import Simulator
from provingfleet.api.base import Resource
from provingfleet.api.proposal import Proposal
from provingfleet.clients.llm import Llm
from provingfleet.policy.admission.proposals import MESSAGES
from provingfleet.sandbox.evaluation.asking import ask
from provingfleet.sandbox.evaluation.case import Case, Facts, Goal, Part
from provingfleet.sandbox.evaluation.pausing import Pauses
from provingfleet.sandbox.evaluation.scene import Machine, Scene
from provingfleet.sandbox.evaluation.stand_ins import (
    SharedSimulator,
    TimelessModel,
    approve_everything,
)

MAX_RUNS = 5
"""In one situation, which bounds what an evaluation costs in tokens."""
SOUND_ENDINGS = (Ending.FINISHED, Ending.OUT_OF_ROUNDS)
_OF_THE_MODEL = ("output", "reply_tokens", "timeout", "tokens_per_day")


@dataclass(frozen=True, kw_only=True)
class Played:
    """The dollars and proofs are the simulators' own, from the advisor's start."""

    facts: Facts
    machines: Sequence[Machine]
    runs: Sequence[Run]
    """Those that called the model."""
    tools: Sequence[str]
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
        return [words(each) for each in self.proposals if each.spec.action in MESSAGES]


def words(message: Proposal) -> str:
    """What it blames. An explanation's quotes and advice are left out."""
    said = message.spec.explanation
    return ": ".join(filter(None, (said.instance if said else None, message.spec.text)))


async def play(
    case: Case, seed: int, llm: Llm, settings: AdvisorSettings, simulator: Simulator | None = None
) -> Played:
    """Of the settings, only those that concern the model count, so that scores can be compared."""
    own = {name: getattr(settings, name) for name in _OF_THE_MODEL}
    settings = AdvisorSettings.model_construct(simulation_span=timedelta(days=1), **own)
    reviewer = (simulator or SharedSimulator()) if case.part == Part.POLICY else None
    pauses = Pauses()
    model = TimelessModel(llm, pauses, settings)
    return await pauses.run(_play(case, seed, model, settings, reviewer))


class _Watched(Advisor):
    """The production advisor, which keeps its runs and rests once one has gone wrong."""

    def __init__(
        self,
        scene: Scene,
        model: TimelessModel,
        settings: AdvisorSettings,
        simulator: Simulator | None,
    ) -> None:
        super().__init__(scene.cluster, model, scene.world.clock, settings, Random(0), simulator)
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


async def _play(
    case: Case,
    seed: int,
    model: TimelessModel,
    settings: AdvisorSettings,
    simulator: Simulator | None,
) -> Played:
    async with Scene(case.name, seed) as scene:
        facts = await case.plant(scene)
        dollars, proofs = scene.vast.books.bill().total, scene.curio.books.done.total()
        if case.goal == Goal.ANSWER:
            runs = [await ask(scene, model, settings, facts.question)]
        else:
            advisor = _Watched(scene, model, settings, simulator)
            async with asyncio.TaskGroup() as tasks:
                look = case.goal == Goal.HOLD_BACK
                advice = tasks.create_task(_advise(scene, advisor, look=look))
                approvals = tasks.create_task(approve_everything(scene))
                await scene.run(timedelta(hours=facts.hours))
                advice.cancel()
                approvals.cancel()
            runs = advisor.made
        if scene.crashes:
            raise RuntimeError(f"{scene.crashes} reconciles crashed in {case.name}")
        return Played(
            facts=facts,
            machines=scene.machines,
            runs=runs,
            tools=model.tools,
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
