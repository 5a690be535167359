"""Faults of the cluster or of the image that last: the fleet is kept, and there is a way out."""

import asyncio
from contextlib import contextmanager

import pytest

from provingfleet.api.machine import VastMachine
from provingfleet.api.worker import WorkerPhase
from provingfleet.sandbox.curio import snapshot
from provingfleet.sandbox.workers import Fault
from provingfleet.sandbox.world import usual
from tests.support.economy import COARSE, ever_rented, held, offer
from tests.support.fleets import CURIO
from tests.support.rig import scenario

NEW = {"image": "example/curio-cuzk:2"}
NO_SUCH_IMAGE = "Error response from daemon: manifest unknown"


def cut_off(scene, instances):
    for each in instances:
        scene.workers.inject(each.vast_id, Fault.CLUSTER_UNREACHABLE)


def kept(scene, instances):
    return sum(each.vast_id in scene.vast.rentals for each in instances)


@contextmanager
def cut_off_after_the_download(scene, offer_id):
    async def watch():
        while True:
            await asyncio.sleep(60)
            for each in scene.vast.rentals.values():
                benchmarks = each.up and scene.workers.phase(each.id) == WorkerPhase.BENCHMARKING
                if benchmarks and each.offer.id == offer_id:
                    scene.workers.inject(each.id, Fault.CLUSTER_UNREACHABLE)

    watching = asyncio.create_task(watch())
    yield
    watching.cancel()


@pytest.mark.parametrize("tasks", [2, 10], ids=["light-queue", "deep-queue"])
@scenario(options=COARSE)
async def test_storage_that_is_down_costs_no_machine(scene, tasks, monkeypatch):
    monkeypatch.setattr(snapshot, "CUZK_DOWN", "failed to generate vanilla proof: refused")
    rentals = await scene.working(180, demand=CURIO)
    scene.world.on_proving = lambda vast_id, proving: proving and scene.curio.fail_tasks(vast_id)
    for each in rentals:
        scene.curio.fail_tasks(each.vast_id)
    for _ in range(12 * 8):
        scene.curio.post(tasks)
        await scene.run("5m")
    assert any("fetch" in each.message or "input" in each.message for each in scene.cluster.events)
    assert kept(scene, rentals) == 4
    assert not scene.calls("reboot")


@scenario(options=COARSE)
async def test_one_worker_that_cannot_fetch_inputs_goes_while_others_prove(scene, monkeypatch):
    monkeypatch.setattr(snapshot, "CUZK_DOWN", "failed to generate vanilla proof: refused")
    bad, *good = await scene.working(180, demand=CURIO)
    scene.world.on_proving = lambda id_, up: (
        up and id_ == bad.vast_id and scene.curio.fail_tasks(id_)
    )
    scene.curio.fail_tasks(bad.vast_id)
    scene.curio.post(2000)
    await scene.until(lambda: not kept(scene, [bad]))
    assert kept(scene, good) == 3


@scenario(options=COARSE)
async def test_a_canary_that_is_cut_off_too_makes_way_for_another(scene):
    rentals = await scene.working(90, demand=CURIO)
    scene.curio.post(5000)
    cut_off(scene, rentals)
    with cut_off_after_the_download(scene, 3):
        await scene.until(lambda: held(scene) == [1, 2, 3])
        await scene.until(lambda: scene.world.proofs_per_hour() == 90, "12h")
    assert 3 not in held(scene)


@scenario(options=COARSE)
async def test_a_mended_worker_is_tried_though_a_canary_still_waits_for_the_cluster(scene):
    rentals = await scene.working(90)
    fault = Fault.CLUSTER_UNREACHABLE
    scene.world.nature = lambda r: usual(r, fault=None if r.image == NEW["image"] else fault)
    cut_off(scene, rentals)
    for each in rentals:
        scene.vast.go_offline(each.vast_id, 60)  # They start again, and wait for the cluster.
    await scene.until(lambda: held(scene) == [1, 2, 3])
    await scene.run("1h")
    await scene.edit(scene.fleet, worker=NEW)
    await scene.until(lambda: scene.world.proofs_per_hour() == 90, "10h")


