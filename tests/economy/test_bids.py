"""A fleet that bids, in virtual time."""

from datetime import timedelta

import pytest

from provingfleet.api.fleet import HALT_ANNOTATION
from provingfleet.api.grant import Action, Grant
from provingfleet.api.machine import VastMachine
from provingfleet.cli.plugin import bill, offers
from provingfleet.policy.history.rentals import lives
from provingfleet.policy.planner import account
from provingfleet.sandbox.curio import NODE
from provingfleet.sandbox.vast import FixedMarket, WithBids, make_offer
from provingfleet.sandbox.virtual_time import EPOCH
from tests.support.fleets import CURIO, make_instance, plain_market
from tests.support.history import records, report
from tests.support.rig import minutes, refusal, scenario

BIDS = {"capacityTypes": ["OnDemand", "Interruptible"]}
CUZK = {"mode": "Cuzk"}
SLOW_POLL = {"poll": timedelta(minutes=2)}


def bidding(share=lambda offer: 0.4, size=8):
    """Two bids give 55 proofs/h with their expected interruptions."""
    return scenario(lambda: WithBids(plain_market(size), share), options=SLOW_POLL)


def bargains(offer):
    """Only offers 1 and 2 are worth a bid, so that they are worth waiting for."""
    return 0.2 if offer.id <= 2 else 1


def machine_of(instance):
    return instance.status.machine.machine_id


def phase(scene, instance):
    return scene.instance(instance.name).status.phase


def types(scene):
    return [each.offer.interruptible for each in scene.vast.rentals.values()]


def nothing_is_blamed(scene):
    bans = [each.status.failures for each in scene.stored.all(VastMachine)]
    return not (any(bans) or scene.fleet.status.circuit_breaker or scene.calls("reboot"))


@bidding()
async def test_a_fleet_bids_only_if_it_says_so(scene):
    await scene.working(45)
    assert types(scene) == [False]
    await scene.edit(scene.fleet, limits={"headroom": "100%"})
    for offer in (5, None):
        asked = make_instance("mine", offerId=offer, capacityType="Interruptible")
        assert "fails capacityTypes" in await refusal(scene.cluster.create(asked))


@bidding(lambda offer: 0.97)
async def test_a_bid_that_is_barely_cheaper_is_not_worth_its_interruptions(scene):
    await scene.working(90, worker=CUZK, offers=BIDS)
    assert types(scene) == [False, False]


@bidding(bargains)
async def test_a_pause_is_waited_out_and_loses_no_proof(scene):
    """The two rentals show the two reported shapes of an outbid row."""
    pair = await scene.working(55, worker=CUZK, offers=BIDS, demand=CURIO)
    assert types(scene) == [True, True]
    counted = scene.fleet.status.dollars_per_hour
    scene.curio.post(100)
    await scene.edit(
        scene.fleet, scaling={"replaceForSavings": False}, limits={"launches": {"count": 0}}
    )
    for each in pair:
        await scene.run("10m")
        scene.vast.interrupt(machine_of(each), 1200)
        await scene.until(lambda it=each: phase(scene, it) == "Interrupted", "5m")
        assert (await scene.diagnose(each)).cause == "Interrupted"
        assert scene.fleet.status.dollars_per_hour == counted
        assert each.vast_id not in [it.vast_id for it in scene.gateway.roster.backends]
        rental = scene.vast.rentals[each.vast_id]
        await scene.until(lambda it=rental: not it.outbid, "20m")
        took = await scene.until(lambda it=rental: it.id in scene.world.proving, "20m")
        assert abs(took - minutes(15)) <= timedelta(seconds=5)
        await scene.until(lambda it=each: phase(scene, it) == "Ready", "10m")
    await scene.until(lambda: scene.curio.books.done.total() == 100, "2h", step=60)
    assert scene.curio.books.failures[NODE] == 0
    assert nothing_is_blamed(scene) and len(scene.calls("create", "destroy")) == 2
    told = [each.kind for each in await records(scene, "Interrupt", "Return")]
    assert told == ["Interrupt", "Return"] * 2
    run = scene.stored.get(VastMachine, f"machine-{machine_of(pair[0])}").status.bids[0]
    assert (run.interruptions, run.paused_hours) == (1, pytest.approx(0.35, abs=0.05))


