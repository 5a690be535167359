"""Fleets and instances for the command line's tests, and a way to run its commands."""

import asyncio
import json
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import yaml
from typer.testing import CliRunner

from provingfleet.api import heartbeat
from provingfleet.api.base import Metadata
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.instance import InstanceSpec, InstanceStatus, Phase, VastInstance
from provingfleet.clients.clock import SystemClock
from provingfleet.policy.cost import costs
from provingfleet.policy.instance.capacity import with_totals
from provingfleet.policy.instance.labels import Label
from provingfleet.policy.market.rates import MachineStats
from provingfleet.runtime.heartbeat import Heartbeat, lease_in
from provingfleet.sandbox.vast import make_offer

HOSTILE = "[bold red]x[/] \x1b[2J\x1b]0;title\x07\u202eend"
"""What a host might write, and below what may be left of it on a terminal."""
INERT = "[bold red]x[/] end"
CURIO = {"curio": {"dsnSecretRef": {"name": "curio", "key": "dsn"}}}


def fleet(target=90, name="mainnet", **spec):
    usual = {"limits": {"maxDollarsPerHour": 10}, "worker": {"image": "example/worker:1"}}
    spec = {"targetProofsPerHour": target, **usual, **spec}
    return ProvingFleet.model_validate({"metadata": {"name": name}, "spec": spec})


def quote(number, price=0.5, **fields):
    """45 proofs/h, and `price` an hour in all."""
    offer = make_offer(number, gpu_dollars_per_hour=price, storage_dollars_per_gb_month=0, **fields)
    nothing_known = MachineStats([], datetime.now(UTC))
    return costs.quote(offer, 269, nothing_known, costs.expected_stay(fleet().spec))


def ready(of, number, price=0.5, now=None, **status):
    since = (now or datetime.now(UTC)) - timedelta(hours=5)
    name = f"{of.name}-{number}"
    usual = {
        "phase": Phase.READY,
        "vast_id": number,
        "label": str(Label("acme", of.name, name)),
        "machine": quote(900 + number, price),
        "worker_revision": of.spec.worker.revision,
        "ever_ran": True,
        **dict.fromkeys(("sent_at", "rented_at", "started_at", "ready_at"), since),
    }
    return VastInstance(
        metadata=Metadata(name=name, uid=name, generation=1, creation_timestamp=since),
        spec=InstanceSpec(fleet=of.name),
        status=with_totals(InstanceStatus(**usual | status)),
    )


async def store(cluster, obj):
    """As the operator would have left it."""
    return await cluster.write_status(await cluster.create(obj), obj.status)


async def beat(cluster, trouble=None, home=None):
    """One heartbeat, as a leader writes it."""
    said = {heartbeat.VERSION: "9.9", heartbeat.HOME: home or cluster.namespace}
    lease = lease_in(cluster, cluster.namespace)
    beating = Heartbeat(
        lease=lease, clock=SystemClock(), identity="test", annotations=said, trouble=lambda: trouble
    )
    assert await beating.write(trouble) is None


def manifest(directory, of, **metadata):
    path, body = directory / "fleet.yaml", of.to_json()
    body["metadata"] = {"name": of.name, **metadata}
    del body["status"]
    path.write_text(yaml.safe_dump(body))
    return path


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


async def invoke(app, *args, answer="", code=0):
    """In a thread, so that the test's own loop goes on serving. No exception may get out."""
    result = await asyncio.to_thread(
        CliRunner().invoke, app, list(map(str, args)), answer, catch_exceptions=False, color=True
    )
    assert result.exit_code == code, result.output
    return Ran(result.exit_code, result.stdout, result.stderr)
