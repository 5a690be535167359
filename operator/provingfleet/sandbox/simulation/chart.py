"""Capacity, demand and spend over time, as one SVG file that needs no script or font."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple
from xml.sax.saxutils import escape

from provingfleet.sandbox.simulation import Comparison
from provingfleet.sandbox.simulation.outcome import Sample

_WIDTH, _LEFT, _RIGHT = 880, 60, 860
_HEAD, _PANEL, _PLOT = 44, 220, 150
_POINTS = 400
_COLOURS = {"operator": "#0969da", "baseline": "#cf5c00", "bound": "#1a7f37", "demand": "#8c959f"}


class _Line(NamedTuple):
    label: str
    colour: str
    points: Sequence[tuple[float, float]]
    filled: bool = False


def draw(comparison: Comparison, title: str) -> str:
    operator = comparison.operator.samples
    stride = math.ceil(len(operator) / _POINTS)
    capacity = [
        _Line("proofs falling due", _COLOURS["demand"], _due_per_hour(operator), filled=True),
        *(
            _Line(f"{name}'s capacity", _COLOURS[name], [s[:2] for s in run.samples[::stride]])
            for name, run in comparison.by_name().items()
            if name != "bound"
        ),
    ]
    spend = [
        _Line(
            f"{name}: ${run.cost.total:,.0f} for {run.proofs:,} proofs",
            _COLOURS[name],
            [(each.hours, each.dollars) for each in (*run.samples[::stride], run.samples[-1])],
        )
        for name, run in comparison.by_name().items()
    ]
    hours, height = operator[-1].hours, _HEAD + 2 * _PANEL
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {height}" role="img"'
        ' font-family="sans-serif" font-size="12" fill="#24292f">',
        f"<title>{escape(title)}</title>",
        f'<rect width="{_WIDTH}" height="{height}" fill="#fff"/>',
        f'<text x="{_LEFT}" y="26" font-size="15" font-weight="bold">{escape(title)}</text>',
        *_panel("Proofs per hour", capacity, hours, _HEAD),
        *_panel("Dollars spent", spend, hours, _HEAD + _PANEL),
        "</svg>",
    ]
    return "\n".join(parts) + "\n"


def _due_per_hour(samples: Sequence[Sample]) -> list[tuple[float, float]]:
    """Over three hours at a time, since proofs fall due in batches."""
    marks = [(0.0, 0), *((each.hours, each.due) for each in samples[35:-1:36])]
    marks.append((samples[-1].hours, samples[-1].due))
    return [
        (at, (due - before) / (end - start))
        for (start, before), (end, due) in pairwise(marks)
        for at in (start, end)
    ]


def _panel(heading: str, lines: Sequence[_Line], hours: float, top: int) -> list[str]:
    highest = max(1, *(value for line in lines for _, value in line.points))
    tick = _round_step(highest / 5)
    ticks, floor = math.ceil(highest / tick), top + 30 + _PLOT

    def x(hour: float) -> str:
        return f"{_LEFT + hour / hours * (_RIGHT - _LEFT):.1f}"

    def y(value: float) -> str:
        return f"{floor - value / (ticks * tick) * _PLOT:.1f}"

    parts = [f'<text x="{_LEFT}" y="{top + 16}" font-weight="bold">{heading}</text>']
    for value in (number * tick for number in range(ticks + 1)):
        parts += (
            f'<path d="M{_LEFT} {y(value)}H{_RIGHT}" stroke="#d8dee4"/>',
            f'<text x="{_LEFT - 8}" y="{y(value)}" dy="4" text-anchor="end">{value:,g}</text>',
        )
    unit, length = ("day", 24) if hours >= 48 else ("hour", 1)
    every = math.ceil(hours / length / 10)
    for number in range(0, int(hours / length) + 1, every):
        place = f'x="{x(number * length)}" y="{floor + 18}" text-anchor="middle"'
        parts.append(f"<text {place}>{unit} {number}</text>")
    for index, line in enumerate(lines):
        points = " ".join(f"{x(hour)},{y(value)}" for hour, value in line.points)
        paint = f'fill="none" stroke="{line.colour}" stroke-width="1.8"'
        if line.filled:
            points = f"{x(0)},{floor} {points} {x(hours)},{floor}"
            paint = f'fill="{line.colour}" fill-opacity="0.3"'
        left = _LEFT + 120 + index * 228
        parts += (
            f'<polyline points="{points}" {paint}/>',
            f'<rect x="{left}" y="{top + 7}" width="10" height="10" fill="{line.colour}"/>',
            f'<text x="{left + 15}" y="{top + 16}">{escape(line.label)}</text>',
        )
    return parts


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * each for each in (1, 2, 5, 10) if power * each >= least)
