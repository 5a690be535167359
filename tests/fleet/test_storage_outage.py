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
    first_two = scene.instances[:2]
    for each in first_two:
        assert "http://10.0.0.7:12300/remote" in each.status.diagnosis.summary

    scene.world.storage_reachable = True
    await scene.until(scene.at_capacity)
    assert [each.vast_id for each in first_two] == list(scene.vast.all_rentals)[:2]
    assert all(each.vast_id in scene.vast.rentals for each in first_two)
    assert len(scene.vast.all_rentals) == 2 + 3  # Canaries, which stay 2, 4 and 8 hours.
    assert "RestartGranted" not in {each.reason for each in scene.cluster.events}
    barred = {
        each.spec.machine_id for each in scene.stored.all(VastMachine) if each.status.failures
    }
    assert not barred & {each.status.machine.machine_id for each in first_two}
