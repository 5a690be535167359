"""Builds the configuration for a fleet's workers from its spec, Secrets and ConfigMaps.

Every secret value that it reads is registered for redaction.
"""

import base64
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime

from provingfleet.api.base import KeyReference
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.fleet_spec import WorkerMode, WorkerSpec
from provingfleet.api.grant import Quote
from provingfleet.api.vast import Rental
from provingfleet.api.worker import WorkerConfig
from provingfleet.clients.clock import Clock
from provingfleet.clients.cluster import Cluster, ClusterError
from provingfleet.controllers.fleet.redactions import Redactions
from provingfleet.controllers.framework.store import Store
from provingfleet.controllers.options import Options
from provingfleet.policy.fleet.blockers import NO_GATEWAY, Blocker, BlockerReason

_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_DOCKER_HUB = ("docker.io", "index.docker.io", "registry-1.docker.io")


class MissingError(Exception):
    """Something that the spec refers to is not there. The text names the field, and no value."""


@dataclass(frozen=True)
class Resolved:
    spec: WorkerSpec
    env: Mapping[str, str] = field(repr=False)
    tunnel_key: str | None = field(repr=False)
    image_login: str | None = field(repr=False)
    secrets: frozenset[str] = field(repr=False)
    gateway_key: str = ""

    def for_rental(
        self, fleet: ProvingFleet, rental: Rental, ordered: Quote | None
    ) -> WorkerConfig:
        cuzk = self.spec.mode == WorkerMode.CUZK
        source = None if cuzk else fleet.spec.demand.curio
        return WorkerConfig(
            vast_id=rental.id,
            env=self.env,
            layers=tuple(self.spec.layers),
            tunnel=self.spec.tunnel,
            tunnel_key=self.tunnel_key,
            pre_start=self.spec.pre_start,
            # An offer states the RAM exactly. A rental's figure is derived from the whole
            # machine's.
            ram_mb=ordered.ram_gib * 1024 if ordered else int(rental.ram_mb),
            cores=int(rental.cores),
            tasks=tuple(source.tasks) if source else (),
            mode=self.spec.mode,
            proofs=tuple(self.spec.proofs) if cuzk else (),
            gateway_key=self.gateway_key if cuzk else "",
        )


@dataclass(kw_only=True)
class WorkerConfigs:
    options: Options
    clock: Clock
    store: Store
    redactions: Redactions
    gateway_key: str
    """The gateway's public key; empty if there is no gateway."""

    def __post_init__(self) -> None:
        self._known: dict[str, tuple[datetime, WorkerSpec, Resolved | Blocker]] = {}

    async def of(self, fleet: ProvingFleet) -> Resolved | Blocker:
        """Resolve the configuration. It never raises, or a missing Secret would block removals."""
        now, spec = self.clock.now(), fleet.spec.worker
        if spec.mode == WorkerMode.CUZK and not self.gateway_key:
            return NO_GATEWAY
        known = self._known.get(fleet.name)
        if known and known[1] == spec and now - known[0] < self.options.poll * 2:
            return known[2]
        result: Resolved | Blocker
        try:
            result = replace(await resolve(self.store.cluster, spec), gateway_key=self.gateway_key)
            self.redactions.add(result.secrets, spec.revision)
        except ClusterError as error:
            unread = Blocker(
                BlockerReason.WORKER_CONFIG_UNREAD, f"spec.worker's Secrets cannot be read: {error}"
            )
            result = known[2] if known and known[1] == spec else unread
        except MissingError as error:
            result = Blocker(BlockerReason.WORKER_CONFIG_MISSING, str(error), stalls=True)
        self._known[fleet.name] = now, spec, result
        return result


async def read_key(cluster: Cluster, reference: KeyReference, where: str) -> str:
    data = await _secret(cluster, reference.name, where)
    if reference.key not in data:
        raise MissingError(f"{where}: Secret {reference.name} has no key {reference.key}. Add it.")
    return data[reference.key]


async def resolve(cluster: Cluster, spec: WorkerSpec) -> Resolved:
    env: dict[str, str] = {}
    secrets: set[str] = set()
    for source in spec.env_from:
        if source.secret_ref:
            data = await _secret(cluster, source.secret_ref.name, "spec.worker.envFrom")
            secrets.update(data.values())
            env |= data
        elif source.config_map_ref:
            name = source.config_map_ref.name
            plain = await cluster.read_config_map(name)
            if plain is None:
                raise MissingError(f"spec.worker.envFrom: there is no ConfigMap {name}. Create it.")
            env |= plain
    for variable in spec.env:
        env[variable.name] = variable.value or ""
        if variable.value_from:
            reference = variable.value_from.secret_key_ref
            env[variable.name] = await read_key(cluster, reference, "spec.worker.env")
            secrets.add(env[variable.name])
    key = login = None
    if spec.tunnel:
        key = await read_key(cluster, spec.tunnel.key_secret_ref, "spec.worker.tunnel.keySecretRef")
        secrets.add(key)
    if spec.image_pull_secret:
        reference = KeyReference(name=spec.image_pull_secret.name, key=".dockerconfigjson")
        config = await read_key(cluster, reference, "spec.worker.imagePullSecret")
        user, password, registry = _registry_login(config, spec.image)
        login = f"-u {user} -p {password} {registry}"
        secrets.add(password)
    # As in a pod, a key that is not a valid variable name is skipped.
    env = {name: value for name, value in env.items() if _VARIABLE.fullmatch(name)}
    return Resolved(spec, env, key, login, frozenset(secrets))


async def _secret(cluster: Cluster, name: str, where: str) -> Mapping[str, str]:
    data = await cluster.read_secret(name)
    if data is None:
        raise MissingError(f"{where}: there is no Secret {name} in {cluster.namespace}. Create it.")
    return data


def _registry_login(docker_config: str, image: str) -> tuple[str, str, str]:
    first, slash, _ = image.partition("/")
    registry = first if slash and re.search(r"[.:]", first) else _DOCKER_HUB[0]
    names = _DOCKER_HUB if registry in _DOCKER_HUB else (registry,)
    try:
        auths = json.loads(docker_config)["auths"]
        entry = next(auths[url] for url in auths if url.split("//")[-1].split("/")[0] in names)
        if "password" in entry:
            pair = f"{entry['username']}:{entry['password']}"
        else:
            pair = base64.b64decode(entry["auth"]).decode()
    except (ValueError, KeyError, TypeError, StopIteration):
        pair = ""
    # vast.ai takes the login as one line of arguments, in which a space would start another.
    if not re.fullmatch(r"[^\s:]+:\S+", pair):
        raise MissingError(
            f"spec.worker.imagePullSecret: it needs a login for {registry} with no spaces in it."
            " Make it with `kubectl create secret docker-registry`, from a read-only token."
        )
    user, _, password = pair.partition(":")
    return user, password, registry
