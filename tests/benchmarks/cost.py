"""Dollars per proof in simulation, as Markdown tables.

OFFERS names a file of recorded offers. Without it the market is synthetic.
"""

import argparse
import logging
import os
import time
from datetime import timedelta
from pathlib import Path

from provingfleet.sandbox.market import Truth, load_offers, synthetic
from provingfleet.sandbox.simulation import Trial, compare, run_bound, run_operator
from provingfleet.sandbox.simulation.chart import draw
from provingfleet.sandbox.virtual_time import run_virtual
from tests.support.fleets import CURIO, make_fleet

FOLLOW = {"mode": "FollowDemand"}
POOL = FOLLOW | {"keepStoppedFor": "20h", "scaleDownAfter": "10m"}
LATE = POOL | {"resumeLate": True}


def trial(seed, scaling=(), **fields):
    fleet = make_fleet(
        500,
        # The baseline rents small machines, and needs more than the default 20 to reach 500.
        limits={"maxInstances": 40, "launches": {"count": 3, "per": "15m"}},
        offers={"maxDollarsPerHour": 1.5},
        scaling=dict(scaling),
        demand=CURIO,
    )
    market = load_offers(ARGS.offers, seed) if ARGS.offers else synthetic(seed, 7)
    return Trial(fleet=fleet, market=market, seed=seed, **fields)


def operator(*args, **fields):
    return run_virtual(run_operator(trial(*args, **fields)))


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def steady():
    header(
        *("Seed", "Operator", "Baseline", "Bound", "To baseline", "To bound"),
        *("Proofs to baseline", "CPU s"),
    )
    for seed in range(ARGS.seeds):
        began = time.process_time()
        result = compare(trial(seed))
        ours, script, bound = (each.dollars_per_proof for each in result.by_name().values())
        row(
            seed,
            *(f"${each:.5f}" for each in (ours, script, bound)),
            *(f"{ours / each:.3f}" for each in (script, bound)),
            f"{result.operator.proofs / result.baseline.proofs:.1%}",
            f"{time.process_time() - began:.0f}",
        )
        if ARGS.chart and seed == 0:
            title = "Simulated: a week of a fleet of 500 proofs per hour"
            ARGS.chart.write_text(draw(result, title), encoding="utf-8")


class Immortal(Truth):
    def time_to_failure(self, machine_id, failures=0):
        return timedelta(days=1000)


class NoFailures(Trial):
    @property
    def truth(self):
        return Immortal(self.seed)


def gap():
    """Where the distance to the bound comes from, on seed 5, as shares of the bound's $/proof."""
    header("World", "To bound", "Startup and failed", "Idle", "Traffic", "Dearer machines")
    usual = trial(5)
    for name, each in {"As assumed": usual, "No failures": NoFailures(**vars(usual))}.items():
        ours, bound = run_virtual(run_operator(each)), run_virtual(run_bound(each))
        cost, ideal = ours.cost, ours.proofs * bound.dollars_per_proof
        traffic = cost.traffic - bound.cost.traffic * ours.proofs / bound.proofs
        parts = [cost.startup + cost.failed, cost.idle, traffic]
        parts.append(cost.total - ideal - sum(parts))
        row(name, f"{cost.total / ideal:.3f}", *(f"{part / ideal:.1%}" for part in parts))


def waves():
    header("Seed", "Fixed", "FollowDemand", "To Fixed", "Proofs to Fixed", "95th percentile wait")
    for seed in range(ARGS.seeds):
        fixed, follow = (operator(seed, scaling, demand="waves") for scaling in ({}, LATE))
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
    for name, scaling in {"No pool": FOLLOW, "Pool": POOL, "Pool, late": LATE}.items():
        free = operator(0, scaling, demand="waves")
        pooled = scaling is not FOLLOW
        taken = operator(0, scaling, demand="waves", gpu_taken_chance=0.5) if pooled else free
        runs = free, taken, operator(0, scaling, demand="sparse")
        row(name, *(f"${r.cost.total:.0f}, {r.wait_minutes(0.95):.0f} min" for r in runs))


def poll():
    """On seed 0."""
    header("Poll", "$/proof", "Proofs", "CPU s")
    for seconds in (300, 30):
        began = time.process_time()
        run = operator(0, poll=timedelta(seconds=seconds))
        cpu = time.process_time() - began
        row(f"{seconds} s", f"${run.dollars_per_proof:.5f}", f"{run.proofs:,}", f"{cpu:.0f}")


if __name__ == "__main__":
    tables = {each.__name__: each for each in (steady, gap, waves, pool, poll)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=tables, action="append")
    parser.add_argument("--offers", default=os.environ.get("OFFERS"))
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--chart", type=Path, help="draw seed 0 of steady demand here")
    ARGS = parser.parse_args()
    logging.getLogger("provingfleet").setLevel(logging.ERROR)
    print(f"Simulated, on {'recorded offers' if ARGS.offers else 'the synthetic market'}.")
    for name in ARGS.only or tables:
        tables[name]()
