import asyncio

import pytest

from provingfleet.api.base import Metadata
from provingfleet.api.machine import MachineSpec, VastMachine
from provingfleet.clients.cluster import RefusedError
from provingfleet.sandbox.vast import make_offer
from tests.support.fleets import make_instance
from tests.support.rig import refusal, scenario

# The planner leaves headroom free, so these tests have launches to themselves.
ROOM = {"headroom": "100%"}


def held(scene, name):
    condition = scene.instance(name).status.condition("Admitted")
    return condition.message if condition and condition.status == "False" else None


@pytest.mark.parametrize(
    ("limits", "spec", "rule"),
    [
        ({"launches": {"count": 2, "per": "24h"}}, {}, "429 RateLimited"),
        ({"maxDollarsPerHour": 1.5}, {}, "403 SpendLimit"),
        ({"maxDollarsPerHour": 1.5}, {"offerId": 9}, "403 SpendLimit"),
        ({"maxDollarsPerDay": 35}, {}, "403 SpendLimit"),
        ({"maxInstances": 2}, {}, "403 InstanceLimit"),
        ({"headroom": "0%"}, {}, "409 CapacityMet"),
        ({}, {"offerId": 77}, "422 OfferRejected"),
        ({}, {"offerId": 404}, "422 OfferRejected"),
        ({}, {"offerId": 1}, "422 OfferRejected"),
        ({}, {"priority": "Emergency"}, "403 NoEmergency"),
        ({"maxInstances": 2}, {"reason": "Override"}, "403 InstanceLimit"),
    ],
)
@scenario()
async def test_both_gates_refuse_with_the_same_rule(scene, limits, spec, rule):
    scene.world.market.listed.append(make_offer(77, ram_mb=64_000))
    await scene.apply(90, limits=ROOM | limits)
    await scene.run("2m")
    message = await refusal(scene.cluster.create(make_instance("mine", **spec)))
    assert message.startswith(f"{rule}: ")

    scene.webhook = False
    await scene.cluster.create(make_instance("mine", **spec))
    await scene.run("5m")
    assert held(scene, "mine").startswith(f"{rule}: ")
    assert len(scene.calls("create")) == 2


@scenario()
async def test_a_held_launch_goes_ahead_once_it_may(scene):
    scene.webhook = False
    await scene.apply(45, limits=ROOM | {"maxInstances": 1})
    await scene.run("1m")
    await scene.cluster.create(make_instance("mine", offerId=9))
    await scene.until(lambda: held(scene, "mine"), "1m")
    await scene.edit(scene.fleet, limits={"maxInstances": 2})
    await scene.until(lambda: scene.instance("mine").vast_id, "1m")
    assert scene.vast.rentals[scene.instance("mine").vast_id].offer.id == 9
    assert held(scene, "mine") is None


@pytest.mark.parametrize("webhook", [True, False])
@pytest.mark.parametrize("operators", [1, 2])
@scenario()
async def test_twenty_launches_at_once_under_a_limit_of_three_rent_three(scene, webhook, operators):
    scene.webhook = webhook
    if operators == 2:
        scene.start()
    await scene.apply(1000, suspend=True, limits={"launches": {"count": 3, "per": "15m"}})
    await scene.run("1m")
    creates = (scene.cluster.create(make_instance(f"mine-{n}")) for n in range(20))
    results = await asyncio.gather(
        scene.edit(scene.fleet, suspend=False), *creates, return_exceptions=True
    )
    assert all(isinstance(each, RefusedError) for each in results if isinstance(each, Exception))
    await scene.run("14m")
    assert len({each.offer.id for each in scene.vast.all_rentals.values()}) == 3
    assert len(scene.vast.all_rentals) == 3


@scenario()
async def test_an_avoided_machine_is_refused_and_passed_over(scene):
    avoid = MachineSpec(machine_id=make_offer(1).machine_id, avoid=True)
    await scene.cluster.create(VastMachine(metadata=Metadata(name="from-git"), spec=avoid))
    await scene.apply(45, limits=ROOM)
    await scene.run("1m")
    assert [each.offer.id for each in scene.vast.rentals.values()] == [2]
    assert "is avoided" in await refusal(scene.cluster.create(make_instance("mine", offerId=1)))


@scenario()
async def test_a_stale_view_refuses_launches(scene):
    await scene.apply(45, limits=ROOM)
    await scene.run("1m")
    scene.vast.fail("list", "server_error", None)
    await scene.run("4m")
    assert (await refusal(scene.cluster.create(make_instance("m")))).startswith("503 StaleView: ")


@scenario()
async def test_a_launch_for_a_missing_fleet_waits_and_can_be_deleted(scene):
    mine = await scene.cluster.create(make_instance("mine", fleet="typo"))
    await scene.run("2m")
    assert "no ProvingFleet typo" in scene.instance("mine").status.message
    await scene.cluster.delete(mine)
    await scene.until(lambda: scene.instance("mine") is None, "1m")
    assert not scene.vast.journal


@scenario()
async def test_a_forged_vast_id_takes_over_no_rental(scene):
    await scene.apply(0)
    foreign = scene.vast.add_foreign_rental()
    await scene.run("1m")
    await scene.cluster.create(make_instance("thief", vastId=foreign))
    await scene.run("10m")
    assert scene.instance("thief").status.phase == "Failed"
    assert not scene.vast.journal
