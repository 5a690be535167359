"""What vast.ai has been reported to do, and what the fleet does then."""

import pytest

from provingfleet.api.instance import VastInstance
from provingfleet.sandbox.vast import FixedMarket, make_offer, shapes_for
from provingfleet.sandbox.workers import Fault
from tests.support.economy import COARSE, offer
from tests.support.fleets import plain_market
from tests.support.rig import minutes, scenario

THREE = {"launches": {"count": 3, "per": "15m"}}


@pytest.mark.parametrize(
    ("shape", "reason"),
    [
        ("deprecated", "VastUnavailable"),
        ("empty_object", "VastUnavailable"),
        ("not_json", "VastUnavailable"),
        ("throttled_text", "VastThrottled"),
        ("bad_key_404", "KeyRejected"),
    ],
)
@scenario()
async def test_a_failed_listing_is_never_an_empty_account(scene, shape, reason):
    await scene.working(90)
    before = list(scene.vast.journal)
    scene.vast.fail("list", shape, None)
    await scene.run("5m")
    await scene.edit(scene.fleet, targetProofsPerHour=200)
    await scene.run("1h")
    assert scene.vast.journal == before
    assert [each.status.phase for each in scene.instances] == ["Ready", "Ready"]
    assert scene.reason("Synced") == scene.reason("Ready") == reason
    scene.vast.heal()
    await scene.until(lambda: len(scene.vast.rentals) == 5, "5m")


@scenario()
async def test_a_partial_listing_marks_nothing_gone_and_polls_are_shared(scene):
    await scene.apply(45 * 30, limits={"maxInstances": 40, "maxDollarsPerHour": 30})
    await scene.run("10m")
    assert len(scene.vast.rentals) == 30
    scene.vast.fail_later_pages(times=None)
    await scene.run("10m")
    assert len(scene.instances) == len(scene.vast.all_rentals) == 30
    assert scene.vast.calls["show"] == 0


@scenario()
async def test_nothing_launches_before_the_first_complete_listing(scene):
    await scene.stop()
    scene.vast.fail("list", "server_error", None)
    scene.start()
    await scene.apply(90)
    await scene.run("30m")
    assert not scene.vast.journal


@pytest.mark.parametrize("shape", shapes_for("create"))
@scenario()
async def test_a_create_that_fails_in_any_shape_ends_with_one_rental(scene, shape):
    scene.vast.lag_listing(45)
    scene.vast.fail("create", shape)
    await scene.apply(45)
    await scene.run("25m")
    (rental,) = scene.vast.rentals.values()
    assert rental.up
    assert [each.vast_id for each in scene.instances] == [rental.id]


@scenario()
async def test_an_unclear_create_counts_at_full_price_until_it_is_settled(scene):
    scene.vast.fail("create", "lost_request")
    await scene.apply(45)
    await scene.run("4m")
    assert scene.vast.calls["create"] == 1
    assert scene.fleet.status.dollars_per_hour > 0.5


@scenario()
async def test_an_offer_that_was_gone_gives_its_slot_back(scene):
    scene.vast.fail("create", "offer_gone_400", 4)
    await scene.apply(135, limits=THREE)
    await scene.run("3m")
    assert len(scene.vast.rentals) == 3


@scenario()
async def test_a_rental_that_is_stopped_before_it_ever_ran_is_not_waited_for(scene):
    await scene.apply(45)
    await scene.until(lambda: scene.vast.rentals, step=1)
    (first,) = scene.vast.rentals
    await scene.run("40s")
    scene.vast.evict(first)
    await scene.until(lambda: first not in scene.vast.rentals, "10m")
    await scene.until(scene.at_capacity)


@pytest.mark.parametrize("shape", ["throttled_text", "not_json", "success_false", "lost_request"])
@scenario()
async def test_a_failing_destroy_keeps_the_finalizer_and_the_cost(scene, shape):
    await scene.apply(45)
    await scene.run("5m")
    scene.vast.fail("destroy", shape, None)
    await scene.cluster.delete(scene.fleet)
    await scene.run("1h")
    (instance,) = scene.instances
    assert instance.metadata.finalizers
    assert scene.fleet.status.dollars_per_hour > 0.5
    scene.vast.heal()
    await scene.until(lambda: scene.fleet is None, "5m")
    assert scene.vast.dollars_per_hour() == 0


@scenario()
async def test_a_rental_that_vanishes_is_confirmed_gone_and_replaced(scene):
    (first,) = await scene.working(45)
    scene.vast.vanish(first.vast_id)
    await scene.until(lambda: scene.instance(first.name).status.phase == "Destroyed", "2m")
    assert scene.vast.calls["show"] == 1
    await scene.until(lambda: scene.vast.rentals, "1m")


