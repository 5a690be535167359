"""A listing gives the same rentals, whichever columns vast.ai can select."""

import asyncio
import gc

import pytest

from provingfleet.api.vast import Endpoint
from provingfleet.sandbox.vast import make_offer
from tests.support.vast import client_of, rent, simulated, virtual

DOUBTED = ["ports", "public_ipaddr", "cur_state", "dph_base"]


@pytest.mark.parametrize("columns", [*([each] for each in DOUBTED), DOUBTED, ["gpu_frac"]])
@virtual
async def test_a_column_that_cannot_be_selected_costs_one_more_call_once(columns):
    sim = simulated()
    for number in range(30):
        sim.add_foreign_rental(f"label-{number}")
    expected = await client_of(sim).list_rentals()
    sim.null_columns(columns)
    sim.calls.clear()
    client = client_of(sim)
    for calls in (3, 5, 7):
        assert await client.list_rentals() == expected
        assert sim.calls == {"list": calls}
    assert await client.list_rentals("label-3") == [expected[3]]


@virtual
async def test_an_address_that_cannot_be_selected_shows_once_the_rental_runs():
    sim = simulated()
    sim.null_columns(["ports"])
    client = client_of(sim)
    await rent(client)
    assert (await client.list_rentals())[0].ssh == ()
    await asyncio.sleep(200)
    assert len((await client.list_rentals())[0].ssh) == 2


@virtual
async def test_no_secret_of_a_whole_row_is_kept():
    sim = simulated()
    sim.add_foreign_rental("label")
    sim.null_columns()
    client = client_of(sim)
    rentals = await client.list_rentals()
    kept = gc.get_referents(*vars(client).values())
    assert rentals
    assert "jupyter-secret" not in repr((rentals, kept))


@virtual
async def test_a_host_with_no_direct_port_is_reached_through_the_proxy():
    sim = simulated([make_offer(direct_ports=0)])
    client = client_of(sim)
    vast_id = await rent(client)
    await asyncio.sleep(200)
    assert sim.rentals[vast_id].runtype == "ssh_direc ssh_proxy"
    assert (await client.list_rentals())[0].ssh == (Endpoint("ssh.invalid", 30_000),)