@bidding(bargains)
async def test_a_bargain_is_waited_for_and_then_replaced(scene):
    first, _ = await scene.working(55, worker=CUZK, offers=BIDS)
    scene.vast.interrupt(machine_of(first))
    await scene.run("2h")
    assert phase(scene, first) == "Interrupted"
    await scene.until(lambda: phase(scene, first) == "Destroyed", "80m", step=60)
    await scene.until(scene.at_capacity, step=60)
    assert nothing_is_blamed(scene)
    life = lives(await records(scene), scene.instances)[first.vast_id]
    assert (life.ended, life.bid, life.interruptions) == ("Interrupted", 0.1, 1)


@bidding()
async def test_a_bid_like_any_other_is_replaced_sooner(scene):
    first, _ = await scene.working(55, worker=CUZK, offers=BIDS)
    scene.vast.interrupt(machine_of(first))
    await scene.until(lambda: phase(scene, first) == "Destroyed", "2h", step=60)


@pytest.mark.parametrize(
    ("price", "cap", "raised"), [(0.105, 12, True), (0.6, 12, False), (0.105, 0.25, False)]
)
@bidding(bargains)
async def test_it_bids_again_if_that_is_cheaper_and_within_the_caps(scene, price, cap, raised):
    limits = {"maxDollarsPerHour": cap}
    first, _ = await scene.working(55, worker=CUZK, offers=BIDS, limits=limits)
    scene.vast.outbid(machine_of(first), price)
    await scene.run("30m")
    assert len(scene.calls("bid")) == raised
    assert phase(scene, first) == ("Ready" if raised else "Interrupted")


@pytest.mark.parametrize("shape", ["success_false", "server_error"])
@bidding(bargains)
async def test_a_raise_that_keeps_failing_is_given_up(scene, shape):
    first, _ = await scene.working(55, worker=CUZK, offers=BIDS)
    scene.vast.fail("bid", shape, None)
    scene.vast.outbid(machine_of(first), 0.105)
    await scene.run("20m")
    tried = scene.vast.calls["bid"]
    await scene.run("30m")
    assert scene.vast.calls["bid"] == tried > 1


@scenario(lambda: WithBids(FixedMarket([make_offer(1, num_gpus=2), make_offer(2)]), bargains))
async def test_a_higher_bid_passes_admission(scene):
    filters = {"capacityTypes": ["Interruptible"], "maxDollarsPerHour": 0.4}
    await scene.apply(55, worker=CUZK, offers=filters, limits={"maxDollarsPerHour": 0.4})
    await scene.run("5m")
    two, one = scene.instances
    assert "2 GPUs" in await refusal(scene.edit(two, bid=0.11))
    assert "spec.offers.maxDollarsPerHour" in await refusal(scene.edit(one, bid=0.5))
    assert (await refusal(scene.edit(one, bid=0.3))).startswith("403 SpendLimit")
    await scene.edit(one, bid=0.2)
    await scene.run("1m")
    assert scene.vast.rentals[one.vast_id].rates[0] == 0.2


@pytest.mark.parametrize("most", [20, 2])
@bidding(bargains)
async def test_an_emergency_rents_on_demand_even_at_a_cap(scene, most):
    pair = await scene.working(55, worker=CUZK, offers=BIDS, limits={"maxInstances": most})
    scene.curio.post(50)
    for each in pair:
        scene.vast.interrupt(machine_of(each))
    await scene.until(lambda: types(scene).count(False) == 2, "20m")
    assert len(scene.calls("create")) == 4 and len(scene.vast.rentals) == min(most, 4)
    assert nothing_is_blamed(scene)


