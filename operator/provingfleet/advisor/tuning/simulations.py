"""Runs the advisor's simulations one at a time, and only so many a day."""

import asyncio
from collections import deque
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Protocol

from provingfleet.advisor.settings import AdvisorSettings
from provingfleet.api.simulation import Run
from provingfleet.api.tuning import Figures, SeedResult, Simulated
from provingfleet.api.units import format_duration
from provingfleet.clients.clock import Clock
from provingfleet.policy.tuning.study import Study


class SimulationError(Exception):
    """There are no figures. The message goes back to the model."""


class Simulator(Protocol):
    async def run(self, study: Study) -> list[SeedResult]:
        """One result for each seed. It raises `SimulationError`, and ends when it is cancelled."""


def seed_results(before: Sequence[Run], after: Sequence[Run]) -> list[SeedResult]:
    def figures(run: Run) -> Figures:
        wait = run.p95_wait_minutes or 0
        return Figures(dollars=run.dollars, proofs=run.proofs, p95_wait_minutes=wait)

    pairs = zip(before, after, strict=True)
    return [SeedResult(before=figures(old), after=figures(new)) for old, new in pairs]


class Simulations:
    def __init__(self, simulator: Simulator, settings: AdvisorSettings, clock: Clock) -> None:
        self.settings = settings
        self._simulator = simulator
        self._clock = clock
        self._turn = asyncio.Lock()
        self._begun: deque[datetime] = deque()

    @property
    def left_today(self) -> int:
        while self._begun and self._clock.now() - self._begun[0] >= timedelta(days=1):
            self._begun.popleft()
        return max(0, self.settings.simulations_per_day - len(self._begun))

    async def run(self, study: Study) -> Simulated:
        if not self.left_today:
            raise SimulationError("The day's simulations are used up.")
        self._begun.append(self._clock.now())
        limit = self.settings.simulation_timeout
        try:
            async with self._turn, asyncio.timeout(limit.total_seconds()):
                seeds = await self._simulator.run(study)
        except TimeoutError:
            raise SimulationError(f"It was ended after {format_duration(limit)}.") from None
        offers = len(study.recent.offers)
        return Simulated(span=study.span, demand_from=study.demand_from, offers=offers, seeds=seeds)
