"""A storage node that is out of reach costs no machine, however long that lasts."""

import pytest

from provingfleet.api.machine import VastMachine
from tests.support.fleets import CURIO
from tests.support.rig import scenario


@pytest.mark.parametrize("was_ready", [True, False], ids=["ready", "new"])
@scenario()
async def test_the_fleet_waits_with_curio_stopped_and_goes_on_by_itself(scene, was_ready):
    if was_ready:
        await scene.working(90, demand=CURIO)
    else:
        await scene.apply(90, demand=CURIO)
    scene.world.storage_reachable = False
    await scene.run("20m")
    assert not scene.world.proving
    await scene.run("13h")
    assert scene.reason("AtCapacity") == "ClusterFault"
    for each in scene.instances:
        assert "http://10.0.0.7:12300/remote" in each.status.diagnosis.summary

    scene.world.storage_reachable = True
    await scene.until(scene.at_capacity)
    assert [each.action for each in scene.vast.journal] == ["create"] * 2
    assert "RestartGranted" not in {each.reason for each in scene.cluster.events}
    assert not any(each.status.failures for each in scene.stored.all(VastMachine))
