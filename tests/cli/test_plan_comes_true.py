"""`plan` is held to what the controllers then do on the simulator."""

import pytest

from provingfleet.api.instance import VastInstance
from provingfleet.api.machine import VastMachine
from provingfleet.policy.market.offers import Ranking
from provingfleet.policy.market.rates import MachineStats
from provingfleet.policy.planner.preview import applied, preview
from tests.support.economy import COARSE
from tests.support.fleets import CURIO, make_fleet
from tests.support.rig import minutes, scenario

WARM = {"scaling": {"keepStoppedFor": "12h"}}
CHANGES = {
    "raise": [({"target": 225}, "rents 2")],
    "raise-by-the-window": [
        ({"target": 270, "limits": {"launches": {"count": 2, "per": "15m"}}}, "rents 3")
    ],
    "lower": [({"target": 45}, "drains 2")],
    "new-image": [({"target": 135, "worker": {"image": "example/new:2"}}, "rents 3, drains 3")],
    "lowered-cap": [({"target": 135, "limits": {"maxDollarsPerHour": 1.3}}, "drains 1")],
    "warm-pool": [
        ({"target": 45, **WARM}, "stops 2"),
        ({"target": 180, **WARM}, "rents 1, resumes 2"),
    ],
}


def planned(scene, manifest):
    """As `kubectl proving plan` does it with no key: from the stored objects alone."""
    live, now = scene.fleet, scene.now()
    ranking = Ranking(now, tuple(live.status.offers), live.status.rejected_offers)
    stats = MachineStats(scene.stored.all(VastMachine), now)
    instances = scene.stored.of(VastInstance, live.name)
    return preview(applied(live, manifest), instances, ranking, stats, now)


@pytest.mark.parametrize("change", CHANGES)
@scenario(options=COARSE)
async def test_the_simulator_does_what_was_planned(scene, change):
    await scene.working(135, demand=CURIO)
    granted = {}

    def note(_, obj):
        if isinstance(obj, VastInstance) and (grant := obj.status.grant):
            granted[grant.sequence] = grant, obj.status.machine

    scene.cluster.subscribe(note)
    for spec, summary in CHANGES[change]:
        manifest = make_fleet(**spec, demand=CURIO)
        plan, began, sequence = planned(scene, manifest), scene.now(), scene.fleet.status.sequence
        assert plan.summary.rpartition(", ")[0] == summary

        await scene.edit(scene.fleet, **manifest.spec.to_json())
        await scene.run(f"{int(plan.settles_after / minutes(1)) + 120}m")

        done = [granted[each] for each in sorted(granted) if each > sequence]
        assert [(grant.action, grant.reason) for grant, _ in done] == [
            (move.action, move.reason) for move in plan.moves
        ]
        given_up = set()
        for (grant, machine), move in zip(done, plan.moves, strict=True):
            # In a plan the market stands still, so a machine that was given up is not on offer.
            if machine.machine_id not in given_up:
                assert machine.machine_id == move.machine.machine_id
            if grant.action == "Destroy":
                given_up.add(machine.machine_id)
            # The time that a start takes is only estimated.
            assert abs(grant.at - began - move.after) <= minutes(5) + move.after / 3
        assert len(scene.vast.rentals) == plan.after.instances
        assert scene.world.proofs_per_hour() == plan.after.proofs_per_hour
        assert scene.vast.dollars_per_hour() == pytest.approx(plan.after.dollars_per_hour, abs=0.01)
