"""`provingfleet simulate`: what a fleet would cost, beside a script and a bound."""

import logging
from collections.abc import Callable
from dataclasses import asdict, fields
from datetime import timedelta
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from provingfleet.api.manifest import ManifestError, load_fleet
from provingfleet.cli.access import FleetInFile, ManifestArgument, ManifestOption, either_file
from provingfleet.cli.output import Format, dollars, duration, emit, note, table
from provingfleet.sandbox.market import OffersError, load_offers, synthetic
from provingfleet.sandbox.simulation import Comparison, Outcome, Trial, compare
from provingfleet.sandbox.simulation.chart import draw
from provingfleet.sandbox.simulation.outcome import Cost

# Each proof is simulated, and its wait is kept.
_MOST_PROOFS = 5_000_000
_POLLS = timedelta(seconds=5), timedelta(minutes=5)


class Demand(StrEnum):
    STEADY = "steady"
    WAVES = "waves"
    SPARSE = "sparse"


def _between(least: float, most: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not least <= (value := float(text)) <= most:  # Unlike click's range, this stops nan.
            raise typer.BadParameter(f"give a number from {least:g} to {most:g}")
        return value

    return number


def command(
    path: ManifestArgument = None,
    file: ManifestOption = None,
    only: FleetInFile = None,
    offers: Annotated[
        Path | None,
        typer.Option(help="From `vastai search offers --raw`. Default: a synthetic market."),
    ] = None,
    days: Annotated[float, typer.Option(parser=_between(0.01, 60), help="Up to 60.")] = 7,
    seed: Annotated[int, typer.Option(help="Draws the machines and the demand.")] = 0,
    demand: Annotated[Demand, typer.Option(help="How sectors arrive.")] = Demand.STEADY,
    peak: Annotated[
        float | None,
        typer.Option(
            parser=_between(0, 100_000), help="Sectors an hour while sealing. Default: the target."
        ),
    ] = None,
    gpu_taken: Annotated[
        float,
        typer.Option(parser=_between(0, 1), help="The chance that a stopped GPU is let to others."),
    ] = 0,
    poll: Annotated[
        timedelta,
        typer.Option(parser=duration, metavar="DURATION", help="The operator's poll interval."),
    ] = "5m",  # type: ignore[assignment]
    chart: Annotated[
        Path | None,
        typer.Option(dir_okay=False, help="Draw capacity, demand and spend in this SVG file."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """Run a fleet for days of virtual time, and compare its cost with a script's and a bound."""
    if not _POLLS[0] <= poll <= _POLLS[1]:
        raise typer.BadParameter("give a duration from 5s to 5m", param_hint="--poll")
    if chart and (chart.suffix.lower() != ".svg" or not chart.parent.is_dir()):
        raise typer.BadParameter("name a .svg file in a folder that exists", param_hint="--chart")
    try:
        wanted = load_fleet(either_file(path, file), only)
        market = load_offers(offers, seed) if offers else synthetic(seed, days)
    except (ManifestError, OffersError) as error:
        note(f"error: {error}")
        raise typer.Exit(1) from None
    if (wanted.spec.target_proofs_per_hour if peak is None else peak) * days * 24 > _MOST_PROOFS:
        note(f"error: that is over {_MOST_PROOFS:,} proofs. Lower --days, --peak or the target.")
        raise typer.Exit(1)
    if market.skipped:
        note(f"Skipped {market.skipped} rows that are no on-demand offer with a price.")
    trial = Trial(
        fleet=wanted,
        market=market,
        seed=seed,
        days=days,
        demand=demand,
        peak=peak,
        gpu_taken_chance=gpu_taken,
        poll=poll,
    )
    logging.getLogger("provingfleet").setLevel(logging.ERROR)  # Simulated faults are no news.
    result = compare(trial)
    source = "recorded offers" if offers else "a synthetic market"
    title = f"Simulated: {days:g} days of {demand} demand on {source}, seed {seed}"
    figures = {name: _figures(each) for name, each in result.by_name().items()}
    emit(Format.JSON if as_json else Format.TEXT, figures, [title, "", *_report(result)])
    if result.operator.stalled:
        note(f"The fleet ended stalled: {result.operator.stalled}")
    if chart:
        try:
            chart.write_text(draw(result, title), encoding="utf-8")
        except OSError as error:
            note(f"error: {chart} cannot be written: {error.strerror}.")
            raise typer.Exit(1) from None


def _figures(run: Outcome) -> dict[str, object]:
    def rounded(value: float | None, places: int) -> float | None:
        return None if value is None else round(value, places)

    return {
        "dollarsPerProof": rounded(run.dollars_per_proof, 6),
        "proofs": run.proofs,
        "dollars": round(run.cost.total, 2),
        "cost": {name: round(amount, 2) for name, amount in asdict(run.cost).items()},
        "launches": run.launches,
        "timeAtTarget": round(run.time_at_target, 4),
        "medianWaitMinutes": rounded(run.wait_minutes(0.5), 1),
        "p95WaitMinutes": rounded(run.wait_minutes(0.95), 1),
    }


def _report(result: Comparison) -> list[str]:
    def wait(run: Outcome, quantile: float) -> str | None:
        minutes = run.wait_minutes(quantile)
        return None if minutes is None else f"{minutes:,.0f} min"

    def column(run: Outcome) -> dict[str, object]:
        return {
            "$/proof": dollars(run.dollars_per_proof, 5),
            "Proofs": f"{run.proofs:,}",
            "Cost": dollars(run.cost.total),
            **{f"- {part.name}": dollars(getattr(run.cost, part.name)) for part in fields(Cost)},
            "Launches": run.launches,
            "Time at target": f"{run.time_at_target:.1%}",
            "Queue wait, median": wait(run, 0.5),
            "Queue wait, 95th percentile": wait(run, 0.95),
        }

    runs = result.by_name()
    columns = [column(each) for each in runs.values()]
    rows = [[label, *(each[label] for each in columns)] for label in columns[0]]
    lines = table(["", *map(str.upper, runs)], rows)
    ours, script, bound = (each.dollars_per_proof for each in runs.values())
    if ours and script and bound:
        ratios = f"{ours / script:.2f} of the baseline's and {ours / bound:.2f} of the bound's"
        lines += ["", f"The operator's $/proof is {ratios}."]
    return lines
