"""The checks that read Curio's database."""

from contextlib import aclosing
from pathlib import Path

from provingfleet.api.base import KeyReference
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.fleet_spec import CurioSource, WorkerMode
from provingfleet.cli.access import read_dsn, read_dsn_file
from provingfleet.cli.checkups.check import Check, Result, from_findings, skipped
from provingfleet.cli.checkups.gateway import Destination
from provingfleet.cli.checkups.spec import UNDER_PRE_START, Variables
from provingfleet.cli.output import CommandError
from provingfleet.clients.cluster import Cluster, ClusterError
from provingfleet.clients.curio import CurioError, PostgresCurio
from provingfleet.policy.checks.callers import layer_findings, post_findings, sort_callers
from provingfleet.policy.checks.spec import Finding
from provingfleet.policy.checks.worker import storage_findings

_ANY_SOURCE = CurioSource(dsn_secret_ref=KeyReference(name="unused", key="unused"))
_EVERY_URL = "Make sure yourself that a worker reaches every storage URL, or it will not run Curio."


async def checks(
    fleet: ProvingFleet, dsn_file: Path | None, cluster: Cluster | None, env: Variables
) -> list[Check]:
    source = fleet.spec.demand.curio
    if source is None:
        why = "There is no spec.demand.curio, so no demand is read and nothing is drained."
        blind = "Without the database, make sure yourself that they enable no WdPost or WinPost."
        return [
            *skipped("grants", fleet, why),
            *from_findings("layers", fleet, [Finding(blind)]),
            *skipped("storage", fleet, _EVERY_URL),
        ]
    grants: list[Check] = []
    try:
        dsn = read_dsn_file(dsn_file) if dsn_file else await read_dsn(source, cluster)
        database = PostgresCurio(dsn, source)
        try:
            grants = await _grants(fleet, database)
            layers = await _layers(fleet, database)
            return [*grants, *layers, *await _storage(fleet, database, source.search_path, env)]
        finally:
            await database.aclose()
    except (CommandError, ClusterError, CurioError) as error:
        return [
            *(grants or [Check("grants", Result.FAIL, str(error), fleet.name)]),
            Check("layers", Result.FAIL, f"They could not be read: {error}", fleet.name),
            *skipped("storage", fleet, "Its URLs are checked once the layers can be read."),
        ]


async def cuzk_checks(
    fleet: ProvingFleet, dsn_file: Path | None, cluster: Cluster | None, gateway: Destination
) -> list[Check]:
    """For a fleet in mode Cuzk. With a DSN file, it needs no `demand.curio`."""
    source = fleet.spec.demand.curio or (dsn_file and _ANY_SOURCE)
    if not source:
        blind = "There is no spec.demand.curio or --dsn-file, so Curio's layers cannot be read."
        layer = "Compare yours with what `kubectl proving curio-layer` prints."
        post = "Make sure yourself that no node with the gateway's layer runs WdPost or WinPost."
        return [
            *skipped("layers", fleet, f"{blind} {layer}"),
            *from_findings("post", fleet, [Finding(f"{blind} {post}")]),
        ]
    grants: list[Check] = []
    try:
        dsn = read_dsn_file(dsn_file) if dsn_file else await read_dsn(source, cluster)
        async with aclosing(PostgresCurio(dsn, source)) as database:
            grants = await _grants(fleet, database) if fleet.spec.demand.curio else []
            found = sort_callers(await database.callers(), gateway.addresses, gateway.node_port)
    except (CommandError, ClusterError, CurioError) as error:
        return [
            *grants,
            Check("layers", Result.FAIL, f"They could not be read: {error}", fleet.name),
            *skipped("post", fleet, "The nodes are checked once the layers can be read."),
        ]
    nodes = ", ".join(each.node for each in found.presumed if each.node and each.live)
    layers = layer_findings(found, gateway.load, gateway.limits)
    sound = f"These nodes call the gateway, with a sound timeout and number of calls: {nodes}."
    no_post = "No node that calls the gateway runs WdPost or WinPost."
    return [
        *grants,
        *from_findings("layers", fleet, layers, sound),
        *from_findings("post", fleet, post_findings(found), no_post),
    ]


async def _grants(fleet: ProvingFleet, database: PostgresCurio) -> list[Check]:
    missing = await database.missing_grants(writes=fleet.spec.worker.mode == WorkerMode.CURIO)
    findings = [Finding(f"Run: {' '.join(missing)}", fatal=True)] if missing else []
    return from_findings("grants", fleet, findings, "The role has all that it needs.")


async def _layers(fleet: ProvingFleet, database: PostgresCurio) -> list[Check]:
    layers = fleet.spec.worker.layers
    findings = [Finding(each, fatal=True) for each in await database.layer_problems(layers)]
    fine = f"With {', '.join(['base', *layers])}, rentals prove SNARKs, and run nothing unfit."
    return from_findings("layers", fleet, findings, fine)


async def _storage(
    fleet: ProvingFleet, database: PostgresCurio, schema: str, env: Variables
) -> list[Check]:
    try:
        urls = await database.storage_urls()
    except CurioError as error:
        return skipped("storage", fleet, f"Its URLs could not be read: {error}")
    if urls is None:
        why = f"To have its URLs checked, grant the role SELECT (urls) ON {schema}.storage_path."
        return skipped("storage", fleet, f"{why} {_EVERY_URL}")
    findings = list(storage_findings(fleet.spec.worker, urls, env or {}))
    if findings and env is None:
        return skipped("storage", fleet, "Its URLs are checked once the secrets check passes.")
    if findings and fleet.spec.worker.pre_start:
        return skipped("storage", fleet, f"Can a worker reach every storage URL? {UNDER_PRE_START}")
    fine = "A proxy, a forward or a public address leads to every storage URL. None was dialled."
    return from_findings(
        "storage", fleet, findings, fine if urls else "Curio lists no storage URL."
    )
