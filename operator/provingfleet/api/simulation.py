"""What `provingfleet simulate -o json` prints, and when a difference counts."""

import math
import statistics
from collections.abc import Sequence
from typing import Self

from provingfleet.api.base import Model

DAYS_A_MONTH = 30
FEWEST_SEEDS = 3
"""With fewer, every difference is within the noise."""

# Student's t at 95% on both sides, by the count of seeds. Larger counts keep the last.
_T = {3: 4.30, 4: 3.18, 5: 2.78, 6: 2.57, 7: 2.45, 8: 2.36, 9: 2.31, 10: 2.26}


def within_noise(differences: Sequence[float]) -> bool:
    """Whether luck could explain these differences, one for each seed.

    It could unless all have one sign, and the 95% interval of their mean excludes zero.
    """
    count = len(differences)
    if count < FEWEST_SEEDS or min(differences) <= 0 <= max(differences):
        return True
    error = statistics.stdev(differences) / math.sqrt(count)
    return abs(statistics.fmean(differences)) <= _T[min(count, max(_T))] * error


class Spread(Model):
    """One figure over the seeds."""

    mean: float
    least: float
    most: float

    @classmethod
    def of(cls, values: Sequence[float], places: int) -> Self:
        mean, least, most = (round(f(values), places) for f in (statistics.fmean, min, max))
        return cls(mean=mean, least=least, most=most)


class Change(Spread):
    """One file's figure less another's, seed by seed."""

    within_noise: bool

    @classmethod
    def between(cls, first: Sequence[float], other: Sequence[float], places: int) -> Self:
        each = [b - a for a, b in zip(first, other, strict=True)]
        return cls(**dict(Spread.of(each, places)), within_noise=within_noise(each))


class GpuUse(Model):
    """The rentals with one model of GPU."""

    name: str
    """With ` (bid)` after it for interruptible rentals."""
    rentals: int
    proofs: int
    dollars: float


class Run(Model):
    """One contestant on one seed."""

    seed: int
    dollars_per_proof: float | None = None
    """Absent when it made no proof."""
    proofs: int
    dollars: float
    cost: dict[str, float] = {}
    """The parts of `dollars`."""
    launches: int = 0
    time_at_target: float = 0
    median_wait_minutes: float | None = None
    p95_wait_minutes: float | None = None
    gpus: list[GpuUse] = []
    """The most proofs first."""
    stalled: str | None = None
    """What the fleet's `Stalled` condition said at the end."""


class Contestant(Model):
    """The operator, the baseline or the bound, over the seeds."""

    dollars_per_month: Spread
    proofs_per_month: Spread
    dollars_per_proof: Spread | None = None
    """Absent when a run made no proof."""
    runs: list[Run]

    @classmethod
    def of(cls, runs: Sequence[Run], days: float) -> Self:
        prices = _prices(runs)
        return cls(
            dollars_per_month=Spread.of(_monthly([each.dollars for each in runs], days), 2),
            proofs_per_month=Spread.of(_monthly([each.proofs for each in runs], days), 0),
            dollars_per_proof=Spread.of(prices, 6) if prices else None,
            runs=list(runs),
        )


class Owning(Model):
    """Machines of your own in place of a fleet."""

    sized_for: str
    """`peak` holds the fleet's capacity. `average` only keeps up, and lets work wait."""
    machines: int
    dollars_per_month: float
    """The price spread over its months, and the running cost."""
    dollars_per_proof: float
    payback_months: float | None = None
    """When the rent saved has repaid the price. Absent: never."""


class FleetResult(Model):
    """What one file gave."""

    file: str
    operator: Contestant
    baseline: Contestant | None = None
    bound: Contestant | None = None
    owning: list[Owning] = []


class Difference(Model):
    """What `file` changes against the first file. Below zero is less."""

    file: str
    dollars_per_month: Change
    proofs_per_month: Change
    dollars_per_proof: Change | None = None

    @classmethod
    def between(cls, first: FleetResult, other: FleetResult, days: float) -> Self:
        both = first.operator.runs, other.operator.runs
        dollars = [_monthly([each.dollars for each in runs], days) for runs in both]
        proofs = [_monthly([each.proofs for each in runs], days) for runs in both]
        before, after = map(_prices, both)
        return cls(
            file=other.file,
            dollars_per_month=Change.between(dollars[0], dollars[1], 2),
            proofs_per_month=Change.between(proofs[0], proofs[1], 0),
            dollars_per_proof=Change.between(before, after, 6) if before and after else None,
        )


class Retrial(Model):
    """The first seed again, with one assumption changed."""

    option: str
    """The change, as an option of `simulate`."""
    runs: dict[str, Run]
    """By file."""
    reverses: bool = False
    """Whether another file is then the cheapest a proof."""


class Caveat(Model):
    """Something assumed that the answer turns on."""

    assumption: str
    """One constant word."""
    message: str
    retrials: list[Retrial] = []


class Simulation(Model):
    """Fleet files, each run on the same worlds."""

    days: float
    demand: str
    peak: float
    """Sectors an hour while sealing."""
    world: str = "assumed"
    gpu_taken: float = 0
    hours_between_interruptions: list[float] = []
    """A machine's mean is one of these."""
    market: str
    """`synthetic`, `recorded` or `live`."""
    seeds: list[int]
    fleets: list[FleetResult]
    differences: list[Difference] = []
    """One for each file after the first."""
    warnings: list[Caveat] = []


def _monthly(totals: Sequence[float], days: float) -> list[float]:
    return [each * DAYS_A_MONTH / days for each in totals]


def _prices(runs: Sequence[Run]) -> list[float] | None:
    prices = [each.dollars_per_proof for each in runs if each.dollars_per_proof is not None]
    return prices if len(prices) == len(runs) else None
