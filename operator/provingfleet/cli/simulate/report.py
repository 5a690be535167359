"""A simulation as text."""

from collections.abc import Iterable, Iterator
from statistics import fmean

from provingfleet.api.simulation import (
    FEWEST_SEEDS,
    Change,
    Contestant,
    Difference,
    FleetResult,
    Simulation,
    Spread,
)
from provingfleet.cli.output import dollars, table
from provingfleet.sandbox.simulation.outcome import by_gpu

_MARKETS = {"synthetic": "a synthetic market", "recorded": "recorded offers", "live": "live offers"}
_MOST_GPUS = 6


def title(simulation: Simulation, seeds: list[int]) -> str:
    drawn = f"seeds {seeds[0]} to {seeds[-1]}" if len(seeds) > 1 else f"seed {seeds[0]}"
    demand = f"{simulation.days:g} days of {simulation.demand} demand"
    world = "" if simulation.world == "assumed" else f", in the {simulation.world} world"
    return f"Simulated: {demand} on {_MARKETS[simulation.market]}{world}, {drawn}"


def report(simulation: Simulation) -> list[str]:
    fleets = simulation.fleets
    head = [title(simulation, simulation.seeds)]
    if len(fleets) > 1 and simulation.demand != "replayed":
        head.append(f"Every file faces the same {simulation.peak:g} sectors an hour while sealing.")
    sections = (
        head,
        _figures(fleets),
        _gpus(fleets),
        _owning(fleets),
        [line for each in fleets for line in _ratios(each, named=len(fleets) > 1)],
        *(list(_verdict(each, simulation)) for each in simulation.differences),
    )
    return [line for lines in sections if lines for line in ("", *lines)][1:]


def _figures(fleets: list[FleetResult]) -> list[str]:
    first = fleets[0]
    if len(fleets) > 1:
        shown = {each.file: each.operator for each in fleets}
    else:
        named = {"OPERATOR": first.operator, "BASELINE": first.baseline, "BOUND": first.bound}
        shown = {name: each for name, each in named.items() if each}
    columns = [_column(each) for each in shown.values()]
    return table(["", *shown], [[row, *(each[row] for each in columns)] for row in columns[0]])


def _column(contestant: Contestant) -> dict[str, str | None]:
    runs = contestant.runs

    def spread(figure: Spread | None, places: int) -> str | None:
        if figure is None or len(runs) == 1:
            return dollars(figure.mean, places) if figure else None
        mean, least, most = (dollars(x, places) for x in (figure.mean, figure.least, figure.most))
        return f"{mean} ({least} to {most})"

    def wait(minutes: Iterable[float | None]) -> str | None:
        known = [each for each in minutes if each is not None]
        return f"{fmean(known):,.0f} min" if known else None

    return {
        "$/month": spread(contestant.dollars_per_month, 0),
        "$/proof": spread(contestant.dollars_per_proof, 5),
        "Proofs": f"{fmean(each.proofs for each in runs):,.0f}",
        "Cost": dollars(fmean(each.dollars for each in runs)),
        **{f"- {part}": dollars(fmean(each.cost[part] for each in runs)) for part in runs[0].cost},
        "Launches": f"{fmean(each.launches for each in runs):,.0f}",
        "Time at target": f"{fmean(each.time_at_target for each in runs):.1%}",
        "Queue wait, median": wait(each.median_wait_minutes for each in runs),
        "Queue wait, 95th percentile": wait(each.p95_wait_minutes for each in runs),
    }


def _gpus(fleets: list[FleetResult]) -> list[str]:
    rows = []
    for fleet in fleets:
        runs = fleet.operator.runs
        used = by_gpu(each for run in runs for each in run.gpus)
        if len(used) > _MOST_GPUS:
            rest = (each.but(name="others") for each in used[_MOST_GPUS - 1 :])
            used = [*used[: _MOST_GPUS - 1], *by_gpu(rest)]
        proofs = sum(each.proofs for each in used)
        rows += [
            (
                fleet.file,
                each.name,
                f"{round(each.rentals / len(runs), 1):g}",
                f"{each.proofs / proofs:.0%}" if proofs else None,
                dollars(each.dollars / each.proofs, 5) if each.proofs else None,
            )
            for each in used
        ]
    return _by_file(fleets, ("GPU CHOSEN", "RENTALS", "OF THE PROOFS", "$/PROOF"), rows)


def _owning(fleets: list[FleetResult]) -> list[str]:
    rows = [
        (
            fleet.file,
            f"{each.machines}, for the {each.sized_for}",
            dollars(each.dollars_per_month, 0),
            dollars(each.dollars_per_proof, 5),
            _more_or_less(each.dollars_per_month - fleet.operator.dollars_per_month.mean),
            "never" if each.payback_months is None else f"{each.payback_months:,.0f} months",
        )
        for fleet in fleets
        for each in fleet.owning
    ]
    header = ("OWN MACHINES", "$/MONTH", "$/PROOF", "AGAINST RENT", "REPAID IN")
    return _by_file(fleets, header, rows)


def _by_file(
    fleets: list[FleetResult], header: tuple[str, ...], rows: Iterable[tuple[object, ...]]
) -> list[str]:
    """Each row begins with its file, which is left out when there is only one."""
    skip = len(fleets) == 1
    cells = [each[skip:] for each in rows]
    return table(("FILE", *header)[skip:], cells) if cells else []


def _ratios(fleet: FleetResult, *, named: bool) -> Iterator[str]:
    three = fleet.operator, fleet.baseline, fleet.bound
    ours, script, bound = (each.dollars_per_proof if each else None for each in three)
    if ours and script and bound and script.mean and bound.mean:
        whose = f"With {fleet.file}, the" if named else "The"
        yield (
            f"{whose} operator's $/proof is {ours.mean / script.mean:.2f} of the baseline's"
            f" and {ours.mean / bound.mean:.2f} of the bound's."
        )


def _verdict(difference: Difference, simulation: Simulation) -> Iterator[str]:
    first, seeds = simulation.fleets[0], len(simulation.seeds)

    def row(name: str, change: Change | None, base: Spread | None, places: int) -> list[str | None]:
        if change is None or base is None:
            return [name, None, None, "a run made no proof"]
        mean, least, most = (f"{x:+,.{places}f}" for x in (change.mean, change.least, change.most))
        verdict = "within the noise" if change.within_noise else "beyond the noise"
        return [
            name,
            f"{mean} ({change.mean / base.mean:+.1%})" if base.mean else mean,
            f"{least} to {most}" if seeds > 1 else None,
            verdict
            if seeds >= FEWEST_SEEDS
            else f"cannot tell: give --seeds {FEWEST_SEEDS} or more",
        ]

    ours = first.operator
    yield f"{difference.file} against {first.file}:"
    yield from table(
        ("", "DIFFERENCE", "RANGE", "VERDICT"),
        [
            row("$/month", difference.dollars_per_month, ours.dollars_per_month, 0),
            row("$/proof", difference.dollars_per_proof, ours.dollars_per_proof, 5),
            row("Proofs a month", difference.proofs_per_month, ours.proofs_per_month, 0),
        ],
    )


def _more_or_less(amount: float) -> str:
    return f"{dollars(abs(amount), 0)} {'more' if amount > 0 else 'less'}"
