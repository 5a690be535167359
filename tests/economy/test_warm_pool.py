from datetime import timedelta

from tests.support.economy import COARSE, ever_rented, held, priced
from tests.support.fleets import CURIO
from tests.support.rig import minutes, scenario

POOL = {"mode": "FollowDemand", "keepStoppedFor": "20h", "scaleDownAfter": "10m"}


def stopped(scene):
    return [each.status.phase for each in scene.instances] == ["Stopped"] * len(scene.instances)


async def after_a_wave(scene, **scaling):
    """Two machines have proved, and have then been stopped for longer than `inactiveTimeout`."""
    scene.curio.post(300)
    await scene.apply(90, demand=CURIO, scaling=POOL | scaling)
    await scene.until(lambda: scene.curio.books.done.total() == 300 and stopped(scene), "8h")
    await scene.run("5h")
    assert held(scene) == [1, 2]


@scenario()
async def test_the_pool_bills_only_disk_and_proves_again_in_minutes_with_no_download(scene):
    await after_a_wave(scene)
    assert scene.vast.books.bill(since=scene.now() - timedelta(hours=5)).gpu == 0
    traffic = scene.vast.books.bill().traffic
    scene.curio.post(300)
    assert await scene.until(lambda: scene.world.proofs_per_hour() == 90) < minutes(10)
    await scene.run("1h")
    assert (ever_rented(scene), scene.vast.books.bill().traffic) == ([1, 2], traffic)
    assert not scene.calls("reboot", "destroy")


@scenario(options=COARSE)
async def test_the_pool_is_destroyed_when_its_time_is_up(scene):
    await after_a_wave(scene)
    waited = await scene.until(lambda: not held(scene), "24h")
    assert timedelta(hours=14) < waited < timedelta(hours=15.5)


@scenario(options=COARSE)
async def test_a_machine_whose_gpu_was_taken_is_given_up_for_a_new_one(scene):
    await after_a_wave(scene)
    lost = scene.instances[0].vast_id
    scene.vast.take_gpu(lost)
    scene.curio.post(600)
    await scene.until(lambda: scene.world.proofs_per_hour() == 90, "2h")
    assert lost not in scene.vast.rentals


@scenario(options=COARSE)
async def test_it_resumes_as_soon_as_the_forecast_sees_work(scene):
    await after_a_wave(scene, resumeLate=False)
    scene.curio.seal(300)
    await scene.until(lambda: scene.world.proofs_per_hour() == 90)
    assert scene.fleet.status.demand.state == "Idle"


@scenario(options=COARSE)
async def test_resume_late_waits_for_the_first_proof(scene):
    await after_a_wave(scene, resumeLate=True)
    scene.curio.seal(300)
    await scene.until(lambda: scene.fleet.status.desired_proofs_per_hour == 90)
    await scene.until(lambda: scene.reason() == "Warm", "1m")
    await scene.until(lambda: not stopped(scene))
    assert scene.fleet.status.demand.state != "Idle"
    assert await scene.until(lambda: scene.world.proofs_per_hour() == 90) < minutes(10)
    assert ever_rented(scene) == [1, 2]
    assert not any("Emergency" in line for line in scene.alerts.sent)


@scenario(options=COARSE)
async def test_a_stopped_machine_with_an_old_worker_is_not_kept(scene):
    await after_a_wave(scene)
    await scene.edit(scene.fleet, worker={"image": "example/curio-cuzk:2"})
    await scene.until(lambda: not held(scene), "20m")


@scenario(priced(0.5), options=COARSE)
async def test_a_replaced_machine_does_not_go_to_the_pool(scene):
    await scene.working(45, scaling={"keepStoppedFor": "20h"})
    scene.world.market.listed = priced(0.5, 0.2)().listed
    await scene.until(lambda: held(scene) == [2])
    assert not scene.calls("stop")
