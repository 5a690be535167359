from datetime import timedelta

import pytest

from provingfleet.sandbox.vast import FixedMarket
from provingfleet.sandbox.virtual_time import EPOCH
from provingfleet.sandbox.world import BROKEN_IMAGE
from tests.support.economy import COARSE, ever_rented, held, lowest_capacity, offer, priced, rates
from tests.support.fleets import CURIO
from tests.support.rig import scenario

NEW = "example/curio-cuzk:2"


def images(scene):
    return [each.image for each in scene.vast.rentals.values()]


@scenario(options=COARSE)
async def test_a_new_worker_rolls_after_one_canary_and_within_the_budget(scene):
    await scene.working(360, disruption={"budget": "25%"})
    await scene.edit(scene.fleet, worker={"image": NEW})
    before_canary, sizes = set(), []

    def done():
        new = {each.id for each in scene.vast.all_rentals.values() if each.image == NEW}
        if not new & scene.world.proving:
            before_canary.update(new)
        sizes.append(len(held(scene)))
        return images(scene) == [NEW] * 8

    assert await lowest_capacity(scene, done) == 360
    assert len(before_canary) == 1
    assert max(sizes) == 11  # 25% of 10, rounded up, beside the 8.
    assert len(ever_rented(scene)) == 16


@scenario(options=COARSE)
async def test_a_failed_canary_stops_the_roll_until_the_worker_changes_again(scene):
    await scene.working(135)
    old = held(scene)
    await scene.edit(scene.fleet, worker={"image": BROKEN_IMAGE})
    await scene.until(lambda: scene.reason("Drifted") == "CanaryFailed")
    await scene.restart()
    await scene.run("30h")  # Longer than the canary's object is kept.
    assert (held(scene), len(ever_rented(scene))) == (old, 4)
    assert scene.reason("Drifted") == "CanaryFailed"
    await scene.edit(scene.fleet, worker={"image": NEW})
    assert await lowest_capacity(scene, lambda: images(scene) == [NEW] * 3) == 135


@scenario(
    lambda: FixedMarket([offer(1, 0.2, ends_at=EPOCH + timedelta(hours=20)), offer(2, 0.5)]),
    options=COARSE,
)
async def test_a_machine_is_replaced_before_its_contract_ends(scene):
    await scene.working(45)
    assert held(scene) == [1]
    assert await lowest_capacity(scene, lambda: held(scene) == [2], "24h") == 45
    assert timedelta(hours=16) < scene.now() - EPOCH < timedelta(hours=20)


@scenario(priced(0.5, 0.55, 0.9), nature=rates({1: 30}), options=COARSE)
async def test_a_machine_that_measures_above_the_most_for_a_proof_is_replaced(scene):
    scene.world.market.listed[1] = offer(2, 0.55, ram_mb=515_000)
    await scene.working(
        30, offers={"maxDollarsPerProof": 0.018}, scaling={"replaceForSavings": False}
    )
    await scene.until(lambda: scene.instances[0].status.drift == "TooDear", "5m")
    assert await lowest_capacity(scene, lambda: held(scene) == [2]) == 30
    await scene.run("3h")
    assert ever_rented(scene) == [1, 2]


@pytest.mark.parametrize(("slowed", "replaced"), [(1, 1), (4, 0)])
@scenario(options=COARSE)
async def test_a_slowdown_replaces_a_machine_only_if_it_is_its_own(scene, slowed, replaced):
    limits, scaling = {"maxInstances": 5}, {"replaceForSavings": False}
    offers = {"maxDollarsPerProof": 0.02}
    first = await scene.working(180, demand=CURIO, offers=offers, limits=limits, scaling=scaling)
    scene.curio.post(1500)
    await scene.run("1h")
    for each in first[:slowed]:
        scene.curio.scheduler.machines[each.vast_id].seconds_per_proof *= 1.9
    await scene.run("6h")
    assert sum(scene.instance(each.name).finished for each in first) == replaced


def one_large_and_two_small():
    small = offer(2, 0.3, gpu_name="RTX 4080"), offer(3, 0.6, gpu_name="RTX 3060")
    return FixedMarket([offer(1, 0.3), *small])


@scenario(one_large_and_two_small, options=COARSE)
async def test_what_makes_up_for_a_smaller_canary_is_not_spare(scene):
    await scene.working(44, scaling={"scaleDownAfter": "10m"})
    await scene.edit(scene.fleet, worker={"image": NEW})
    await scene.run("45m")
    assert ever_rented(scene) == [1, 2, 3]
