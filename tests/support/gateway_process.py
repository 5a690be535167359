"""`provingfleet gateway` as a real process, and the objects that lead it to a rental.

All rentals here share one loopback, so their daemons cannot all have cuzk's port. Run as a module,
this is the gateway with one change: a rental's daemon is at the port that is the rental's id.
"""

import asyncio
import json
import os
import sys
from pathlib import Path

import aiohttp

from provingfleet.api.gateway import GatewayReport
from provingfleet.api.instance import InstanceStatus
from provingfleet.sandbox.processes import LOOPBACK, Child, free_port, listening
from tests.support.fleets import make_fleet, make_instance


class GatewayProcess:
    def __init__(self, directory, kubeconfig, namespace, **settings):
        self.port, self.http_port = free_port(), free_port()
        self.address = f"{LOOPBACK}:{self.port}"
        self.url = f"http://{LOOPBACK}:{self.http_port}"
        self.log = directory / f"gateway-{self.port}.log"
        given = {"port": self.port, "http_port": self.http_port, "spool_dir": directory / "spool"}
        env = {
            f"PROVINGFLEET_GATEWAY_{name.upper()}": (
                json.dumps(value) if isinstance(value, list | dict) else str(value)
            )
            for name, value in (given | settings).items()
        }
        env["KUBECONFIG"], env["PROVINGFLEET_NAMESPACE"] = str(kubeconfig), namespace
        env["PROVINGFLEET_BIND_ADDRESS"] = LOOPBACK
        command = [sys.executable, "-m", __name__, "gateway"]
        self.child = Child(command, self.log, env={**os.environ, **env})

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.child.kill()

    async def listens(self, port=None):
        await asyncio.to_thread(self.child.wait_until, lambda: listening(port or self.port))

    async def get(self, path):
        async with aiohttp.request("GET", self.url + path) as reply:
            return reply.status, await reply.text()

    def megabytes(self, field):
        """Its memory on Linux: `VmRSS` now, or `VmHWM` at the peak."""
        status = Path(f"/proc/{self.child.pid}/status").read_text()
        return int(status.split(f"{field}:")[1].split()[0]) * 1024 / 1e6

    async def report(self):
        return GatewayReport.model_validate_json((await self.get("/report"))[1])


async def add_fleet(cluster, **worker):
    return await cluster.create(make_fleet(worker={"mode": "Cuzk", **worker}))


async def add_rental(cluster, sshd, cuzk_port):
    """What the operator writes of a rental whose worker runs."""
    status = {
        "phase": "Ready",
        "vastId": cuzk_port,
        "hostKey": sshd.host_key,
        "cuzk": {"proofs": ["PoRep"], "ssh": [{"host": LOOPBACK, "port": sshd.endpoint.port}]},
    }
    instance = await cluster.create(make_instance(f"rental-{cuzk_port}"))
    return await cluster.write_status(instance, InstanceStatus.model_validate(status))


if __name__ == "__main__":
    from provingfleet.cli.main import app
    from provingfleet.clients.cuzk import client, routes
    from provingfleet.runtime.gateway import process

    def connect(backend, key):
        if not backend.ssh:
            return client.connect(backend, key)
        return client.GrpcCuzk(routes.SshRoute(backend.ssh, key, backend.vast_id))

    process.connect = connect
    app()
