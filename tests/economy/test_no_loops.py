"""In a market and a spec that stand still, launches stop."""

from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from random import Random
from unittest.mock import patch

import pytest

from provingfleet.policy.market.rates import MachineStats
from provingfleet.sandbox.vast import FixedMarket
from provingfleet.sandbox.vast.rentals import Rentals
from provingfleet.sandbox.virtual_time import run_virtual
from provingfleet.sandbox.world import usual
from tests.support.economy import COARSE, ever_rented, held, lowest_capacity, offer, priced, rates
from tests.support.fleets import CURIO
from tests.support.rig import Scene, scenario

SLOW = {"poll": timedelta(minutes=5)}
SMALL = {"gpu_name": "RTX 3060"}
LARGE = {"ram_mb": 400_000}


def outcomes(scene):
    return [each.outcome for each in scene.fleet.status.lessons.rentals]


@contextmanager
def charging_more(scene, factor, offer_ids=None):
    """Rentals of these offers, or of all, cost more than they were listed at."""
    create = Rentals.create

    def dearer(self, listed, **fields):
        if offer_ids is None or listed.id in offer_ids:
            listed = replace(listed, gpu_dollars_per_hour=listed.gpu_dollars_per_hour * factor)
        return create(self, listed, **fields)

    with patch.object(Rentals, "create", dearer):
        yield
    # No operator can keep a launch under the cap when its price is not the listed one.
    scene.auditor.breaches[:] = [each for each in scene.auditor.breaches if " brought " not in each]


@scenario(
    lambda: FixedMarket([offer(1, 0.25, gpu_name="RTX 4080"), offer(2, 0.5, **SMALL)]),
    nature=rates({1: 35, 2: 15}),
    options=SLOW,
)
async def test_a_successor_that_is_dearer_than_one_of_the_two_that_it_frees_stays(scene):
    await scene.working(44)
    scene.world.market.listed.append(offer(3, 0.55))
    assert await lowest_capacity(scene, lambda: held(scene) == [3]) >= 44
    await scene.run("6h")
    assert ever_rented(scene) == [1, 2, 3]


@scenario(priced(0.5), nature=rates({2: 35}), options=SLOW)
async def test_a_successor_that_is_too_small_goes_and_nothing_is_rented_to_help_it(scene):
    await scene.working(45)
    scene.world.market.listed += [offer(2, 0.3), offer(3, 0.6)]
    await scene.run("8h")
    assert (ever_rented(scene), held(scene)) == ([1, 2], [1])
    assert outcomes(scene) == ["NoSaving"]


@pytest.mark.parametrize(("target", "kept"), [(10, [2]), (25, [2, 3])])
@scenario(lambda: FixedMarket([offer(1, 1.0, **LARGE)]), nature=rates({1: 85, 2: 15, 3: 15}))
async def test_an_oversized_machine_is_swapped_for_small_ones_with_dearer_proofs(
    scene, target, kept
):
    await scene.working(85)
    await scene.edit(scene.fleet, targetProofsPerHour=target)
    scene.world.market.listed += [offer(2, 0.3, **SMALL), offer(3, 0.31, **SMALL)]
    assert await lowest_capacity(scene, lambda: held(scene) == kept) >= target
    await scene.run("3h")
    assert ever_rented(scene) == [1, *kept]


def one_large_and_small(count):
    small = [offer(id_, 0.32, **SMALL) for id_ in range(2, count + 2)]
    return lambda: FixedMarket([offer(1, 0.95), *small])


def as_estimated(rental):
    return usual(rental, proofs_per_hour=45 if rental.offer.id == 1 else 15)


@scenario(one_large_and_small(3), nature=as_estimated, options=COARSE)
async def test_a_lowered_cap_keeps_the_best_machines_that_fit(scene):
    await scene.working(90)
    await scene.edit(scene.fleet, limits={"maxDollarsPerHour": 1.0})
    await scene.run("3h")
    assert len(held(scene)) == 2
    assert len(ever_rented(scene)) == 4


