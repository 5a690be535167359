"""Gaps between calls, 429s, and the daily quota of search rows."""

import asyncio

import httpx
import pytest

from provingfleet.api.vast import OfferQuery
from provingfleet.clients.vast import (
    DOCUMENTED_GAPS,
    QuotaError,
    RateLimitedError,
    UnavailableError,
)
from tests.support.vast import client_of, rent, scripted, simulated, virtual

WIDE = OfferQuery(disk_gb=250, limit=500)


def now():
    return asyncio.get_running_loop().time()


@virtual
async def test_a_paced_burst_breaks_no_limit():
    sim = simulated(rate_limits=True)
    client = client_of(sim, pacing=DOCUMENTED_GAPS)
    ids = await asyncio.gather(*(rent(client, offer) for offer in range(1, 6)))
    for call in (client.show, client.reboot, client.stop, client.start, client.destroy):
        await asyncio.gather(*map(call, ids), client.list_rentals(), client.list_rentals())
    assert not sim.throttled
    assert len(sim.journal) == 25


@virtual
async def test_an_unpaced_client_meets_the_limit_and_gets_through_by_waiting():
    sim = simulated(rate_limits=True)
    client = client_of(sim)
    await client.list_rentals()
    await client.list_rentals()
    assert sim.throttled == {"list": 1}


@virtual
async def test_a_busy_endpoint_does_not_hold_up_another():
    client = client_of(simulated(), pacing=DOCUMENTED_GAPS)
    creates = asyncio.gather(*(rent(client, offer) for offer in (1, 2, 3)))
    await asyncio.sleep(1)
    await client.list_rentals()
    assert now() == 1
    await creates


@pytest.mark.parametrize("page", range(4))
@virtual
async def test_a_lookup_takes_the_next_turn_though_listings_follow_each_other(page):
    sim = simulated(rate_limits=True)
    for _ in range(60):
        sim.add_foreign_rental("theirs")
    client = client_of(sim, pacing=DOCUMENTED_GAPS)

    async def list_twice():
        return [len(await client.list_rentals()) for _ in range(2)]

    listings = asyncio.create_task(list_twice())
    await asyncio.sleep(1.05 * page + 0.1)
    await client.list_rentals("ours")
    assert now() == pytest.approx(1.05 * (page + 1))
    assert (await listings, sim.throttled) == ([60, 60], {})


@pytest.mark.parametrize(
    ("shape", "waited"),
    [
        ("throttled_text", 2 + 4),
        ("throttled_detail", 2 + 4),
        ("throttled_envelope", 2 + 4),
        ("throttled_body", 7 + 7),
    ],
)
@virtual
async def test_a_short_429_is_waited_out(shape, waited):
    sim, outcomes = simulated(), []
    sim.fail("list", shape, times=2)
    await client_of(sim, on_call=lambda *call: outcomes.append(call)).list_rentals()
    assert now() == pytest.approx(waited)
    assert outcomes == [("list", "rate_limited"), ("list", "rate_limited"), ("list", "ok")]


@virtual
async def test_a_long_retry_after_goes_to_the_caller_and_is_kept_to():
    sim = simulated()
    client = client_of(sim)
    sim.fail("list", "throttled_header")
    for left in (40, 20):
        with pytest.raises(RateLimitedError) as caught:
            await client.list_rentals()
        assert caught.value.retry_after == pytest.approx(left)
        await asyncio.sleep(20)
    assert sim.calls["list"] == 1
    assert await client.list_rentals() == []


@pytest.mark.parametrize("header", ["Wed, 21 Oct 2026 07:28:00 GMT", "-5", "nan", "1e999"])
@virtual
async def test_an_unusable_retry_after_is_a_backoff(header):
    client = scripted(lambda _: httpx.Response(429, headers={"Retry-After": header}))
    with pytest.raises(RateLimitedError) as caught:
        await client.account()
    assert caught.value.retry_after == 8


@virtual
async def test_background_searches_leave_the_reserve_to_launches_until_midnight():
    sim = simulated(daily_rows=20_000)
    client = client_of(sim)
    await asyncio.sleep(3600)
    for _ in range(28):
        await client.search(WIDE, for_launch=False)
    with pytest.raises(QuotaError, match="kept for launches") as caught:
        await client.search(WIDE, for_launch=False)
    assert (client.search_rows_left, sim.calls["search"]) == (6_000, 28)
    assert caught.value.retry_after == 23 * 3600
    for _ in range(12):
        assert await client.search(WIDE, for_launch=True)
    await asyncio.sleep(caught.value.retry_after)
    assert client.search_rows_left == 20_000
    assert await client.search(WIDE, for_launch=False)


@virtual
async def test_a_quota_that_others_used_up_stops_searches_alone():
    sim = simulated(daily_rows=100)
    client = client_of(sim)
    for _ in range(2):
        with pytest.raises(QuotaError) as caught:
            await client.search(WIDE, for_launch=True)
    assert (caught.value.retry_after, sim.calls["search"]) == (86_400, 1)
    assert client.search_rows_left == 0
    assert await rent(client)


@virtual
async def test_a_failed_search_spends_no_rows():
    sim = simulated()
    client = client_of(sim)
    sim.fail("search", "server_error")
    with pytest.raises(UnavailableError):
        await client.search(WIDE, for_launch=False)
    assert client.search_rows_left == 20_000


@virtual
async def test_an_endless_reply_is_cut_off_at_8_mib():
    sent = []

    async def endless():
        while True:
            sent.append(1)
            yield b" " * 2**20

    with pytest.raises(UnavailableError, match="over 8 MiB"):
        await scripted(lambda _: httpx.Response(200, content=endless())).list_rentals()
    assert len(sent) == 9
