"""Several fleet files over several seeds, each on the same worlds."""

from collections.abc import Callable, Coroutine, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.simulation import Contestant, Difference, FleetResult, Run, Simulation
from provingfleet.sandbox.simulation import Comparison, caveats
from provingfleet.sandbox.simulation.baseline import run_baseline
from provingfleet.sandbox.simulation.bound import run_bound
from provingfleet.sandbox.simulation.controllers import run_operator
from provingfleet.sandbox.simulation.outcome import Outcome, by_gpu
from provingfleet.sandbox.simulation.owning import OwnMachine, owning
from provingfleet.sandbox.simulation.trial import Trial
from provingfleet.sandbox.vast import Market
from provingfleet.sandbox.virtual_time import run_virtual

_CONTESTANTS: dict[str, Callable[[Trial], Coroutine[Any, Any, Outcome]]] = {
    "operator": run_operator,
    "baseline": run_baseline,
    "bound": run_bound,
}


@dataclass(frozen=True, kw_only=True)
class Study:
    fleets: Mapping[str, ProvingFleet]
    """By file. The others are compared with the first."""
    first: Trial
    """The first file on the first seed. Every other trial has its settings and its demand."""
    seeds: Sequence[int]
    market: Callable[[int], Market]
    """For a seed."""
    source: str
    references: bool = True
    """Whether to run the baseline and the bound."""
    stress: bool = True
    """Whether to run the first seed again with each assumption changed."""
    own: OwnMachine | None = None

    @property
    def contestants(self) -> list[str]:
        return list(_CONTESTANTS) if self.references else ["operator"]

    @property
    def assumptions(self) -> list[caveats.Assumption]:
        found = caveats.assumptions(self.fleets, self.first)
        return found if self.stress else [replace(each, others={}) for each in found]

    @property
    def steps(self) -> int:
        """How often `Trial.on_step` is called in all."""
        again = sum(len(each.files) * len(each.others) for each in self.assumptions)
        runs = len(self.fleets) * len(self.seeds) * len(self.contestants)
        return (runs + again) * self.first.step_count


def conduct(study: Study) -> tuple[Simulation, Comparison | None]:
    """Also gives the first trial in full, for a chart, if the references were run."""
    runs: dict[tuple[str, str], list[Run]] = {}
    kept: dict[str, Outcome] = {}
    for seed in study.seeds:
        market = study.first.market if seed == study.first.seed else study.market(seed)
        for file, fleet in study.fleets.items():
            trial = replace(study.first, fleet=fleet, seed=seed, market=market)
            for name in study.contestants:
                outcome = run_virtual(_CONTESTANTS[name](trial))
                kept.setdefault(name, outcome)
                runs.setdefault((file, name), []).append(summary(outcome, seed))
    first, *others = results = [_result(study, file, runs) for file in study.fleets]
    days, usual = study.first.simulated_days, {f.file: f.operator.runs[0] for f in results}

    def again(file: str, trial: Trial) -> Run:
        outcome = run_virtual(run_operator(replace(trial, fleet=study.fleets[file])))
        return summary(outcome, trial.seed)

    warnings = (caveats.weigh(each, usual, again, days) for each in study.assumptions)
    simulation = Simulation(
        days=study.first.days,
        demand=study.first.demand,
        peak=study.first.sectors_per_hour,
        market=study.source,
        seeds=list(study.seeds),
        fleets=results,
        differences=[Difference.between(first, each, days) for each in others],
        warnings=[each for each in warnings if each],
    )
    return simulation, Comparison(**kept) if study.references else None


def summary(outcome: Outcome, seed: int) -> Run:
    def rounded(value: float | None, places: int) -> float | None:
        return None if value is None else round(value, places)

    return Run(
        seed=seed,
        dollars_per_proof=rounded(outcome.dollars_per_proof, 6),
        proofs=outcome.proofs,
        dollars=round(outcome.cost.total, 2),
        cost={name: round(amount, 2) for name, amount in asdict(outcome.cost).items()},
        launches=outcome.launches,
        time_at_target=round(outcome.time_at_target, 4),
        median_wait_minutes=rounded(outcome.wait_minutes(0.5), 1),
        p95_wait_minutes=rounded(outcome.wait_minutes(0.95), 1),
        gpus=by_gpu(outcome.rentals),
        stalled=outcome.stalled,
    )


def _result(study: Study, file: str, runs: Mapping[tuple[str, str], list[Run]]) -> FleetResult:
    days = study.first.simulated_days
    scores = {name: Contestant.of(runs[file, name], days) for name in study.contestants}
    capacity = min(study.fleets[file].spec.target_proofs_per_hour, study.first.sectors_per_hour)
    return FleetResult(
        file=file,
        operator=scores["operator"],
        baseline=scores.get("baseline"),
        bound=scores.get("bound"),
        owning=owning(study.own, scores["operator"], capacity) if study.own else [],
    )
