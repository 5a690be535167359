"""A pass over a fleet grows with its size, and not with the square of it."""

import cProfile
from dataclasses import replace

import pytest

from provingfleet.policy.fleet.conditions import Outages, report
from provingfleet.policy.fleet.instance_set import InstanceSet
from provingfleet.policy.planner import plan
from tests.support.fleets import CURIO
from tests.support.rig import scenario

NO_OUTAGE = Outages(listing=None, demand=None, admission=None)
TROUBLES = {
    "none": lambda scene: None,
    "no cluster": lambda scene: setattr(scene.world, "cluster_reachable", False),
    "no ssh": lambda scene: setattr(scene.world, "operator_cut_off", True),
}
EDITS = {
    "none": lambda spec: spec,
    "more": lambda spec: spec.but(target_proofs_per_hour=spec.target_proofs_per_hour + 45),
    "half": lambda spec: spec.but(target_proofs_per_hour=spec.target_proofs_per_hour // 2),
    "cap": lambda spec: spec.but(limits=spec.limits.but(max_dollars_per_hour=1)),
}


def multiplied(view, times, edit):
    copies = InstanceSet(
        each.but(metadata=each.metadata.but(name=f"{each.name}-{number}"))
        for each in view.instances
        for number in range(times)
    )
    spec = view.spec.but(
        target_proofs_per_hour=view.spec.target_proofs_per_hour * times,
        limits=view.spec.limits.but(max_instances=2000, max_dollars_per_hour=5000),
    )
    return replace(view, instances=copies, fleet=view.fleet.but(spec=edit(spec)))


def calls_of_a_pass(view, ranking, poll):
    with cProfile.Profile() as profile:
        report(view, plan(view, ranking, poll).obstacle, NO_OUTAGE)
    return sum(each.callcount for each in profile.getstats())


@pytest.mark.parametrize("new_image", [False, True])
@pytest.mark.parametrize("trouble", TROUBLES)
@scenario()
async def test_four_times_the_machines_take_about_four_times_the_calls(scene, trouble, new_image):
    await scene.working(180, demand=CURIO)
    TROUBLES[trouble](scene)
    await scene.run("45m")
    if new_image:
        await scene.cluster.patch(scene.fleet, {"spec": {"worker": {"image": "example/other:2"}}})
        await scene.run("1m")
    parts = scene.replicas[0].manager.controllers
    view, ranking = await parts.gate.run("mainnet"), parts.market.ranking(scene.fleet)
    growth = {}
    for name, edit in EDITS.items():
        small, large = (
            calls_of_a_pass(multiplied(view, times, edit), ranking, scene.options.poll)
            for times in (15, 60)
        )
        growth[name] = round(large / small, 1)
    assert max(growth.values()) < 5, growth
