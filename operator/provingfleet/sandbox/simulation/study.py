"""Several fleet files over several seeds, each on the same worlds."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.simulation import Contestant, Difference, FleetResult, Run, Simulation
from provingfleet.sandbox.simulation import Comparison, caveats
from provingfleet.sandbox.simulation.owning import OwnMachine, owning
from provingfleet.sandbox.simulation.running import CONTESTANTS, Task, run_all
from provingfleet.sandbox.simulation.trial import Trial
from provingfleet.sandbox.vast import Market


class _Key(NamedTuple):
    file: str
    seed: int
    contestant: str = "operator"
    option: str = ""
    """The assumption that was changed, if any."""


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
        return list(CONTESTANTS) if self.references else ["operator"]

    @property
    def assumptions(self) -> list[caveats.Assumption]:
        found = caveats.assumptions(self.fleets, self.first)
        return found if self.stress else [replace(each, others={}) for each in found]

    @cached_property
    def tasks(self) -> dict[_Key, Task]:
        first = self.first
        tasks: dict[_Key, Task] = {}
        for seed in self.seeds:
            market = first.market if seed == first.seed else self.market(seed)
            for file, fleet in self.fleets.items():
                trial = replace(first, fleet=fleet, seed=seed, market=market)
                in_full = seed == first.seed and len(self.fleets) == 1
                tasks |= {_Key(file, seed, c): Task(c, trial, in_full) for c in self.contestants}
        for assumption in self.assumptions:
            for option, changed in assumption.others.items():
                for file in assumption.files:
                    trial = replace(changed, fleet=self.fleets[file])
                    tasks[_Key(file, first.seed, option=option)] = Task("operator", trial)
        return tasks


def conduct(
    study: Study, jobs: int = 1, advance: Callable[[int], None] = lambda steps: None
) -> tuple[Simulation, Comparison | None]:
    """Of one file with its references, it also gives the first seed in full, for a chart."""
    done = dict(zip(study.tasks, run_all(list(study.tasks.values()), jobs, advance), strict=True))
    runs = {key: run for key, (run, _) in done.items()}
    in_full = {key.contestant: outcome for key, (_, outcome) in done.items() if outcome}
    first, *others = results = [_result(study, file, runs) for file in study.fleets]
    days = study.first.simulated_days
    usual = {each.file: each.operator.runs[0] for each in results}
    again = {(key.file, key.option): run for key, run in runs.items() if key.option}
    warnings = [caveats.weigh(each, usual, again, days) for each in study.assumptions]
    warnings += (caveats.past_the_cap(study.fleets[each.file], each) for each in results)
    simulation = Simulation(
        days=study.first.days,
        demand=study.first.demand,
        peak=study.first.sectors_per_hour,
        world=study.first.world,
        gpu_taken=study.first.gpu_taken_chance,
        hours_between_interruptions=list(study.first.hours_between_interruptions),
        market=study.source,
        seeds=list(study.seeds),
        fleets=results,
        differences=[Difference.between(first, each, days) for each in others],
        warnings=[each for each in warnings if each],
    )
    return simulation, Comparison(**in_full) if in_full and study.references else None


def _result(study: Study, file: str, runs: Mapping[_Key, Run]) -> FleetResult:
    days = study.first.simulated_days
    scores = {
        name: Contestant.of([runs[_Key(file, seed, name)] for seed in study.seeds], days)
        for name in study.contestants
    }
    capacity = min(study.fleets[file].spec.target_proofs_per_hour, study.first.sectors_per_hour)
    return FleetResult(
        file=file,
        operator=scores["operator"],
        baseline=scores.get("baseline"),
        bound=scores.get("bound"),
        owning=owning(study.own, scores["operator"], capacity) if study.own else [],
    )
