"""The API server and `load_fleet` refuse the same manifests, and read the others alike."""

import json
import typing
from functools import reduce

import pytest
import yaml

from provingfleet.api.base import Model
from provingfleet.api.crds import RULES, schema
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.manifest import TWINS, ManifestError, load_fleet
from provingfleet.api.units import DURATION_PATTERN
from provingfleet.clients.cluster import RefusedError
from tests.support.platform import fleet_manifest, path_of

SECRET = {"name": "curio", "key": "dsn"}
CUZK = {"worker.mode": "Cuzk"}
TUNNEL = {
    "host": "jump.example",
    "user": "tunnel",
    "keySecretRef": SECRET,
    "hostKey": "ssh-ed25519 AAAA",
    "forwards": [{"localPort": 5433, "host": "db", "port": 5433}],
}
BAD = [
    ({"worker.mode": "cuzk"}, "spec.worker.mode"),
    ({"worker.proofs": ["Snap"]}, "spec.worker.proofs"),
    ({"worker.proofs": [], **CUZK}, "spec.worker.proofs"),
    ({"worker.proofs": ["WindowPoSt"], **CUZK}, "spec.worker.proofs[0]"),
    ({"worker.tunnel": TUNNEL, **CUZK}, "spec.worker.tunnel"),
    ({"worker.layers": ["seal"], **CUZK}, "spec.worker.layers"),
    ({"worker.envFrom": [{"secretRef": {"name": "curio"}}], **CUZK}, "spec.worker.envFrom"),
    (
        {"worker.env": [{"name": "A", "valueFrom": {"secretKeyRef": SECRET}}], **CUZK},
        "spec.worker.env",
    ),
    ({"targetProofsPerHour": -1}, "spec.targetProofsPerHour"),
    ({"targetProofsPerHour": 2.5}, "spec.targetProofsPerHour"),
    ({"targetProofsPerHour": "500"}, "spec.targetProofsPerHour"),
    ({"targetProofsPerHour": None}, "spec.targetProofsPerHour"),
    ({"limits.maxDollarsPerHour": "$12"}, "spec.limits.maxDollarsPerHour"),
    ({"limits.maxDollarsPerHour": True}, "spec.limits.maxDollarsPerHour"),
    ({"limits.maxDollarPerDay": 300}, "spec.limits.maxDollarPerDay"),
    ({"limits.max_instances": 3}, "spec.limits.max_instances"),
    ({"limits.minInstances": 21}, "spec.limits.minInstances"),
    ({"limits.launches.per": "15 minutes"}, "spec.limits.launches.per"),
    ({"limits.launches.per": 900}, "spec.limits.launches.per"),
    ({"limits.launches.per": "0s"}, "spec.limits.launches.per"),
    ({"limits.emergencyLaunches.per": "10ms"}, "spec.limits.emergencyLaunches.per"),
    ({"limits.launches.per": "0d"}, "spec.limits.launches.per"),
    ({"limits.launches.per": "0.0d999ms"}, "spec.limits.launches.per"),
    ({"disruption.diagnosisMaxAge": "0d4s"}, "spec.disruption.diagnosisMaxAge"),
    ({"scaling.keepStoppedFor": "12h1d"}, "spec.scaling.keepStoppedFor"),
    ({"offers.minRam": "128"}, "spec.offers.minRam"),
    ({"offers.minRam": "128 gigs"}, "spec.offers.minRam"),
    ({"offers.minReliability": 95}, "spec.offers.minReliability"),
    ({"offers.countries": ["US", False]}, "spec.offers.countries[1]"),
    ({"worker.image": "example/curio\N{NO-BREAK SPACE}"}, "spec.worker.image"),
    ({"worker.layers": ["a,b"]}, "spec.worker.layers[0]"),
    ({"worker.env": [{"name": "PORT", "value": 5433}]}, "spec.worker.env[0].value"),
    (
        {"worker.env": [{"name": "A", "value": "", "valueFrom": {"secretKeyRef": SECRET}}]},
        "spec.worker.env[0]",
    ),
    ({"worker.envFrom": [{}]}, "spec.worker.envFrom[0]"),
    ({"scaling.mode": "FollowDemand"}, "spec.scaling.mode"),
    ({"scaling.mode": "fixed"}, "spec.scaling.mode"),
    ({"disruption.budget": "120%"}, "spec.disruption.budget"),
    ({"disruption.diagnosisMaxAge": "4s"}, "spec.disruption.diagnosisMaxAge"),
    ({"disruption.inactiveTimeout": "0"}, "spec.disruption.inactiveTimeout"),
    (
        {"demand.curio": {"dsnSecretRef": SECRET, "heartbeatTimeout": "0s"}},
        "spec.demand.curio.heartbeatTimeout",
    ),
]
GOOD = [
    {},
    {"scaling.mode": "FollowDemand", "worker.proofs": ["Snap", "PoRep"], **CUZK},
    {"worker.layers": [], "worker.envFrom": [{"configMapRef": {"name": "tuning"}}], **CUZK},
    {"limits.maxDollarsPerHour": 0.5, "offers.maxDollarsPerHour": 12},
    {"scaling.scaleDownAfter": "1h30m", "limits.launches": {"per": "90s"}},
    {"limits.emergencyLaunches": {"per": "1.5h"}, "scaling.keepStoppedFor": "0"},
    {"worker.disk": "250G", "offers.minRam": "250Gi", "offers.minVram": "12.5G"},
    {"worker.disk": "1 TB", "offers.minRam": "256GB", "offers.minVram": "24gib"},
    {"limits.launches.per": "0d1s", "disruption.diagnosisMaxAge": "0.001d"},
    {"offers": None, "worker.env": [], "limits.minInstances": 20},
    {"scaling.mode": "FollowDemand", "demand.curio.dsnSecretRef": SECRET},
]


