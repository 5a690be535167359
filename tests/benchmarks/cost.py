"""Dollars per proof in simulation, as Markdown tables.

OFFERS names a file of recorded offers and bids. Without it the market is synthetic.
KEEP names a folder in which finished runs are stored.
A goal that is missed is reported in its table, and is no error.
"""

import argparse
import logging
import os
import pickle
import time
from concurrent.futures import ProcessPoolExecutor
from datetime import timedelta
from functools import cache, lru_cache
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from provingfleet.api.simulation import DAYS_A_MONTH
from provingfleet.sandbox.market import GpuWorld, load_offers, synthetic
from provingfleet.sandbox.market.interruptions import MEAN_HOURS
from provingfleet.sandbox.simulation import Comparison, Outcome, Trial
from provingfleet.sandbox.simulation.chart import draw
from provingfleet.sandbox.simulation.running import CONTESTANTS
from provingfleet.sandbox.virtual_time import run_virtual
from tests.support.fleets import CURIO, make_fleet

TARGET = 500
POOL = {"mode": "FollowDemand", "keepStoppedFor": "20h", "scaleDownAfter": "10m"}
SCALINGS = {
    "Fixed": {},
    "No pool": {"mode": "FollowDemand"},
    "Pool": POOL,
    "Pool, late": POOL | {"resumeLate": True},
}


class Run(NamedTuple):
    """One simulated week. Each is run once, however many tables ask for it."""

    who: str = "operator"
    mode: str = "Curio"
    bids: bool = False
    hours_between_interruptions: tuple[float, ...] = MEAN_HOURS
    world: str = "assumed"
    scaling: str = "Fixed"
    demand: str = "steady"
    gpu_taken_chance: float = 0
    poll_seconds: int = 300
    seed: int = 0

    def but(self, **changes):
        return self._replace(**changes)


class Result(NamedTuple):
    outcome: Outcome
    cpu_seconds: float


OURS, CUZK = Run(), Run(mode="Cuzk")
SCRIPT, BIDS = OURS.but(who="baseline"), CUZK.but(bids=True)
NAMES = {
    SCRIPT: "The script, Curio, on demand",
    BIDS.but(who="baseline"): "The script, Cuzk, with bids",
    OURS: "The operator, Curio, on demand",
    CUZK: "The operator, Cuzk, on demand",
    BIDS: "The operator, Cuzk, with bids",
    OURS.but(who="bound"): "The bound, Curio, on demand",
    CUZK.but(who="bound"): "The bound, Cuzk, on demand",
}


@lru_cache(maxsize=10)
def market(offers, seed):
    return load_offers(offers, seed) if offers else synthetic(seed, 7)


def trial(run, offers):
    types = ["OnDemand", "Interruptible"] if run.bids else ["OnDemand"]
    fleet = make_fleet(
        TARGET,
        # The baseline rents small machines, and needs more than the default 20 to reach 500.
        limits={"maxInstances": 40, "launches": {"count": 3, "per": "15m"}},
        offers={"maxDollarsPerHour": 1.5, "capacityTypes": types},
        worker={"mode": run.mode},
        scaling=SCALINGS[run.scaling],
        demand=CURIO,
    )
    return Trial(
        fleet=fleet,
        market=market(offers, run.seed),
        seed=run.seed,
        demand=run.demand,
        world=GpuWorld(run.world),
        gpu_taken_chance=run.gpu_taken_chance,
        hours_between_interruptions=run.hours_between_interruptions,
        poll=timedelta(seconds=run.poll_seconds),
    )


def measure(run, offers, keep):
    path = keep and keep / f"{'_'.join(map(str, run))}.pickle"
    if path and path.exists():
        return Result(*pickle.loads(path.read_bytes()))
    logging.getLogger("provingfleet").setLevel(logging.ERROR)
    week, began = trial(run, offers), time.process_time()
    result = Result(run_virtual(CONTESTANTS[run.who](week)), time.process_time() - began)
    if path:
        path.write_bytes(pickle.dumps(tuple(result)))
    return result


