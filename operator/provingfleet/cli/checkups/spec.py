"""The checks of a fleet's spec, and of the Secrets and ConfigMaps that it names."""

from collections.abc import Awaitable, Iterator, Mapping, Sequence

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.fleet_spec import WorkerMode, WorkerSpec
from provingfleet.cli.checkups.check import Check, from_findings, skipped
from provingfleet.clients.cluster import Cluster, ClusterError
from provingfleet.controllers.fleet.worker_config import MissingError, Resolved, read_key, resolve
from provingfleet.policy.checks import spec as spec_checks
from provingfleet.policy.checks import worker as worker_checks
from provingfleet.policy.checks.spec import Finding
from provingfleet.policy.checks.trust import trust_findings

Variables = Mapping[str, str] | None
"""The worker's variables, or None if some of them could not be read."""

UNDER_PRE_START = "That is up to spec.worker.preStart, which only a rental can run."


async def checks(fleet: ProvingFleet, cluster: Cluster | None) -> tuple[list[Check], Variables]:
    """Check a fleet's spec. Returns the checks, and the worker's variables."""
    spec = fleet.spec
    roomy = f"{spec.worker.disk} holds the proof parameters and cuzk's precomputation."
    verified = "Only verified machines are rented." if spec.offers.verified else None
    references, resolved = await _references(fleet, cluster)
    env = _variables(spec.worker, resolved)
    found = [
        *from_findings(
            "spec", fleet, spec_checks.spec_findings(fleet), "Its settings allow launches."
        ),
        *from_findings("disk", fleet, spec_checks.disk_findings(spec), roomy),
        *references,
    ]
    if spec.worker.mode == WorkerMode.CUZK:
        fine = "Rentals get no secret, and Curio verifies their PoRep proofs."
        return found + from_findings("hosts", fleet, trust_findings(spec.worker), fine), env
    return [
        *found,
        *_tunnel(fleet, resolved),
        *_route(fleet, env),
        *from_findings("hosts", fleet, worker_checks.exposure_findings(spec), verified),
    ], env


def kept_disk(manifest: ProvingFleet, live: Sequence[ProvingFleet]) -> list[Check]:
    """A size that the API server once filled in stays when a manifest without one is applied."""
    worker = manifest.spec.worker
    stored = [each.spec.worker for each in live if each.name == manifest.name]
    if not stored or "disk" in worker.model_fields_set or "disk" not in stored[0].model_fields_set:
        return []
    kept = manifest.spec.but(worker=worker.but(disk=stored[0].disk))
    findings = spec_checks.disk_findings(kept) if worker.mode == WorkerMode.CUZK else ()
    return from_findings("stored disk", manifest, findings)


async def _references(
    fleet: ProvingFleet, cluster: Cluster | None
) -> tuple[list[Check], Resolved | None]:
    worker, curio = fleet.spec.worker, fleet.spec.demand.curio
    parts = list(_one_reference_each(worker))
    if not (parts or curio):
        return [], None
    if cluster is None:
        return skipped("secrets", fleet, "They are looked up once the cluster check passes."), None
    findings = [await _read(resolve(cluster, each)) for each in parts]
    resolved = None
    if not any(findings):
        try:
            resolved = await resolve(cluster, worker)
        except (MissingError, ClusterError) as error:
            findings.append(_finding(error))
    if curio:
        where = "spec.demand.curio.dsnSecretRef"
        findings.append(await _read(read_key(cluster, curio.dsn_secret_ref, where)))
    fine = "Every Secret, ConfigMap and key that it names is there."
    return from_findings("secrets", fleet, dict.fromkeys(filter(None, findings)), fine), resolved


def _one_reference_each(worker: WorkerSpec) -> Iterator[WorkerSpec]:
    """Split the spec by reference, since `resolve` would report only the first missing one."""
    bare = WorkerSpec(image=worker.image)
    yield from (bare.but(env_from=[each]) for each in worker.env_from)
    yield from (bare.but(env=[each]) for each in worker.env if each.value_from)
    if worker.tunnel:
        yield bare.but(tunnel=worker.tunnel)
    if worker.image_pull_secret:
        yield bare.but(image_pull_secret=worker.image_pull_secret)


async def _read(call: Awaitable[object]) -> Finding | None:
    try:
        await call
    except (MissingError, ClusterError) as error:
        return _finding(error)
    return None


def _finding(error: MissingError | ClusterError) -> Finding:
    if isinstance(error, MissingError):
        return Finding(str(error), fatal=True)
    # The operator may be allowed to read what this person is not.
    return Finding(f"One could not be checked: {error}")


def _tunnel(fleet: ProvingFleet, resolved: Resolved | None) -> list[Check]:
    worker = fleet.spec.worker
    if not worker.tunnel:
        return []
    findings = worker_checks.tunnel_findings(worker, resolved.tunnel_key if resolved else None)
    fine = "Its keys and ports are usable. No login was tried." if resolved else None
    unread = "Its private key is checked once the secrets check passes."
    return from_findings("tunnel", fleet, findings, fine) or skipped("tunnel", fleet, unread)


def _variables(worker: WorkerSpec, resolved: Resolved | None) -> Variables:
    if resolved:
        return resolved.env
    if worker.env_from or any(each.value_from for each in worker.env):
        return None
    return {each.name: each.value or "" for each in worker.env}


def _route(fleet: ProvingFleet, env: Variables) -> list[Check]:
    worker = fleet.spec.worker
    if env is None:
        return skipped("route", fleet, "The way to Curio is checked once the secrets check passes.")
    findings = list(worker_checks.route_findings(worker, env))
    if findings and worker.pre_start and not any(each.fatal for each in findings):
        return skipped("route", fleet, f"Can a worker reach Curio's database? {UNDER_PRE_START}")
    fine = "A forward or a public address leads to SQL and CQL. Neither was dialled."
    return from_findings("route", fleet, findings, fine)
