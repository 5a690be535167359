"""The command's options, their checks, and what it prints where."""

import sys
from collections.abc import Callable, Sequence
from datetime import timedelta
from enum import StrEnum
from pathlib import Path
from statistics import fmean
from typing import Annotated

import typer

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.manifest import ManifestError, load_recent
from provingfleet.api.recent import Recent
from provingfleet.api.simulation import Simulation
from provingfleet.cli.access import FleetInFile, read_manifest
from provingfleet.cli.output import CommandError, Format, Output, duration, emit, note
from provingfleet.cli.simulate.market import open_market
from provingfleet.cli.simulate.report import report, title
from provingfleet.policy.tuning.study import without_gaps
from provingfleet.sandbox.market import GpuWorld, OffersError
from provingfleet.sandbox.market.interruptions import MEAN_HOURS
from provingfleet.sandbox.simulation import Comparison, Trial
from provingfleet.sandbox.simulation.chart import draw
from provingfleet.sandbox.simulation.owning import OwnMachine
from provingfleet.sandbox.simulation.study import Study, conduct

# Each proof is simulated, and its wait is kept.
_MOST_PROOFS = 5_000_000
_MOST_FILES = 8
_OWN_MONTHS = 36
_POLLS = timedelta(seconds=5), timedelta(minutes=5)
_OWN = "Rent against own hardware"


class Demand(StrEnum):
    STEADY = "steady"
    WAVES = "waves"
    SPARSE = "sparse"


def _between(least: float, most: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        try:
            value = float(text)
        except ValueError:
            raise typer.BadParameter("give a plain number, with no $, comma or unit") from None
        if not least <= value <= most:  # Unlike click's range, this stops nan.
            raise typer.BadParameter(f"give a number from {least:g} to {most:.0f}")
        return value

    return number


def _own(least: float, text: str) -> object:
    number = _between(least, 10_000_000)
    return typer.Option(parser=number, metavar="NUMBER", help=text, rich_help_panel=_OWN)


def command(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="FLEET.yaml...",
            help="ProvingFleet manifests. The others are compared with the first.",
            show_default=False,
        ),
    ] = None,
    files: Annotated[
        list[Path] | None,
        typer.Option(
            "--file",
            "--filename",
            "-f",
            metavar="FLEET.yaml",
            help="A manifest, or - for standard input. Repeat it to compare.",
        ),
    ] = None,
    only: FleetInFile = None,
    offers: Annotated[
        str | None,
        typer.Option(
            metavar="FILE|live",
            help="A file from `vastai search offers --raw`, or `live` to search now with"
            " VAST_API_KEY. Default: a synthetic market.",
        ),
    ] = None,
    replay: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="A fleet from `kubectl get pf NAME -o yaml`. It has the demand and offers.",
        ),
    ] = None,
    days: Annotated[float, typer.Option(parser=_between(0.01, 60), help="Up to 60.")] = 7,
    seed: Annotated[int, typer.Option(help="Draws the machines and the demand.")] = 0,
    seeds: Annotated[
        int, typer.Option(min=1, max=100, help="Run this many seeds, and give the range.")
    ] = 1,
    demand: Annotated[Demand, typer.Option(help="How sectors arrive.")] = Demand.STEADY,
    peak: Annotated[
        float | None,
        typer.Option(
            parser=_between(0, 100_000),
            help="Sectors an hour while sealing. Default: the highest target.",
        ),
    ] = None,
    gpu_taken: Annotated[
        float,
        typer.Option(parser=_between(0, 1), help="The chance that a stopped GPU is let to others."),
    ] = 0,
    world: Annotated[
        GpuWorld, typer.Option(help="Whether GPUs are as fast as the planner guesses.")
    ] = GpuWorld.ASSUMED,
    interrupted_after: Annotated[
        float | None,
        typer.Option(
            parser=_between(0.1, 10_000),
            metavar="HOURS",
            help="Every bid's mean time to an interruption. Default: 2, 12 or 72, by machine.",
        ),
    ] = None,
    poll: Annotated[
        timedelta,
        typer.Option(parser=duration, metavar="DURATION", help="The operator's poll interval."),
    ] = "5m",  # type: ignore[assignment]
    chart: Annotated[
        Path | None,
        typer.Option(dir_okay=False, help="Draw capacity, demand and spend in this SVG file."),
    ] = None,
    references: Annotated[
        bool | None,
        typer.Option(help="Also run the baseline and the bound. Default: with one file."),
    ] = None,
    stress: Annotated[
        bool, typer.Option(help="Run the first seed again with each assumption changed.")
    ] = True,
    own_price: Annotated[float | None, _own(0, "Dollars to buy one machine.")] = None,
    own_rate: Annotated[float | None, _own(0.1, "Its proofs an hour.")] = None,
    own_running: Annotated[float, _own(0, "Its dollars a month for power and space.")] = 0,
    own_months: Annotated[float, _own(1, "The months that it lasts.")] = _OWN_MONTHS,
    jobs: Annotated[
        int, typer.Option("--jobs", "-j", min=1, max=64, help="How many runs at once.")
    ] = 1,
    output: Output = Format.TEXT,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print one file's run on one seed as JSON.")
    ] = False,
) -> None:
    """Run fleet files for days of virtual time, and compare their costs.

    One file is compared with a script and a bound, and several with each other.
    """
    if (paths and files) or not (fleet := paths or files):
        raise typer.BadParameter("give the manifests either as FLEET.yaml or with -f")
    if not _POLLS[0] <= poll <= _POLLS[1]:
        raise typer.BadParameter("give a duration from 5s to 5m", param_hint="--poll")
    if chart and (chart.suffix.lower() != ".svg" or not chart.parent.is_dir()):
        raise typer.BadParameter("name a .svg file in a folder that exists", param_hint="--chart")
    references = len(fleet) == 1 if references is None else references
    if chart and (len(fleet) > 1 or not references):
        raise typer.BadParameter("it draws one file with its references", param_hint="--chart")
    if as_json and (len(fleet) > 1 or seeds > 1 or not references or own_price is not None):
        raise typer.BadParameter("it holds one plain run. Use -o json", param_hint="--json")
    own = None
    if own_price is not None and own_rate is not None:
        own = OwnMachine(
            price=own_price, months=own_months, running=own_running, proofs_per_hour=own_rate
        )
    elif own_price is not None or own_rate is not None or own_running or own_months != _OWN_MONTHS:
        raise typer.BadParameter("give both", param_hint="--own-price and --own-rate")
    try:
        fleets = _read(fleet, only)
        recent = load_recent(replay, only) if replay else None
        if replayed := _last_hours(recent, days):
            if peak is not None or demand != Demand.STEADY:
                raise CommandError("--replay brings its own demand. Leave out --demand and --peak.")
            days, peak = len(replayed) / 24, fmean(replayed)
        if peak is None:
            peak = max(each.spec.target_proofs_per_hour for each in fleets.values())
        if peak * days * 24 > _MOST_PROOFS:
            advice = "Lower --days, --peak or the target."
            raise CommandError(f"that is over {_MOST_PROOFS:,} proofs. {advice}")
        source, market = open_market(offers, fleets.values(), days, recent)
        listed = market(seed)
    except (CommandError, ManifestError, OffersError) as error:
        note(f"error: {error}")
        raise typer.Exit(1) from None
    if listed.skipped:
        note(f"Skipped {listed.skipped} rows that are no offer with a price.")
    first = Trial(
        fleet=next(iter(fleets.values())),
        market=listed,
        seed=seed,
        days=days,
        demand="replayed" if replayed else demand,
        replayed=replayed,
        peak=peak,
        gpu_taken_chance=gpu_taken,
        world=world,
        hours_between_interruptions=(interrupted_after,) if interrupted_after else MEAN_HOURS,
        poll=poll,
    )
    study = Study(
        fleets=fleets,
        first=first,
        seeds=range(seed, seed + seeds),
        market=market,
        source=source,
        references=references,
        stress=stress and not as_json,
        own=own,
    )
    simulation, comparison = _conduct(study, jobs)
    if as_json:
        emit(Format.JSON, _one_run(simulation), ())
    else:
        emit(output, simulation, report(simulation))
    _warn(simulation)
    if chart and comparison:
        try:
            chart.write_text(draw(comparison, title(simulation, [seed])), encoding="utf-8")
        except OSError as error:
            note(f"error: {chart} cannot be written: {error.strerror}.")
            raise typer.Exit(1) from None


