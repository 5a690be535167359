"""`doctor` for a fleet in mode Cuzk and `curio-layer`, against the chart's own objects."""

import json
import tomllib
from datetime import UTC, datetime

import grpc
import pytest
import yaml
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from provingfleet.sandbox.chart import CHART
from provingfleet.sandbox.processes import LOOPBACK
from tests.support.cli import CURIO, fleet, manifest, store
from tests.support.platform import by_name

NAME = "provingfleet-gateway"
PATHS = {
    "RoleBinding": "/apis/rbac.authorization.k8s.io/v1/namespaces/{}/rolebindings",
    "Deployment": "/apis/apps/v1/namespaces/{}/deployments",
    "Service": "/api/v1/namespaces/{}/services",
    "NetworkPolicy": "/apis/networking.k8s.io/v1/namespaces/{}/networkpolicies",
    "EndpointSlice": "/apis/discovery.k8s.io/v1/namespaces/{}/endpointslices",
}
CUZK = {"image": "example/cuzk:1", "mode": "Cuzk"}


def cuzk_fleet(read=True, **spec):
    made, now = fleet(**{"worker": CUZK, "demand": CURIO} | spec), datetime.now(UTC)
    status = made.status.with_condition("AdmissionActive", True, "Probed", "", now)
    return made.but(status=status.with_condition("DemandKnown", read, "Said", "Silent.", now))


@pytest.fixture(scope="module")
def rendered(control_plane):
    gateway = {"clients": {"cidrs": ["10.0.8.0/24"]}, "maxCalls": 60}
    values = json.dumps({"crds": {"install": False}, "gateway": gateway})
    return control_plane.helm("template", CHART, "-n", "the-home", "-f", "-", stdin=values).stdout


class Installed:
    """The chart's gateway, with the status that a kubelet and the controllers would give it."""

    def __init__(self, cluster):
        self.cluster, self.home = cluster, f"{cluster.namespace}-system"

    async def create(self, kind, body, namespace=None):
        body["metadata"].pop("namespace", None)
        await self.cluster.request("POST", PATHS[kind].format(namespace or self.home), body=body)

    async def patch(self, kind, **body):
        path = f"{PATHS[kind].format(self.home)}/{NAME}{'/status' * ('status' in body)}"
        await self.cluster.request("PATCH", path, body=body)


@pytest.fixture
async def gateway(cluster, rendered):
    it = Installed(cluster)
    await cluster.request("POST", "/api/v1/namespaces", body={"metadata": {"name": it.home}})
    text = rendered.replace("the-home", it.home)
    await it.create("RoleBinding", by_name(text, "RoleBinding")[NAME], cluster.namespace)
    for kind in ("Deployment", "Service", "NetworkPolicy"):
        await it.create(kind, by_name(text, kind)[NAME])
    await it.patch("Deployment", status={"replicas": 1, "readyReplicas": 1})
    metadata = {"name": NAME, "labels": {"kubernetes.io/service-name": NAME}}
    endpoints = [{"addresses": ["10.1.0.5"], "conditions": {"ready": True}}]
    await it.create(
        "EndpointSlice", {"metadata": metadata, "addressType": "IPv4", "endpoints": endpoints}
    )
    yield it
    await cluster.request("DELETE", f"{PATHS['Service'].format(it.home)}/{NAME}")


@pytest.fixture
def node(sql):
    made = []

    def add(name, layers, tasks, age="0s"):
        row = "(host_and_port, last_contact) VALUES (%s, now() - %s::interval) RETURNING id"
        made.append(sql(f"INSERT INTO harmony_machines {row}", [name, age]).fetchone()[0])
        row = "(machine_id, machine_name, layers, tasks) VALUES (%s, %s, %s, %s)"
        sql(f"INSERT INTO harmony_machine_details {row}", [made[-1], name, layers, tasks])

    yield add
    sql("DELETE FROM harmony_machines WHERE id = ANY(%s)", [made])


