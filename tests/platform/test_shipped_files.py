"""The chart's values, the examples, the workflows and the wheel."""

import json
import os
import re
import subprocess
import tomllib
import zipfile

import pytest
import yaml

from provingfleet.api.manifest import load_fleet
from provingfleet.clients.llm import OWN_FIELDS, LlmSettings
from provingfleet.sandbox.chart import CHART
from provingfleet.sandbox.tools import ensure_tools
from tests.support.platform import ROOT, by_name, of_kind

MANIFESTS = ROOT / "manifests"


@pytest.mark.parametrize(
    ("values", "advice"),
    [
        ({"watchNamespce": "a"}, "watchNamespce"),
        ({"watchNamespace": "provingfleet-system"}, "must differ"),
        ({"operator": {"pollInterval": "30 seconds"}}, "pollInterval"),
        ({"webhook": {"url": "http://operator/admit"}}, "/webhook/url"),
        ({"advisor": {"enabled": True, "baseUrl": "http://llm"}}, "advisor.model is required"),
        ({"advisor": {"enabled": True, "model": "m"}}, "set advisor.baseUrl"),
        ({"advisor": {"extraBody": "reasoning_effort=low"}}, "/advisor/extraBody"),
        ({"advisor": {"extraBody": {"messages": []}}}, "/advisor/extraBody/messages"),
    ],
)
def test_bad_values_are_named(render, values, advice):
    done = render(values)
    assert done.returncode == 1
    assert advice in done.stderr


def test_the_pods_meet_the_restricted_standard(control_plane, namespace, render):
    tuned = {"nodeSelector": {"disk": "ssd"}, "extraEnv": [{"name": "A", "value": "b"}]}
    values = {
        "operator": tuned,
        "gateway": tuned,
        "advisor": {"enabled": True, "model": "m", "baseUrl": "http://127.0.0.1:9/v1", **tuned},
        "alerts": {"webhookSecret": {"name": "slack"}, "heartbeatSecret": {"name": "monitor"}},
        "image": {"pullSecrets": [{"name": "registry"}]},
    }
    deployments = of_kind(render(values).stdout, "Deployment")
    assert len(deployments) == 3
    control_plane.kubectl("label", "ns", namespace, "pod-security.kubernetes.io/warn=restricted")
    for deployment in deployments:
        deployment["metadata"]["namespace"] = namespace
        create = ("create", "--dry-run=server", "--warnings-as-errors", "-f", "-")
        control_plane.kubectl(*create, stdin=json.dumps(deployment))
        pod = deployment["spec"]["template"]["spec"]
        (container,) = pod["containers"]
        assert container["securityContext"]["readOnlyRootFilesystem"]
        assert {"livenessProbe", "readinessProbe"} <= container.keys()
        assert pod["nodeSelector"] == {"disk": "ssd"}
        assert container["env"][-1] == {"name": "A", "value": "b"}


def test_by_default_there_is_no_advisor_and_the_webhook_leads_to_the_operator(render):
    text = render({}).stdout
    deployments, services = (by_name(text, kind) for kind in ("Deployment", "Service"))
    assert deployments.keys() == {"provingfleet", "provingfleet-gateway"}
    assert services.keys() == {*deployments, "provingfleet-gateway-pods"}
    deployment, service = deployments["provingfleet"], services["provingfleet"]
    webhook, history = of_kind(text, "ValidatingWebhookConfiguration")[0]["webhooks"]
    target, pod = webhook["clientConfig"]["service"], deployment["spec"]["template"]
    assert (target["name"], target["path"]) == (service["metadata"]["name"], "/admit")
    assert service["spec"]["selector"].items() <= pod["metadata"]["labels"].items()
    (port,) = (each for each in service["spec"]["ports"] if each["port"] == target["port"])
    ports = pod["spec"]["containers"][0]["ports"]
    assert {"name": port["targetPort"], "containerPort": 9443} in ports
    assert webhook["failurePolicy"] == history["failurePolicy"] == "Ignore"
    assert history["clientConfig"]["service"] == target | {"path": "/admit/history"}


@pytest.mark.parametrize("url", ["", "https://127.0.0.1:9/admit"])
def test_the_api_server_adds_nothing_to_the_admission_objects(control_plane, render, url):
    """Or a GitOps tool that compares the two may never call them in sync."""
    text = render({"watchNamespace": "as-rendered", "webhook": {"url": url}}).stdout
    rendered = [each for each in yaml.safe_load_all(text) if "admission" in each["apiVersion"]]
    assert len(rendered) == 7
    create = ("create", "--dry-run=server", "-o", "json", "-f", "-")
    for each in rendered:
        stored = json.loads(control_plane.kubectl(*create, stdin=json.dumps(each)).stdout)
        part = "spec" if "spec" in each else "webhooks"
        assert stored[part] == each[part]