def _read(paths: Sequence[Path], only: str | None) -> dict[str, ProvingFleet]:
    if len(paths) > _MOST_FILES:
        raise CommandError(f"that is {len(paths)} files. Give at most {_MOST_FILES}.")
    if twice := next((each for each in paths if paths.count(each) > 1), None):
        raise CommandError(f"{twice} is given twice. Name each file once.")
    return {str(each): read_manifest(each, only) for each in paths}


def _last_hours(recent: Recent | None, days: float) -> list[int]:
    hours = without_gaps(recent.demand)[-max(1, round(days * 24)) :] if recent else []
    if recent and not any(hours):
        note("The record holds no work, so only its offers are replayed.")
    return hours if any(hours) else []


def _conduct(study: Study, jobs: int) -> tuple[Simulation, Comparison | None]:
    """The bar shows on a terminal only."""
    steps = len(study.tasks) * study.first.step_count
    with typer.progressbar(
        length=steps, label="Simulating", file=sys.stderr, hidden=not sys.stderr.isatty()
    ) as bar:
        return conduct(study, jobs, bar.update)


def _one_run(simulation: Simulation) -> dict[str, object]:
    """What `--json` prints. An unknown figure is null here."""
    fleet = simulation.fleets[0]
    three = {"operator": fleet.operator, "baseline": fleet.baseline, "bound": fleet.bound}
    return {
        name: each.runs[0].model_dump(exclude={"seed", "gpus", "stalled"})
        for name, each in three.items()
        if each
    }


def _warn(simulation: Simulation) -> None:
    for fleet in simulation.fleets:
        if stalled := next((each for each in fleet.operator.runs if each.stalled), None):
            note(f"{fleet.file} ended stalled on seed {stalled.seed}: {stalled.stalled}")
    for each in simulation.warnings:
        note(f"warning: {each.message}")
