"""`kubectl proving curio-layer`."""

from pathlib import Path
from typing import Annotated

import typer

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.fleet_spec import Proof, WorkerMode
from provingfleet.api.units import format_duration
from provingfleet.cli.access import read_manifests
from provingfleet.cli.installed_gateway import find_gateway, host_and_port
from provingfleet.cli.output import CommandError, note
from provingfleet.cli.plugin.session import FleetName, Session
from provingfleet.clients.cluster import RefusedError
from provingfleet.policy.checks import gateway as checks
from provingfleet.policy.checks.gateway import GatewayLimits, InstalledGateway, Load

_LAYER = """\
# Save this as gateway.toml, store it with
#   curio config set --title gateway gateway.toml
# and restart the nodes that are to send proofs with `gateway` last in their --layers.
# Never give it to a node that runs WindowPoSt or WinningPoSt, and keep it out of `base`:
# the gateway refuses PoSt. `provingfleet doctor` checks the result.

[Cuzk]
Address = "{address}"
# For each of {nodes} (see --nodes). Each call takes one of a node's cores and a GiB.
# The backends take up to {load.slots} jobs at once, and the gateway holds {load.most_calls} calls.
MaxPending = {pending}
# A call may have to wait while machines start.
ProveTimeout = "{timeout}"

# The gateway refuses a kind of proof that no fleet or backend serves.
[Subsystems]
EnablePoRepProof = {porep}
EnableUpdateProve = {snap}
"""


async def command(
    session: Session,
    fleet: FleetName = None,
    file: Annotated[
        Path | None,
        typer.Option(
            "--file", "--filename", "-f", help="Count this manifest as if it were applied."
        ),
    ] = None,
    nodes: Annotated[int, typer.Option(min=1, help="How many Curio nodes will run the layer.")] = 1,
    address: Annotated[
        str | None,
        typer.Option(
            parser=host_and_port,
            metavar="HOST:PORT",
            envvar="CUZK_ADDRESS",
            help="Where those nodes reach the gateway, if not at its Service's address.",
        ),
    ] = None,
) -> None:
    """Print the Curio layer that sends proofs to the gateway, sized for the fleets in mode Cuzk."""
    fleets = await _fleets(session, fleet, file)
    gateway = await _gateway(session, address)
    limits = gateway.limits if gateway else GatewayLimits()
    load = checks.load_of(fleets, limits)
    pending = _max_pending(load, nodes)
    warnings = [each.message for each in checks.room_findings(load)]
    if gateway and not address:
        address = _address(gateway)
        if not gateway.outside:
            warnings.append(
                "Only pods of this cluster reach that address. For nodes outside it, set the"
                " chart's gateway.service, or pass --address."
            )
    warnings += [each.message for each in checks.access_findings(gateway)] if gateway else []
    timeout = format_duration(max(checks.LEAST_PROVE_TIMEOUT, limits.drain_timeout))
    layer = _LAYER.format(
        address=address,
        nodes=f"{nodes} node{'s' * (nodes > 1)}",
        load=load,
        pending=pending,
        timeout=timeout,
        porep=str(Proof.POREP in load.proofs).lower(),
        snap=str(Proof.SNAP in load.proofs).lower(),
    )
    data = {
        "address": address,
        "maxPending": pending,
        "proveTimeout": timeout,
        "nodes": nodes,
        "proofs": sorted(load.proofs),
        "layer": layer,
    }
    session.emit(data, layer.splitlines())
    for each in warnings:
        note(f"note: {each}")


async def _fleets(session: Session, name: str | None, file: Path | None) -> list[ProvingFleet]:
    added = read_manifests(file) if file else []
    for each in added:
        session.prefer_namespace(each.metadata.namespace)
    live = await session.fleets(name) if name else await session.all(ProvingFleet)
    fleets = list({each.name: each for each in (*live, *added)}.values())
    if (name or file) and not any(each.spec.worker.mode == WorkerMode.CUZK for each in fleets):
        raise CommandError(
            f"{fleets[-1].name} is in mode Curio, which does not use the gateway. Set"
            " spec.worker.mode to Cuzk."
        )
    return fleets


async def _gateway(session: Session, address: str | None) -> InstalledGateway | None:
    cluster = await session.cluster()
    try:
        if gateway := await find_gateway(cluster):
            return gateway
        why = f"no gateway is installed for namespace {cluster.namespace} (gateway.enabled)"
    except RefusedError as error:
        why = f"the gateway's objects cannot be read ({error})"
    if not address:
        raise CommandError(f"{why}. Pass --address to print a layer all the same.")
    note(f"note: {why}, so the chart's default limits are assumed.")
    return None


def _max_pending(load: Load, nodes: int) -> int:
    if not load.proofs:
        raise CommandError(
            "no fleet has spec.worker.mode Cuzk, so the gateway would refuse every call. Apply"
            " one, or pass its manifest with --file."
        )
    if not (pending := load.max_pending(nodes)):
        raise CommandError(
            f"the gateway holds {load.most_calls} calls, which is not one for each node. Lower"
            " --nodes, or raise the chart's gateway.maxCalls and gateway.spool.size."
        )
    return pending


def _address(gateway: InstalledGateway) -> str:
    if gateway.outside:
        return gateway.outside[0]
    if gateway.service_type == "NodePort":
        raise CommandError(
            f"pass --address NODE:{gateway.node_port}, with the private address of the Kubernetes"
            " node that runs the gateway."
        )
    if gateway.service_type == "LoadBalancer":
        raise CommandError(
            "the gateway's load balancer has no address yet. Wait, or pass --address."
        )
    return gateway.inside[0]
