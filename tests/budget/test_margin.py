"""A usual machine makes 45 proofs an hour for $0.57, which is 1.3 cents a proof at full load."""

from datetime import timedelta

import pytest

from provingfleet.api.revenue import in_dollars
from provingfleet.policy.budget import outlook
from tests.support.budget import alerts
from tests.support.economy import ever_rented, held, priced
from tests.support.fleets import CURIO
from tests.support.rig import scenario

CENT = 10**16
"""In attoFIL, at a dollar a FIL."""
POLL = {"poll": timedelta(minutes=5)}
FROM_A_MAP = {"dollarsPerFilFrom": {"configMapKeyRef": {"name": "fil", "key": "usd"}}}


async def sell(scene, cents, flow, target=90, price="1", margin="20%"):
    scene.curio.scheduler.market_price = scene.curio.market_ask = int(cents * CENT)
    scene.curio.market(flow)
    if price:
        scene.cluster.config_maps["fil"] = {"usd": price}
    scaling = {"mode": "FollowDemand", "minMargin": margin}
    await scene.apply(target, demand=CURIO, revenue=FROM_A_MAP, scaling=scaling)


@scenario(options=POLL)
async def test_the_fleet_follows_the_price_of_fil_in_and_out_and_not_near_the_edge(scene):
    await sell(scene, 4, 500)
    await scene.until(lambda: scene.world.proofs_per_hour() == 90, "8h", step=60)
    revenue = scene.fleet.status.revenue
    assert int(revenue.atto_fil) == revenue.proofs * 4 * CENT > 0
    assert outlook.revenue_this_month(scene.fleet, scene.now()) == in_dollars(revenue.atto_fil, "1")
    for price, machines in (("0.45", 2), ("0.3", 0), ("0.45", 0)):
        scene.cluster.config_maps["fil"] = {"usd": price}
        await scene.run("3h")
        assert (len(held(scene)), len(ever_rented(scene))) == (machines, 2)
    assert "No machine would earn scaling.minMargin" in scene.fleet.status.desired_reason
    assert (scene.fleet.status.demand.state, alerts(scene)) == ("Idle", [])
    scene.cluster.config_maps["fil"] = {"usd": "1"}
    await scene.until(lambda: held(scene), "30m")


@pytest.mark.parametrize("price", ["0.01", None, "1,5"])
@scenario(options=POLL)
async def test_own_sectors_are_served_when_the_market_does_not_pay_or_is_unknown(scene, price):
    await sell(scene, 4, 500, price=price)
    await scene.run("1h")
    assert ever_rented(scene) == []
    assert alerts(scene) == ([] if price == "0.01" else ["RevenueUnknown"])
    scene.curio.post(200)
    await scene.until(lambda: len(held(scene)) == 2, "20m")
    await scene.until(lambda: not held(scene), "9h", step=300)
    assert not scene.curio.scheduler.queued["PoRep"]
    assert len(ever_rented(scene)) == 2


@scenario(priced(0.5, 3, 3), options=POLL)
async def test_only_offers_that_pay_are_rented_for_the_market(scene):
    await sell(scene, 4, 500, target=135)
    await scene.run("7h")
    assert ever_rented(scene) == held(scene) == [1]
    scene.curio.post(600)
    await scene.until(lambda: len(held(scene)) == 3, "20m")


@scenario(options={"poll": timedelta(minutes=10)})
async def test_a_market_with_too_little_work_is_tried_ever_more_rarely(scene):
    await sell(scene, 4, 3)
    await scene.run("6h")
    assert (held(scene), len(ever_rented(scene))) == ([], 1)
    await scene.restart()
    await scene.run("18h")
    assert len(ever_rented(scene)) == 1
    await scene.run("10h")
    assert (held(scene), len(ever_rented(scene))) == ([], 2)
    assert scene.fleet.status.margin.next_trial_at - scene.now() > timedelta(hours=40)
