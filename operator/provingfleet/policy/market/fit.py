"""How far the guessed rates are off, for each kind of hardware, by what has been measured.

An error is the logarithm of a measured rate over the guess. It is taken to be a sum of normal
parts: one for each trait of the hardware, which all machines with that trait share, and the
machine's own luck. So a measurement speaks for other hardware as far as that is alike.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from operator import mul
from statistics import fmean, median
from typing import NamedTuple

from provingfleet.policy.market.guesses import Hardware


class _Belief(NamedTuple):
    """Its first chance, and the variance of the parts that depend on it. That of luck is 1."""

    chance: float
    gpu: float
    ranking: float
    """Of the part that stretches or flattens the differences between GPUs."""


# The table of GPUs is about right, or it says little. The measurements decide between the two.
_BELIEFS = (_Belief(0.9, 0.25, 0), _Belief(0.1, 4, 8))
_RAM, _CORES, _CPU, _SAME = 2, 0.15, 0.1, 0.25
_USUAL_LUCK, _MOST_LUCK = 0.25, 0.35

# A measurement that is off its kind's median by more than these factors is about that host alone.
# The guess counts as two measurements in that median.
_ODDLY_SLOW, _ODDLY_FAST = math.log(2.1), math.log(5)
_GUESSES = (0.0, 0.0)
# The median distance from the mean, in standard deviations.
_MEDIAN_DEVIATION = 0.6745
_LEAST_TO_COMPARE = 4


class Fit:
    def __init__(self, errors: Mapping[Hardware, Sequence[float]]) -> None:
        typical = {kind: kept for kind, each in errors.items() if (kept := _typical(each))}
        self._luck = min(_luck(typical.values()), _MOST_LUCK)
        self._models = [_Model(belief, typical) for belief in _BELIEFS]
        best = max(each.evidence for each in self._models)
        odds = [math.exp(each.evidence - best) for each in self._models]
        self._weights = [each / sum(odds) for each in odds]
        self._known: dict[Hardware, tuple[float, float]] = {}

    def error(self, kind: Hardware) -> float:
        """The likeliest, of a machine that has not been measured."""
        return self._of(kind)[0]

    def doubt(self, kind: Hardware) -> float:
        """That error's standard deviation. It is 0 until like machines have been seen to differ."""
        return self._luck * math.sqrt(1 + self._of(kind)[1])

    def _of(self, kind: Hardware) -> tuple[float, float]:
        if kind not in self._known:
            means, variances = zip(*(each.predict(kind) for each in self._models), strict=True)
            self._known[kind] = _dot(self._weights, means), _dot(self._weights, variances)
        return self._known[kind]


class _Model:
    """Gaussian regression on each kind's mean error, by a Cholesky factor."""

    def __init__(self, belief: _Belief, errors: Mapping[Hardware, Sequence[float]]) -> None:
        self._belief = belief
        self._kinds: list[Hardware] = []
        self._rows: list[list[float]] = []
        self._surprises: list[float] = []
        self.evidence = math.log(belief.chance)
        """The logarithm of its chance after these errors, but for a constant."""
        for kind, seen in errors.items():
            row = self._row(kind)
            luck = 1 / (len(seen) - 0.5)  # The first counts half, since it may be an odd one.
            deviation = math.sqrt(self._shared(kind, kind) - _dot(row, row) + luck)
            surprise = (fmean(seen) - _dot(row, self._surprises)) / deviation
            self._kinds.append(kind)
            self._rows.append([*row, deviation])
            self._surprises.append(surprise)
            self.evidence -= math.log(deviation) + (surprise / _USUAL_LUCK) ** 2 / 2

    def predict(self, kind: Hardware) -> tuple[float, float]:
        """The kind's error, and its variance."""
        row = self._row(kind)
        return _dot(row, self._surprises), self._shared(kind, kind) - _dot(row, row)

    def _row(self, kind: Hardware) -> list[float]:
        row: list[float] = []
        for other, earlier in zip(self._kinds, self._rows, strict=True):
            row.append((self._shared(kind, other) - _dot(row, earlier)) / earlier[-1])
        return row

    def _shared(self, one: Hardware, other: Hardware) -> float:
        return (
            _RAM * (one.ram == other.ram)
            + _CORES * (one.cores == other.cores)
            + _CPU * (one.cpu == other.cpu)
            + _SAME * (one == other)
            + self._belief.gpu * (one.gpu == other.gpu)
            + self._belief.ranking * one.owed_to_gpu * other.owed_to_gpu
        )


def _typical(errors: Sequence[float]) -> list[float]:
    middle = median([*errors, *_GUESSES])
    return [each for each in errors if -_ODDLY_SLOW <= each - middle <= _ODDLY_FAST]


def _luck(kinds: Iterable[Sequence[float]]) -> float:
    """How much machines of one kind differ. It is a median, which a few odd hosts do not move."""
    distances = [
        abs(each - middle) * math.sqrt(len(errors) / (len(errors) - 1))
        for errors in kinds
        if len(errors) > 1
        for middle in [median(errors)]
        for each in errors
    ]
    return median(distances) / _MEDIAN_DEVIATION if len(distances) >= _LEAST_TO_COMPARE else 0


def _dot(one: Iterable[float], other: Iterable[float]) -> float:
    return float(sum(map(mul, one, other)))
