"""The `Cluster` protocol over HTTP, with watches and calls to any path."""

import asyncio
import base64
import contextlib
import json
import logging
import uuid
from collections.abc import AsyncGenerator, AsyncIterator, Mapping, Sequence
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote, urlencode

import aiohttp

from provingfleet.api.base import API_VERSION, Model, Resource
from provingfleet.clients.cluster import (
    ClusterError,
    ConflictError,
    NotFoundError,
    R,
    RefusedError,
)
from provingfleet.clients.kubernetes.connection import AGENT, Connection
from provingfleet.clients.kubernetes.replies import failure, parse, parse_or_log

log = logging.getLogger(__name__)

Change = Literal["changed", "deleted"]

TIMEOUT = 30.0
MERGE_PATCH = "application/merge-patch+json"
JSON_PATCH = "application/json-patch+json"
_METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
_MAX_EVENT_LENGTH = 1024


@contextlib.asynccontextmanager
async def connect(
    namespace: str | None = None,
    kubeconfig: str | Path | None = None,
    context: str | None = None,
    *,
    timeout: float = TIMEOUT,
) -> AsyncIterator["KubernetesCluster"]:
    """Use `kubeconfig`, else $KUBECONFIG, else ~/.kube/config, else the pod's ServiceAccount."""
    connection = await Connection.open(kubeconfig, context)
    async with connection.session() as session:
        yield KubernetesCluster(namespace or connection.namespace, connection, session, timeout)


