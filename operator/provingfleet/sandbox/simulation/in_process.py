"""The advisor's simulator for virtual time, in which a child process would seem never to end."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from provingfleet.advisor.tuning.simulations import seed_results
from provingfleet.api.base import Metadata
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.fleet_spec import FleetSpec
from provingfleet.api.simulation import Run
from provingfleet.api.tuning import SeedResult
from provingfleet.policy.tuning.study import GPU_TAKEN, Study
from provingfleet.sandbox.market.recorded import standing
from provingfleet.sandbox.simulation.running import Task, run_all
from provingfleet.sandbox.simulation.trial import Trial


class InProcessSimulator:
    """It gives the figures that the child would. The caller's loop stands still meanwhile."""

    async def run(self, study: Study) -> list[SeedResult]:
        with ThreadPoolExecutor(1) as thread:  # A thread can run only one loop.
            both = thread.map(_runs, (study, study), (study.before, study.after))
            return seed_results(*both)


def _runs(study: Study, spec: FleetSpec) -> list[Run]:
    offers = [each.as_offer() for each in study.recent.offers]
    trials = (
        Trial(
            fleet=ProvingFleet(metadata=Metadata(name="simulated"), spec=spec),
            market=standing(offers, seed),
            seed=seed,
            days=study.span / timedelta(days=1),
            replayed=study.recent.demand,
            gpu_taken_chance=GPU_TAKEN,
        )
        for seed in range(study.seeds)
    )
    tasks = [Task("operator", each) for each in trials]
    return [run for run, _ in run_all(tasks, 1, lambda steps: None)]
