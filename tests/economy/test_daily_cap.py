from datetime import timedelta

import pytest

from provingfleet.sandbox.vast import FixedMarket
from provingfleet.sandbox.virtual_time import EPOCH
from provingfleet.sandbox.world import usual
from tests.support.economy import COARSE, ever_rented, held, offer
from tests.support.fleets import make_instance
from tests.support.rig import refusal, scenario

DAY = timedelta(days=1)


def billed(scene, day):
    return scene.vast.books.bill(None, EPOCH + DAY * day, EPOCH + DAY * (day + 1)).total


async def until_hour(scene, hour):
    await scene.until(lambda: scene.now() >= EPOCH + timedelta(hours=hour), f"{hour}h", step=60)


@scenario(options=COARSE)
async def test_the_fleet_is_only_as_large_as_a_whole_day_can_pay_for(scene):
    await scene.apply(450, limits={"maxDollarsPerDay": 45})
    await until_hour(scene, 48)
    assert len(ever_rented(scene)) == 3
    assert all(40 < billed(scene, day) <= 45 for day in (0, 1))
    assert "limits.maxDollarsPerDay ($45)" in scene.fleet.status.condition("Stalled").message
    message = await refusal(scene.cluster.create(make_instance("one-more", offerId=9)))
    assert message.startswith("403 SpendLimit")


def dear_traffic():
    """Each download is $7.25, and each machine $16.55 a day with its inputs."""
    return FixedMarket(offer(id_, 0.5, download_dollars_per_gb=0.05) for id_ in range(1, 9))


@scenario(dear_traffic, options=COARSE)
async def test_downloads_count_and_a_restart_does_not_forget_them(scene):
    await scene.apply(135, limits={"maxDollarsPerDay": 58})
    await until_hour(scene, 2)
    await scene.restart()
    await until_hour(scene, 10)
    assert len(held(scene)) == 2
    await until_hour(scene, 23.9)
    assert len(held(scene)) == 3  # Once what was left of the day could pay for it.
    assert billed(scene, 0) <= 58


@scenario(options=COARSE)
async def test_the_status_follows_the_bill_and_begins_again_at_midnight(scene):
    await scene.working(90, limits={"maxDollarsPerDay": 100})
    await until_hour(scene, 24.5)
    today = scene.fleet.status.today
    assert today.day == (EPOCH + DAY).date()
    hours = (scene.now() - today.at) / timedelta(hours=1)
    assert today.dollars + today.dollars_per_hour * hours == pytest.approx(
        billed(scene, 1), rel=0.03
    )


@scenario(options=COARSE)
async def test_a_spent_budget_stops_the_fleet_until_midnight(scene):
    await scene.working(180, limits={"maxDollarsPerDay": 100})
    await until_hour(scene, 22)
    await scene.edit(scene.fleet, limits={"maxDollarsPerDay": 30})
    await scene.until(lambda: not scene.world.proving, "20m")
    await until_hour(scene, 23.9)
    # Two could never be paid for, and were destroyed. The others keep their disks.
    assert [each.status.phase for each in scene.instances] == ["Stopped"] * 2
    assert scene.reason("Stalled") == "SpendLimit"
    await until_hour(scene, 24.3)
    assert (scene.world.proofs_per_hour(), len(ever_rented(scene))) == (90, 4)
    await until_hour(scene, 48)
    assert billed(scene, 1) <= 30


@scenario(options=COARSE)
async def test_a_budget_spent_early_gives_up_the_disks_too_and_starts_anew_the_next_day(scene):
    await scene.working(360, limits={"maxDollarsPerDay": 200})
    await until_hour(scene, 8)
    await scene.edit(scene.fleet, limits={"maxDollarsPerDay": 30})
    await until_hour(scene, 12)
    assert not held(scene)
    await until_hour(scene, 23.9)
    assert len(ever_rented(scene)) == 8
    await until_hour(scene, 26)
    assert scene.world.proofs_per_hour() == 90


@scenario(dear_traffic, options=COARSE)
async def test_downloads_that_begin_before_midnight_count_for_the_next_day(scene):
    await scene.run("23h50m")
    await scene.apply(135, limits={"maxDollarsPerDay": 52})
    await scene.run("24h10m")
    assert 40 < billed(scene, 1) <= 52


@pytest.mark.parametrize(
    ("listed_mbps", "true_mbps", "start", "cap"),
    [(50, 50, "19h", 17.5), (20, 20, "1s", 17.5), (1000, 25, "19h", 17)],
)
@scenario(FixedMarket, options={"poll": timedelta(minutes=5)})
async def test_midnight_does_not_throw_a_slow_download_away(
    scene, listed_mbps, true_mbps, start, cap
):
    scene.world.market.listed += [
        offer(id_, 0.5, download_dollars_per_gb=0.05, download_mbps=listed_mbps) for id_ in (1, 2)
    ]
    scene.world.nature = lambda rental: usual(rental, fetch_seconds=145 * 8000 / true_mbps)
    await scene.run(start)
    await scene.apply(45, limits={"maxDollarsPerDay": cap})
    await scene.until(scene.at_capacity, "48h", step=300)
    assert ever_rented(scene) == [1]
    assert all(billed(scene, day) <= cap * 1.01 for day in (0, 1))