@scenario(options=COARSE)
async def test_the_host_of_a_cut_off_machine_is_not_its_own_canary(scene):
    with cut_off_after_the_download(scene, 1):
        await scene.apply(45, demand=CURIO, limits={"maxInstances": 1})
        await scene.until(lambda: scene.world.proving, "8h")
    assert ever_rented(scene) == [1, 2]


@scenario(options=COARSE)
async def test_an_outage_under_a_spend_cap_costs_one_machine_a_day(scene):
    rentals = await scene.working(135, demand=CURIO, limits={"maxDollarsPerHour": 1.8})
    scene.curio.post(500)
    scene.world.market.listed[4:] = [offer(id_, 0.7) for id_ in range(5, 40)]
    scene.world.cluster_reachable = False
    cut_off(scene, rentals)
    await scene.run("20h")
    assert kept(scene, rentals) == 2


@scenario(options=COARSE)
async def test_a_failed_canary_of_a_new_worker_does_not_hold_cut_off_machines(scene):
    rentals = await scene.working(90, demand=CURIO)
    scene.curio.post(5000)
    oom = Fault.OUT_OF_MEMORY
    scene.world.nature = lambda r: usual(r, fault=oom if r.offer.id == 3 else None)
    await scene.edit(scene.fleet, worker=NEW)
    await scene.until(lambda: scene.reason("Drifted") == "CanaryFailed")
    cut_off(scene, rentals)
    await scene.until(lambda: not kept(scene, rentals), "10h")
    await scene.until(scene.at_capacity)


@pytest.mark.parametrize(
    ("message", "canaries"), [(NO_SUCH_IMAGE, 1), ("OCI runtime create failed", 3)]
)
@scenario(options=COARSE)
async def test_an_image_that_cannot_start_stops_its_roll(scene, message, canaries):
    rentals = await scene.working(135)
    for each in scene.world.market.listed:
        scene.vast.never_boot(each.machine_id, message)
    await scene.edit(scene.fleet, worker=NEW)
    await scene.run("12h")
    assert (kept(scene, rentals), len(ever_rented(scene))) == (3, 3 + canaries)
    assert scene.reason("Drifted") == "CanaryFailed"


@scenario(options=COARSE)
async def test_an_image_that_left_its_registry_does_not_use_up_the_market(scene):
    rentals = await scene.working(135)
    scene.world.market.listed = [offer(id_, 0.2) for id_ in range(11, 60)]
    for each in scene.world.market.listed:
        scene.vast.never_boot(each.machine_id, NO_SUCH_IMAGE)
    await scene.run("6h")
    assert kept(scene, rentals) == 3
    assert 3 < len(ever_rented(scene)) <= 3 + 4
    await scene.run("7h")
    failures = [f for each in scene.stored.all(VastMachine) for f in each.status.failures]
    assert sum(each.until > scene.now() for each in failures) <= 4


@pytest.mark.parametrize("offers", [{"minCuda": 13.0}, None], ids=["new-filter", "no-search"])
@scenario(options=COARSE)
async def test_no_machine_makes_room_for_a_successor_that_is_not_on_the_market(scene, offers):
    rentals = await scene.working(45, limits={"maxInstances": 1})
    if offers is None:
        scene.vast.fail("search", "server_error", None)
        await scene.run("2h")
    await scene.edit(scene.fleet, worker=NEW, offers=offers or {})
    await scene.run("2h")
    assert kept(scene, rentals) == 1
    scene.vast.heal()
    await scene.edit(scene.fleet, offers={"minCuda": 12.0})
    await scene.until(lambda: not kept(scene, rentals), "20m")
    await scene.until(lambda: scene.world.proving)


@scenario(options=COARSE)
async def test_a_host_that_goes_as_inactive_before_it_booted_is_not_rented_again(scene):
    scene.vast.never_boot(offer(1, 0.5).machine_id)
    await scene.working(45, disruption={"inactiveTimeout": "20m"})
    assert ever_rented(scene) == [1, 2]
