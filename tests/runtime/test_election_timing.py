"""The election's timing, at its default durations, in virtual time."""

import asyncio
import random
from dataclasses import dataclass, field
from datetime import timedelta

import pytest

from provingfleet.clients.cluster import ClusterError, ConflictError
from provingfleet.runtime.election import Election
from provingfleet.runtime.presence import Presence
from provingfleet.sandbox.virtual_time import VirtualClock
from tests.support.vast import virtual


@dataclass
class Server:
    lease: dict | None = None
    version: int = 0
    leaders: set[str] = field(default_factory=set)
    overlaps: int = 0


class Replica:
    """An election, and its own link to the server."""

    def __init__(self, server, name):
        self.server, self.name = server, name
        self.fault, self.latency, self.disruptions, self.stubborn = None, 0.01, 0, False
        self.election = Election(
            self, Presence(name), VirtualClock(), timedelta(seconds=15), on_disruption=self.note
        )
        self.task = asyncio.create_task(self.election.run(self.lead))

    def note(self):
        self.disruptions += 1

    async def lead(self):
        self.server.overlaps += bool(self.server.leaders)
        self.server.leaders.add(self.name)
        try:
            await asyncio.Event().wait()
        finally:
            if self.stubborn:
                await asyncio.sleep(600)
            self.server.leaders.remove(self.name)

    async def read(self):
        await self.travel()
        return self.server.lease

    async def write(self, read, fields):
        await self.travel()
        if read != self.server.lease:
            raise ConflictError
        self.server.version += 1
        written = {"metadata": {"resourceVersion": str(self.server.version)}, **fields}
        self.server.lease = written
        await self.travel()
        if self.fault == "loses replies":
            raise ClusterError("reset")
        return written

    async def travel(self):
        await asyncio.sleep(3600 if self.fault == "hangs" else self.latency)
        if self.fault == "refuses":
            raise ClusterError("refused")


async def pair():
    server = Server()
    first = Replica(server, "first")
    await asyncio.sleep(1)
    second = Replica(server, "second")
    await asyncio.sleep(60)
    assert server.leaders == {"first"}
    return server, first, second


@pytest.mark.parametrize("fault", ["hangs", "refuses"])
@virtual
async def test_a_leader_cut_off_stops_before_the_takeover_and_can_lead_again(fault):
    server, first, second = await pair()
    first.fault = fault
    await asyncio.sleep(10)
    assert server.leaders == set()
    await asyncio.sleep(10)
    assert server.leaders == {"second"}
    assert first.election.healthy()
    first.fault = None
    await asyncio.sleep(60)
    assert (server.leaders, first.disruptions) == ({"second"}, 1)
    second.task.cancel()
    await asyncio.sleep(2.5)
    assert (server.leaders, server.overlaps) == ({"first"}, 0)


@virtual
async def test_a_short_outage_does_not_interrupt_the_leader():
    server, first, second = await pair()
    first.fault = second.fault = "refuses"
    await asyncio.sleep(5)
    assert server.leaders == {"first"}
    first.fault = second.fault = None
    await asyncio.sleep(60)
    assert server.lease["spec"]["holderIdentity"] == "first_0"


@pytest.mark.parametrize("holder", [None, "", "second_0", "gone_0"])
@pytest.mark.parametrize("offset", [0, 1])
@virtual
async def test_a_lease_that_goes_back_in_time_never_gives_two_leaders(holder, offset):
    server, first, second = await pair()
    await asyncio.sleep(offset)
    restored = {"metadata": {"resourceVersion": "1"}, "spec": {"holderIdentity": holder}}
    server.lease = None if holder is None else restored
    await asyncio.sleep(30)
    assert (len(server.leaders), server.overlaps) == (1, 0)
    assert first.disruptions + second.disruptions


@virtual
async def test_liveness_fails_when_the_controllers_will_not_stop():
    _, first, _ = await pair()
    first.stubborn, first.fault = True, "refuses"
    await asyncio.sleep(90)
    assert not first.election.healthy()


@pytest.mark.parametrize("seed", range(10))
@virtual
async def test_random_faults_never_give_two_leaders(seed):
    chance, server = random.Random(seed), Server()
    replicas = [Replica(server, name) for name in "abc"]
    for _ in range(200):
        replica = chance.choice(replicas)
        replica.fault = chance.choice([None, None, "hangs", "refuses", "loses replies"])
        replica.latency = chance.choice([0.01, 0.5, 1.5])
        await asyncio.sleep(chance.uniform(0, 20))
    for replica in replicas:
        replica.fault, replica.latency = None, 0.01
    await asyncio.sleep(30)
    assert (len(server.leaders), server.overlaps) == (1, 0)
    assert server.lease["spec"]["leaseTransitions"] > 5
