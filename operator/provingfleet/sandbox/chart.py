"""Install the real chart, and do the kubelet's part: give each container its environment."""

import base64
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from provingfleet.sandbox.control_plane import ControlPlane
from provingfleet.sandbox.processes import LOOPBACK, SandboxError, free_port, wait_until

_IN_WHEEL = Path(__file__).with_name("helm")
CHART = _IN_WHEEL if _IN_WHEEL.exists() else Path(__file__).parents[3] / "helm" / "provingfleet"
RELEASE = "provingfleet"
OPERATOR = "provingfleet"
ADVISOR = "provingfleet-advisor"
GATEWAY = "provingfleet-gateway"


@dataclass(frozen=True)
class Release:
    """An installed chart.

    Each environment is the container's own, with KUBECONFIG for its ServiceAccount, volumes
    as local paths, and free loopback ports. That of a part which is not enabled is empty.
    """

    namespace: str
    operator_namespace: str
    operator_kubeconfig: Path
    advisor_kubeconfig: Path
    operator_environment: dict[str, str]
    advisor_environment: dict[str, str]
    gateway_environment: dict[str, str] = field(default_factory=dict)


def install_chart(
    control_plane: ControlPlane,
    namespace: str = "proving",
    operator_namespace: str | None = None,
    *,
    webhook_url: str | None = None,
    values: Mapping[str, Any] | None = None,
    vast_api_key: str = "sandbox",
    llm_api_key: str = "sandbox",
) -> Release:
    """Install or upgrade a release that watches `namespace`, by default from `NAMESPACE-system`.

    `webhook_url` is `https://127.0.0.1:PORT/admit`. With none there is no webhook, since no
    Service leads anywhere here. Returns once the admission policies are in force.
    """
    home = operator_namespace or f"{namespace}-system"
    control_plane.create_namespace(home)
    secrets = {"vast": {"api-key": vast_api_key}, "llm": {"api-key": llm_api_key}}
    items = [
        {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data}
        for name, data in secrets.items()
    ]
    listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
    control_plane.kubectl("apply", "--server-side", "-n", home, "-f", "-", stdin=listed)
    control_plane.helm(
        *("upgrade", "--install", RELEASE, CHART, "--namespace", home, "--reset-values"),
        *("--values", "-", "--set-string", f"watchNamespace={namespace}"),
        *("--set-json", "webhook=" + json.dumps(_webhook(webhook_url))),
        stdin=json.dumps({"crds": {"install": not control_plane.crds}, **(values or {})}),
    )
    if not control_plane.crds:
        control_plane.wait_for_crds()
    found = control_plane.kubectl("get", "deployments,secrets", "-n", home, "-o", "json").stdout
    objects = {
        (each["kind"], each["metadata"]["name"]): each for each in json.loads(found)["items"]
    }
    accounts = [OPERATOR, ADVISOR, *([GATEWAY] if ("Deployment", GATEWAY) in objects else [])]
    kubeconfigs = {name: control_plane.kubeconfig_for(name, home) for name in accounts}
    environments: dict[str, dict[str, str]] = {OPERATOR: {}, ADVISOR: {}, GATEWAY: {}}
    for name, kubeconfig in kubeconfigs.items():
        if deployment := objects.get(("Deployment", name)):
            root = control_plane.directory / "pods" / home / name
            environments[name] = _environment(deployment, objects, root) | {
                "KUBECONFIG": str(kubeconfig),
                "PROVINGFLEET_BIND_ADDRESS": LOOPBACK,
                "PROVINGFLEET_HTTP_PORT": str(free_port()),
            }
    if gateway := environments[GATEWAY]:
        gateway["PROVINGFLEET_GATEWAY_PORT"] = str(free_port())
        port = gateway["PROVINGFLEET_GATEWAY_HTTP_PORT"] = gateway.pop("PROVINGFLEET_HTTP_PORT")
        environments[OPERATOR]["PROVINGFLEET_GATEWAY_URL"] = f"http://{LOOPBACK}:{port}"
    webhook_port = urlsplit(webhook_url).port if webhook_url else free_port()
    environments[OPERATOR]["PROVINGFLEET_WEBHOOK_PORT"] = str(webhook_port)
    if not wait_until(lambda: _policies_hold(control_plane, namespace)):
        raise SandboxError("the chart's admission policies did not come into force")
    return Release(
        namespace,
        home,
        kubeconfigs[OPERATOR],
        kubeconfigs[ADVISOR],
        environments[OPERATOR],
        environments[ADVISOR],
        environments[GATEWAY],
    )


def show_gateway_ready(control_plane: ControlPlane, release: Release) -> None:
    """Write what Kubernetes would of a Ready pod. No controller here keeps either object."""
    there = ("-n", release.operator_namespace)
    status = json.dumps({"status": {"replicas": 1, "readyReplicas": 1, "availableReplicas": 1}})
    patch = ("patch", "deployment", GATEWAY, "--subresource=status", "--type=merge", "-p", status)
    control_plane.kubectl(*patch, *there)
    endpoints = {
        "apiVersion": "discovery.k8s.io/v1",
        "kind": "EndpointSlice",
        "metadata": {"name": GATEWAY, "labels": {"kubernetes.io/service-name": GATEWAY}},
        "addressType": "FQDN",  # The API server refuses a loopback address.
        "endpoints": [{"addresses": ["gateway.localhost"]}],
    }
    control_plane.kubectl("apply", "--server-side", *there, "-f", "-", stdin=json.dumps(endpoints))


def _webhook(url: str | None) -> dict[str, Any]:
    return {"enabled": url is not None, "url": url or ""}


def _environment(
    deployment: dict[str, Any], objects: Mapping[tuple[str, str], Any], root: Path
) -> dict[str, str]:
    def secret(name: str, key: str) -> str:
        try:
            return base64.b64decode(objects["Secret", name]["data"][key]).decode()
        except KeyError:
            raise SandboxError(f"the chart needs the key {key} of a Secret {name}") from None

    pod = deployment["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    volumes = {each["name"]: each["secret"] for each in pod["volumes"] if "secret" in each}
    files = {}
    for mount in container["volumeMounts"]:
        directory = root / mount["mountPath"].lstrip("/")
        directory.mkdir(parents=True, exist_ok=True, mode=0o700)
        files[mount["mountPath"]] = str(directory)
        volume = volumes.get(mount["name"], {})
        for item in volume.get("items", ()):
            file = directory / item["path"]
            file.write_text(secret(volume["secretName"], item["key"]))
            files[f"{mount['mountPath']}/{item['path']}"] = str(file)
    environment = {}
    for variable in container["env"]:
        source = variable.get("valueFrom", {}).get("secretKeyRef")
        value = secret(source["name"], source["key"]) if source else variable.get("value", "")
        environment[variable["name"]] = files.get(value, value)
    return environment


def _policies_hold(control_plane: ControlPlane, namespace: str) -> bool:
    """The API server takes up new policies once a second, so ask it to refuse something."""
    mirror = {
        "apiVersion": "provingfleet.io/v1alpha1",
        "kind": "VastInstance",
        "metadata": {"name": "probe", "namespace": namespace},
        "spec": {"vastId": 1},
    }
    asked = ("create", "--dry-run=server", "--validate=false", "-f", "-")
    done = control_plane.kubectl(
        *asked, "--as=probe", "--as-group=system:masters", stdin=json.dumps(mirror), check=False
    )
    return "OperatorOnly" in done.stderr
