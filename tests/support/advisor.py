"""An advisor with a scripted model, on a still stage or beside a whole operator."""

import asyncio
from contextlib import asynccontextmanager
from random import Random

from provingfleet.advisor import Advisor, AdvisorSettings
from provingfleet.sandbox.llm import ScriptedLlm, quiet
from provingfleet.sandbox.virtual_time import run_virtual
from tests.support.still.cases import CASES
from tests.support.still.stage import Stage

APPLY = {"mode": "Apply"}
BY_NAME = {each.name: each for each in CASES}


class Scripted(Advisor):
    def __init__(self, cluster, clock, script=quiet, simulator=None, **settings):
        self.model, self.cluster = ScriptedLlm(script), cluster
        llm = self.model.client()
        limits, chance = AdvisorSettings(**settings), Random(cluster.writes)
        super().__init__(cluster, llm, clock, limits, chance, simulator)

    async def ask(self):
        return await self.run_once("mainnet", force=True)

    @property
    def last(self):
        """The last request that was no second reading."""
        return [each for each in self.model.prompts if not each.is_reading][-1]

    def count(self, outcome):
        labels = {"outcome": outcome}
        return self.runs.registry.get_sample_value("provingfleet_advisor_runs_total", labels)

    @asynccontextmanager
    async def running(self):
        queue = asyncio.Queue()
        unsubscribe = self.cluster.subscribe(lambda *change: queue.put_nowait(change))

        async def changes():
            while True:
                yield await queue.get()

        async with asyncio.TaskGroup() as tasks:
            task = tasks.create_task(self.run_forever(changes()))
            yield self
            task.cancel()
        unsubscribe()


def staged(case, script=quiet, *, first=(), **settings):
    """One run on a still stage. Returns it, and the advisor."""

    async def main():
        async with Stage.of(BY_NAME.get(case) if isinstance(case, str) else case) as stage:
            advisor = Scripted(stage.cluster, stage, script, **settings)
            advisor.model.next.extend(first)
            return await advisor.ask(), advisor

    return run_virtual(main())


def outcomes(run):
    return [each.status.rule or each.status.outcome for each in run.proposals]