@pytest.fixture
def layer(sql):
    return lambda *row: sql("INSERT INTO harmony_config (title, config) VALUES (%s, %s)", row)


@pytest.fixture
async def sound(cluster, gateway, proving, layer, node):
    """The set-up that the manual describes, with the layer that the plugin prints."""
    made = await store(cluster, cuzk_fleet())
    layer("gateway", (await proving("curio-layer")).out)
    node("sealer", "seal,gateway", "SDR,PoRep")
    node("poster", "post", "WdPost,WinPost")
    return made


async def test_the_printed_layer_passes_with_a_role_that_only_reads(doctor, sound, sql):
    sql("REVOKE UPDATE, DELETE ON harmony_machines FROM provingfleet")
    assert await doctor(code=0) == {}


async def test_a_node_that_runs_post_through_the_gateway_fails(doctor, sound, node, layer):
    layer("local", '[cuzk]\naddress = "127.0.0.1:9820"')
    layer("off", '[Cuzk]\nAddress = ""')
    layer("broken", "[Cuzk")
    node("own-gpu", "gateway,local", "WdPost")
    node("spared", "gateway,off", "WdPost")
    node("submitter", "gateway", "WdPostSubmit")
    assert await doctor(code=0) == {}
    node("asleep", "post,off,gateway", "WinPost,PoRep", age="1 day")
    ((name, (result, detail)),) = (await doctor(code=1)).items()
    assert (name, result) == ("post", "fail")
    assert "Node asleep runs WinPost" in detail


@pytest.mark.parametrize(
    ("config", "result", "advice"),
    [
        ("[Cuzk]\nProveTimeout = 1800000000000", "warn", "ProveTimeout is 30m"),
        ('[Cuzk]\nProveTimeout = "1d"', "fail", "cannot be read as a duration"),
        ("[Cuzk]\nMaxPending = 0", "fail", "2 nodes may make 80 calls"),
        ("[Subsystems]\nEnableUpdateProve = true", "fail", "no fleet or backend serves Snap"),
    ],
)
async def test_a_later_layer_counts(doctor, sound, node, layer, sql, config, result, advice):
    layer("late", config)
    node("second", "gateway,late", "PoRep")
    sql("UPDATE harmony_machines SET cpu = 64 WHERE host_and_port = 'second'")
    found = await doctor(code=int(result == "fail"))
    assert {name: each[0] for name, each in found.items()} == {"layers": result}
    assert advice in found["layers"][1]


async def test_without_the_database_it_says_what_it_cannot_check(
    doctor, sound, node, postgres, tmp_path
):
    path = manifest(tmp_path, cuzk_fleet(demand={}))
    found = await doctor(path, code=0)
    assert {name: each[0] for name, each in found.items()} == {"layers": "skipped", "post": "warn"}
    assert "Make sure yourself" in found["post"][1]
    node("both", "gateway", "WdPost")
    (tmp_path / "dsn").write_text(postgres.dsn)
    assert list(await doctor(path, "--dsn-file", tmp_path / "dsn", code=1)) == ["post"]


async def test_each_break_in_the_path_is_named(doctor, cluster, gateway, sound):
    await gateway.patch("EndpointSlice", endpoints=[])
    await gateway.patch("NetworkPolicy", spec={"ingress": [{"ports": [{"port": 9821}]}]})
    found = await doctor(code=1)
    assert "leads to no pod" in found["gateway"][1]
    assert "lets no Curio node call" in found["gateway clients"][1]
    await gateway.patch("Deployment", status={"readyReplicas": 0})
    await cluster.write_status(sound, cuzk_fleet(read=False).status)
    found = await doctor(code=1)
    assert "no Ready pod" in found["gateway"][1]
    assert found["gateway report"] == ("fail", "Said: Silent.")
    await cluster.request("DELETE", f"{PATHS['RoleBinding'].format(cluster.namespace)}/{NAME}")
    assert "gateway.enabled" in (await doctor(code=1))["gateway"][1]


