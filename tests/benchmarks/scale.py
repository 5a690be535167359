"""The operator's process at 100 and 1,000 rentals, on a real API server, PostgreSQL and SSH.

The rentals are adopted by one operator. A second, with the production poll and pacing, then takes
over and is measured.
Usage: scale.py [--settled SECONDS] [RENTALS...]
"""

import argparse
import asyncio
import os
import re
import statistics
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.instance import VastInstance
from provingfleet.clients.cluster import ConflictError, RefusedError
from provingfleet.sandbox.control_plane import ControlPlane
from provingfleet.sandbox.postgres import Postgres
from provingfleet.sandbox.stack import Stack, brisk_world
from provingfleet.sandbox.vast import make_offer
from tests.support.fleets import CURIO, make_fleet, make_instance, plain_market
from tests.support.waiting import eventually

RATE, POLL = 45, 30
LIMITS = {"maxInstances": 2000, "maxDollarsPerHour": 5000}
REVIEWS, APPLIES = 1000, 30


def percentile(values, share):
    return statistics.quantiles(values, n=100, method="inclusive")[share - 1]


def spread(values, high, unit):
    return f"p50 {percentile(values, 50):.3g} {unit}, p{high} {percentile(values, high):.3g} {unit}"


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_megabytes(pid):
    return (
        int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 / 1e6
    )


async def writes(stack):
    """By resource, of our kinds and of Events, as the API server counts them."""
    text = (await asyncio.to_thread(stack.plane.kubectl, "get", "--raw", "/metrics")).stdout
    counts = Counter()
    for line in text.splitlines():
        if (
            line.startswith("apiserver_request_total{")
            and 'dry_run=""' in line
            and re.search(r'group="provingfleet.io"|resource="events"', line)
            and re.search(r'verb="(POST|PUT|PATCH|DELETE|APPLY)"', line)
        ):
            counts[re.search(r',resource="(\w+)"', line)[1]] += int(float(line.split()[-1]))
    return counts


async def adopt(stack, size):
    for number in range(size):
        label = f"provingfleet/proving/mainnet/mainnet-{number}"
        vast_id = stack.world.vast.add_foreign_rental(label, offer=make_offer(10_000 + number))
        stack.world.vast.rentals[vast_id].image = "example/curio-cuzk:1"
    await stack.cluster.create(make_fleet(RATE * size, limits=LIMITS, demand=CURIO))
    first = stack.start_operator()

    async def ready():
        return (await stack.cluster.get(ProvingFleet, "mainnet")).status.ready_instances == size

    await eventually(ready, "every rental to be Ready", timeout=1800, interval=2)
    assert len(stack.world.vast.all_rentals) == size, "it rented while it adopted"
    peak = peak_megabytes(first.pid)
    first.stop()
    return peak


async def admission(stack):
    """Dry runs through the API server, which the webhook refuses after running the rules."""
    instance = await stack.cluster.get(VastInstance, "mainnet-0")
    destroy = {"spec": {"state": "Destroyed", "reason": "Surplus"}}
    seconds = []
    for number in range(REVIEWS):
        began = time.perf_counter()
        try:
            if number % 2:
                await stack.cluster.create(make_instance("more"), dry_run=True)
            else:
                await stack.cluster.patch(instance, destroy, dry_run=True)
        except RefusedError as error:
            assert error.code in (409, 428), error.message
        else:
            raise AssertionError("the webhook let it through")
        seconds.append(time.perf_counter() - began)
        await asyncio.sleep(0.02)
    return seconds


async def webhook_shares(operator):
    """By bound in ms, the share of reviews that the webhook itself answered within it."""
    pattern = r'provingfleet_admission_seconds_bucket\{le="(.+)"\} (.+)'
    counts = dict(re.findall(pattern, await operator.get("/metrics")))
    return {ms: float(counts[str(ms / 1000)]) / float(counts["+Inf"]) for ms in (25, 50)}