@pytest.fixture
def load(tmp_path):
    def from_document(document):
        path = tmp_path / "fleet.yaml"
        path.write_text(yaml.safe_dump(document))
        return load_fleet(path)

    return from_document


async def submit(cluster, document):
    params = {"fieldValidation": "Strict"}
    path = path_of(cluster.namespace, "provingfleets")
    return await cluster.request("POST", path, body=document, params=params)


@pytest.mark.parametrize(("changes", "field"), BAD, ids=lambda each: str(each)[:45])
async def test_a_bad_value_is_refused_with_its_field_named(cluster, load, changes, field):
    with pytest.raises(RefusedError) as by_server:
        await submit(cluster, fleet_manifest(changes))
    with pytest.raises(ManifestError) as by_loader:
        load(fleet_manifest(changes))
    assert field in by_server.value.message
    assert f"{field}:" in str(by_loader.value)


@pytest.mark.parametrize("changes", GOOD, ids=lambda each: str(each)[:45])
async def test_usual_spellings_and_defaults_mean_the_same_to_both(cluster, load, changes):
    stored = ProvingFleet.model_validate(await submit(cluster, fleet_manifest(changes)))
    loaded = load(fleet_manifest(changes))
    assert stored.spec == loaded.spec
    assert stored.spec.worker.revision == loaded.spec.worker.revision


@pytest.mark.parametrize(
    ("text", "hours"), [("1d", 24), ("7d", 168), ("1d12h", 36), ("1.5d", 36), ("9999d", 239_976)]
)
async def test_every_duration_of_a_fleet_takes_days(cluster, load, text, hours):
    def durations(node, path):
        if any(DURATION_PATTERN in each["rule"] for each in node.get(RULES, ())):
            yield path
        for name, each in node.get("properties", {}).items():
            yield from durations(each, (*path, name))

    paths = list(durations(schema(ProvingFleet)["properties"]["spec"], ()))
    changes = {"demand.curio.dsnSecretRef": SECRET} | {".".join(each): text for each in paths}
    stored = ProvingFleet.model_validate(await submit(cluster, fleet_manifest(changes)))
    assert stored.spec == load(fleet_manifest(changes)).spec
    written = stored.spec.to_json()
    assert {reduce(dict.get, each, written) for each in paths} == {f"{hours}h"}


@pytest.mark.parametrize("name", ["a" * 51, "Mainnet", "main_net"])
async def test_a_bad_name_is_refused(cluster, load, name):
    with pytest.raises(RefusedError, match=r"metadata\.name"):
        await submit(cluster, fleet_manifest(name=name))
    with pytest.raises(ManifestError, match=r"metadata\.name"):
        load(fleet_manifest(name=name))


async def test_the_server_fills_in_the_default_offer(cluster):
    spec = (await submit(cluster, fleet_manifest()))["spec"]
    assert (spec["offers"]["minRam"], spec["offers"]["minVram"]) == ("128Gi", "12.5G")


@pytest.mark.parametrize(
    ("changes", "disk"),
    [
        ({}, "250Gi"),
        (CUZK, "80Gi"),
        ({"worker.proofs": ["Snap"], **CUZK}, "60Gi"),
        ({"worker.proofs": ["Snap", "PoRep"], **CUZK}, "130Gi"),
        ({"worker.disk": "250Gi", **CUZK}, "250Gi"),
    ],
)
async def test_the_default_disk_follows_the_mode_and_the_proofs(cluster, changes, disk):
    stored = ProvingFleet.model_validate(await submit(cluster, fleet_manifest(changes)))
    assert stored.spec.worker.disk == disk


def test_kubectl_shows_the_field_and_the_fix(control_plane, namespace):
    document = json.dumps(fleet_manifest({"scaling.scaleDownAfter": "15 minutes"}))
    done = control_plane.kubectl("apply", "-n", namespace, "-f", "-", stdin=document, check=False)
    assert done.returncode == 1
    assert "spec.scaling.scaleDownAfter" in done.stderr
    assert "90s, 15m or 1h30m" in done.stderr


def test_every_rule_of_a_fleet_has_a_twin_in_python():
    def models(annotation):
        if isinstance(annotation, type) and issubclass(annotation, Model):
            yield annotation
            for field in annotation.model_fields.values():
                yield from models(field.annotation)
        for each in typing.get_args(annotation):
            yield from models(each)

    rules = {model: len(model.rules) for model in models(ProvingFleet) if model.rules}
    assert {model: len(twins) for model, twins in TWINS.items()} == rules