async def test_an_address_is_dialled(doctor, sound):
    server, state = grpc.aio.server(), health.aio.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(state, server)
    flag = ("--gateway-address", f"{LOOPBACK}:{server.add_insecure_port(f'{LOOPBACK}:0')}")
    await server.start()
    try:
        assert await doctor(*flag, code=0) == {}
        await state.set("", health_pb2.HealthCheckResponse.NOT_SERVING)
        assert "takes no calls" in (await doctor(*flag, code=1))["gateway address"][1]
    finally:
        await server.stop(None)
    assert (await doctor(*flag, code=0))["gateway address"][0] == "warn"


async def test_a_disk_that_the_stored_fleet_keeps_is_named(doctor, cluster, sound, tmp_path):
    await cluster.patch(sound, {"spec": {"worker": {"disk": "250Gi"}}})
    body = yaml.safe_load(manifest(tmp_path, cuzk_fleet()).read_text())
    body["spec"]["worker"] = CUZK
    (tmp_path / "fleet.yaml").write_text(yaml.safe_dump(body))
    assert "Set it to 80Gi" in (await doctor(tmp_path / "fleet.yaml", code=0))["stored disk"][1]


async def test_the_layer_follows_the_fleets_the_nodes_and_the_gateway(
    proving, cluster, gateway, tmp_path
):
    await cluster.create(cuzk_fleet(target=90))
    await cluster.create(fleet(5000, name="in-mode-curio"))
    ran = await proving("curio-layer")
    assert tomllib.loads(ran.out) == {
        "Cuzk": {
            "Address": f"{NAME}.{gateway.home}.svc:9820",
            "MaxPending": 16,
            "ProveTimeout": "4h",
        },
        "Subsystems": {"EnablePoRepProof": True, "EnableUpdateProve": False},
    }
    assert "Only pods of this cluster" in ran.err
    larger = manifest(tmp_path, cuzk_fleet(target=900, worker=CUZK | {"proofs": ["Snap", "PoRep"]}))
    data = (await proving("curio-layer", "-f", larger, "--nodes", 7, "-o", "json")).json
    assert (data["maxPending"], data["proofs"]) == (60 // 7, ["PoRep", "Snap"])
    assert "not one for each node" in (await proving("curio-layer", "--nodes", 61, code=1)).err
    assert "is in mode Curio" in (await proving("curio-layer", "in-mode-curio", code=1)).err


async def test_the_layer_has_the_address_that_leads_in_from_outside(proving, cluster, gateway):
    await cluster.create(cuzk_fleet())
    await gateway.patch("Service", spec={"type": "NodePort"})
    assert "--address NODE:3" in (await proving("curio-layer", code=1)).err
    await gateway.patch("Service", spec={"type": "LoadBalancer"})
    assert "no address yet" in (await proving("curio-layer", code=1)).err
    await gateway.patch("Service", status={"loadBalancer": {"ingress": [{"ip": "fd00::2"}]}})
    assert 'Address = "[fd00::2]:9820"' in (await proving("curio-layer")).out


async def test_with_no_gateway_to_read_the_layer_needs_an_address(proving, cluster):
    given = ("curio-layer", "--address", "prover.lan:9820")
    assert "no fleet has spec.worker.mode Cuzk" in (await proving(*given, code=1)).err
    await cluster.create(cuzk_fleet())
    assert "Pass --address" in (await proving("curio-layer", code=1)).err
    ran = await proving(*given)
    assert tomllib.loads(ran.out)["Cuzk"]["Address"] == "prover.lan:9820"
    assert "default limits are assumed" in ran.err
    for bad in ("http://a:9820", "a", 'a":1', "a:70000"):
        assert "write HOST:PORT" in (await proving("curio-layer", "--address", bad, code=2)).err
