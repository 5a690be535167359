"""`provingfleet doctor`: check a set-up, without spending or changing anything."""

from contextlib import AsyncExitStack
from pathlib import Path
from typing import Annotated

import typer

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.fleet_spec import WorkerMode
from provingfleet.api.machine import VastMachine
from provingfleet.cli.access import (
    DsnFile,
    FleetInFile,
    Kubeconfig,
    KubeContext,
    ManifestOption,
    Namespace,
    either_file,
    open_cluster,
    read_manifests,
)
from provingfleet.cli.installed_gateway import host_and_port
from provingfleet.cli.liveness import read_liveness
from provingfleet.cli.output import Format, Output, emit, run
from provingfleet.clients.cluster import ClusterError


def command(
    path: Annotated[
        Path | None,
        typer.Argument(
            metavar="[FLEET.yaml]", help="A manifest to check, in place of the cluster's fleets."
        ),
    ] = None,
    file: ManifestOption = None,
    only: FleetInFile = None,
    dsn_file: DsnFile = None,
    gateway_address: Annotated[
        str | None,
        typer.Option(
            parser=host_and_port,
            metavar="HOST:PORT",
            envvar="CUZK_ADDRESS",
            help="Where Curio reaches the gateway, if not at its Service's address.",
        ),
    ] = None,
    namespace: Namespace = None,
    context: KubeContext = None,
    kubeconfig: Kubeconfig = None,
    output: Output = Format.TEXT,
) -> None:
    """Check the operator, key, market, each fleet's spec, gateway and Curio. Spends nothing."""
    from provingfleet.cli.checkups import curio, gateway, installation, spec, vast
    from provingfleet.cli.checkups.check import Check, Result

    async def main() -> None:
        given = read_manifests(either_file(path, file), only) if path or file or only else []
        where = namespace or next(filter(None, (each.metadata.namespace for each in given)), None)
        cluster = operator = None
        live: list[ProvingFleet] = []
        machines: list[VastMachine] = []
        async with AsyncExitStack() as stack:
            try:
                reached = await stack.enter_async_context(open_cluster(where, kubeconfig, context))
                live += await reached.list(ProvingFleet)
                machines += await reached.list(VastMachine)
                operator = await read_liveness(reached)
            except ClusterError as error:
                # A manifest can be checked before anything is installed.
                checks = [Check("cluster", Result.WARN if given else Result.FAIL, str(error))]
            else:
                cluster, checks = reached, [installation.fleets(reached.namespace, live, given)]
                checks.append(installation.operator(operator, live))
            fleets = given or live
            checks += await vast.checks(fleets, machines)
            destination = None
            if any(each.spec.worker.mode == WorkerMode.CUZK for each in fleets):
                found, destination = await gateway.checks(cluster, live, given, gateway_address)
                checks += found
            for fleet in fleets:
                found, env = await spec.checks(fleet, cluster)
                checks += found + (spec.kept_disk(fleet, live) if given else [])
                if destination and fleet.spec.worker.mode == WorkerMode.CUZK:
                    checks += await curio.cuzk_checks(fleet, dsn_file, cluster, destination)
                else:
                    checks += await curio.checks(fleet, dsn_file, cluster, env)
            checks.append(installation.webhook(live, operator))
        failed = any(each.result == Result.FAIL for each in checks)
        emit(output, {"ok": not failed, "checks": checks}, map(str, checks))
        if failed:
            raise typer.Exit(1)

    run(main())
