"""Find the chart's gateway in the cluster, and read its settings, addresses and state."""

import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import typer
from pydantic import TypeAdapter

from provingfleet.api.gateway import GRPC_PORT, OwnBackend
from provingfleet.api.units import Quantity, parse_duration, to_bytes
from provingfleet.cli.output import CommandError
from provingfleet.clients.cluster import NotFoundError
from provingfleet.policy.checks.gateway import GatewayLimits, InstalledGateway

if TYPE_CHECKING:
    from provingfleet.clients.kubernetes.client import KubernetesCluster

NAME = "provingfleet-gateway"
_PREFIX = "PROVINGFLEET_GATEWAY_"
_ADDRESS = re.compile(r"(?:[A-Za-z0-9][-A-Za-z0-9_.]{0,252}|\[[0-9A-Fa-f:.]+\]):([0-9]{1,5})")


def host_and_port(text: str) -> str:
    """Parse a flag that gives the gateway's address."""
    if not ((match := _ADDRESS.fullmatch(text)) and 0 < int(match[1]) < 2**16):
        raise typer.BadParameter(f"write HOST:PORT with no scheme, such as 10.0.8.2:{GRPC_PORT}")
    return text


async def find_gateway(cluster: "KubernetesCluster") -> InstalledGateway | None:
    """None if the chart installed none for these fleets. Raises `ClusterError` without rights."""

    async def get(group: str, namespace: str, plural: str) -> dict[str, Any]:
        try:
            return await cluster.request("GET", f"{group}/namespaces/{namespace}/{plural}/{NAME}")
        except NotFoundError:
            return {}

    # Only this binding, of what is in the fleets' namespace, names the release's.
    binding = await get("/apis/rbac.authorization.k8s.io/v1", cluster.namespace, "rolebindings")
    homes = [each["namespace"] for each in binding.get("subjects", ()) if "namespace" in each]
    if not homes:
        return None
    home = homes[0]
    deployment = await get("/apis/apps/v1", home, "deployments")
    service = await get("/api/v1", home, "services")
    if not (deployment and service):
        return None
    policy = await get("/apis/networking.k8s.io/v1", home, "networkpolicies")
    slices = await cluster.request(
        "GET",
        f"/apis/discovery.k8s.io/v1/namespaces/{home}/endpointslices",
        params={"labelSelector": f"kubernetes.io/service-name={NAME}"},
    )
    endpoints = [each for part in slices["items"] for each in part.get("endpoints") or ()]
    spec, port = service["spec"], service["spec"]["ports"][0]
    names = (f"{NAME}.{home}.svc", f"{NAME}.{home}.svc.cluster.local", f"{NAME}.{home}", NAME)
    balanced = service["status"].get("loadBalancer", {}).get("ingress", ())
    outside = [each.get("ip") or each["hostname"] for each in balanced]
    return InstalledGateway(
        namespace=home,
        limits=_limits(deployment),
        pods=deployment["status"].get("replicas", 0),
        ready_pods=deployment["status"].get("readyReplicas", 0),
        endpoints=sum(each.get("conditions", {}).get("ready", True) for each in endpoints),
        service_type=spec["type"],
        inside=_addresses([*names, *spec.get("clusterIPs", ())], port["port"]),
        outside=_addresses(outside + spec.get("externalIPs", []), port["port"]),
        node_port=port.get("nodePort"),
        clients=tuple(_clients(policy)) if policy else None,
    )


def _addresses(hosts: list[str], port: int) -> tuple[str, ...]:
    return tuple(f"[{each}]:{port}" if ":" in each else f"{each}:{port}" for each in hosts)


def _limits(deployment: Mapping[str, Any]) -> GatewayLimits:
    containers = deployment["spec"]["template"]["spec"]["containers"]
    env = {each["name"]: each.get("value") for one in containers for each in one.get("env", ())}
    readers: dict[str, tuple[str, Any]] = {
        "max_calls": ("MAX_CALLS", int),
        "spool_bytes": (
            "SPOOL_SIZE",
            lambda it: to_bytes(TypeAdapter(Quantity).validate_python(it)),
        ),
        "drain_timeout": ("DRAIN_TIMEOUT", parse_duration),
        "backends": ("BACKENDS", TypeAdapter(tuple[OwnBackend, ...]).validate_json),
    }
    given = {}
    for field, (name, read) in readers.items():
        if text := env.get(_PREFIX + name):
            try:
                given[field] = read(text)
            except ValueError:
                raise CommandError(f"correct {_PREFIX}{name} in the Deployment {NAME}.") from None
    return GatewayLimits(**given)


def _clients(policy: Mapping[str, Any]) -> Iterator[str]:
    for rule in policy["spec"].get("ingress", ()):
        ports = [each.get("port", GRPC_PORT) for each in rule.get("ports") or [{}]]
        if GRPC_PORT in ports or "grpc" in ports:
            for peer in rule.get("from") or [{"ipBlock": {"cidr": "0.0.0.0/0"}}]:
                yield peer["ipBlock"]["cidr"] if "ipBlock" in peer else "selected pods"
