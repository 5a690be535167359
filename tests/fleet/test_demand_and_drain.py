import pytest

from provingfleet.api.fleet import ProvingFleet
from provingfleet.sandbox.workers import Fault
from provingfleet.sandbox.world import usual
from tests.support.fleets import CURIO, make_instance
from tests.support.rig import minutes, refusal, scenario

FOLLOW = {"mode": "FollowDemand"}
THREE = {"launches": {"count": 3, "per": "15m"}}
NO_POOL = {"keepStoppedFor": "0s"}


def emergency_launches(scene):
    return sum(each.message.startswith("Emergency launch") for each in scene.cluster.events)


@scenario()
async def test_dead_is_not_idle(scene):
    scene.curio.post(400)
    await scene.apply(90, demand=CURIO, scaling=FOLLOW | {"scaleDownAfter": "5m"})
    await scene.until(lambda: (d := scene.fleet.status.demand) and d.queued + d.running <= 59)
    scene.curio.post(59 - scene.fleet.status.demand.queued - scene.fleet.status.demand.running)
    desired = scene.fleet.status.desired_proofs_per_hour
    for each in list(scene.world.proving):
        scene.vast.go_offline(each)
    await scene.until(lambda: scene.fleet.status.demand.state == "WorkersDead", "4m")
    assert scene.fleet.status.demand.queued == 59
    await scene.run("45m")
    assert scene.fleet.status.desired_proofs_per_hour >= desired > 0
    await scene.until(lambda: scene.fleet.status.demand.state == "Idle")


@scenario()
async def test_locked_out_an_emergency_launches_past_the_full_window_within_a_poll(scene):
    (only,) = await scene.working(45, limits=THREE, demand=CURIO)
    scene.curio.post(59)
    await scene.edit(scene.fleet, targetProofsPerHour=500)
    await scene.run("1m")
    assert (scene.reason(), len(scene.vast.rentals)) == ("RateLimited", 4)
    scene.curio.worker_down(only.vast_id)
    await scene.run("3m")  # Its heartbeat ages.
    assert await scene.until(lambda: emergency_launches(scene), step=1) <= minutes(0.6)
    await scene.run("2m")
    assert 8 <= emergency_launches(scene) <= 10
    assert sum("[Emergency]" in line for line in scene.alerts.sent) == 1
    await scene.until(
        lambda: "[Recovered] proving/mainnet: Emergency is over." in scene.alerts.sent
    )


@scenario()
async def test_an_emergency_lifts_no_cap_and_allows_no_scale_in(scene):
    first, second = await scene.working(90, demand=CURIO, limits={"maxDollarsPerHour": 1.2})
    await scene.edit(scene.fleet, suspend=True, targetProofsPerHour=45)
    for each in (first, second):
        scene.curio.worker_down(each.vast_id)
    scene.curio.post(59)
    await scene.until(lambda: scene.fleet.status.holds("Emergency"), "5m")
    await scene.diagnose(first)
    assert "emergency" in await refusal(scene.edit(first, state="Stopped", reason="Surplus"))
    await scene.edit(scene.fleet, targetProofsPerHour=500)
    launch = scene.cluster.create(make_instance("urgent", priority="Emergency", offerId=9))
    assert (await refusal(launch)).startswith("403 SpendLimit: ")


@scenario()
async def test_an_emergency_pours_no_launches_into_a_fault_of_the_cluster(scene):
    rentals = await scene.working(180, demand=CURIO)
    scene.curio.post(500)
    scene.world.cluster_reachable = False
    for each in rentals:
        scene.workers.inject(each.vast_id, Fault.CLUSTER_UNREACHABLE)
    await scene.run("2h")
    assert scene.fleet.status.holds("Emergency")
    assert len(scene.vast.journal) == 4
    await scene.run("10h")
    assert all(each.vast_id in scene.vast.rentals for each in rentals)
    assert len(scene.vast.rentals) <= 5
    assert len(scene.vast.all_rentals) <= 9  # One canary at a time, and each gets 2 hours.


@pytest.mark.parametrize("limits", [{}, {"maxInstances": 3}], ids=["room", "at-the-cap"])
@pytest.mark.parametrize("cluster_is_up", [True, False])
@scenario()
async def test_a_canary_tells_cut_off_workers_from_a_cluster_that_is_down(
    scene, limits, cluster_is_up
):
    rentals = await scene.working(135, demand=CURIO, limits=limits)
    scene.curio.post(500)
    scene.world.cluster_reachable = cluster_is_up
    for each in rentals:
        scene.workers.inject(each.vast_id, Fault.CLUSTER_UNREACHABLE)
    await scene.run("9h")
    kept = sum(each.vast_id in scene.vast.rentals for each in rentals)
    if cluster_is_up:
        assert (kept, scene.world.proofs_per_hour()) == (0, 135)
    else:
        assert kept == (2 if limits else 3)


@scenario()
async def test_a_cold_start_with_a_queue_is_no_emergency(scene):
    scene.curio.post(59)
    await scene.apply(500, limits=THREE, demand=CURIO)
    await scene.run("14m")
    assert scene.fleet.status.demand.state == "WorkersDead"
    assert not scene.fleet.status.holds("Emergency")
    assert len(scene.vast.rentals) == 3


@scenario()
async def test_target_zero_with_tasks_queued_reaches_zero(scene):
    await scene.working(135, demand=CURIO, scaling=NO_POOL)
    scene.curio.post(1000)
    await scene.edit(scene.fleet, targetProofsPerHour=0)
    await scene.until(lambda: not scene.vast.rentals, "15m")
    await scene.run("1h")
    assert len(scene.vast.all_rentals) == 3
    assert not scene.fleet.status.holds("Emergency")