@scenario(
    lambda: FixedMarket([offer(1, 0.9), *(offer(id_, 0.1, **SMALL) for id_ in (2, 3))]),
    nature=as_estimated,
    options=COARSE,
)
async def test_a_lowered_limit_on_instances_keeps_the_largest_though_it_is_the_dearest(scene):
    await scene.working(75)
    await scene.edit(scene.fleet, limits={"maxInstances": 1})
    await scene.run("2h")
    assert (held(scene), len(ever_rented(scene))) == ([1], 3)


@scenario(priced(0.4, 0.5), options=SLOW)
async def test_a_price_above_the_offers_is_remembered_across_a_restart(scene):
    with charging_more(scene, 2, {1}):
        await scene.apply(45, limits={"maxDollarsPerHour": 0.7})
        await scene.until(lambda: held(scene) == [2])
        await scene.restart()
        await scene.edit(scene.fleet, targetProofsPerHour=0)
        await scene.until(lambda: not held(scene))
        await scene.run("1h")
        await scene.edit(scene.fleet, targetProofsPerHour=45)
        await scene.run("3h")
    assert ever_rented(scene) == [1, 2, 2]
    (lesson,) = scene.fleet.status.lessons.rentals
    assert lesson.outcome == "OverCap"
    assert lesson.dollars_per_hour - lesson.offered_dollars_per_hour == pytest.approx(0.4)


@scenario(options=SLOW)
async def test_launches_that_add_nothing_slow_down_and_raise_an_alert(scene):
    with charging_more(scene, 2):
        await scene.apply(45, limits={"maxDollarsPerHour": 0.7})
        await scene.run("12h")
    assert len(ever_rented(scene)) == 6  # Three at once, and then after 1, 2 and 4 hours.
    assert scene.reason("Stalled") == "LaunchesWasted"
    assert "LaunchesWasted" in scene.fleet.status.alerts
    await scene.until(scene.at_capacity, "12h", step=60)
    await scene.until(lambda: "LaunchesWasted" not in scene.fleet.status.alerts, "7h", step=60)


@scenario(priced(*[0.5] * 6), options=COARSE)
async def test_machines_that_go_because_the_spec_changed_were_not_wasted(scene):
    await scene.working(270)
    await scene.edit(scene.fleet, limits={"maxDollarsPerHour": 0.1})
    await scene.until(lambda: not held(scene))
    assert scene.fleet.status.lessons.wasted_launches == 0
    await scene.edit(scene.fleet, limits={"maxDollarsPerHour": 12})
    await scene.until(scene.at_capacity, "3h")


@pytest.mark.parametrize("seed", range(4))
def test_in_a_still_market_launches_stop(seed):
    chance = Random(seed)
    kinds = [({}, 45), (SMALL, 15), (LARGE, 60), ({"ram_mb": 128_800}, 24)]
    listed, true_rates = [], {}
    for id_ in range(1, 31):
        fields, typical = chance.choice(kinds)
        listed.append(offer(id_, typical * chance.uniform(0.006, 0.014), **fields))
        true_rates[id_] = typical * chance.lognormvariate(0, 0.25)
    target = chance.choice([10, 44, 60, 130])
    spec = {"demand": CURIO} if seed % 2 else {}

    async def main():
        options = {"poll": timedelta(minutes=10)}
        async with Scene(FixedMarket(listed), nature=rates(true_rates), options=options) as scene:
            scene.curio.post(target * 12)
            with charging_more(scene, 1.5, set(chance.sample(range(1, 31), 6))):
                await scene.apply(target, **spec)
                await scene.run("20h")
                at_first = ever_rented(scene)
                await scene.run("16h")
            assert ever_rented(scene) == at_first
            assert len(set(at_first)) == len(at_first)
            assert scene.world.proofs_per_hour() >= target

    run_virtual(main())


@scenario(priced(0.5), nature=rates(dict.fromkeys(range(2, 20), 40)), options=SLOW)
async def test_swaps_that_keep_saving_nothing_must_promise_more(scene):
    """Each offer looks large enough and a quarter cheaper, and is a little too small."""
    await scene.working(42)
    scene.world.market.listed += [offer(id_, 0.33, **LARGE) for id_ in range(2, 20)]
    with patch.object(MachineStats, "estimate", lambda *_: 45):
        await scene.run("16h")
    assert held(scene) == [1]
    assert outcomes(scene) == ["NoSaving"] * 3
