"""What the advisor works with in virtual time: its model, its simulator, and a person."""

import asyncio
from contextlib import suppress
from datetime import timedelta

from provingfleet.advisor import AdvisorSettings
from provingfleet.advisor.actions import ActionError
from provingfleet.advisor.dialects import DIALECTS
from provingfleet.api.proposal import Outcome, Proposal
from provingfleet.api.tuning import SeedResult
from provingfleet.clients.cluster import ConflictError
from provingfleet.clients.llm import Llm, Question, Reply
from provingfleet.policy.tuning import changes
from provingfleet.policy.tuning.judge import Judged, judge
from provingfleet.policy.tuning.study import Study
from provingfleet.sandbox.evaluation.pausing import Pauses
from provingfleet.sandbox.evaluation.scene import Scene
from provingfleet.sandbox.simulation.in_process import InProcessSimulator

_PERSON_LOOKS = timedelta(minutes=5)
_CHARS_A_TOKEN = 4
"""For a streamed reply, which often comes with no count."""


class TimelessModel:
    """A model whose replies take no virtual time. A run's limit is held in real time."""

    def __init__(self, llm: Llm, pauses: Pauses, settings: AdvisorSettings) -> None:
        self.model = llm.model
        self.seconds = self._run_began = 0.0
        self.tokens = 0
        self.tools: list[str] = []
        """Each that it called, also where the advisor sent the call back."""
        self._llm, self._pauses, self._settings = llm, pauses, settings

    def begin_run(self) -> None:
        self._run_began = self.seconds

    async def ask(self, question: Question) -> Reply:
        reply = self._pauses.outside(lambda: self._timed(question))
        used, text = reply.usage, f"{question.messages}{question.tools}{reply.text}"
        self.tokens += used.prompt + used.completion if used else len(text) // _CHARS_A_TOKEN
        with suppress(ActionError):
            self.tools += (each.name for each in DIALECTS[self._settings.output].read(reply)[0])
        return reply

    async def _timed(self, question: Question) -> Reply:
        timer = asyncio.get_running_loop().time
        began, used = timer(), self.seconds - self._run_began
        try:
            async with asyncio.timeout(self._settings.timeout.total_seconds() - used):
                return await self._llm.ask(question)
        finally:
            self.seconds += timer() - began


class SharedSimulator(InProcessSimulator):
    """The model and the baselines often try the same change, which is then simulated once."""

    def __init__(self) -> None:
        self._known: dict[str, list[SeedResult]] = {}

    async def run(self, study: Study) -> list[SeedResult]:
        if (key := repr(study)) not in self._known:
            self._known[key] = await super().run(study)
        return self._known[key]


async def approve_everything(scene: Scene) -> None:
    """A person who trusts the model, so that the outcome is that of following its advice."""
    while True:
        await scene.run(_PERSON_LOOKS)
        for each in list(scene.stored.all(Proposal)):
            if each.status.outcome != Outcome.SUGGESTED or each.spec.approved:
                continue
            if (tuning := each.spec.tuning) is None:
                with suppress(ConflictError):
                    await scene.cluster.patch(each, {"spec": {"approved": True}})
            elif isinstance(judged := judge(tuning, scene.fleet), Judged):
                await scene.edit(**changes.merge_patch(judged.after, tuning.changes)["spec"])