async def reaction(stack):
    """From sending a raised target to the first call that it causes: a search or a create."""
    vast, seconds, called = stack.world.vast, [], asyncio.Event()
    handle, size = vast.handle, len(vast.all_rentals)

    async def listen(request):
        if "bundles" in request.target or "/asks/" in request.target:
            called.set()
        return await handle(request)

    vast.handle = listen
    for more in range(1, APPLIES + 1):
        began = None
        while began is None:
            fleet = await stack.cluster.get(ProvingFleet, "mainnet")
            called.clear()
            with suppress(ConflictError):
                sent = time.perf_counter()
                target = {"targetProofsPerHour": RATE * (size + more)}
                await stack.cluster.patch(fleet, {"spec": target})
                began = sent
        await asyncio.wait_for(called.wait(), 120)
        seconds.append(time.perf_counter() - began)
        await eventually(lambda count=size + more: len(vast.all_rentals) == count, timeout=120)
        await asyncio.sleep(5 + more % 7 / 7)  # Past the gap between creates, at no fixed phase.
    vast.handle = handle
    return seconds


async def take_over(stack, size, **environment):
    began, listed = time.monotonic(), stack.world.vast.calls["list"]
    operator = stack.start_operator(**environment)
    await operator.ready()
    seconds = time.monotonic() - began
    await eventually(lambda: stack.world.vast.calls["list"] > listed + size / 25, timeout=300)
    await asyncio.sleep(30 + size / 20)  # A new process visits every worker once.
    return operator, seconds


async def measure(plane, postgres, size, settled):
    world = brisk_world(plain_market(2 * APPLIES), startup=0.5)
    async with Stack(plane, world, postgres=postgres, poll=f"{POLL}s") as stack:
        began = time.monotonic()
        adopting_peak = await adopt(stack, size)
        print(f"{size} rentals: adopted and Ready in {time.monotonic() - began:.0f} s", flush=True)
        operator, seconds = await take_over(stack, size, VAST_PACING_SCALE="1")
        print(f"  restart to ready          {seconds:.1f} s", flush=True)
        pages = -(-size // 25)

        before = cpu_seconds(operator.pid), await writes(stack), world.vast.calls.copy()
        await asyncio.sleep(settled)
        cpu = (cpu_seconds(operator.pid) - before[0]) / settled
        print(f"  settled CPU               {cpu:.1%} of a core, over {settled} s")
        written = await writes(stack) - before[1]
        print(f"  settled writes            {written.total()} {dict(written)}")
        calls = dict(world.vast.calls - before[2])
        print(f"  settled calls to vast.ai  {calls}, at {pages} pages a listing", flush=True)

        ms = [each * 1000 for each in await admission(stack)]
        print(f"  admission                 {spread(ms, 99, 'ms')}")
        for bound, share in (await webhook_shares(operator)).items():
            print(f"    in the webhook alone    {share:.1%} within {bound} ms")
        waits = await reaction(stack)
        print(f"  apply to first call       {spread(waits, 95, 's')}")
        peak = max(adopting_peak, peak_megabytes(operator.pid))
        print(f"  peak memory               {peak:.0f} MB, of either process", flush=True)
    goals = {
        "apply to first call, p95 under 0.4 s": percentile(waits, 95) < 0.4,
        "admission, p99 under 50 ms": percentile(ms, 99) < 50,
        "peak memory under 260 MB": peak < 260,
        "under 10% of a core when settled": cpu < 0.1,
        "no writes when settled": not written,
        "one call a page in each poll": calls["list"] <= pages * (settled / POLL + 2),
    }
    return [f"missed at {size} rentals: {goal}" for goal, met in goals.items() if not met]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=[100, 1000])
    parser.add_argument("--settled", type=int, default=600)
    options = parser.parse_args()
    missed = []
    for size in options.sizes:
        with (
            tempfile.TemporaryDirectory() as directory,
            ControlPlane(Path(directory)) as plane,
            Postgres(Path(directory)) as postgres,
        ):
            missed += asyncio.run(measure(plane, postgres, size, options.settled))
    print(*missed, sep="\n")


if __name__ == "__main__":
    main()
