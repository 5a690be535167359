"""How our SSH key gets into a container, and out of it."""

import asyncio

import pytest

from provingfleet.clients.workers import onstart
from tests.support.vast import AddressedHosts, client_of, rent, simulated, virtual

KEY = "ssh-ed25519 AAAAC3Nz+/aC1 provingfleet"


class Doors(AddressedHosts):
    def __init__(self):
        self.keys = set()

    def key_attached(self, rental, public_key):
        self.keys.add(public_key)

    def key_removed(self, rental, public_key):
        self.keys.remove(public_key)


@pytest.mark.parametrize("on_account", [False, True])
@virtual
async def test_a_key_that_is_there_already_counts_as_attached(on_account):
    sim, outcomes = simulated(), []
    if on_account:
        sim.add_account_key(KEY)
    client = client_of(sim, on_call=lambda endpoint, outcome: outcomes.append(outcome))
    vast_id = await rent(client)
    for _ in range(2):
        await client.attach_ssh_key(vast_id, KEY)
    assert outcomes == ["ok"] * 3
    assert sim.rentals[vast_id].ssh_keys == [KEY]


@pytest.mark.parametrize("lost", [False, True])
@virtual
async def test_onstart_adds_the_key_at_each_start_and_only_an_attach_outlasts_a_rewrite(lost):
    doors = Doors()
    sim = simulated(hosts=doors)
    sim.lose_attaches(lost)
    client = client_of(sim)
    rental = sim.rentals[await rent(client, onstart=onstart(KEY))]
    await client.attach_ssh_key(rental.id, KEY)
    attached = [] if lost else [KEY]
    assert rental.ssh_keys == list(doors.keys) == attached
    await asyncio.sleep(200)
    assert rental.ssh_keys == list(doors.keys) == [KEY]
    sim.rewrite_keys(rental.id)
    await client.attach_ssh_key(rental.id, KEY)
    assert rental.ssh_keys == list(doors.keys) == attached
    await client.reboot(rental.id)
    await asyncio.sleep(60)
    assert rental.ssh_keys == list(doors.keys) == [KEY]
