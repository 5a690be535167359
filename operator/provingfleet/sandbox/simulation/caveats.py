"""What a simulation assumes, and whether its answer turns on it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.simulation import DAYS_A_MONTH, Caveat, FleetResult, Retrial, Run
from provingfleet.sandbox.market import GpuWorld
from provingfleet.sandbox.market.interruptions import MEAN_HOURS
from provingfleet.sandbox.simulation.trial import Trial
from provingfleet.sandbox.virtual_time import EPOCH

_MATTERS = 0.03
"""A smaller change in a run's price or proofs is no news."""
_CYCLE_DAYS = {"waves": 1, "sparse": 7}
_LONG_ENOUGH_DAYS = 3


@dataclass(frozen=True, slots=True)
class Assumption:
    name: str
    message: str
    files: Sequence[str] = ()
    """Those whose result it can change."""
    others: Mapping[str, Trial] = field(default_factory=dict)
    """The trial under other assumptions, by the option that asks for each."""


def assumptions(fleets: Mapping[str, ProvingFleet], trial: Trial) -> list[Assumption]:
    return [each for rule in _RULES for each in rule(fleets, trial)]


def weigh(
    assumption: Assumption,
    usual: Mapping[str, Run],
    again: Mapping[tuple[str, str], Run],
    days: float,
) -> Caveat | None:
    """None if it was tried otherwise, and that changed little.

    Both hold runs of the first seed: `usual` by file, and `again` by file and option.
    """
    retrials, sentences = [], []
    for option in assumption.others:
        runs = {file: again[file, option] for file in assumption.files}
        winner = _cheapest({**usual, **runs})
        reverses = winner is not None and winner != _cheapest(usual)
        retrials.append(Retrial(option=option, runs=runs, reverses=reverses))
        said = [_moved(file, usual[file], now, days) for file, now in runs.items()]
        said.append(f"{winner} is then the cheapest a proof" if reverses else None)
        if any(said):
            sentences.append(f"With {option}, on the first seed, {'; '.join(filter(None, said))}.")
    if retrials and not sentences:
        return None
    message = " ".join([assumption.message, *sentences])
    return Caveat(assumption=assumption.name, message=message, retrials=retrials)


def past_the_cap(fleet: ProvingFleet, result: FleetResult) -> Caveat | None:
    """A short run may never meet a monthly cap that the scaled month passes."""
    cap, monthly = fleet.spec.limits.max_dollars_per_month, result.operator.dollars_per_month.mean
    if cap is None or monthly <= cap:
        return None
    return Caveat(
        assumption="monthlyCap",
        message=f"{result.file} spends at a pace of ${monthly:,.0f} a month, and its"
        f" limits.maxDollarsPerMonth is ${cap:,.0f}. At that pace the fleet would be given back"
        f" after about {cap / monthly:.0%} of the month, so its month's figures are too high.",
    )


def _cheapest(runs: Mapping[str, Run]) -> str | None:
    priced = {file: each.dollars_per_proof for file, each in runs.items() if each.dollars_per_proof}
    return min(priced, key=priced.__getitem__, default=None)


def _moved(file: str, was: Run, now: Run, days: float) -> str | None:
    def share(before: float | None, after: float | None) -> float:
        return (after or 0) / before - 1 if before else 0

    parts = []
    if abs(change := share(was.dollars, now.dollars)) >= _MATTERS:
        parts.append(f"costs ${now.dollars * DAYS_A_MONTH / days:,.0f} a month ({change:+.0%})")
    if abs(change := share(was.proofs, now.proofs)) >= _MATTERS:
        parts.append(f"makes {abs(change):.0%} {'more' if change > 0 else 'fewer'} proofs")
    before, after = was.p95_wait_minutes or 0, now.p95_wait_minutes or 0
    if abs(after - before) >= max(15, before / 2):
        parts.append(f"has a 95th percentile wait of {after:,.0f} min, not {before:,.0f}")
    return f"{file} {' and '.join(parts)}" if parts else None


def _warm_pool(fleets: Mapping[str, ProvingFleet], trial: Trial) -> Iterator[Assumption]:
    if files := [file for file, each in fleets.items() if each.spec.scaling.keep_stopped_for]:
        chance = trial.gpu_taken_chance
        other = 0.5 if chance < 0.25 else 0
        yield Assumption(
            "gpuTaken",
            "A warm pool turns on how often a stopped rental's GPU is let to someone else."
            f" Nobody has measured that, and this run assumes {chance:g}.",
            files,
            {f"--gpu-taken {other:g}": replace(trial, gpu_taken_chance=other)},
        )


def _bids(fleets: Mapping[str, ProvingFleet], trial: Trial) -> Iterator[Assumption]:
    files = [file for file, each in fleets.items() if each.spec.offers.allows_bids]
    if not files:
        return
    hours = range(math.ceil(trial.days * 24))
    listings = (trial.market.offers(EPOCH + timedelta(hours=each)) for each in hours)
    if not any(offer.interruptible for listed in listings for offer in listed):
        yield Assumption(
            "noBids",
            f"These offers hold no bid, so {' and '.join(files)} can place none."
            " Use --offers live, or add rows whose rental_type is bid.",
        )
        return
    means = trial.hours_between_interruptions
    other = min(MEAN_HOURS) if max(means) > min(MEAN_HOURS) else max(MEAN_HOURS)
    yield Assumption(
        "interruptions",
        "What bids save turns on how often they are interrupted. Nobody has measured that, and"
        f" this run assumes a mean of {' or '.join(f'{each:g}' for each in means)} hours.",
        files,
        {f"--interrupted-after {other:g}": replace(trial, hours_between_interruptions=(other,))},
    )


def _rates(fleets: Mapping[str, ProvingFleet], trial: Trial) -> Iterator[Assumption]:
    others = (each for each in GpuWorld if each != trial.world)
    yield Assumption(
        "world",
        "How fast each GPU proves is assumed, and was not measured on a real rental.",
        list(fleets),
        {f"--world {each}": replace(trial, world=each) for each in others},
    )


def _length(fleets: Mapping[str, ProvingFleet], trial: Trial) -> Iterator[Assumption]:
    cycle = _CYCLE_DAYS.get(trial.demand)
    if cycle and trial.days % cycle:
        yield Assumption(
            "days",
            f"A month is scaled up from {trial.days:g} days, but this demand repeats every"
            f" {24 * cycle} hours. Give --days a multiple of {cycle}.",
        )
    elif trial.days < _LONG_ENOUGH_DAYS:
        yield Assumption(
            "days",
            f"A month is scaled up from {trial.days:g} days, in which the first startup weighs"
            f" much. Give --days {_LONG_ENOUGH_DAYS} or more.",
        )


def _work(fleets: Mapping[str, ProvingFleet], trial: Trial) -> Iterator[Assumption]:
    if len({replace(trial, fleet=each).kind for each in fleets.values()}) > 1:
        yield Assumption(
            "proofs", "Some files make PoRep proofs and some Snap, so their work is not the same."
        )


_RULES = (_warm_pool, _bids, _rates, _length, _work)
