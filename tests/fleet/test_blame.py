"""A sound machine is not destroyed for a fault elsewhere, and an unsound one still goes."""

import asyncio
from dataclasses import replace
from datetime import timedelta
from random import Random

import pytest

from provingfleet.api.machine import VastMachine
from provingfleet.sandbox.workers import Fault
from provingfleet.sandbox.world import usual
from tests.support.economy import COARSE, ever_rented
from tests.support.fleets import CURIO
from tests.support.rig import scenario

THREE = {"launches": {"count": 3, "per": "15m"}}
NEW = {"image": "example/curio-cuzk:2"}
ERRORS = [
    "failed to get randomness for computing seal proof: cannot draw randomness from the future",
    "zxqv 0x7f",
    "rpc: the remote end was Killed: out of memory",
    "cuzk porep proof failed to validate",
]
EITHER = pytest.mark.parametrize("demand", [{}, CURIO], ids=["alone", "with-curio"])


def kept(scene, instances):
    return all(each.vast_id in scene.vast.rentals for each in instances)


def barred(scene):
    failures = (f for each in scene.stored.all(VastMachine) for f in each.status.failures)
    return sum(each.until > scene.now() for each in failures)


async def work(scene, hours, an_hour):
    for _ in range(hours * 12):
        scene.curio.post(an_hour // 12)
        await scene.run("5m")


@pytest.mark.parametrize("error", ERRORS)
@pytest.mark.parametrize("target", [45, 180])
@scenario(options=COARSE)
async def test_an_hour_in_which_every_task_fails_costs_nothing(scene, target, error):
    rentals = await scene.working(target, demand=CURIO)
    await work(scene, 1, 24)
    scene.curio.fail_all(error)
    await work(scene, 1, 36)
    assert scene.fleet.status.circuit_breaker.domain == "Cluster"
    scene.curio.fail_all(None)
    await work(scene, 3, 36)
    assert len(scene.vast.journal) == len(rentals)
    assert not barred(scene)
    assert scene.at_capacity()
    assert scene.fleet.status.circuit_breaker is None


@pytest.mark.parametrize("fault", ["tasks", "curio"])
@scenario(options={"poll": timedelta(minutes=5)})
async def test_a_fault_of_a_day_costs_a_few_canaries_and_ends_by_itself(scene, fault):
    def set_error(text):
        if fault == "tasks":
            scene.curio.fail_all(text)
        else:
            scene.world.curio_error = text

    rentals = await scene.working(135, demand=CURIO)
    set_error("zxqv 0x7f")
    for _ in range(24):
        await work(scene, 1, 12)
        assert len(scene.vast.rentals) <= 4
    assert kept(scene, rentals)
    assert 3 < len(ever_rented(scene)) <= 3 + 4
    assert sum("[FailingAlike]" in line for line in scene.alerts.sent) == 1
    set_error(None)
    await work(scene, 4, 48)
    assert scene.fleet.status.circuit_breaker is None
    assert scene.world.proofs_per_hour() == 135


@pytest.mark.parametrize("bad", [1, 4])
@pytest.mark.parametrize("an_hour", [0, 24, 60])
@scenario(options=COARSE)
async def test_bad_sectors_cost_no_machine(scene, an_hour, bad):
    await scene.working(180, demand=CURIO)
    await work(scene, 1, 24)
    for _ in range(bad):
        scene.curio.post_bad("cuzk porep proof failed to validate (miner=1000, sector=17)")
    await work(scene, 4, an_hour)
    assert not scene.calls("destroy")
    assert len(ever_rented(scene)) == 4
    assert not barred(scene)


@pytest.mark.parametrize("target", [45, 180])
@scenario(options=COARSE)
async def test_a_machine_that_fails_tasks_which_others_can_prove_goes(scene, target):
    bad, *good = await scene.working(target, demand=CURIO)
    scene.world.on_proving = lambda id_, up: (
        up and id_ == bad.vast_id and scene.curio.fail_tasks(id_, error="zxqv 0x7f")
    )
    scene.curio.fail_tasks(bad.vast_id, error="zxqv 0x7f")
    await work(scene, 9, target * 2 // 3)
    assert not kept(scene, [bad])
    assert kept(scene, good)
    assert scene.world.proofs_per_hour() == target
    assert len(ever_rented(scene)) == len(good) + 2


@pytest.mark.parametrize("blocked", ["ssh", "ssh-and-database", "ssh-with-no-curio"])
@pytest.mark.parametrize("cap", [12, 2.4])
@scenario(options=COARSE)
async def test_the_operators_own_lost_network_costs_no_machine(scene, cap, blocked):
    demand = {} if blocked == "ssh-with-no-curio" else CURIO
    rentals = await scene.working(180, demand=demand, limits={"maxDollarsPerHour": cap})
    scene.world.operator_cut_off = True
    scene.curio.outage(blocked == "ssh-and-database")
    await scene.run("12h")
    assert len(scene.vast.rentals) <= 5
    if blocked != "ssh":
        assert scene.fleet.status.circuit_breaker.domain == "Operator"
        assert any("own network" in line for line in scene.alerts.sent)
    scene.world.operator_cut_off = False
    scene.curio.outage(False)
    await scene.run("3h")
    assert kept(scene, rentals)
    assert not scene.calls("reboot")
    assert len(scene.vast.rentals) == 4


@EITHER
@pytest.mark.parametrize("fault", [Fault.CLUSTER_UNREACHABLE, Fault.STORAGE_UNREACHABLE])
@pytest.mark.parametrize("most", [1, 20])
@scenario(options=COARSE)
async def test_a_fleet_of_one_is_repaired(scene, most, fault, demand):
    (only,) = await scene.working(45, demand=demand, limits={"maxInstances": most})
    scene.workers.inject(only.vast_id, fault)
    scene.vast.go_offline(only.vast_id, 30)
    await scene.run("7h")
    assert not kept(scene, [only])
    assert (scene.world.proofs_per_hour(), len(ever_rented(scene))) == (45, 2)


@scenario(options=COARSE)
async def test_a_fleet_of_one_that_falls_silent_is_repaired(scene):
    (only,) = await scene.working(45)
    scene.workers.inject(only.vast_id, Fault.NO_SSH)
    await scene.run("5h")
    assert not kept(scene, [only])
    assert (scene.world.proofs_per_hour(), len(ever_rented(scene))) == (45, 2)


@pytest.mark.parametrize("seconds", [40, 400])
@pytest.mark.parametrize("target", [45, 90])
@scenario()
async def test_a_host_that_drops_off_for_a_moment_buys_no_download(scene, target, seconds):
    first, *_ = rentals = await scene.working(target, demand=CURIO)
    for _ in range(4):
        scene.vast.go_offline(first.vast_id, seconds)
        await scene.run("1h")
    assert len(scene.vast.journal) == len(rentals)
    assert scene.at_capacity()


@EITHER
@pytest.mark.parametrize("phase", ["Waiting", "Connecting", "Fetching", "Starting"])
@pytest.mark.parametrize("target", [45, 135])
@scenario(options=COARSE)
async def test_a_host_that_keeps_claiming_to_start_goes(scene, target, phase, demand):
    liar, *honest = await scene.working(target, demand=demand)
    scene.workers.inject(liar.vast_id, Fault.CLAIMS_TO_START, phase)
    await scene.until(lambda: not kept(scene, [liar]), "3h" if honest else "8h", step=60)
    assert kept(scene, honest)


@scenario(options=COARSE)
async def test_a_host_that_has_only_ever_claimed_to_start_goes(scene):
    await scene.apply(135, demand=CURIO)
    await scene.run("10m")
    liar = scene.instances[0]
    scene.workers.inject(liar.vast_id, Fault.CLAIMS_TO_START, "Connecting")
    await scene.until(lambda: not kept(scene, [liar]), "15h", step=60)


def leaks(scene, image):
    """Each worker of the image runs out of memory 20 to 90 minutes after it begins to prove."""
    chance, loop = Random(1), asyncio.get_running_loop()

    def strike(vast_id):
        if vast_id in scene.vast.rentals and scene.vast.rentals[vast_id].image == image:
            scene.workers.inject(vast_id, Fault.OUT_OF_MEMORY)

    scene.world.on_proving = lambda id_, up: (
        up and loop.call_later(chance.uniform(1200, 5400), strike, id_)
    )


@scenario(options=COARSE)
async def test_an_image_that_fails_after_ready_does_not_close_the_breaker(scene):
    leaks(scene, "example/curio-cuzk:1")
    await scene.apply(450, limits=THREE, demand=CURIO)
    await scene.run("24h")
    assert len(ever_rented(scene)) <= 10 + 12
    assert sum("[FailingAlike]" in line for line in scene.alerts.sent) == 1
    await scene.edit(scene.fleet, worker=NEW)
    assert await scene.until(scene.at_capacity) < timedelta(hours=4)


@scenario(options=COARSE)
async def test_a_roll_to_an_image_that_fails_after_ready_costs_no_machine(scene):
    rentals = await scene.working(135)
    leaks(scene, NEW["image"])
    await scene.edit(scene.fleet, worker=NEW)
    await scene.run("24h")
    assert kept(scene, rentals)
    assert len(ever_rented(scene)) == 4
    assert scene.reason("Drifted") == "CanaryFailed"


@scenario(options=COARSE, nature=lambda rental: usual(rental, fault=Fault.DISK_FULL))
async def test_the_breaker_outlasts_a_restart_and_a_status_without_it(scene):
    await scene.apply(135)
    await scene.until(lambda: scene.fleet.status.failing_alike)
    await scene.run("6h")
    await scene.stop()
    before = scene.fleet.status.circuit_breaker
    await scene.cluster.write_status(scene.fleet, scene.fleet.status.but(circuit_breaker=None))
    scene.start()
    await scene.run("1m")
    after = scene.fleet.status.circuit_breaker
    assert (after.since, after.canaries, after.shared) == (before.since, before.canaries, True)


@pytest.mark.parametrize("fault", [Fault.CHANGED_HOST_KEY, Fault.HANG])
@scenario(options=COARSE)
async def test_ssh_that_goes_wrong_everywhere_in_another_way_costs_no_machine(scene, fault):
    rentals = await scene.working(135)
    await scene.run("30m")
    for each in rentals:
        scene.workers.inject(each.vast_id, fault)
    await scene.run("100m")
    assert len(scene.vast.journal) == 3
    assert any("[NoSsh]" in line for line in scene.alerts.sent)


@EITHER
@scenario(options=COARSE)
async def test_workers_that_vast_wrongly_lists_as_offline_are_kept(scene, demand):
    rentals = await scene.working(135, demand=demand)
    client = scene.replicas[0].manager.clients.vast
    listing = client.list_rentals

    async def all_offline(label=None):
        return [replace(each, actual_status="offline") for each in await listing(label)]

    client.list_rentals = all_offline
    await scene.run("5h")
    assert kept(scene, rentals)
    assert len(scene.vast.journal) == 3


@pytest.mark.parametrize("target", [45, 135])
@scenario(options=COARSE)
async def test_a_worker_that_holds_tasks_with_a_lost_gpu_goes(scene, target):
    lost, *others = await scene.working(target, demand=CURIO)
    scene.workers.inject(lost.vast_id, Fault.GPU_UNREADABLE, "GPU is lost. Reboot the system")
    scene.curio.worker_up(lost.vast_id, 0.001)
    scene.world.on_proving = lambda id_, up: (
        up and id_ == lost.vast_id and scene.curio.worker_up(id_, 0.001)
    )
    scene.curio.post(2000)
    await scene.until(lambda: not kept(scene, [lost]), "3h", step=60)
    assert kept(scene, others)


async def crash_cuzk(scene, hours, victims=None):
    for _ in range(hours * 6):
        for each in list(scene.world.proving):
            if victims is None or each in victims:
                scene.workers.inject(each, Fault.CUZK_CRASH)
        await scene.run("10m")


@scenario(options={"poll": timedelta(minutes=5)})
async def test_work_that_kills_cuzk_everywhere_costs_no_machine(scene):
    rentals = await scene.working(135, demand=CURIO)
    await scene.run("1h")
    await crash_cuzk(scene, 3)
    await scene.run("2h")
    assert kept(scene, rentals)
    assert not (barred(scene) or scene.calls("reboot"))
    assert scene.at_capacity()


@pytest.mark.parametrize(("target", "hours"), [(45, 6), (135, 2)])
@scenario(options={"poll": timedelta(minutes=5)})
async def test_a_machine_on_which_alone_cuzk_keeps_dying_goes(scene, target, hours):
    bad, *good = await scene.working(target, demand=CURIO)
    await scene.run("1h")
    await crash_cuzk(scene, hours, [bad.vast_id])
    assert not kept(scene, [bad])
    assert kept(scene, good)
    assert len(ever_rented(scene)) == len(good) + 2
