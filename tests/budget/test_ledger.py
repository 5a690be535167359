import asyncio
from datetime import timedelta

import pytest

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.ledger import LEDGER_NAME, FleetAccount, Ledger
from provingfleet.api.month import PastLaunch
from provingfleet.policy.budget import ledger as accounts
from provingfleet.policy.budget import month as months
from provingfleet.policy.cost.spend import spent_today
from provingfleet.sandbox.virtual_time import EPOCH
from tests.support.budget import SLOW, billed_in, capped, ledger
from tests.support.economy import ever_rented, held
from tests.support.fleets import make_instance
from tests.support.rig import refusal, scenario


async def delete(scene, name="mainnet"):
    await scene.cluster.delete(scene.stored.get(ProvingFleet, name))
    await scene.until(lambda: scene.stored.get(ProvingFleet, name) is None)


def committed(scene):
    return sum(each.committed_dollars_per_hour for each in scene.vast.rentals.values())


@scenario(options=SLOW)
async def test_a_fleet_made_again_keeps_its_spend_and_its_launch_window(scene):
    limits = {"launches": {"count": 2, "per": "12h"}}
    await scene.working(90, limits=limits)
    await scene.run("3h")
    await delete(scene)
    await scene.restart()
    await scene.run("1h")
    await scene.apply(90, limits=limits)
    assert (await refusal(scene.cluster.create(make_instance("a")))).startswith("429 RateLimited")
    await scene.run("1h")
    status, bill = scene.fleet.status, billed_in(scene, scene.now())
    assert len(ever_rented(scene)) == 2
    assert spent_today(status.today, scene.now()) == pytest.approx(bill, rel=0.05)
    assert months.spent(status.month, scene.now()) == pytest.approx(bill, rel=0.05)
    await scene.until(lambda: len(held(scene)) == 2, "8h", step=60)
    assert scene.now() - EPOCH >= timedelta(hours=12)


@scenario(options=capped(maxDollarsPerHour=1.5))
async def test_retained_rentals_go_on_counting(scene):
    await scene.working(90, deletionPolicy="Retain")
    await delete(scene)
    await scene.apply(45, "other")
    await scene.run("6h")
    assert len(ever_rented(scene)) == 2
    spent = months.spent(ledger(scene).fleets["mainnet"].month, scene.now())
    assert spent == pytest.approx(billed_in(scene, scene.now()), rel=0.05)


@pytest.mark.parametrize("webhook", [True, False])
@pytest.mark.parametrize(("operators", "lag"), [(1, 0), (2, 0), (2, 20)])
@scenario(options=capped(maxDollarsPerHour=2))
async def test_fleets_that_launch_at_one_moment_stay_under_the_hourly_cap(
    scene, operators, lag, webhook
):
    scene.watch_lag, scene.webhook = lag, webhook
    for _ in range(operators - 1):
        scene.start()
    await scene.run("1m")
    await asyncio.gather(*(scene.apply(90, name) for name in "abcde"))
    await scene.run("3m")
    assert len(ever_rented(scene)) == 3
    assert committed(scene) <= 2


@scenario(options=capped(maxDollarsPerHour=2))
async def test_both_gates_name_the_installations_cap_and_a_lowered_one_sheds_no_more_than_it_must(
    scene,
):
    await scene.working(90)
    await scene.apply(90, "other")
    await scene.run("2h")
    message = await refusal(scene.cluster.create(make_instance("a", "other")))
    assert "would pass the installation's maxDollarsPerHour ($2)" in message
    assert "Raise the installation's maxDollarsPerHour to 2.3," in message
    scene.webhook = False
    await scene.cluster.create(make_instance("a", "other"))
    await scene.run("10m")
    assert scene.instance("a").status.condition("Admitted").message == message

    scene.options = type(scene.options)(installation="proving", **capped(maxDollarsPerHour=1.2))
    await scene.restart()
    await scene.run("4h")
    assert (len(held(scene)), len(ever_rented(scene))) == (2, 3)
    assert len(scene.instances) == 1  # The larger fleet gave way.


@scenario(options=capped(maxDollarsPerMonth=45))
async def test_the_installations_month_counts_a_deleted_fleet_and_winds_every_fleet_down(scene):
    await scene.working(45, "mainnet")
    await scene.run("12h")
    await delete(scene)
    for name in ("a", "b"):
        await scene.apply(45, name)
    await scene.run("40h")
    assert (held(scene), len(ever_rented(scene))) == ([], 3)
    assert 41 < billed_in(scene, scene.now()) <= 45


@scenario(options=capped(maxDollarsPerHour=1.5))
async def test_a_deleted_ledger_is_written_again_and_lifts_no_cap(scene):
    await scene.working(90)
    await scene.cluster.delete(scene.stored.get(Ledger, LEDGER_NAME))
    await scene.apply(45, "other")
    await scene.run("20m")
    assert len(ever_rented(scene)) == 2
    assert ledger(scene).fleets["mainnet"].month == scene.fleet.status.month


def test_a_flood_of_deleted_fleets_keeps_the_ledger_small_and_its_sum_whole():
    month = months.at_present(None, EPOCH).but(dollars=2)
    stored = {
        f"fleet-{n}": FleetAccount(
            month=month,
            launches=[
                PastLaunch(at=EPOCH + timedelta(seconds=n * 60 + k), priority="Normal")
                for k in range(60)
            ],
        )
        for n in range(300)
    }
    now = EPOCH + timedelta(days=1)
    kept = accounts.brought_up_to_date(stored, accounts.Holdings({}, {}), now)
    assert (len(kept), sum(len(each.launches) for each in kept.values())) == (201, 10_000)
    assert sum(months.spent(each.month, now) for each in kept.values()) == 600
    later = now + timedelta(days=40)
    assert accounts.brought_up_to_date(kept, accounts.Holdings({}, {}), later) == {}