@scenario()
async def test_the_database_down_for_a_day_removes_nothing_and_then_recovers(scene):
    scene.curio.post(600)
    await scene.apply(135, demand=CURIO, scaling=FOLLOW | NO_POOL)
    await scene.until(lambda: len(scene.world.proving) == 3)
    await scene.run("5m")
    scene.curio.outage()
    await scene.run("24h")
    status = scene.fleet.status
    assert (status.demand.state, status.demand.queued) == ("Unknown", None)
    assert (status.desired_proofs_per_hour, scene.reason("DemandKnown")) == (
        135,
        "DatabaseUnreachable",
    )
    assert len(scene.vast.journal) == 3
    scene.curio.outage(False)
    assert await scene.until(lambda: not scene.vast.rentals) >= minutes(60)


@scenario()
async def test_it_rents_ahead_of_a_wave_from_zero(scene):
    await scene.apply(200, demand=CURIO, scaling=FOLLOW)
    await scene.run("1h")
    assert not scene.vast.rentals
    scene.curio.seal(256)
    await scene.until(lambda: scene.fleet.status.demand.running, "12h", step=30)
    await scene.until(lambda: scene.curio.books.done.total() == 256, step=30)
    assert min(scene.curio.queue_waits()) < 60


@scenario()
async def test_two_fleets_do_not_both_provide_for_one_queue(scene):
    scene.curio.post(60)
    await scene.apply(500, demand=CURIO, scaling=FOLLOW)
    await scene.apply(500, "second", demand=CURIO, scaling=FOLLOW)
    await scene.run("10m")
    assert scene.fleet.status.desired_proofs_per_hour > 0
    assert scene.stored.get(ProvingFleet, "second").status.desired_proofs_per_hour == 0
    assert not scene.auditor.rentals_of("second")


@pytest.mark.parametrize("how", ["scale-in", "deletion"])
@scenario()
async def test_a_removal_under_load_loses_no_proof_and_frees_the_row(scene, how):
    await scene.working(180, demand=CURIO, scaling=NO_POOL)
    scene.curio.post(5000)
    await scene.run("7m")
    if how == "deletion":
        await scene.cluster.delete(scene.fleet)
    else:
        await scene.edit(scene.fleet, targetProofsPerHour=45)
    left = int(how == "scale-in")
    await scene.until(lambda: len(scene.instances) == left, "15m")
    assert scene.curio.books.lost.total() == 0
    assert sum(isinstance(each.key, int) for each in scene.curio.scheduler.registered) == left


@scenario(nature=lambda rental: usual(rental, proofs_per_hour=2))
async def test_a_drain_longer_than_the_diagnosis_lasts_finishes(scene):
    await scene.working(2, demand=CURIO, scaling=NO_POOL)
    scene.curio.post(1)
    await scene.edit(scene.fleet, targetProofsPerHour=0)
    assert await scene.until(lambda: not scene.vast.rentals) > minutes(25)
    assert scene.curio.books.done.total() == 1


@scenario(nature=lambda rental: usual(rental, proofs_per_hour=1))
async def test_a_drain_ends_at_its_timeout(scene):
    await scene.working(1, demand=CURIO, scaling=NO_POOL, disruption={"drainTimeout": "20m"})
    scene.curio.post(1)
    await scene.edit(scene.fleet, targetProofsPerHour=0)
    assert minutes(20) <= await scene.until(lambda: not scene.vast.rentals) < minutes(22)


@scenario()
async def test_ready_needs_the_right_task_types(scene):
    await scene.apply(45, demand={"curio": CURIO["curio"] | {"tasks": ["UpdateProve"]}})
    scene.world.on_proving = lambda vast_id, up: (
        up and scene.curio.worker_up(vast_id, 45, ["PoRep"])
    )
    await scene.until(lambda: scene.world.proving)
    await scene.run("20m")
    assert scene.fleet.status.ready_proofs_per_hour == 0


@scenario()
async def test_the_rate_is_measured_while_busy_and_an_idle_queue_does_not_lower_it(scene):
    (only,) = await scene.working(25, demand=CURIO)
    scene.curio.worker_up(only.vast_id, 30)
    scene.curio.post(60)
    await scene.run("8h")
    assert scene.instance(only.name).status.proofs_per_hour == pytest.approx(30, rel=0.1)


@scenario()
async def test_a_worker_that_keeps_failing_tasks_is_cordoned_and_diagnosed(scene):
    first, _ = await scene.working(90, demand=CURIO)
    scene.curio.fail_tasks(first.vast_id)
    scene.curio.post(200)
    await scene.run("3m")
    reasons = [each.reason for each in scene.cluster.events if each.name == first.name]
    assert {"Cordoned", "Diagnosed"} <= set(reasons)
    await scene.until(lambda: first.vast_id not in scene.vast.rentals, "2h")


@scenario()
async def test_a_zombie_is_restarted(scene):
    first, _ = await scene.working(90, demand=CURIO)
    scene.curio.delete_row(first.vast_id)
    await scene.until(lambda: not scene.curio.is_zombie(first.vast_id), "15m")
    await scene.until(scene.at_capacity, "10m")
    await scene.run("1h")
    assert first.vast_id in scene.world.proving
    assert len(scene.vast.rentals) == 2
