"""A new `worker` that needs no new rental, and the windows in which machines may be disturbed."""

from datetime import timedelta

import pytest

from provingfleet.policy.checks.spec import spec_findings
from provingfleet.policy.market.offers import Ranking
from provingfleet.policy.market.rates import MachineStats
from provingfleet.policy.planner.preview import applied, preview
from provingfleet.sandbox.workers import Fault
from tests.support.economy import COARSE, ever_rented
from tests.support.fleets import CURIO, make_fleet
from tests.support.rig import refusal, scenario

TUNED = {"env": [{"name": "RUST_LOG", "value": "debug"}]}
# Virtual time begins on a Monday at 00:00.
SHUT_UNTIL_NOON = {"budgets": [{"budget": "0%", "schedule": "0 0 * * mon-fri", "duration": "12h"}]}


def changed(scene):
    revision = scene.fleet.spec.worker.revision
    return [each for each in scene.instances if each.status.worker_revision == revision]


def settled(scene):
    return len(changed(scene)) == len(scene.instances) == len(scene.world.proving)


def variables(scene, instance):
    config = scene.workers._containers[instance.vast_id].worker.config
    return [value for key, value in config if key == "env"]


@pytest.mark.parametrize("mode", ["Curio", "Cuzk"])
@scenario(options=COARSE)
async def test_a_new_variable_rents_nothing_and_loses_no_proof(scene, mode):
    await scene.working(225, worker={"mode": mode}, demand=CURIO, disruption={"budget": "40%"})
    scene.curio.post(600)
    await scene.edit(scene.fleet, worker=TUNED)
    await scene.until(lambda: changed(scene), "30m")
    await scene.run("20m")
    assert (len(changed(scene)), scene.reason("Drifted")) == (1, "Reconfiguring")
    working = []
    await scene.until(lambda: working.append(len(scene.world.proving)) or settled(scene), "2h")
    assert min(working) == 3
    assert all(variables(scene, each) == ["RUST_LOG=debug"] for each in scene.instances)
    assert (len(ever_rented(scene)), sum(scene.curio.books.lost.values())) == (5, 0)
    assert not scene.curio.books.failures


@pytest.mark.parametrize("change", [{"image": "example/curio-cuzk:2"}, {"disk": "300Gi"}])
@scenario(options=COARSE)
async def test_a_new_image_or_disk_still_needs_a_new_rental(scene, change):
    (old,) = await scene.working(45)
    await scene.edit(scene.fleet, worker=TUNED | change)
    await scene.until(lambda: scene.instance(old.name).finished, "5h")
    assert scene.instance(old.name).status.image == "example/curio-cuzk:1"
    assert [each.status.image for each in scene.instances] == [scene.fleet.spec.worker.image]


@scenario(options=COARSE)
async def test_a_bad_variable_stops_at_its_canary_and_a_revert_mends_that_in_place(scene):
    first = await scene.working(180, limits={"maxInstances": 4}, demand=CURIO)
    scene.curio.post(600)
    await scene.edit(scene.fleet, worker=TUNED)
    await scene.until(lambda: changed(scene), "30m")
    (canary,) = changed(scene)
    scene.workers.inject(canary.vast_id, Fault.CURIO_EXITS, "ERROR: no such level")
    await scene.run("2h")
    assert (len(changed(scene)), len(scene.world.proving)) == (1, 3)
    assert scene.reason("Drifted") == "CanaryFailed"
    scene.workers._containers[canary.vast_id].worker.faults.clear()
    await scene.edit(scene.fleet, worker={"env": None})
    await scene.until(lambda: settled(scene), "30m")
    assert [each.name for each in scene.instances] == [each.name for each in first]
    assert variables(scene, canary) == []


@scenario(options=COARSE)
async def test_machines_that_wait_on_the_cluster_all_get_a_change_at_once(scene):
    scene.world.cluster_reachable = False
    await scene.apply(135, disruption=SHUT_UNTIL_NOON)
    await scene.until(lambda: [bool(e.status.failure) for e in scene.instances] == [True] * 3, "1h")
    await scene.edit(scene.fleet, worker=TUNED)
    await scene.until(lambda: len(changed(scene)) == 3, "10m")
    assert len(ever_rented(scene)) == 3