@cache
def started(run):
    return JOBS.submit(measure, run, ARGS.offers, ARGS.keep)


def results(*runs):
    return [each.result() for each in [*map(started, runs)]]


def seeds(run):
    """Its outcome on each seed."""
    return [each.outcome for each in results(*(run.but(seed=seed) for seed in range(ARGS.seeds)))]


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def goals(*rows):
    """Each row is a name, a run, its reference, and the most that it may cost against that."""
    header("Fleet, against", "Goal", "Mean", "Seeds over it", "Least proofs", "By seed")
    for name, ours, reference, most in rows:
        ratios = [
            one.dollars_per_proof / other.dollars_per_proof
            for one, other in zip(seeds(ours), seeds(reference), strict=True)
        ]
        script = seeds(SCRIPT.but(world=ours.world))
        proofs = min(a.proofs / b.proofs for a, b in zip(seeds(ours), script, strict=True))
        over = f"{sum(each > most for each in ratios)} of {len(ratios)}" if most else ""
        by_seed = " ".join(f"{each:.3f}" for each in ratios)
        row(
            name,
            f"{most:.2f}" if most else "",
            f"{fmean(ratios):.3f}",
            over,
            f"{proofs:.1%}",
            by_seed,
        )


def bills(*runs):
    """A month is the target's proofs, at the week's cost of one."""
    header("Who", "Dollars a month", "Range", "$/proof", "Launches a week", "CPU s")
    for run in runs:
        weeks = seeds(run)
        each_proof = [each.dollars_per_proof for each in weeks]
        months = [each * TARGET * 24 * DAYS_A_MONTH for each in each_proof]
        cpu = [each.cpu_seconds for each in results(*(run.but(seed=n) for n in range(ARGS.seeds)))]
        row(
            NAMES[run],
            f"${fmean(months):,.0f}",
            f"${min(months):,.0f} to ${max(months):,.0f}",
            f"${fmean(each_proof):.5f}",
            f"{fmean(each.launches for each in weeks):.0f}",
            f"{fmean(cpu):.0f}",
        )


def steady():
    runs = OURS, SCRIPT, OURS.but(who="bound")
    header("Seed", "Operator", "Script", "Bound", "To script", "To bound", "Proofs to script")
    for seed, weeks in enumerate(zip(*map(seeds, runs), strict=True)):
        ours, script, bound = (each.dollars_per_proof for each in weeks)
        row(
            seed,
            *(f"${each:.5f}" for each in (ours, script, bound)),
            *(f"{ours / each:.3f}" for each in (script, bound)),
            f"{weeks[0].proofs / weeks[1].proofs:.1%}",
        )
        if ARGS.chart and seed == 0:
            title = f"Simulated: a week of a fleet of {TARGET} proofs per hour"
            ARGS.chart.write_text(draw(Comparison(*weeks), title), encoding="utf-8")
    bills(*runs)


def cuzk():
    bound = CUZK.but(who="bound")
    goals(
        ("Cuzk on demand, against Curio", CUZK, OURS, 0.88),
        ("Cuzk on demand, against its bound", CUZK, bound, 1.2),
    )
    bills(CUZK, bound)
    header("To bound", "Startup and failed", "Idle", "Traffic", "Dearer machines")
    shares = [gap(*pair) for pair in zip(seeds(CUZK), seeds(bound), strict=True)]
    total, *parts = map(fmean, zip(*shares, strict=True))
    row(f"{total:.3f}", *(f"{each:.1%}" for each in parts))


def gap(ours, bound):
    """The whole cost, and where the distance to the bound comes from, as shares of the bound's."""
    cost, ideal = ours.cost, ours.proofs * bound.dollars_per_proof
    traffic = cost.traffic - bound.cost.traffic * ours.proofs / bound.proofs
    parts = [cost.startup + cost.failed, cost.idle, traffic]
    return [each / ideal for each in (cost.total, *parts, cost.total - ideal - sum(parts))]


