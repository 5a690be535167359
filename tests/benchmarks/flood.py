"""The operator's process under a flood of Diagnoses, on a real API server.

It holds four rentals. All the Diagnoses are sent at once, spread over those rentals, and the target
is then lowered by one machine. The same removal is timed first with no flood.
Usage: flood.py [DIAGNOSES]
"""

import argparse
import asyncio
import json
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from provingfleet.api.base import Metadata
from provingfleet.api.diagnosis import Diagnosis, DiagnosisSpec
from provingfleet.clients.kubernetes import connect
from provingfleet.sandbox.control_plane import ControlPlane
from tests.benchmarks.scale import cpu_seconds, peak_megabytes
from tests.support.system import Site, until
from tests.support.waiting import eventually

MACHINES = 5


async def lease(site):
    listed = await site.kubectl("get", "leases", "-A", "-o", "json")
    items = json.loads(listed.stdout)["items"]
    return next(each["spec"] for each in items if each["metadata"]["name"] == "provingfleet")


async def removal(site, machines):
    """Seconds from lowering the target to the destroy at vast.ai. It takes a Diagnosis."""
    began = time.monotonic()
    await site.scale(machines)
    await until(lambda: len(site.vast.rentals) == machines, "a rental to be destroyed")
    return time.monotonic() - began


async def send(site, names, count):
    async with connect(site.namespace, site.plane.kubeconfig, timeout=600) as cluster:
        asked = (
            Diagnosis(
                metadata=Metadata(name=f"flood-{number}"),
                spec=DiagnosisSpec(instance=names[number % len(names)]),
            )
            for number in range(count)
        )
        await asyncio.gather(*map(cluster.create, asked))


async def measure(plane, count):
    async with Site(plane, "proving") as site:
        operator = site.start_operator()
        await operator.ready()
        await site.hold(MACHINES, scaling={"scaleDownAfter": "1s"})
        print(f"a removal with no flood  {await removal(site, MACHINES - 1):.1f} s", flush=True)
        names = [each.name for each in await site.holds(MACHINES - 1)]
        before, cpu, began = await lease(site), cpu_seconds(operator.pid), time.monotonic()

        sending = asyncio.create_task(send(site, names, count))

        async def half_sent():
            return await site.cluster.get(Diagnosis, f"flood-{count // 2}")

        await until(half_sent, "half of the flood")
        print(f"a removal in the flood   {await removal(site, MACHINES - 2):.1f} s", flush=True)
        await sending
        print(f"{count} were stored within {time.monotonic() - began:.0f} s", flush=True)

        async def answered():
            found = [each.status for each in await site.cluster.list(Diagnosis)]
            return all(each.verdict for each in found) and found

        found = await eventually(answered, "every answer", timeout=900, interval=5)
        print(f"all were answered within {time.monotonic() - began:.0f} s")
        print(f"answers                  {dict(Counter(each.cause for each in found))}")
        after = await lease(site)
        transitions = after["leaseTransitions"] - before["leaseTransitions"]
        print(f"Lease transitions        {transitions}")
        print(f"operator's CPU           {cpu_seconds(operator.pid) - cpu:.0f} s")
        print(f"operator's peak memory   {peak_megabytes(operator.pid):.0f} MB")
        site.check()
        return transitions or after["holderIdentity"] != before["holderIdentity"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("diagnoses", nargs="?", type=int, default=2000)
    count = parser.parse_args().diagnoses
    with tempfile.TemporaryDirectory() as directory, ControlPlane(Path(directory)) as plane:
        lost = asyncio.run(measure(plane, count))
    sys.exit("the operator lost its Lease" if lost else 0)


if __name__ == "__main__":
    main()
