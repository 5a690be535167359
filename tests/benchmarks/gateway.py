"""The gateway's CPU time, delay, memory and use of its backends, with requests of 51 MB.

    python -m tests.benchmarks.gateway [CALLS [HELD]]

The gateway is a process of its own. It finds 100 rentals in a real API server, and reaches each
through an SSH connection to a real sshd on loopback. This process is Curio and the 100 daemons.
The spool takes 11 GB of the temporary directory. Linux only.
"""

import asyncio
import contextlib
import functools
import itertools
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from provingfleet.clients.cuzk import proving_pb2 as pb
from provingfleet.clients.cuzk.call import Message, call
from provingfleet.clients.cuzk.routes import DirectRoute
from provingfleet.clients.kubernetes import connect
from provingfleet.clients.ssh import public_key
from provingfleet.runtime.ssh_key import ensure_gateway_key
from provingfleet.sandbox.control_plane import ControlPlane
from provingfleet.sandbox.cuzk.requests import curio_request
from provingfleet.sandbox.processes import LOOPBACK
from tests.support.gateway_process import GatewayProcess, add_fleet, add_rental
from tests.support.gateway_server import warm_daemon
from tests.support.sshd import Sshd, scratch_directory
from tests.support.waiting import eventually

SIZE, RATE, BACKENDS, FEW, WINDOW = 51_000_000, 2000, 100, 4, 45
SECTORS = itertools.count(1_000_000)


def cpu_seconds(gateway):
    fields = Path(f"/proc/{gateway.child.pid}/stat").read_text().split()
    return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


def named(sector):
    """The fields that differ between requests. They are of one length for every sector."""
    fields = pb.SubmitProofRequest(request_id=f"porep-1000-{sector}", sector_number=sector)
    return fields.SerializeToString()


@functools.cache
def template():
    """A serialized `ProveRequest`, but for its last fields."""
    request = curio_request(0, size=SIZE)
    request.ClearField("request_id")
    whole = pb.ProveRequest(submit=request)
    whole.submit.MergeFromString(named(next(SECTORS)))
    framing = whole.ByteSize() - whole.submit.ByteSize()
    return whole.SerializeToString()[:framing] + request.SerializeToString()


async def prove(address):
    """The seconds of one call. With grpcio's client, 200 of them would take 20 GB here."""
    head, tail, began = template(), named(next(SECTORS)), time.monotonic()

    async def pieces():
        for offset in range(0, len(head), 2**19):
            yield head[offset : offset + 2**19]
        yield tail

    async with DirectRoute(address).open() as (reader, writer):
        reply = await call(reader, writer, "Prove", Message(len(head) + len(tail), pieces()))
    assert pb.ProveResponse.FromString(reply).result.proof
    return time.monotonic() - began


async def paced(addresses):
    async def in_turn(index, address):
        await asyncio.sleep(index * 3600 / RATE)
        return await prove(address)

    return await asyncio.gather(*itertools.starmap(in_turn, enumerate(addresses)))


def p95(values):
    return statistics.quantiles(values, n=20, method="inclusive")[-1]


async def steady(gateway, daemons, count):
    direct = await paced(f"{LOOPBACK}:{each.port}" for each in daemons[: max(count // 2, 2)])
    before, began = cpu_seconds(gateway), time.monotonic()
    through = await paced([gateway.address] * count)
    used, took = cpu_seconds(gateway) - before, time.monotonic() - began
    print(
        f"{count} proofs at {count / took * 3600:,.0f} an hour on {len(daemons)} backends:"
        f" {used / took:.2f} cores, {used / count:.2f} CPU-seconds each"
    )
    print(
        f"p95 of a call: {p95(direct):.2f} s direct, {p95(through):.2f} s through the gateway;"
        f" {p95(through) - p95(direct):.2f} s added"
    )


async def flood(gateway, daemons, held):
    async def keep_calling():
        while True:
            await prove(gateway.address)

    for daemon in daemons:
        daemon.proofs_per_hour = RATE / len(daemons)
    began, busy, watched, full_at, most = time.monotonic(), 0, 0, None, 0
    async with asyncio.TaskGroup() as group:
        callers = [group.create_task(keep_calling()) for _ in range(held + 5 * len(daemons))]
        while not full_at or time.monotonic() < full_at + WINDOW:
            last = time.monotonic()
            await asyncio.sleep(0.25)
            working = sum(each.busy for each in daemons) / len(daemons)
            waiting = (await gateway.report()).work["PoRep"].held
            most = max(most, waiting)
            if waiting:
                step = time.monotonic() - last
                busy, watched = busy + step * working, watched + step
            if waiting >= held and not full_at:
                full_at = time.monotonic()
        for caller in callers:
            caller.cancel()
    print(
        f"{len(callers)} calls at once: {held} held after {full_at - began:.0f} s, {most} at most;"
        f" peak memory {gateway.megabytes('VmHWM'):.0f} MB"
    )
    print(
        f"{len(daemons)} backends were {busy / watched:.1%} busy in {watched:.0f} s with calls held"
    )


async def main(calls=40, held=200):
    async with contextlib.AsyncExitStack() as stack:
        enter, enter_async = stack.enter_context, stack.enter_async_context
        directory = Path(enter(tempfile.TemporaryDirectory()))
        plane = enter(ControlPlane(directory))
        cluster = await enter_async(connect("default", plane.kubeconfig))
        key = await ensure_gateway_key(cluster, "default")
        sshd = enter(Sshd(enter(scratch_directory()), public_key(key)))
        daemons = [await enter_async(warm_daemon(proofs_per_hour=3600)) for _ in range(BACKENDS)]
        await add_fleet(cluster)
        rentals = [await add_rental(cluster, sshd, each.port) for each in daemons]
        gateway = enter(GatewayProcess(directory, plane.kubeconfig, "default"))
        await gateway.listens()

        async def live(count):
            return sum(each.live for each in (await gateway.report()).backends) == count

        began = time.monotonic()
        await eventually(lambda: live(BACKENDS), timeout=300, interval=0.5)
        print(
            f"{BACKENDS} backends live after {time.monotonic() - began:.0f} s;"
            f" {gateway.megabytes('VmHWM'):.0f} MB"
        )
        await steady(gateway, daemons, calls)
        for rental in rentals[FEW:]:
            await cluster.delete(rental)
        await eventually(lambda: live(FEW), interval=0.5)
        await flood(gateway, daemons[:FEW], held)


if __name__ == "__main__":
    asyncio.run(main(*map(int, sys.argv[1:])))
