"""Bids, through the production client against the simulator."""

import asyncio
import json
import math
from collections import Counter
from statistics import mean

import httpx
import pytest

from provingfleet.api.vast import OfferQuery
from provingfleet.clients.vast import OfferGoneError, RejectedError, UnclearError
from provingfleet.sandbox.market.interruptions import Interruptions
from provingfleet.sandbox.vast import make_offer
from provingfleet.sandbox.vast.market import as_bid
from tests.support.vast import client_of, rent, scripted, simulated, virtual

OFFERS = [make_offer(1), make_offer(2)]
BOTH = [*OFFERS, *(as_bid(each, 0.4) for each in OFFERS)]
MACHINE = OFFERS[0].machine_id


@virtual
async def test_a_search_gives_one_type_and_a_rental_pays_its_bid():
    client = client_of(sim := simulated(BOTH))
    for bids, price in ((False, 0.5), (True, 0.2)):
        found = await client.search(OfferQuery(disk_gb=80, interruptible=bids), for_launch=True)
        assert [(each.key, each.gpu_dollars_per_hour) for each in found] == [
            ((1, bids), price),
            ((2, bids), price),
        ]
    bid, firm = await rent(client, 1, bid=0.25), await rent(client, 2)
    await asyncio.sleep(200)
    assert [sim.rentals[each].rates[0] for each in (bid, firm)] == [0.25, 0.5]
    assert [each.interruptible for each in await client.list_rentals()] == [True, False]


@virtual
async def test_the_least_bid_is_never_rounded_down():
    row = {"id": 1, "machine_id": 1, "gpu_name": "RTX 4090", "num_gpus": 1, "gpu_ram": 24564}
    row |= {"storage_cost": 0.2, "inet_down_cost": 0}
    prices = [{"dph_base": 0.4 / 3}, {"dph_base": 0.1, "min_bid": 0.2}, {"dph_base": 129}]
    client = scripted(lambda _: httpx.Response(200, json={"offers": [row | p for p in prices]}))
    found = await client.search(OfferQuery(disk_gb=80, interruptible=True), for_launch=True)
    assert [each.gpu_dollars_per_hour for each in found] == [0.1334, 0.2]


@virtual
async def test_no_price_is_ever_null_or_out_of_range():
    sent = []

    def answer(request):
        sent.append(json.loads(request.content))
        return httpx.Response(200, json={"success": True, "new_contract": 7})

    client = scripted(answer)
    await rent(client)
    await rent(client, bid=0.2)
    await client.set_bid(7, 0.3)
    for price in (0, 129, math.nan):
        with pytest.raises(RejectedError):
            await rent(client, bid=price)
        with pytest.raises(RejectedError):
            await client.set_bid(7, price)
    assert [each.get("price", "absent") for each in sent] == ["absent", 0.2, 0.3]
    assert sent[1]["cancel_unavail"] is True


@virtual
async def test_a_losing_bid_has_both_reported_shapes():
    client = client_of(sim := simulated(BOTH))
    with pytest.raises(OfferGoneError):
        await rent(client, bid=0.19)
    assert not sim.rentals
    sim.keep_losing_bids()
    with pytest.raises(UnclearError) as raised:
        await rent(client, bid=0.19)
    assert (await client.show(raised.value.vast_id)).looks_outbid


@virtual
async def test_an_outbid_rental_pays_its_disk_and_returns_unless_it_was_stopped():
    client = client_of(sim := simulated(BOTH))
    ids = [await rent(client, each.id, bid=0.2) for each in OFFERS]
    await asyncio.sleep(200)
    for each in OFFERS:
        sim.interrupt(each.machine_id, 600)
    listed = await client.list_rentals()
    assert all(each.looks_outbid for each in listed)
    shapes = {(each.actual_status, each.intended_status) for each in listed}
    assert shapes == {("exited", "stopped"), ("stopped", "running")}
    assert sim.dollars_per_hour() == pytest.approx(0.2)
    await client.set_bid(ids[0], 5)
    await client.stop(ids[1])
    await asyncio.sleep(500)
    assert not sim.rentals[ids[0]].up, "a higher bid buys nothing"
    await asyncio.sleep(200)
    assert [sim.rentals[each].up for each in ids] == [True, False]


def test_the_assumed_interruptions():
    world, machines = Interruptions(3), range(1500)
    means = Counter(map(world.mean_of, machines))
    assert means == pytest.approx({2: 500, 12: 500, 72: 500}, rel=0.12)
    runs = [world.seconds_until(each, 0) / 3600 / world.mean_of(each) for each in machines]
    pauses = [world.pause_seconds(each, 0) for each in machines]
    assert mean(runs) == pytest.approx(1, rel=0.1)
    assert pauses.count(None) == pytest.approx(300, rel=0.15)
    assert mean(filter(None, pauses)) == pytest.approx(7200, rel=0.1)
    assert set(map(Interruptions(3, (2,)).mean_of, range(20))) == {2}