def test_the_extra_body_reaches_the_advisor_as_written(render, monkeypatch):
    advisor = {"enabled": True, "model": "m", "baseUrl": "http://127.0.0.1:9/v1"}
    for extra in ({}, {"reasoning_effort": "none", "seed": 12345678, "a": {"b": [False, "'\""]}}):
        text = render({"advisor": advisor | {"extraBody": extra}}).stdout
        pods = {each["metadata"]["name"]: each["spec"] for each in of_kind(text, "Deployment")}
        for each in pods["provingfleet-advisor"]["template"]["spec"]["containers"][0]["env"]:
            monkeypatch.setenv(each["name"], each.get("value", ""))
        assert LlmSettings().provingfleet_extra_body == extra
    schema = json.loads((CHART / "values.schema.json").read_text())["properties"]["advisor"]
    assert schema["properties"]["extraBody"]["properties"] == dict.fromkeys(OWN_FIELDS, False)


def test_every_example_applies(control_plane, namespace):
    examples = sorted((MANIFESTS / "examples").iterdir())
    apply = ("apply", "-n", namespace, "--dry-run=server", "-f", MANIFESTS / "examples")
    assert len(control_plane.kubectl(*apply).stdout.splitlines()) == len(examples)
    fleets = [path for path in examples if of_kind(path.read_text(), "ProvingFleet")]
    assert fleets and all(load_fleet(path).spec.target_proofs_per_hour for path in fleets)


@pytest.mark.parametrize(
    "overlay", sorted(MANIFESTS.glob("fleets/overlays/*")), ids=lambda p: p.name
)
def test_an_overlay_applies_and_is_safe_from_pruning(control_plane, overlay):
    control_plane.create_namespace("proving")
    done = control_plane.kubectl("apply", "--dry-run=server", "-o", "json", "-k", overlay)
    fleet = json.loads(done.stdout)
    annotations = fleet["metadata"]["annotations"]
    assert fleet["metadata"]["name"] == overlay.name
    assert fleet["spec"]["targetProofsPerHour"] > 0
    network = {"mainnet": "mainnet", "calibration": "calibnet"}[overlay.name]
    assert fleet["spec"]["worker"]["image"].endswith(f"-{network}")
    assert annotations["kustomize.toolkit.fluxcd.io/prune"] == "disabled"
    assert "Prune=false" in annotations["argocd.argoproj.io/sync-options"]


def test_the_flux_and_argo_examples_point_at_what_exists():
    flux = of_kind((MANIFESTS / "flux/provingfleet.yaml").read_text(), "Kustomization")
    argo = of_kind((MANIFESTS / "argocd/applications.yaml").read_text(), "Application")
    sources = [each["spec"] for each in flux] + [each["spec"]["source"] for each in argo]
    assert [(ROOT / each["path"]).is_dir() for each in sources] == [True] * 4


def test_the_workflows_pass_actionlint():
    tools = ensure_tools("actionlint", "shellcheck")
    workflows = sorted((ROOT / ".github/workflows").iterdir())
    command = [tools["actionlint"], "-shellcheck", tools["shellcheck"], *workflows]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stdout, len(workflows)) == (0, "", 2)


def test_versions_that_must_agree_do():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert chart["version"] == chart["appVersion"] == version
    (uv,) = re.findall(r"UV_VERSION := (\S+)", (ROOT / "Makefile").read_text())
    assert f"uv=={uv}" in (ROOT / "operator/Dockerfile").read_text()


def test_the_lock_file_names_no_mirror():
    hosts = set(re.findall(r'"\w+://([^/"]*)', (ROOT / "uv.lock").read_text()))
    assert hosts == {"pypi.org", "files.pythonhosted.org"}


def test_the_wheel_carries_the_chart(tmp_path):
    build = [os.environ.get("UV", "uv"), "build", "--quiet", "--wheel", "--out-dir", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        packed = set(wheel.namelist())
    chart = {str(path.relative_to(CHART)) for path in CHART.rglob("*") if path.is_file()}
    assert "templates/crds.yaml" in chart
    assert {f"provingfleet/sandbox/helm/{name}" for name in chart} <= packed
