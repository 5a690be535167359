"""The gateway's CPU time, delay, memory and use of its backends, with requests of 51 MB.

    python -m tests.benchmarks.gateway [CALLS [HELD]]

The gateway is a process of its own. It finds 100 rentals in a real API server, and reaches each
through an SSH connection to a real sshd on loopback. This process is Curio and the 100 daemons.
The spool takes 11 GB of the temporary directory. Linux only.
"""

import asyncio
import contextlib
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
from provingfleet.sandbox.cuzk.requests import curio_request, open_channel, prove
from provingfleet.sandbox.processes import LOOPBACK
from tests.support.gateway_process import GatewayProcess, add_fleet, add_rental
from tests.support.gateway_server import warm_daemon
from tests.support.sshd import Sshd, scratch_directory
from tests.support.waiting import eventually

SIZE, RATE, BACKENDS, FEW, WINDOW = 51_000_000, 2000, 100, 4, 45
SECTORS = itertools.count(1)


def cpu_seconds(gateway):
    fields = Path(f"/proc/{gateway.child.pid}/stat").read_text().split()
    return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


def peak_megabytes(gateway):
    status = Path(f"/proc/{gateway.child.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


async def paced(address, count):
    """The seconds of each of `count` calls, made at `RATE` on one connection."""

    async def timed(channel, delay):
        await asyncio.sleep(delay)
        request, began = curio_request(next(SECTORS), size=SIZE), time.monotonic()
        answer = await prove(channel, request)
        assert answer.status == answer.COMPLETED
        return time.monotonic() - began

    async with open_channel(address) as channel:
        return await asyncio.gather(*(timed(channel, n * 3600 / RATE) for n in range(count)))


def p95(values):
    return statistics.quantiles(values, n=20, method="inclusive")[-1]


async def steady(gateway, daemons, count):
    direct = await paced(f"{LOOPBACK}:{daemons[0].port}", max(count // 2, 2))
    before, began = cpu_seconds(gateway), time.monotonic()
    through = await paced(gateway.address, count)
    used, took = cpu_seconds(gateway) - before, time.monotonic() - began
    print(
        f"{count} proofs at {count / took * 3600:,.0f} an hour on {len(daemons)} backends:"
        f" {used / took:.2f} cores, {used / count:.2f} CPU-seconds each"
    )
    print(
        f"p95 of a call: {p95(direct):.2f} s direct, {p95(through):.2f} s through the gateway;"
        f" {p95(through) - p95(direct):.2f} s added"
    )


async def keep_calling(address, template):
    """grpcio would keep a copy of each request. These share one, and each has a connection."""
    while True:
        sector = next(SECTORS)
        # The tail is of one length for every sector, so the template's framing stays right.
        tail = named(sector)

        async def pieces(tail=tail):
            for offset in range(0, len(template), 2**19):
                yield bytes(template[offset : offset + 2**19])
            yield tail

        async with DirectRoute(address).open() as (reader, writer):
            reply = await call(
                reader, writer, "Prove", Message(len(template) + len(tail), pieces())
            )
        assert pb.ProveResponse.FromString(reply).result.proof


def named(sector):
    number = 1_000_000 + sector
    fields = pb.SubmitProofRequest(request_id=f"porep-1000-{number}", sector_number=number)
    return fields.SerializeToString()


async def flood(gateway, daemons, held):
    request = curio_request(0, size=SIZE)
    request.ClearField("request_id")
    framed = pb.ProveRequest(submit=request)
    framed.submit.MergeFromString(named(0))
    framing = framed.ByteSize() - framed.submit.ByteSize()
    template = memoryview(framed.SerializeToString()[:framing] + request.SerializeToString())
    del request, framed

    for daemon in daemons:
        daemon.proofs_per_hour = RATE / len(daemons)
    began, busy, watched, full_at, most = time.monotonic(), 0, 0, None, 0
    async with asyncio.TaskGroup() as group:
        callers = [
            group.create_task(keep_calling(gateway.address, template))
            for _ in range(held + 5 * len(daemons))
        ]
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
        f" peak memory {peak_megabytes(gateway):.0f} MB"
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
            f" {peak_megabytes(gateway):.0f} MB"
        )
        await steady(gateway, daemons, calls)
        for rental in rentals[FEW:]:
            await cluster.delete(rental)
        await eventually(lambda: live(FEW), interval=0.5)
        await flood(gateway, daemons[:FEW], held)


if __name__ == "__main__":
    asyncio.run(main(*map(int, sys.argv[1:])))
