"""No number of useless offers hides the market, and fleets share it without racing."""

from collections import Counter
from datetime import timedelta

import pytest

from provingfleet.api.base import Metadata
from provingfleet.api.machine import MachineSpec, VastMachine
from provingfleet.cli.access import search_market
from provingfleet.policy.market.rates import MachineStats
from provingfleet.sandbox.vast import FixedMarket, make_offer
from provingfleet.sandbox.virtual_time import EPOCH
from tests.support.economy import COARSE, held, offer
from tests.support.fleets import make_fleet, make_instance, plain_market
from tests.support.rig import refusal, scenario
from tests.support.vast import client_of, simulated, virtual

CEILING = {"maxDollarsPerProof": 0.02}
PRICE, MACHINES = ("dph_total", "gte"), ("machine_id", "notin")
GOOD = [offer(9000 + n, 0.5) for n in range(10)]


def too_slow(count, step=1e-5):
    """Cheap by the hour and dear by the proof, which no filter of vast.ai can express."""
    return [offer(n, 0.4 + n * step, gpu_name="Tesla T4") for n in range(1, count + 1)]


def avoided(listed):
    spec = MachineSpec(machine_id=listed.machine_id, avoid=True)
    return VastMachine(metadata=Metadata(name=f"avoid-{listed.id}"), spec=spec)


async def finds_the_good(sim, stats=None, **filters):
    found = await search_market(client_of(sim), make_fleet(offers=filters).spec, stats)
    return set(GOOD) <= set(found)


@pytest.mark.parametrize("step", [0, 1e-5], ids=["one-price", "rising"])
@pytest.mark.parametrize(
    ("ignored", "cap"), [((), 64), ((PRICE,), 64), ((MACHINES,), 64), ((PRICE, MACHINES), 512)]
)
@virtual
async def test_a_search_reads_past_unfit_offers_whatever_the_server_ignores(ignored, cap, step):
    sim = simulated([*too_slow(200, step), *GOOD])
    sim.cap_search(cap)
    sim.ignore_filters(*ignored)
    assert await finds_the_good(sim, **CEILING)


@virtual
async def test_a_search_ends_when_the_server_only_repeats_itself():
    sim = simulated([*too_slow(200), *GOOD])
    sim.cap_search(64)
    sim.ignore_filters(PRICE, MACHINES)
    assert not await finds_the_good(sim, **CEILING)
    assert sim.calls["search"] <= 15


@virtual
async def test_avoided_machines_cost_one_more_page_however_many_they_are():
    cheap = [offer(n, 0.3 + n / 1e4) for n in range(1, 501)]
    sim = simulated([*cheap, *GOOD])
    assert await finds_the_good(sim, MachineStats(map(avoided, cheap), EPOCH))
    assert sim.calls["search"] == 5


@pytest.mark.parametrize("ignored", [(), (("inet_down_cost", "lte"),)])
@scenario(options=COARSE)
async def test_cheap_offers_with_dear_traffic_hide_nothing(scene, ignored):
    dear = [offer(n, 0.4, download_dollars_per_gb=0.02) for n in range(1, 65)]
    scene.world.market.listed = [*dear, *GOOD]
    scene.vast.ignore_filters(*ignored)
    await scene.apply(90, offers={"maxDownloadDollarsPerGb": 0.01})
    await scene.until(lambda: held(scene) == [9000, 9001], "2m")


@scenario(lambda: FixedMarket([*too_slow(1800), *GOOD]), options=COARSE, daily_rows=20_000)
async def test_a_search_goes_on_where_the_last_one_stopped(scene):
    await scene.apply(45, offers=CEILING)
    await scene.until(lambda: held(scene) == [9000], "30m")
    await scene.run("20m")
    await scene.edit(scene.fleet, targetProofsPerHour=90)
    await scene.until(lambda: held(scene) == [9000, 9001], "5m")


@scenario(
    lambda: FixedMarket(too_slow(400)), options={"poll": timedelta(minutes=10)}, daily_rows=20_000
)
async def test_a_fleet_that_finds_nothing_all_day_can_still_search_in_the_evening(scene):
    await scene.apply(45, offers=CEILING)
    await scene.run("20h")
    scene.world.market.listed += GOOD
    await scene.until(lambda: held(scene), "3h", step=60)
    assert scene.vast.search_rows() < 19_000


def sliced(machines):
    """Two overlapping slices of each machine."""
    return lambda: FixedMarket(
        make_offer(n, machine_id=1 + n // 2, gpu_dollars_per_hour=0.5 + n / 1e4, ram_mb=400_000)
        for n in range(2, 2 + 2 * machines)
    )


@pytest.mark.parametrize("alike", [True, False], ids=["one-spec", "own-filters"])
@scenario(sliced(300), options=COARSE, daily_rows=20_000, rate_limits=True)
async def test_forty_fleets_share_searches_and_never_go_for_one_machine(scene, alike):
    for n in range(40):
        await scene.apply(45, f"f{n}", offers={"maxDollarsPerHour": 2 if alike else 2 + n})
    await scene.until(lambda: len(scene.vast.rentals) == 40, "20m", step=30)
    reasons = Counter(each.reason for each in scene.cluster.events)
    assert (scene.vast.calls["create"], reasons["Launching"]) == (40, 40)
    assert scene.vast.search_rows() < (1000 if alike else 5000)


@scenario(plain_market, options=COARSE)
async def test_an_offer_that_another_fleet_has_cannot_be_named(scene):
    await scene.apply(45)
    await scene.apply(45, "other", suspend=True)
    await scene.until(lambda: held(scene) == [1], "2m")
    message = await refusal(scene.cluster.create(make_instance("mine", "other", offerId=1)))
    assert "another fleet" in message