@scenario()
async def test_the_key_is_attached_to_each_rental_and_a_refused_login_is_noticed(scene):
    first, _ = await scene.working(90)
    assert [len(each.ssh_keys) for each in scene.vast.rentals.values()] == [1, 1]
    scene.workers.inject(first.vast_id, Fault.KEYS_DROPPED)
    await scene.until(lambda: scene.instance(first.name).status.diagnosis, "5m")
    assert scene.instance(first.name).status.diagnosis.cause == "LoginRefused"
    assert scene.vast.calls["attach"] == 3


@scenario(lambda: FixedMarket([make_offer(1, disk_gb=95), make_offer(2, gpu_dollars_per_hour=0.9)]))
async def test_offers_are_checked_again_when_the_server_ignores_filters(scene):
    scene.vast.fail("search", "filters_ignored", None)
    await scene.apply(45)
    await scene.run("2m")
    assert [each.offer.id for each in scene.vast.all_rentals.values()] == [2]
    assert scene.fleet.status.rejected_offers == {"disk": 1}


@scenario(lambda: FixedMarket([make_offer(1, gpu_dollars_per_hour=0.169)]))
async def test_the_disk_is_counted_once_and_before_renting(scene):
    await scene.apply(45, limits={"maxDollarsPerHour": 0.2})
    await scene.run("5m")
    assert scene.reason() == "SpendLimit"
    await scene.edit(scene.fleet, limits={"maxDollarsPerHour": 0.25})
    await scene.until(scene.at_capacity)
    assert scene.fleet.status.dollars_per_hour == round(scene.vast.dollars_per_hour(), 3)


@scenario()
async def test_odd_rows_do_not_break_a_search(scene):
    scene.vast.fail("search", "odd_rows", None)
    await scene.apply(90)
    await scene.until(lambda: len(scene.vast.rentals) == 2, "1m")


@scenario(FixedMarket)
async def test_an_empty_market_is_reported_and_searched_again_with_backoff(scene):
    await scene.apply(45)
    await scene.run("6h")
    stalled = scene.fleet.status.condition("Stalled")
    assert stalled.reason == "NoOffers"
    assert "Loosen spec.offers" in stalled.message
    assert scene.vast.calls["search"] < 100
    scene.world.market.listed = plain_market().listed
    assert await scene.until(lambda: scene.vast.rentals) <= minutes(31)


@scenario(credit=0)
async def test_no_credit_says_what_to_do_and_ends_with_a_top_up(scene):
    await scene.apply(90)
    await scene.run("1h")
    stalled = scene.fleet.status.condition("Stalled")
    assert stalled.reason == "OutOfCredit"
    assert "Add credit" in stalled.message
    scene.vast.set_credit(100)
    await scene.until(lambda: len(scene.vast.rentals) == 2, "2m")


@scenario()
async def test_rentals_stopped_for_credit_come_back_without_a_download(scene):
    await scene.working(90)
    scene.vast.set_credit(0)
    await scene.run("1h")
    assert not scene.at_capacity()
    scene.vast.set_credit(100)
    await scene.until(scene.at_capacity, "30m")
    assert len(scene.vast.all_rentals) == 2


@scenario()
async def test_a_new_rental_that_is_stopped_for_credit_is_not_blamed(scene):
    await scene.apply(45)
    await scene.until(lambda: scene.vast.rentals, "1m", step=1)
    scene.vast.set_credit(0)
    await scene.run("10m")
    assert not scene.calls("destroy")
    assert scene.instances[0].status.diagnosis.cause == "OutOfCredit"


@scenario()
async def test_a_rotated_key_is_reported_until_the_new_one_is_in_place(scene):
    await scene.working(45)
    scene.vast.rotate_key("the-next-key")
    await scene.run("5m")
    assert "Put a valid key" in scene.fleet.status.condition("Stalled").message
    scene.api_key = "the-next-key"
    await scene.until(scene.at_capacity, "2m")


@scenario(rate_limits=True)
async def test_a_fleet_keeps_within_the_rate_limits(scene):
    await scene.working(450)
    await scene.cluster.delete(scene.fleet)
    await scene.until(lambda: not scene.stored.all(VastInstance), "5m")
    assert not scene.vast.throttled


@scenario(
    lambda: FixedMarket(offer(id_, 0.5, ram_mb=400_000) for id_ in range(1, 100)),
    options=COARSE,
    daily_rows=20_000,
)
async def test_fleets_that_sit_at_their_caps_leave_search_rows_for_a_repair(scene):
    for name in ("mainnet", "second", "third"):
        await scene.apply(900, name, limits={"maxDollarsPerHour": 1})
    await scene.run("20h")
    assert scene.reason() == "SpendLimit"
    scene.vast.vanish(scene.instances[0].vast_id)
    await scene.until(lambda: len(scene.vast.all_rentals) == 4, "20m")
