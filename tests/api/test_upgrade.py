"""What the first release stored opens whole, and an upgrade replaces no running machine."""

import asyncio
from datetime import datetime, timedelta
from itertools import count
from pathlib import Path

import yaml

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.instance import VastInstance
from provingfleet.api.kinds import KINDS
from provingfleet.api.ledger import Ledger
from provingfleet.api.machine import VastMachine
from provingfleet.api.proposal import Proposal
from provingfleet.sandbox.workers import Fault
from tests.support.platform import path_of
from tests.support.rig import scenario

STORED = yaml.load((Path(__file__).parent / "released/objects.yaml").read_text(), yaml.CSafeLoader)
MODELS = {kind.kind: kind for kind in KINDS}
OBJECTS = [MODELS[each["kind"]].model_validate(each) for each in STORED["objects"]]
POLL = {"poll": timedelta(minutes=1)}
TROUBLED = ("bad-canary", "failing", "cut-off")


def lost(old, new, path=""):
    """The paths of the values of `old` that `new` does not have."""
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        old, new = dict(enumerate(old)), dict(enumerate(new))
    if isinstance(old, dict) and isinstance(new, dict):
        return [each for key in old for each in lost(old[key], new.get(key), f"{path}.{key}")]
    return [] if old == new else [path]


def test_every_object_opens_whole():
    assert {type(each) for each in OBJECTS} == set(KINDS) - {Ledger}  # The operator makes that.
    for stored, opened in zip(STORED["objects"], OBJECTS, strict=True):
        assert lost(stored, opened.to_json(), opened.name) == []


async def test_todays_crds_take_every_object_and_prune_nothing(cluster):
    for stored in STORED["objects"]:
        model, name = MODELS[stored["kind"]], stored["metadata"]["name"]
        body = stored | {"metadata": {"name": name}}
        # A released instance was made with a fleet, and lost it once it had a status.
        first = {"fleet": "mainnet", **stored["spec"]} if model is VastInstance else stored["spec"]
        path = path_of(cluster.namespace, model.plural)
        made = await cluster.request("POST", path, body=body | {"spec": first})
        path = path_of(cluster.namespace, model.plural, name)
        made = await cluster.request(
            "PUT", f"{path}/status", body=made | {"status": body["status"]}
        )
        shown = await cluster.request("PUT", path, body=made | {"spec": stored["spec"]})
        assert lost(body, shown, name) == []
        assert lost(body, (await cluster.get(model, name)).to_json(), name) == []


async def wait_until(scene, time):
    await asyncio.sleep((datetime.fromisoformat(time) - scene.now()).total_seconds())


async def relive(scene, stored):
    """One rental's life up to the upgrade, with no operator."""
    rentals, vast_id = scene.vast._rentals, stored["id"]
    await wait_until(scene, stored["createdAt"])
    if stored.get("foreign"):
        rentals._ids = count(vast_id)
        scene.vast.add_foreign_rental(stored["label"])
        return
    offer = next(each for each in scene.world.market.listed if each.id == stored["offerId"])
    rentals._ids = count(vast_id)
    rental = rentals.create(
        offer,
        label=stored.get("label"),
        image=stored["image"],
        disk_gb=stored["diskGb"],
        onstart=stored["onstart"],
    )
    for key in stored["sshKeys"]:
        rentals.keys.attach(rental, key)
    await scene.until(lambda: rental.up)
    worker = scene.workers._containers[vast_id].worker
    worker.configure([tuple(each) for each in stored["config"]], stored["configDigest"])
    if stored.get("stopped"):
        await scene.until(lambda: vast_id in scene.world.proving, step=60)
        rentals.stop(rental)
    if "cutOffAt" in stored:
        await wait_until(scene, stored["cutOffAt"])
        scene.workers.inject(vast_id, Fault.CLUSTER_UNREACHABLE)


async def upgrade(scene):
    """Bring the world and the cluster to the stored moment, and start today's operator."""
    await scene.stop()
    await asyncio.gather(*(relive(scene, each) for each in STORED["rentals"]))
    await wait_until(scene, STORED["storedAt"])
    scene.vast._rentals._ids = count(8_000_000)
    scene.cluster._version = 1_000_000  # New objects must not get a stored one's uid.
    scene.cluster.secrets |= STORED["secrets"]
    for each in OBJECTS:
        scene.cluster._write("create", None, each)
    scene.start()


def of(scene, fleet):
    return [each for each in scene.stored.of(VastInstance, fleet) if not each.finished]


@scenario(options=POLL)
async def test_healthy_machines_are_taken_over_with_no_launch_removal_or_drift(scene):
    def healthy(obj):
        return isinstance(obj, VastInstance) and obj.spec.fleet not in TROUBLED

    before = {each.name: each for each in OBJECTS if healthy(each)}
    written = []
    scene.cluster.subscribe(lambda _, obj: healthy(obj) and written.append(obj))
    await upgrade(scene)
    workers = [
        scene.workers._containers[each.vast_id].worker
        for each in before.values()
        if each.status.ready_at
    ]
    histories = [list(each.history) for each in workers]
    await scene.run("3h")

    for each in written:
        old = before[each.name]
        assert (each.spec, each.status.grant) == (old.spec, old.status.grant)
        assert (each.status.drift, each.status.failure) == (None, None)
        assert each.status.phase == old.status.phase or old.status.phase == "Fetching"
    ids = {each.vast_id for each in before.values()}
    assert [each for each in scene.vast.journal if each.vast_id in ids] == []
    assert [each.history for each in workers] == histories
    assert sorted((s.ownership, s.phase) for s in (scene.instance(n).status for n in before)) == [
        ("Foreign", "Ready"),
        *[("Managed", "Ready")] * 3,
        ("Managed", "Stopped"),
        ("Orphaned", "Ready"),
        ("Released", "Ready"),
    ]
    for name in ("mainnet", "calibnet"):
        assert scene.stored.get(ProvingFleet, name).status.holds("AtCapacity")
    scene.auditor.all_mirrored()


@scenario(options=POLL)
async def test_troubled_fleets_go_on_from_where_they_were(scene):
    await upgrade(scene)
    await scene.run("10m")
    assert scene.calls("create", "stop", "destroy") == []
    assert scene.stored.get(ProvingFleet, "failing").status.holds("FailingAlike")
    drifted = scene.stored.get(ProvingFleet, "bad-canary").status.condition("Drifted")
    assert drifted.reason == "CanaryFailed"
    (cut_off,) = (each for each in OBJECTS if getattr(each.status, "drift", None) == "CutOff")
    assert scene.stored.get(ProvingFleet, "cut-off").status.circuit_breaker.domain == "Cluster"
    for old in OBJECTS:
        new = scene.stored.get(type(old), old.name)
        if isinstance(old, VastMachine):
            # A ban from while machines failed alike may be cut short.
            for now, was in zip(new.status.failures, old.status.failures, strict=True):
                assert (now.vast_id, now.cause, now.at) == (was.vast_id, was.cause, was.at)
                assert now.until <= was.until
        elif isinstance(old, Proposal):
            assert new.status.outcome == old.status.outcome

    await scene.until(lambda: cut_off.vast_id not in scene.vast.rentals, "3h", step=60)
    assert [each.status.phase for each in of(scene, "cut-off")] == ["Ready"]