class KubernetesCluster:
    """A `Cluster`. No call is sent twice, but for one that was turned away as unauthenticated."""

    def __init__(
        self, namespace: str, login: Connection, transport: aiohttp.ClientSession, timeout: float
    ) -> None:
        self.namespace = namespace
        self.connection = login
        self._transport = transport
        self._timeout = timeout
        self._date = ""

    @property
    def answered_at(self) -> datetime:
        """The time of the latest reply by the API server's clock, to the second."""
        try:
            return parsedate_to_datetime(self._date)
        except ValueError:
            raise ClusterError("the API server's reply has no Date header") from None

    async def get(self, kind: type[R], name: str) -> R | None:
        found = await self._find(self._path(kind, name))
        return None if found is None else parse(kind, found)

    async def list(self, kind: type[R]) -> Sequence[R]:
        listing = await self.request("GET", self._path(kind))
        # An unreadable object is left out, so callers confirm an absence with `get`.
        return [obj for each in listing["items"] if (obj := parse_or_log(kind, each))]

    async def names(self, kind: type[Resource]) -> Sequence[str]:
        listing = await self.request("GET", self._path(kind), accept=_METADATA_ONLY)
        return [each["metadata"]["name"] for each in listing["items"] or ()]

    async def create(self, obj: R, *, dry_run: bool = False) -> R:
        body = obj.to_json()
        body.pop("status", None)
        kept = ("name", "labels", "annotations", "finalizers")
        body["metadata"] = {key: body["metadata"][key] for key in kept}
        path = self._path(type(obj))
        return parse(type(obj), await self.request("POST", path, body=body, params=_dry(dry_run)))

    async def patch(self, obj: R, patch: Mapping[str, Any], *, dry_run: bool = False) -> R:
        metadata = {**patch.get("metadata", {}), "resourceVersion": _version(obj)}
        body = {**patch, "metadata": metadata}
        path = self._path(type(obj), obj.name)
        return parse(type(obj), await self.request("PATCH", path, body=body, params=_dry(dry_run)))

    async def write_status(self, obj: R, status: Model) -> R:
        body = [
            {"op": "replace", "path": "/metadata/resourceVersion", "value": _version(obj)},
            {"op": "add", "path": "/status", "value": status.to_json()},
        ]
        path = f"{self._path(type(obj), obj.name)}/status"
        written = await self.request("PATCH", path, body=body, content_type=JSON_PATCH)
        return parse(type(obj), written)

    async def delete(self, obj: Resource) -> None:
        body = {"preconditions": {"uid": obj.metadata.uid}}
        # A conflict here means that the name now belongs to another object.
        with contextlib.suppress(NotFoundError, ConflictError):
            await self.request("DELETE", self._path(type(obj), obj.name), body=body)

    async def read_secret(self, name: str) -> Mapping[str, str] | None:
        found = await self._find(self._core_path("secrets", name))
        if found is None:
            return None
        return {
            key: base64.b64decode(value).decode(errors="replace")
            for key, value in found.get("data", {}).items()
        }

    async def read_config_map(self, name: str) -> Mapping[str, str] | None:
        found = await self._find(self._core_path("configmaps", name))
        return None if found is None else dict(found.get("data", {}))

    async def record_event(
        self, obj: Resource, reason: str, message: str, *, warning: bool = False
    ) -> None:
        now = datetime.now(UTC).isoformat(timespec="seconds")
        event = {
            "metadata": {"name": f"{obj.name[:200].rstrip('-.')}.{uuid.uuid4().hex}"},
            "involvedObject": {
                "apiVersion": API_VERSION,
                "kind": obj.kind,
                "namespace": self.namespace,
                "name": obj.name,
                "uid": obj.metadata.uid,
            },
            "type": "Warning" if warning else "Normal",
            "reason": reason,
            "message": message[:_MAX_EVENT_LENGTH],
            "source": {"component": AGENT},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        try:
            await self.request("POST", self._core_path("events"), body=event)
        except ClusterError as error:
            log.info("Event %s of %s was not posted: %s", reason, obj.name, error)

    async def request(
        self,
        method: str,
        path: str,
        *,
        body: Any = None,
        params: Mapping[str, str] | None = None,
        content_type: str | None = None,
        accept: str = "application/json",
    ) -> dict[str, Any]:
        """Call any API path. A PATCH is a merge patch unless `content_type` says otherwise."""
        content_type = content_type or (MERGE_PATCH if method == "PATCH" else "application/json")
        try:
            async with self._transport.request(
                method,
                self.connection.address + path + (f"?{urlencode(params)}" if params else ""),
                headers={"Accept": accept, "Content-Type": content_type},
                data=None if body is None else json.dumps(body).encode(),
                timeout=aiohttp.ClientTimeout(total=self._timeout),
            ) as reply:
                self._date = reply.headers.get("Date", "")
                if not reply.ok:
                    raise failure(reply.status, await reply.text(errors="replace"), path)
                return dict(json.loads(await reply.read()))
        except (aiohttp.ClientError, OSError, ValueError) as error:
            why = "it did not answer in time" if isinstance(error, TimeoutError) else error
            raise ClusterError(
                f"cannot reach Kubernetes at {self.connection.address}: {why}"
            ) from error

    async def watch(self, kind: type[R]) -> AsyncGenerator[tuple[Change, R]]:
        """Each object that exists, as changed, then each change, without end.

        Only the first listing can raise. After a break it lists again and reports the difference.
        """
        # Importing kopf takes half a second, which the plugin's commands should not pay.
        from provingfleet.clients.kubernetes.watching import open_watch

        known: dict[str, R] = {}
        listing = await self.request("GET", self._path(kind))
        while True:
            since = listing["metadata"]["resourceVersion"]
            uids = {each["metadata"]["uid"] for each in listing["items"]}
            # It opens before any yield: if etcd is restored meanwhile, this version never comes.
            async with open_watch(self.connection, self.namespace, kind.plural, since) as events:
                for gone in [each for each in known.values() if each.metadata.uid not in uids]:
                    yield "deleted", known.pop(gone.name)
                for each in listing["items"]:
                    if (obj := parse_or_log(kind, each)) and known.get(obj.name) != obj:
                        known[obj.name] = obj
                        yield "changed", obj
                async for event in events:
                    obj = parse_or_log(kind, event["object"])
                    if event["type"] == "DELETED":
                        last = known.pop(event["object"]["metadata"]["name"], None)
                        if obj := obj or last:
                            yield "deleted", obj
                    elif obj:
                        known[obj.name] = obj
                        yield "changed", obj
            listing = await self._list_again(kind)

    async def _list_again(self, kind: type[R]) -> dict[str, Any]:
        delay = 0.25
        while True:
            await asyncio.sleep(delay)
            try:
                return await self.request("GET", self._path(kind))
            except ClusterError as error:
                log.info("The watch on %s broke: %s", kind.plural, error)
                delay = min(2 * delay, 5)

    async def _find(self, path: str) -> dict[str, Any] | None:
        try:
            return await self.request("GET", path)
        except NotFoundError:
            return None

    def _path(self, kind: type[Resource], name: str | None = None) -> str:
        return f"/apis/{API_VERSION}{self._within(kind.plural, name)}"

    def _core_path(self, plural: str, name: str | None = None) -> str:
        return f"/api/v1{self._within(plural, name)}"

    def _within(self, plural: str, name: str | None) -> str:
        parts = ("namespaces", self.namespace, plural, *(() if name is None else (name,)))
        # In a URL these would address the collection, or the namespace itself.
        if any(part in ("", ".", "..") or "/" in part for part in parts):
            raise RefusedError(400, f"{name!r} in namespace {self.namespace!r} is no valid name")
        return "".join(f"/{quote(part, safe='')}" for part in parts)


def _version(obj: Resource) -> str:
    if obj.metadata.resource_version is None:
        raise ConflictError(f"{obj.kind} {obj.name} has no resourceVersion: read it first")
    return obj.metadata.resource_version


def _dry(dry_run: bool) -> dict[str, str]:
    return {"dryRun": "All"} if dry_run else {}