def bids():
    goals(
        ("Cuzk with bids, against Cuzk on demand", BIDS, CUZK, 0.85),
        ("Cuzk with bids, against the script", BIDS, SCRIPT, 0.45),
    )
    bills(BIDS)


def restless():
    often = BIDS.but(hours_between_interruptions=(2.0,))
    goals(("Cuzk with bids that last 2 hours, against Cuzk on demand", often, CUZK, 1.05))


def share():
    """What the mode and the bids give a script, and what the planner adds to that."""
    bidding = BIDS.but(who="baseline")
    goals(
        ("The script in Cuzk with bids, against the script", bidding, SCRIPT, None),
        ("Cuzk with bids, against the script in Cuzk with bids", BIDS, bidding, None),
    )
    bills(bidding)


def worlds():
    rows = []
    for world in GpuWorld:
        ours = OURS.but(world=str(world))
        script, bound = ours.but(who="baseline"), ours.but(who="bound")
        rows.append((f"World {world}: the operator, against the script", ours, script, 0.75))
        rows.append((f"World {world}: the bound, against the script", bound, script, None))
    goals(*rows)


def waves():
    header("Seed", "Fixed", "FollowDemand", "To Fixed", "Proofs to Fixed", "95th percentile wait")
    runs = (Run(demand="waves", scaling=name) for name in ("Fixed", "Pool, late"))
    for seed, (fixed, follow) in enumerate(zip(*map(seeds, runs), strict=True)):
        row(
            seed,
            *(f"${each.cost.total:.0f}" for each in (fixed, follow)),
            f"{follow.cost.total / fixed.cost.total:.3f}",
            f"{follow.proofs / fixed.proofs:.1%}",
            f"{follow.wait_minutes(0.95):.0f} min",
        )


def pool():
    """On seed 0."""
    header("Scaling", "Waves", "Waves, half of the GPUs taken", "Sparse")
    for name in ("No pool", "Pool", "Pool, late"):
        free = Run(demand="waves", scaling=name)
        taken = free if name == "No pool" else free.but(gpu_taken_chance=0.5)
        weeks = [each.outcome for each in results(free, taken, free.but(demand="sparse"))]
        row(name, *(f"${r.cost.total:.0f}, {r.wait_minutes(0.95):.0f} min" for r in weeks))


def poll():
    """On seed 0."""
    header("Poll", "$/proof", "Proofs", "CPU s")
    runs = OURS, OURS.but(poll_seconds=30)
    for run, (week, cpu) in zip(runs, results(*runs), strict=True):
        cost = f"${week.dollars_per_proof:.5f}"
        row(f"{run.poll_seconds} s", cost, f"{week.proofs:,}", f"{cpu:.0f}")


if __name__ == "__main__":
    every = steady, cuzk, bids, restless, share, worlds, waves, pool, poll
    tables = {each.__name__: each for each in every}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=tables, action="append")
    parser.add_argument("--offers", default=os.environ.get("OFFERS") or None)
    parser.add_argument("--seeds", type=int, choices=range(1, 101), default=10, metavar="N")
    parser.add_argument(
        "--jobs", type=int, choices=range(1, 257), metavar="N", help="default: all cores"
    )
    parser.add_argument("--chart", type=Path, help="draw seed 0 of the table steady here")
    parser.add_argument(
        "--keep",
        type=Path,
        default=os.environ.get("KEEP") or None,
        help="store each run in this folder, and reuse it; empty it when the code or offers change",
    )
    ARGS = parser.parse_args()
    if ARGS.keep:
        ARGS.keep.mkdir(parents=True, exist_ok=True)
    print(f"Simulated, on {'recorded offers' if ARGS.offers else 'the synthetic market'}.")
    JOBS = ProcessPoolExecutor(ARGS.jobs)
    try:
        for name in ARGS.only or tables:
            tables[name]()
    finally:
        JOBS.shutdown(cancel_futures=True)
