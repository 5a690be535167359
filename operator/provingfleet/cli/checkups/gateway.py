"""The checks of the gateway itself: is it installed, Ready, open to Curio, and does it answer?"""

from collections.abc import Sequence
from dataclasses import dataclass

import grpc
from grpc_health.v1 import health_pb2

from provingfleet.api.base import Condition
from provingfleet.api.conditions import ConditionType
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.fleet_spec import WorkerMode
from provingfleet.cli.checkups.check import Check, Result, from_findings
from provingfleet.cli.installed_gateway import NAME, find_gateway
from provingfleet.cli.output import CommandError
from provingfleet.clients.cluster import ClusterError
from provingfleet.clients.kubernetes.client import KubernetesCluster
from provingfleet.policy.checks import gateway as gateway_checks
from provingfleet.policy.checks.gateway import GatewayLimits, InstalledGateway, Load

_ANSWER_SECONDS = 3


@dataclass(frozen=True, slots=True, kw_only=True)
class Destination:
    """What Curio's layers are held against."""

    addresses: tuple[str, ...]
    node_port: int | None
    limits: GatewayLimits
    load: Load


async def checks(
    cluster: KubernetesCluster | None,
    live: Sequence[ProvingFleet],
    given: Sequence[ProvingFleet],
    address: str | None,
) -> tuple[list[Check], Destination]:
    """`address` is where the user says that Curio reaches the gateway."""
    in_mode = [each for each in live if each.spec.worker.mode == WorkerMode.CUZK]
    readings = [it for each in in_mode if (it := each.status.condition(ConditionType.DEMAND_KNOWN))]
    gateway, state = await _installed(cluster, any(each.status == "True" for each in readings))
    limits = gateway.limits if gateway else GatewayLimits()
    fleets = {each.name: each for each in (*live, *given)}
    load = gateway_checks.load_of(list(fleets.values()), limits)
    found = [state, *from_findings("gateway", None, gateway_checks.room_findings(load))]
    if gateway:
        fine = f"Its NetworkPolicy admits {', '.join(dict.fromkeys(gateway.clients or ()))}."
        found += from_findings(
            "gateway clients", None, gateway_checks.access_findings(gateway), fine
        )
    found.append(_read_by_operator(readings))
    if dialled := address or next(iter(gateway.outside if gateway else ()), None):
        found.append(await _dial(dialled, must_answer=bool(address)))
    addresses = (address or "", *(gateway.inside + gateway.outside if gateway else ()))
    return found, Destination(
        addresses=tuple(each.lower() for each in addresses if each),
        node_port=gateway.node_port if gateway else None,
        limits=limits,
        load=load,
    )


async def _installed(
    cluster: KubernetesCluster | None, operator_reads_one: bool
) -> tuple[InstalledGateway | None, Check]:
    if cluster is None:
        return None, Check(
            "gateway", Result.SKIPPED, "It is looked up once the cluster check passes."
        )
    try:
        gateway = await find_gateway(cluster)
    except ClusterError as error:
        return None, Check("gateway", Result.WARN, f"It could not be checked: {error}")
    except CommandError as error:
        return None, Check("gateway", Result.FAIL, f"It cannot start until you {error}")
    return gateway, Check("gateway", *_state(gateway, operator_reads_one))


def _state(gateway: InstalledGateway | None, operator_reads_one: bool) -> tuple[Result, str]:
    if operator_reads_one and not (gateway and gateway.pods):
        return (
            Result.WARN,
            "The chart's has no pod, but the operator last read one that runs elsewhere.",
        )
    if gateway is None:
        return Result.FAIL, "None is installed for this namespace. Set the chart's gateway.enabled."
    look = f"`kubectl -n {gateway.namespace} describe"
    if not gateway.ready_pods:
        return Result.FAIL, f"It has no Ready pod. See {look} deployment {NAME}`, and its log."
    if not gateway.endpoints:
        return Result.FAIL, f"Its Service leads to no pod. See {look} service {NAME}`."
    return Result.OK, f"It is Ready in namespace {gateway.namespace}, and its Service leads to it."


def _read_by_operator(readings: Sequence[Condition]) -> Check:
    if not readings:
        why = "The operator reports on it once a fleet in mode Cuzk exists."
        return Check("gateway report", Result.SKIPPED, why)
    if bad := next((each for each in readings if each.status != "True"), None):
        return Check("gateway report", Result.FAIL, f"{bad.reason}: {bad.message}")
    return Check("gateway report", Result.OK, "It answers the operator.")


async def _dial(address: str, *, must_answer: bool) -> Check:
    try:
        async with grpc.aio.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
            check = channel.unary_unary(
                "/grpc.health.v1.Health/Check",
                request_serializer=health_pb2.HealthCheckRequest.SerializeToString,
                response_deserializer=health_pb2.HealthCheckResponse.FromString,
            )
            reply = await check(health_pb2.HealthCheckRequest(), timeout=_ANSWER_SECONDS)
    except grpc.aio.AioRpcError as error:
        return Check(
            "gateway address",
            Result.WARN if must_answer else Result.SKIPPED,
            f"{address} does not answer this computer ({error.code().name}), which is right if"
            " gateway.clients leaves it out. Run doctor on a Curio node to be sure.",
        )
    if reply.status != health_pb2.HealthCheckResponse.SERVING:
        return Check("gateway address", Result.FAIL, f"{address} takes no calls. Read its log.")
    return Check("gateway address", Result.OK, f"{address} answers this computer.")
