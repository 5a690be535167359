"""The totals of an evaluation, for the model and for each baseline."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from provingfleet.sandbox.evaluation import Result
from provingfleet.sandbox.evaluation.baselines import BASELINES
from provingfleet.sandbox.evaluation.case import Part


@dataclass(frozen=True, kw_only=True)
class Score:
    right: int
    points: float
    score: float
    """The points as a percentage of the most that could be had."""
    parts: dict[Part, float]
    """The points in each."""


def of_model(results: Sequence[Result]) -> Score:
    return _score(results, lambda each: each.points)


def of_baselines(results: Sequence[Result]) -> dict[str, Score]:
    def of(name: str) -> Score:
        return _score(results, lambda each: each.baselines[name])

    return {name: of(name) for name in BASELINES}


def _score(results: Sequence[Result], points: Callable[[Result], float]) -> Score:
    parts = dict.fromkeys((each.part for each in results), 0.0)
    for each in results:
        parts[each.part] += points(each)
    total = sum(parts.values())
    right = sum(points(each) == 1 for each in results)
    return Score(right=right, points=total, score=round(100 * total / len(results), 1), parts=parts)
