"""The Lease and the SSH key, on the real API server."""

import asyncio
from datetime import timedelta

import pytest

from provingfleet.clients.clock import SystemClock
from provingfleet.clients.ssh import generate_key, public_key
from provingfleet.runtime.election import Election, find_lease
from provingfleet.runtime.objects import secret_slot, settle_secret
from provingfleet.runtime.presence import Presence, present
from provingfleet.runtime.settings import SetupError
from provingfleet.runtime.ssh_key import PRIVATE, PUBLIC, SECRET, ensure_ssh_key
from tests.support.waiting import eventually


@pytest.fixture
async def stand(cluster):
    """Starts a candidate. `stand.leaders` holds the names of those that lead."""
    tasks = []

    async def start(name, watched="proving", **options):
        async def lead():
            start.leaders.add(name)
            try:
                await asyncio.Event().wait()
            finally:
                start.leaders.remove(name)

        lease = await find_lease(cluster, cluster.namespace, watched)
        election = Election(lease, Presence(name), SystemClock(), timedelta(seconds=6), **options)
        tasks.append(asyncio.create_task(election.run(lead)))
        return tasks[-1]

    start.leaders = set()
    yield start
    for task in tasks:
        task.cancel()
    await asyncio.wait(tasks)


async def test_one_of_many_leads_and_hands_over_when_stopped(stand, cluster):
    tasks = dict(zip("abcd", await asyncio.gather(*map(stand, "abcd")), strict=True))
    (leader,) = await eventually(lambda: stand.leaders)
    tasks[leader].cancel()
    await asyncio.wait([tasks[leader]])
    lease = await find_lease(cluster, cluster.namespace, "proving")
    assert (await lease.read())["spec"]["holderIdentity"] != f"{leader}_0"
    (successor,) = await eventually(lambda: stand.leaders)
    assert successor != leader


async def test_two_installations_in_one_namespace_both_lead(stand):
    await asyncio.gather(stand("a", "mainnet"), stand("b", "calibnet"))
    await eventually(lambda: stand.leaders == {"a", "b"})


async def test_rentals_can_still_be_ended_in_a_namespace_that_is_being_deleted(stand, cluster):
    await cluster.request("DELETE", f"/api/v1/namespaces/{cluster.namespace}")
    leases = f"/apis/coordination.k8s.io/v1/namespaces/{cluster.namespace}/leases"
    assert public_key(await ensure_ssh_key(cluster, cluster.namespace))
    await stand("a", cluster.namespace, beside_fleets=True)
    await eventually(lambda: stand.leaders == {"a"})
    assert (await cluster.request("GET", leases))["items"] == []


def test_a_process_that_lives_or_ran_elsewhere_is_not_taken_for_dead():
    with present() as one, present() as other:
        assert not one.has_died(other.identity)
        assert not one.has_died("another-machine_0123")


async def test_replicas_that_race_get_one_ssh_key_and_keep_it(cluster):
    keys = await asyncio.gather(*(ensure_ssh_key(cluster, cluster.namespace) for _ in range(5)))
    assert set(keys) == {await ensure_ssh_key(cluster, cluster.namespace)}
    assert await cluster.read_secret(SECRET) == {PRIVATE: keys[0], PUBLIC: public_key(keys[0])}


async def test_a_restored_ssh_key_is_used(cluster):
    key = generate_key()
    slot = secret_slot(cluster, cluster.namespace, SECRET)
    await settle_secret(slot, lambda _: {PRIVATE: key.encode()})
    assert await ensure_ssh_key(cluster, cluster.namespace) == key


@pytest.mark.parametrize("data", [{PRIVATE: b"\xff"}, {PRIVATE: b"no key"}, {"id": b"misplaced"}])
async def test_a_damaged_ssh_key_is_reported_and_left_alone(cluster, data):
    slot = secret_slot(cluster, cluster.namespace, SECRET)
    await settle_secret(slot, lambda _: data)
    before = await slot.read()
    with pytest.raises(SetupError, match=f"{SECRET} has no Ed25519 key"):
        await ensure_ssh_key(cluster, cluster.namespace)
    assert await slot.read() == before
