import asyncio
from datetime import timedelta

import pytest

from provingfleet.policy.budget import month as months
from tests.support.budget import SLOW, billed_in, month_end, until
from tests.support.economy import ever_rented, held
from tests.support.fleets import make_instance
from tests.support.rig import refusal, scenario

HOUR = timedelta(hours=1)


def counted(scene):
    return months.spent(scene.fleet.status.month, scene.now())


@scenario(options=SLOW)
async def test_a_spent_month_gives_the_fleet_back_once_and_the_next_month_rents_it_again(scene):
    end = month_end(scene)
    await until(scene, end - 72 * HOUR)
    await scene.working(135, limits={"maxDollarsPerMonth": 60})
    await until(scene, end - HOUR)
    assert (held(scene), len(ever_rented(scene))) == ([], 3)
    assert 55 < billed_in(scene, end - HOUR) <= 60
    message = scene.fleet.status.condition("Stalled").message
    assert "would pass limits.maxDollarsPerMonth ($60)" in message
    assert (await refusal(scene.cluster.create(make_instance("more")))).startswith("403 SpendLimit")
    await until(scene, end + 3 * HOUR)
    assert (scene.world.proofs_per_hour(), len(ever_rented(scene))) == (135, 6)
    assert counted(scene) == pytest.approx(billed_in(scene, end), rel=0.1)


@scenario(options=SLOW)
async def test_on_the_last_day_machines_are_stopped_and_resumed_with_the_new_month(scene):
    end = month_end(scene)
    await until(scene, end - 40 * HOUR)
    await scene.working(90, limits={"maxDollarsPerMonth": 40})
    await until(scene, end - HOUR / 2)
    assert [each.status.phase for each in scene.instances] == ["Stopped"] * 2
    await until(scene, end + HOUR)
    assert billed_in(scene, end - HOUR) <= 40
    assert scene.world.proofs_per_hour() == 90
    assert [each.action for each in scene.vast.journal] == [
        *["create"] * 2,
        *["stop"] * 2,
        *["start"] * 2,
    ]


@scenario(options=SLOW)
async def test_a_lowered_cap_rents_nothing_again_and_the_value_it_names_does(scene):
    await scene.working(90, limits={"maxDollarsPerMonth": 5000})
    await scene.run("8h")
    await scene.edit(scene.fleet, limits={"maxDollarsPerMonth": 5})
    await scene.run("6h")
    assert (held(scene), len(ever_rented(scene))) == ([], 2)
    advice = scene.fleet.status.condition("Stalled").message.split("For all 90 proofs/h")[1]
    enough = float(advice.split("maxDollarsPerMonth to ")[1].rstrip("."))
    await scene.edit(scene.fleet, limits={"maxDollarsPerMonth": enough})
    await scene.until(scene.at_capacity, step=60)
    status = scene.fleet.status
    whole = counted(scene) + status.today.dollars_per_hour * months.hours_left(scene.now())
    assert 0.95 * enough < whole <= enough


@scenario(options=SLOW)
async def test_an_outage_across_the_first_of_the_month_counts_for_the_new_month(scene):
    end = month_end(scene)
    await until(scene, end - 6 * HOUR)
    await scene.working(90, limits={"maxDollarsPerMonth": 50})
    await scene.stop()
    await until(scene, end + 48 * HOUR)
    scene.start()
    await asyncio.sleep(1)
    assert counted(scene) == pytest.approx(billed_in(scene, end), rel=0.03)
    await scene.run("3h")
    assert (held(scene), len(ever_rented(scene))) == ([], 2)
