"""Days of a fleet in virtual time: the operator, a careful script, and a bound on any policy."""

from dataclasses import dataclass

from provingfleet.sandbox.simulation.baseline import run_baseline
from provingfleet.sandbox.simulation.bound import run_bound
from provingfleet.sandbox.simulation.controllers import run_operator
from provingfleet.sandbox.simulation.outcome import Outcome
from provingfleet.sandbox.simulation.trial import Trial
from provingfleet.sandbox.virtual_time import run_virtual

__all__ = ["Comparison", "Outcome", "Trial", "compare", "run_baseline", "run_bound", "run_operator"]


@dataclass(frozen=True, slots=True)
class Comparison:
    operator: Outcome
    baseline: Outcome
    bound: Outcome

    def by_name(self) -> dict[str, Outcome]:
        return {"operator": self.operator, "baseline": self.baseline, "bound": self.bound}


def compare(trial: Trial) -> Comparison:
    """Each has its own copy of the same market, machines and demand."""
    return Comparison(*(run_virtual(run(trial)) for run in (run_operator, run_baseline, run_bound)))
