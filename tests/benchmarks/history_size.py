"""What a year of a 50-machine fleet's history takes in a real etcd."""

import asyncio
import base64
import tempfile
from collections import Counter
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import httpx

from provingfleet.api.history import RecordKind
from provingfleet.clients.history import read_history
from provingfleet.clients.kubernetes import connect
from provingfleet.controllers.history.pages import Pages
from provingfleet.policy.history.record import digest
from provingfleet.sandbox.control_plane import ControlPlane
from provingfleet.sandbox.virtual_time import run_virtual
from provingfleet.sandbox.workers import Fault
from tests.support.fleets import CURIO
from tests.support.rig import Scene

MACHINES, DAYS = 50, 14
FIRST = datetime(2027, 1, 4, 12, tzinfo=UTC)


async def one_rental():
    """The records of a rental that proves, loses its GPU, is rebooted in vain and is replaced."""
    async with Scene(options={"poll": timedelta(minutes=2)}) as scene:
        [one] = await scene.working(45, demand=CURIO)
        scene.curio.post(1000)
        await scene.run("3h")
        scene.workers.inject(one.vast_id, Fault.GPU_LOST)
        await scene.until(lambda: scene.instance(one.name).finished, step=60)
        await scene.run("1m")
        return [r for r in await read_history(scene.cluster, date.min) if r.vast_id == one.vast_id]


def stored_bytes(plane, namespace):
    """The pages' keys and values, and the part of etcd's database that is in use."""
    prefix = f"/registry/provingfleet.io/historypages/{namespace}"
    span = {"key": f"{prefix}/", "range_end": f"{prefix}0"}
    body = {name: base64.b64encode(text.encode()).decode() for name, text in span.items()}
    with httpx.Client(base_url=plane._etcd_url, trust_env=False, timeout=60) as etcd:
        found = etcd.post("/v3/kv/range", json=body).json().get("kvs", [])
        in_use = int(etcd.post("/v3/maintenance/status", json={}).json()["dbSizeInUse"])
    return sum(len(base64.b64decode(e[part])) for e in found for part in ("key", "value")), in_use


async def measure(plane, life, lasts_days):
    namespace = f"lasts-{lasts_days}"
    plane.create_namespace(namespace)
    [proofs] = [each for each in life if each.kind == RecordKind.PROOFS]
    _, before = stored_bytes(plane, namespace)
    written = 0
    async with connect(namespace, plane.kubeconfig) as cluster:
        pages = Pages(cluster)
        for day in range(DAYS):
            at, records = FIRST + timedelta(days=day), []
            for machine in range(MACHINES):
                replaced = (day + machine) % lasts_days == 0
                for each in (proofs, *(life if replaced else ())):
                    records.append(each.but(key=digest(day, len(records)), at=at))
            written += len(records)
            while records:
                records = records[(await pages.add(at.date(), records))[1] :]
    await asyncio.sleep(2)  # etcd commits in batches.
    values, after = stored_bytes(plane, namespace)
    year = 365 / DAYS
    print(
        f"replaced every {lasts_days} days: {written * year:,.0f} records a year,"
        f" {values * year / 1e6:.1f} MB of objects, {(after - before) * year / 1e6:.1f} MB in use"
    )


def main():
    life = run_virtual(one_rental())
    print("one rental:", dict(Counter(each.kind for each in life)))
    with tempfile.TemporaryDirectory() as folder, ControlPlane(Path(folder)) as plane:
        for lasts_days in (7, 1):
            asyncio.run(measure(plane, life, lasts_days))


if __name__ == "__main__":
    main()