@pytest.mark.parametrize("left_stopped", [False, True])
@bidding()
async def test_losing_bids_leave_nothing_behind_and_blame_no_one(scene, left_stopped):
    await scene.apply(0, worker=CUZK, offers=BIDS)
    await scene.run("1m")
    scene.vast.keep_losing_bids(left_stopped)
    for each in scene.vast.on_offer()[:4]:
        scene.vast.interrupt(each.machine_id)
    await scene.edit(scene.fleet, targetProofsPerHour=35)
    await scene.until(scene.at_capacity, "2h", step=60)
    assert [each.offer.id for each in scene.vast.rentals.values()] == [5]
    assert len(scene.calls("destroy")) == 4 * left_stopped
    assert nothing_is_blamed(scene)


@pytest.mark.parametrize(("left_stopped", "tries"), [(False, 20), (True, 5)])
@bidding(size=24)
async def test_a_fleet_rents_on_demand_while_no_bid_wins(scene, left_stopped, tries):
    """Each bid is still listed, and at a price that loses."""
    scene.vast.keep_losing_bids(left_stopped)
    scene.vast.lose_every_bid()
    await scene.apply(35, worker=CUZK, offers=BIDS)
    await scene.until(lambda: types(scene) == [False], "10m")
    assert scene.vast.calls["create"] == tries + 1
    await scene.run("6h")
    # One more try after the first hour, and another two hours later.
    assert (scene.vast.calls["create"], types(scene)) == (tries + 3, [False])
    assert scene.fleet.status.rejected_offers["bidsKeepLosing"] and nothing_is_blamed(scene)
    scene.vast.lose_every_bid(False)
    await scene.until(lambda: True in types(scene), "6h", step=300)


@bidding()
async def test_the_share_on_demand_is_reached_and_kept(scene):
    await scene.working(100, worker=CUZK, offers=BIDS)
    assert types(scene) == [True] * 3
    await scene.edit(scene.fleet, offers={"onDemandShare": "40%"})
    await scene.run("4h")
    assert sorted(types(scene)) == [False, True, True]
    assert len(scene.calls("create")) == 4
    await scene.edit(scene.fleet, offers={"capacityTypes": ["OnDemand"]})
    await scene.until(lambda: not any(types(scene)), "12h", step=300)


@bidding(bargains)
async def test_a_halt_keeps_paused_bids_from_returning(scene):
    pair = await scene.working(55, worker=CUZK, offers=BIDS)
    await scene.edit(scene.fleet, {"annotations": {HALT_ANNOTATION: "launches"}})
    for each in pair:
        scene.vast.interrupt(machine_of(each), 3600)
    await scene.run("5m")
    await scene.edit(scene.fleet, {"annotations": {HALT_ANNOTATION: "all"}})
    await scene.run("50m")
    assert [phase(scene, each) for each in pair] == ["Stopped"] * 2
    await scene.run("30m")
    assert not any(each.unpaused_at and each.boots > 1 for each in scene.vast.rentals.values())


@bidding(bargains)
async def test_bids_start_again_after_the_credit_ran_out(scene):
    pair = await scene.working(55, worker=CUZK, offers=BIDS)
    scene.vast.set_credit(0)
    await scene.run("1h")
    scene.vast.set_credit(1000)
    await scene.until(lambda: all(phase(scene, each) == "Ready" for each in pair), "40m", step=60)
    assert nothing_is_blamed(scene)


@bidding(bargains)
async def test_the_commands_tell_bids_apart(scene):
    first, _ = await scene.working(55, worker=CUZK, offers=BIDS)
    scene.vast.interrupt(machine_of(first), 300)
    await scene.run("30m")
    listed = await report(scene, offers, "text", fleet="mainnet")
    assert "AVAILABLE" in listed and "Interruptible" in listed and "OnDemand" in listed
    billed = (await report(scene, bill, "text")).splitlines()
    assert ["Interruptible", "2", "1"] in [line.split()[:3] for line in billed]


def test_the_advisors_account_has_words_for_every_action():
    grants = [
        Grant(sequence=1, instance="a", uid="a", generation=1, action=action, at=EPOCH)
        for action in Action
    ]
    assert "raised the bid for a" in account.done(grants)
