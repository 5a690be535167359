from random import Random

from provingfleet.sandbox.vast import FixedMarket
from tests.support.economy import COARSE, ever_rented, held, lowest_capacity, offer, priced, rates
from tests.support.fleets import CURIO
from tests.support.rig import scenario


@scenario(priced(*[0.5] * 12), options=COARSE)
async def test_a_day_of_small_price_swings_replaces_nothing(scene):
    await scene.working(180)
    chance = Random(1)
    for _ in range(24):
        scene.world.market.listed = [
            offer(id_, 0.5 * chance.uniform(0.9, 1.1)) for id_ in range(1, 13)
        ]
        await scene.run("1h")
    assert len(ever_rented(scene)) == 4


@scenario(priced(0.5, 0.6))
async def test_a_real_saving_replaces_the_dearest_successor_first(scene):
    scene.curio.post(2000)
    await scene.working(90, demand=CURIO)
    scene.world.market.listed.append(offer(3, 0.3))
    assert await lowest_capacity(scene, lambda: held(scene) == [1, 3]) == 90
    assert not scene.curio.books.lost.total()
    await scene.run("3h")
    assert ever_rented(scene) == [1, 2, 3]


@scenario(priced(0.5), options=COARSE)
async def test_a_saving_that_the_download_eats_is_left(scene):
    await scene.working(45)
    # Its running cost, inputs included, is a fifth lower.
    scene.world.market.listed.append(offer(2, 0.28, download_dollars_per_gb=0.05))
    await scene.run("6h")
    assert ever_rented(scene) == [1]


@scenario(priced(0.5), nature=rates({2: 20}), options=COARSE)
async def test_a_successor_that_measures_dearer_goes_instead_and_is_not_tried_again(scene):
    await scene.working(45)
    scene.world.market.listed += [offer(2, 0.3), offer(3, 0.7)]
    await scene.until(lambda: held(scene) == [1, 2])
    assert await lowest_capacity(scene, lambda: held(scene) == [1]) == 45
    await scene.run("6h")
    assert ever_rented(scene) == [1, 2]


@scenario(
    lambda: FixedMarket(offer(id_, 0.3, ram_mb=128_800) for id_ in (1, 2)),
    nature=rates({1: 22, 2: 22}),
    options=COARSE,
)
async def test_one_large_machine_replaces_two_small_ones(scene):
    await scene.working(40)
    await scene.until(lambda: held(scene) == [1, 2] and scene.at_capacity())
    scene.world.market.listed.append(offer(3, 0.4, ram_mb=515_000))
    assert await lowest_capacity(scene, lambda: held(scene) == [3]) >= 40


@scenario(priced(*[0.6] * 10), options=COARSE)
async def test_swaps_keep_to_the_disruption_budget(scene):
    await scene.working(450, disruption={"budget": "10%"})
    scene.world.market.listed = [offer(id_, 0.3) for id_ in range(11, 21)]
    sizes = []
    await scene.until(lambda: sizes.append(len(held(scene))) or min(held(scene)) > 10, "24h")
    assert max(sizes) == 12  # 10% of 11, rounded up.


@scenario(priced(0.5), options=COARSE)
async def test_swaps_can_be_turned_off(scene):
    await scene.working(45, scaling={"replaceForSavings": False})
    scene.world.market.listed.append(offer(2, 0.1))
    await scene.run("6h")
    assert ever_rented(scene) == [1]


@scenario(priced(0.5), options=COARSE)
async def test_a_swap_needs_room_under_the_cap_for_both_machines(scene):
    await scene.working(45, limits={"maxDollarsPerHour": 0.7})
    scene.world.market.listed.append(offer(2, 0.1))
    await scene.run("6h")
    assert ever_rented(scene) == [1]
