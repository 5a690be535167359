"""A listing is the whole account or an error, and a rental is gone only on vast.ai's word."""

import asyncio
import json

import httpx
import pytest

from provingfleet.clients.vast import (
    DOCUMENTED_GAPS,
    AuthError,
    UnavailableError,
    VastError,
)
from provingfleet.sandbox.vast import shapes_for
from tests.support.vast import client_of, rent, scripted, simulated, virtual


def account_of(size):
    sim = simulated()
    return sim, [sim.add_foreign_rental(f"theirs-{index}") for index in range(size)]


@pytest.mark.parametrize(("size", "pages"), [(0, 1), (25, 1), (26, 2), (1000, 40)])
@virtual
async def test_calls_grow_only_with_the_pages(size, pages):
    sim, ids = account_of(size)
    assert [each.id for each in await client_of(sim).list_rentals()] == ids
    assert sim.calls == {"list": pages}


@pytest.mark.parametrize("shape", shapes_for("list"))
@pytest.mark.parametrize("endpoint", ["list", "later_page"])
@virtual
async def test_a_failing_page_fails_the_listing(endpoint, shape):
    sim, ids = account_of(30)
    client = client_of(sim)
    await client.list_rentals()
    sim.fail(endpoint, shape, times=None)
    with pytest.raises(VastError):
        await client.list_rentals()
    sim.heal()
    await asyncio.sleep(60)
    assert [each.id for each in await client.list_rentals()] == ids


@virtual
async def test_a_withdrawn_endpoint_is_not_a_bad_key():
    sim = simulated()
    sim.fail("list", "deprecated")
    with pytest.raises(UnavailableError, match="410: deprecated_endpoint"):
        await client_of(sim).list_rentals()


@pytest.mark.parametrize(
    "body",
    [
        {"success": True},
        {"instances": None},
        {"instances": {}},
        {"success": False, "instances": []},
        {"error": "oops", "instances": []},
        {"instances": [{"id": 1}, {"label": "no id"}]},
        {"instances": [{"id": 1}, None]},
        {"instances": [{"id": 1}], "next_token": "again"},
        {"instances": [{"id": 1}], "next_token": 7},
        {"instances": [{"id": 1}], "next_token": None, "total_instances": 2},
        {"instances": [{"id": index} for index in range(1, 26)]},
        [],
    ],
    ids=lambda body: json.dumps(body)[:70],
)
@virtual
async def test_a_reply_that_may_be_partial_is_an_error(body):
    with pytest.raises(UnavailableError):
        await scripted(lambda _: httpx.Response(200, json=body)).list_rentals()


@virtual
async def test_a_row_with_an_id_is_a_rental_however_odd():
    row = {"id": "9", "label": 5, "dph_base": "x", "ports": [22], "actual_status": "new-state"}
    client = scripted(lambda _: httpx.Response(200, json={"instances": [row]}))
    [rental] = await client.list_rentals()
    assert (rental.id, rental.label, rental.actual_status) == (9, None, "new-state")
    assert not rental.stopped


@virtual
async def test_changes_during_a_walk_hide_no_other_rental():
    sim, ids = account_of(60)
    walk = asyncio.create_task(client_of(sim, pacing=DOCUMENTED_GAPS).list_rentals())
    await asyncio.sleep(0.5)
    sim.vanish(ids[0])
    sim.vanish(ids[40])
    added = sim.add_foreign_rental()
    assert {each.id for each in await walk} >= {*ids, added} - {ids[0], ids[40]}


@virtual
async def test_a_label_must_match_exactly_even_if_the_filter_is_ignored():
    sim, ids = account_of(30)
    assert [each.id for each in await client_of(sim).list_rentals("theirs-2")] == [ids[2]]
    assert sim.calls["list"] == 1
    rows = [{"id": 1, "label": "a"}, {"id": 2, "label": "ab"}]
    careless = scripted(lambda _: httpx.Response(200, json={"instances": rows}))
    assert [each.id for each in await careless.list_rentals("a")] == [1]


@virtual
async def test_an_unchanged_listing_is_not_parsed_again_and_a_change_shows():
    sim, ids = account_of(1)
    client = client_of(sim)
    [first] = await client.list_rentals()
    await asyncio.sleep(30)
    assert (await client.list_rentals())[0] is first
    sim.evict(ids[0])
    assert (await client.list_rentals())[0].stopped


@virtual
async def test_a_listing_does_not_fetch_the_fields_that_hold_secrets():
    sim, replies = simulated(), []

    async def relay(request):
        response = await sim.transport().handle_async_request(request)
        replies.append(await response.aread())
        return response

    await rent(client_of(sim))
    assert len(await scripted(relay).list_rentals()) == 1
    assert not any(word in replies[0] for word in (b"jupyter-secret", b"onstart", b"extra_env"))


@virtual
async def test_a_lagging_listing_is_late_both_ways_while_show_is_not():
    sim = simulated()
    client = client_of(sim)
    sim.lag_listing(90)
    vast_id = await rent(client)
    assert await client.list_rentals() == []
    await asyncio.sleep(91)
    await client.destroy(vast_id)
    assert len(await client.list_rentals()) == 1
    assert await client.show(vast_id) is None
    await asyncio.sleep(91)
    assert await client.list_rentals() == []


@pytest.mark.parametrize("shape", shapes_for("show"))
@virtual
async def test_no_failure_of_show_reads_as_gone(shape):
    sim, ids = account_of(1)
    sim.fail("show", shape, times=None)
    with pytest.raises(VastError):
        await client_of(sim).show(ids[0])


@virtual
async def test_a_rotated_key_is_an_auth_error_although_its_status_is_404():
    sim, ids = account_of(1)
    sim.rotate_key("another")
    client = client_of(sim)
    for call in (client.list_rentals(), client.show(ids[0]), client.destroy(ids[0])):
        with pytest.raises(AuthError):
            await call
