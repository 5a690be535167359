"""How often the advisor calls its model in a simulated week beside the planner, as Markdown.

The model is a script that explains what it is shown and changes nothing.
"""

import argparse
import logging
from collections import Counter

from provingfleet.api.diagnosis import ROUTINE, Diagnosis
from provingfleet.controllers.options import Options
from provingfleet.sandbox.llm import explainer
from provingfleet.sandbox.market import synthetic
from provingfleet.sandbox.rig import Rig
from provingfleet.sandbox.simulation import Trial
from provingfleet.sandbox.simulation.arena import Arena
from provingfleet.sandbox.virtual_time import run_virtual
from tests.support.advisor import APPLY, Scripted
from tests.support.fleets import CURIO, make_fleet
from tests.support.rig import DSN

FLEETS = {"steady": {}, "waves": {"mode": "FollowDemand"}}


class NoSimulations:
    """It lets the policy review begin. The script never asks for a simulation."""

    async def run(self, study):
        raise AssertionError("the script asked for a simulation")


async def week(demand, seed):
    fleet = make_fleet(
        500,
        limits={"maxInstances": 40, "launches": {"count": 3, "per": "15m"}},
        offers={"maxDollarsPerHour": 1.5},
        scaling=FLEETS[demand],
        demand=CURIO,
        advisor=APPLY,
    )
    trial = Trial(fleet=fleet, market=synthetic(seed, 7), seed=seed, demand=demand)
    arena, looks = Arena(trial), set()

    def count(_, obj):
        if isinstance(obj, Diagnosis) and obj.spec.trigger == ROUTINE:
            looks.add(obj.name)

    async with Rig(arena.world, Options(installation="sim", poll=trial.poll), seed=seed) as rig:
        rig.cluster.secrets["curio"] = {"dsn": DSN}
        rig.cluster.subscribe(count)
        await rig.cluster.create(fleet)
        advisor = Scripted(rig.cluster, arena.clock, explainer, NoSimulations())
        async with advisor.running():
            async for _ in trial.steps():
                pass
        assert not rig.crashes
    first = [each.briefing for each in advisor.model.prompts if each.round == 1]
    kinds = Counter(each["concerns"][0].partition(":")[0] for each in first)
    metric, name = advisor.runs.registry.get_sample_value, "provingfleet_advisor_tokens_total"
    spent = (metric(name, {"kind": each}) for each in ("prompt", "completion"))
    about = ", ".join(f"{count} {kind}" for kind, count in kinds.most_common())
    if ARGS.verbose:
        print(*(each["concerns"] for each in first), sep="\n")
    return len(arena.world.vast.all_rentals), len(first), about, f"{sum(spent):,.0f}", len(looks)


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
    parser.add_argument("--verbose", action="store_true", help="print each run's concerns")
    ARGS = parser.parse_args()
    logging.disable(logging.WARNING)
    row("Demand", "Seed", "Rentals", "Runs", "Begun by", "Tokens", "Routine Diagnoses")
    row(*["---"] * 7)
    for seed in ARGS.seeds:
        for demand in FLEETS:
            row(demand, seed, *run_virtual(week(demand, seed)))
