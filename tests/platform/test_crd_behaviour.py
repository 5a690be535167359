"""What the CRDs give a kubectl user, and the edits that they refuse."""

import json
from datetime import timedelta

import pytest

from provingfleet.api.diagnosis import Diagnosis
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.instance import VastInstance
from provingfleet.api.kinds import KINDS
from provingfleet.api.ledger import Ledger
from provingfleet.api.machine import VastMachine
from provingfleet.api.proposal import Proposal
from provingfleet.clients.cluster import RefusedError
from tests.support.platform import FLEET_SPEC, manifest, path_of, resource

TARGET = {"name": "a", "uid": "1", "generation": 1}
SPECS = {
    Ledger: {},
    ProvingFleet: FLEET_SPEC,
    VastInstance: {"fleet": "mainnet", "offerId": 7},
    Diagnosis: {"instance": "a"},
    Proposal: {"fleet": "mainnet", "action": "Launch", "why": "short", "offerId": 7},
    VastMachine: {"machineId": 7},
}


async def test_scale_sets_the_target_within_its_bounds(control_plane, cluster):
    fleet = await cluster.create(resource(ProvingFleet, "mainnet", **FLEET_SPEC))
    await cluster.write_status(fleet, fleet.status.but(ready_proofs_per_hour=40))
    scale = ("scale", "-n", cluster.namespace, "provingfleet", "mainnet")
    control_plane.kubectl(*scale, "--replicas=750")
    assert control_plane.kubectl(*scale, "--replicas=2000000", check=False).returncode == 1
    shown = await cluster.request(
        "GET", path_of(cluster.namespace, "provingfleets", "mainnet/scale")
    )
    assert (shown["spec"]["replicas"], shown["status"]["replicas"]) == (750, 40)


async def test_the_category_lists_every_kind_with_its_columns(control_plane, cluster):
    for kind, spec in SPECS.items():
        created = await cluster.create(resource(kind, "a", **spec))
        assert created.status == kind.model_fields["status"].default
    lines = control_plane.kubectl("get", "proving", "-n", cluster.namespace).stdout.splitlines()
    headers = {tuple(line.split()[1:]) for line in lines if line.startswith("NAME")}
    assert headers == {
        tuple(column.name.upper() for column in kind.columns if not column.wide) for kind in KINDS
    }
    assert any(line.split()[1:3] == ["mainnet", "Pending"] for line in lines)


async def test_a_new_fleet_is_not_yet_current_for_kstatus(cluster):
    await cluster.create(resource(ProvingFleet, "a", **FLEET_SPEC))
    stored = await cluster.request("GET", path_of(cluster.namespace, "provingfleets", "a"))
    assert stored["status"]["observedGeneration"] < stored["metadata"]["generation"]


@pytest.mark.parametrize(
    ("kind", "change", "message"),
    [
        (VastInstance, {"state": "Destroyed"}, "spec.reason"),
        (VastInstance, {"offerId": None}, "offerId is immutable"),
        (VastInstance, {"vastId": 1}, "vastId is immutable"),
        (VastInstance, {"fleet": "other"}, "cannot move between fleets"),
        (VastInstance, {"fleet": None}, "spec.fleet is required"),
        (VastInstance, {"holdUntil": "0000-01-01T00:00:00Z"}, "spec.holdUntil"),
        (VastInstance, {"holdUntil": "2027-01-01T00:00:00+99:99"}, "spec.holdUntil"),
        (VastInstance, {"holdUntil": "2027-01-01"}, "spec.holdUntil"),
        (Diagnosis, {"instance": "b"}, "immutable"),
        (Proposal, {"offerId": 8}, "only approved may change"),
        (Proposal, {"target": TARGET}, "only approved may change"),
        (VastMachine, {"machineId": 8}, "immutable"),
    ],
    ids=lambda each: json.dumps(each) if isinstance(each, dict) else "",
)
async def test_an_edit_is_refused(cluster, kind, change, message):
    created = await cluster.create(resource(kind, "a", **SPECS[kind]))
    with pytest.raises(RefusedError) as refusal:
        await cluster.patch(created, {"spec": change})
    assert message in refusal.value.message


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"action": "Destroy", "target": TARGET, "reason": "Override"}, "spec.reason"),
        ({"action": "Destroy", "reason": "Surplus"}, "spec.target"),
        ({"hold": "3h1s"}, "spec.hold"),
        ({"hold": "1d"}, "must be 3h or less"),
        ({"hold": "0.125d1ms"}, "must be 3h or less"),
        ({"expiresAfter": "1d1s"}, "must be from 1s to 24h"),
        ({"expiresAfter": "0d"}, "must be from 1s to 24h"),
    ],
)
async def test_a_proposal_cannot_ask_for_too_much(cluster, change, field):
    document = manifest("Proposal", "a", **SPECS[Proposal] | change)
    with pytest.raises(RefusedError) as refusal:
        await cluster.request("POST", path_of(cluster.namespace, "proposals"), body=document)
    assert field in refusal.value.message


async def test_a_proposal_written_in_days_can_be_approved(cluster):
    document = manifest("Proposal", "a", **SPECS[Proposal], hold="0.125d", expiresAfter="1d")
    await cluster.request("POST", path_of(cluster.namespace, "proposals"), body=document)
    [stored] = await cluster.list(Proposal)
    spec = (await cluster.patch(stored, {"spec": {"approved": True}})).spec
    assert (spec.hold, spec.expires_after) == (timedelta(hours=3), timedelta(hours=24))
