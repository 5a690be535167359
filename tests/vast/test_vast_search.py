"""Searching for offers."""

import pytest

from provingfleet.api.fleet_spec import FleetSpec
from provingfleet.api.vast import OfferQuery
from provingfleet.clients.vast import VastError
from provingfleet.policy.market import offers
from provingfleet.policy.market.rates import MachineStats
from provingfleet.sandbox.vast import demo_market, make_offer, shapes_for
from provingfleet.sandbox.virtual_time import EPOCH
from tests.support.vast import client_of, rent, simulated, virtual


async def found(sim, **filters):
    return await client_of(sim).search(OfferQuery(disk_gb=300, **filters), for_launch=False)


@virtual
async def test_offers_arrive_whole_and_cheapest_first_with_the_disk_priced_in():
    dear_disk = make_offer(1, gpu_dollars_per_hour=0.4, storage_dollars_per_gb_month=0.9)
    assert await found(simulated([dear_disk, make_offer(2)])) == [make_offer(2), dear_disk]


@pytest.mark.parametrize(
    ("wanted", "flaw"),
    [
        ({}, {"disk_gb": 299}),
        ({"offer_id": 1}, {}),
        ({"limit": 1}, {"gpu_dollars_per_hour": 0.6}),
        ({"min_ram_mb": 200_000}, {"ram_mb": 128_000}),
        ({"min_gpu_ram_mb": 12_000}, {"gpu_ram_mb": 8_192}),
        ({"min_cores": 16}, {"cores": 0}),
        ({"min_cuda": 12.8}, {"cuda": 12.4}),
        ({"min_download_mbps": 500}, {"download_mbps": 90}),
        ({"min_reliability": 0.9}, {"reliability": 0.6}),
        ({"max_dollars_per_hour": 0.6}, {"gpu_dollars_per_hour": 0.55}),
        ({"gpu_names": ("RTX 4090",)}, {"gpu_name": "RTX 3090"}),
        ({"countries": ("US", "CA"), "exclude_countries": ("CA",)}, {"country": "CA"}),
        ({"countries": ("US",)}, {"country": None}),
        ({"verified": True}, {"verified": False}),
    ],
    ids=str,
)
@virtual
async def test_each_filter_reaches_the_server(wanted, flaw):
    assert await found(simulated([make_offer(1), make_offer(2, **flaw)]), **wanted) == [
        make_offer(1)
    ]


@virtual
async def test_odd_rows_are_skipped_and_a_missing_core_count_is_not_odd():
    sim = simulated([make_offer(1, cores=0)])
    sim.fail("search", "odd_rows")
    assert await found(sim) == [make_offer(1, cores=0)]


@virtual
async def test_a_look_up_never_gives_another_offer():
    sim = simulated()
    sim.fail("search", "filters_ignored")
    assert await found(sim, offer_id=3, limit=1) == []


@virtual
async def test_rows_that_the_server_should_have_filtered_are_not_quoted():
    spec = FleetSpec.model_validate(
        {"targetProofsPerHour": 1, "limits": {"maxDollarsPerHour": 9}, "worker": {"image": "w:1"}}
    )
    sim = simulated(demo_market().listed)
    sim.fail("search", "filters_ignored")
    rows = await client_of(sim).search(offers.queries(spec)[0], for_launch=True)
    assert len(rows) == 60
    assert len(offers.rank(rows, spec, MachineStats([], EPOCH), EPOCH).quotes) == 50


@pytest.mark.parametrize(
    "shape", sorted(set(shapes_for("search")) - {"no_offers", "filters_ignored", "odd_rows"})
)
@virtual
async def test_a_failed_search_is_not_an_empty_market(shape):
    sim = simulated()
    sim.fail("search", shape, times=None)
    with pytest.raises(VastError):
        await found(sim)


@virtual
async def test_a_rented_offer_is_off_the_market_until_it_is_destroyed():
    sim = simulated([make_offer(1)])
    client = client_of(sim)
    vast_id = await rent(client)
    await client.stop(vast_id)
    assert await found(sim) == []
    await client.destroy(vast_id)
    assert await found(sim) == [make_offer(1)]
