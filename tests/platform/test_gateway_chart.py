"""What the chart makes of the gateway's values."""

import json
import shutil

import pytest
import yaml

from provingfleet.api.gateway import GRPC_PORT, HTTP_PORT, OwnBackend
from provingfleet.api.units import parse_duration
from provingfleet.sandbox.chart import CHART, RELEASE
from tests.support.platform import ROOT, by_name, of_kind

GATEWAY = "provingfleet-gateway"
GPU = {"name": "gpu-1", "address": "10.0.8.21:9820"}
CURIO_PODS = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "curio"}}}


def pod_of(text, name=GATEWAY):
    return by_name(text, "Deployment")[name]["spec"]["template"]["spec"]


def variables(pod):
    return {each["name"]: each["value"] for each in pod["containers"][0]["env"]}


def admitted(text):
    (policy,) = of_kind(text, "NetworkPolicy")
    return {rule["ports"][0]["port"]: rule["from"] for rule in policy["spec"]["ingress"]}


def selects(selector, labels):
    excluded = selector.get("matchExpressions", [])
    assert all(each["operator"] == "NotIn" for each in excluded)
    return selector.get("matchLabels", selector).items() <= labels.items() and not any(
        labels.get(each["key"]) in each["values"] for each in excluded
    )


@pytest.mark.parametrize(
    ("gateway", "advice"),
    [
        ({"service": {"type": "LoadBalancer"}}, "set gateway.clients.cidrs"),
        ({"service": {"externalIPs": ["10.0.8.2"]}}, "set gateway.clients.cidrs"),
        ({"service": {"nodePort": 30820}}, "needs gateway.service.type"),
        ({"clients": {"cidrs": ["10.0.8.4"]}}, "/gateway/clients/cidrs/0"),
        ({"clients": {"peers": [{}]}}, "/gateway/clients/peers/0"),
        ({"clients": {"peers": [{"namespaceSelector": {"name": "curio"}}]}}, "namespaceSelector"),
        ({"backends": [GPU | {"address": "http://gpu:9820"}]}, "/gateway/backends/0/address"),
        ({"backends": [GPU | {"proofs": ["WindowPoSt"]}]}, "/gateway/backends/0/proofs/0"),
        ({"backends": [GPU, GPU | {"name": "gpu-2"}]}, "the address 10.0.8.21:9820 twice"),
        ({"backends": [GPU, GPU | {"address": "gpu:1"}]}, "the name gpu-1 twice"),
        ({"drainTimeout": ""}, "/gateway/drainTimeout"),
        ({"spool": {"size": "20"}}, "/gateway/spool/size"),
    ],
)
def test_bad_values_are_named(render, gateway, advice):
    done = render({"gateway": gateway})
    assert done.returncode == 1
    assert advice in done.stderr


def test_by_default_no_one_may_call_and_the_operator_reads_every_pod(render):
    text = render({}).stdout
    operator = by_name(text, "Deployment")["provingfleet"]["spec"]["template"]
    assert admitted(text).keys() == {HTTP_PORT}
    assert {"podSelector": {"matchLabels": operator["metadata"]["labels"]}} in admitted(text)[
        HTTP_PORT
    ]
    services = by_name(text, "Service")
    assert services[GATEWAY]["spec"]["type"] == "ClusterIP"
    pods = services[f"{GATEWAY}-pods"]["spec"]
    assert (pods["clusterIP"], pods["publishNotReadyAddresses"]) == ("None", True)
    ports = {each["name"]: each["containerPort"] for each in pod_of(text)["containers"][0]["ports"]}
    for spec, port in ((services[GATEWAY]["spec"], GRPC_PORT), (pods, HTTP_PORT)):
        assert [(each["port"], ports[each["targetPort"]]) for each in spec["ports"]] == [
            (port,) * 2
        ]
    url = variables(operator["spec"])["PROVINGFLEET_GATEWAY_URL"]
    assert url == f"http://{GATEWAY}-pods.provingfleet-system.svc:{HTTP_PORT}"
    assert "vast" not in json.dumps(pod_of(text)).lower()


def test_only_the_gateways_own_objects_select_it(render):
    advisor = {"enabled": True, "model": "m", "baseUrl": "http://127.0.0.1:9/v1"}
    text = render({"advisor": advisor, "monitoring": {"serviceMonitor": {"enabled": True}}}).stdout
    labels = by_name(text, "Deployment")[GATEWAY]["spec"]["template"]["metadata"]["labels"]
    for kind in ("Deployment", "Service", "PodDisruptionBudget"):
        for name, each in by_name(text, kind).items():
            assert selects(each["spec"]["selector"], labels) == name.startswith(GATEWAY)
    scraped = {
        monitor: {
            name
            for name, service in by_name(text, "Service").items()
            if selects(each["spec"]["selector"], service["metadata"]["labels"])
            and each["spec"]["endpoints"][0]["port"]
            in {p["name"] for p in service["spec"]["ports"]}
        }
        for monitor, each in by_name(text, "ServiceMonitor").items()
    }
    assert scraped == {
        "provingfleet": {"provingfleet", "provingfleet-advisor"},
        GATEWAY: {f"{GATEWAY}-pods"},
    }