@scenario(options=COARSE)
async def test_a_missing_secret_disturbs_no_machine(scene):
    await scene.working(90)
    await scene.edit(scene.fleet, worker={"envFrom": [{"secretRef": {"name": "later"}}]})
    await scene.run("2h")
    assert not any(each.status.restart for each in scene.instances)
    scene.cluster.secrets["later"] = {"TOKEN": "value"}
    await scene.until(lambda: settled(scene), "2h")


@scenario(options=COARSE)
async def test_a_machine_that_does_not_take_the_change_is_replaced(scene):
    (old,) = await scene.working(45, demand=CURIO)
    await scene.edit(scene.fleet, worker=TUNED)
    scene.workers.inject(old.vast_id, Fault.NO_SSH)
    await scene.until(lambda: scene.instance(old.name).status.drift == "WorkerChanged", "1h")
    await scene.until(lambda: scene.instance(old.name).finished, "5h")
    assert len(ever_rented(scene)) == 2


@pytest.mark.parametrize("writes", [2, 4, 6, 8])
@scenario(options=COARSE)
async def test_a_crash_in_the_middle_is_taken_up_again(scene, writes):
    (only,) = await scene.working(45, demand=CURIO)
    await scene.edit(scene.fleet, worker=TUNED)
    await scene.crash_after_writes(writes)
    await scene.until(lambda: settled(scene) and not scene.instances[0].status.cordoned_at, "1h")
    assert (variables(scene, only), len(ever_rented(scene))) == (["RUST_LOG=debug"], 1)


@pytest.mark.parametrize("change", [TUNED, {"image": "example/curio-cuzk:2"}])
@scenario(options=COARSE)
async def test_a_window_holds_changes_back_and_not_repairs(scene, change):
    broken, sound = await scene.working(90, disruption=SHUT_UNTIL_NOON)
    await scene.edit(scene.fleet, worker=change)
    await scene.run("1h")
    assert (changed(scene), scene.reason("Drifted")) == ([], "MaintenanceWindow")
    scene.vast.go_offline(broken.vast_id)
    await scene.until(lambda: scene.instance(broken.name).finished, "3h")

    def disturbed():
        return scene.instance(sound.name).status.restart or len(ever_rented(scene)) > 3

    await scene.until(disturbed, "12h", step=60)
    assert f"{scene.now():%H}" == "12"


@scenario(options=COARSE)
async def test_a_person_cannot_reconfigure_past_the_canary(scene):
    await scene.working(90)
    await scene.edit(scene.fleet, worker=TUNED)
    await scene.until(lambda: changed(scene), "30m")
    (other,) = (each for each in scene.instances if each not in changed(scene))
    request = {"at": scene.now().isoformat(), "reconfigure": True}
    assert "on trial" in await refusal(scene.edit(other, restart=request))


@scenario(options=COARSE)
async def test_plan_shows_the_change_in_place_after_the_window(scene):
    await scene.working(135, disruption=SHUT_UNTIL_NOON)
    wanted = applied(scene.fleet, make_fleet(135, worker=TUNED, disruption=SHUT_UNTIL_NOON))
    now = scene.now()
    shown = preview(wanted, scene.instances, Ranking(now, (), {}), MachineStats([], now), now)
    assert shown.summary == "reconfigures 3, +$0.00/h"
    assert f"{now + shown.moves[0].after:%H:%M}" == "12:00"
    assert shown.moves[1].after - shown.moves[0].after > timedelta(minutes=15)


@pytest.mark.parametrize("schedule", ["61 * * * *", "0 0 31 2 *", "0 9 * * someday"])
def test_a_schedule_that_is_not_valid_is_named(schedule):
    budgets = [{"budget": "0%", "schedule": schedule, "duration": "1h"}]
    (found,) = spec_findings(make_fleet(disruption={"budgets": budgets}))
    assert found.fatal
    assert f"`{schedule}` is not a valid schedule" in found.message