@pytest.mark.parametrize("timeout", ["4h", "1.5d1h30m500ms", "9999d", "0"])
def test_an_upgrade_starts_the_next_pod_first_and_outwaits_the_drain(render, timeout):
    text = render({"gateway": {"drainTimeout": timeout}}).stdout
    update = by_name(text, "Deployment")[GATEWAY]["spec"]["strategy"]["rollingUpdate"]
    assert update == {"maxSurge": 1, "maxUnavailable": 0}
    pod = pod_of(text)
    pause = pod["containers"][0]["lifecycle"]["preStop"]["sleep"]["seconds"]
    drain = parse_duration(variables(pod)["PROVINGFLEET_GATEWAY_DRAIN_TIMEOUT"]).total_seconds()
    assert 60 < pod["terminationGracePeriodSeconds"] - pause - drain < 300


@pytest.mark.parametrize(
    "service",
    [
        {"type": "LoadBalancer", "loadBalancerClass": "example.com/lan", "annotations": {"a": "b"}},
        {"type": "NodePort", "nodePort": 30820},
        {"externalIPs": ["10.0.8.2"]},
    ],
)
def test_curio_nodes_outside_are_let_in_by_address(control_plane, namespace, render, service):
    backends = [GPU, {"name": "b", "address": "[fd00::1]:1", "proofsPerHour": 7.5}]
    gateway = {
        "service": service,
        "clients": {"cidrs": ["10.0.8.0/24"], "peers": [CURIO_PODS]},
        "backends": backends,
        "spool": {"size": "100Gi", "storageClassName": "fast"},
        "resources": {"limits": None},
    }
    text = render({"gateway": gateway}).stdout
    assert admitted(text)[GRPC_PORT] == [CURIO_PODS, {"ipBlock": {"cidr": "10.0.8.0/24"}}]
    items = [by_name(text, kind)[GATEWAY] for kind in ("Service", "NetworkPolicy", "Deployment")]
    for each in items:
        each["metadata"]["namespace"] = namespace
    control_plane.kubectl("create", "--dry-run=server", "-f", "-", stdin=yaml.safe_dump_all(items))
    spec, pod = items[0]["spec"], pod_of(text)
    assert spec["externalTrafficPolicy"] == "Local"
    assert ("loadBalancerSourceRanges" in spec) == (spec["type"] == "LoadBalancer")
    assert json.loads(variables(pod)["PROVINGFLEET_GATEWAY_BACKENDS"]) == backends
    claim = pod["volumes"][0]["ephemeral"]["volumeClaimTemplate"]["spec"]
    assert claim["resources"]["requests"]["storage"] == "111Gi"
    assert "limits" not in pod["containers"][0]["resources"]


def test_the_schema_of_a_backend_follows_the_model():
    schema = json.loads((CHART / "values.schema.json").read_text())
    ours = schema["properties"]["gateway"]["properties"]["backends"]["items"]
    model = OwnBackend.model_json_schema()
    assert ours["properties"].keys() == model["properties"].keys()
    assert ours["required"] == model["required"]
    assert ours["properties"]["proofs"]["items"]["enum"] == model["$defs"]["Proof"]["enum"]


def test_it_can_be_left_out(render):
    monitoring = {name: {"enabled": True} for name in ("serviceMonitor", "rules")}
    text = render({"gateway": {"enabled": False}, "monitoring": monitoring}).stdout
    assert "ProvingFleetNoLeader" in text and "ProvingFleetGateway" not in text
    assert not [each for each in yaml.safe_load_all(text) if GATEWAY in each["metadata"]["name"]]
    assert "PROVINGFLEET_GATEWAY_URL" not in variables(pod_of(text, "provingfleet"))


def test_an_upgrade_that_reuses_the_released_values_gets_the_defaults(
    control_plane, namespace, render, tmp_path
):
    (tmp_path / "templates").mkdir()
    shutil.copy(CHART / "Chart.yaml", tmp_path)
    shutil.copy(ROOT / "tests/api/released/values.yaml", tmp_path)
    at_home = ("-n", namespace)
    own = ("--set", f"crds.install=false,watchNamespace=for-{namespace}")
    control_plane.helm("install", RELEASE, tmp_path, *at_home, *own)

    def upgraded(*values):
        upgrade = ("upgrade", RELEASE, CHART, "--reuse-values", "--dry-run=server", "-o", "json")
        pod = pod_of(json.loads(control_plane.helm(*upgrade, *at_home, *values).stdout)["manifest"])
        return pod["volumes"], pod["containers"][0]["resources"], variables(pod)

    usual = pod_of(render({}).stdout)
    volumes, resources, _ = upgraded()
    assert (volumes, resources) == (usual["volumes"], usual["containers"][0]["resources"])
    *_, given = upgraded("--set", "gateway.maxCalls=10000,gateway.clients.cidrs={10.0.8.0/24}")
    assert given["PROVINGFLEET_GATEWAY_MAX_CALLS"] == "10000"
    assert given["PROVINGFLEET_GATEWAY_SPOOL_SIZE"] == "20Gi"
