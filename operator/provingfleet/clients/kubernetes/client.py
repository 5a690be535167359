"""The `Cluster` protocol over HTTP, with watches and calls to any path."""

import asyncio
import base64
import contextlib
import json
import logging
import uuid
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Mapping, Sequence
from datetime import UTC, datetime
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
from provingfleet.clients.kubernetes.replies import failure, parse

log = logging.getLogger(__name__)

Change = Literal["changed", "deleted"]

TIMEOUT = 30.0
MERGE_PATCH = "application/merge-patch+json"
JSON_PATCH = "application/json-patch+json"
_WATCH_SECONDS = 300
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

    async def get(self, kind: type[R], name: str) -> R | None:
        found = await self._find(self._path(kind, name))
        return None if found is None else parse(kind, found)

    async def list(self, kind: type[R]) -> Sequence[R]:
        listing = await self.request("GET", self._path(kind))
        found = []
        for each in listing["items"]:
            try:
                found.append(parse(kind, each))
            except ClusterError as error:
                # It must not stall the rest. Nothing is concluded from its absence without a `get`.
                log.error("%s", error)
        return found

    async def create(self, obj: R, *, dry_run: bool = False) -> R:
        body = obj.to_json()
        del body["status"]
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
    ) -> dict[str, Any]:
        """Call any API path. A PATCH is a merge patch unless `content_type` says otherwise."""
        content_type = content_type or (MERGE_PATCH if method == "PATCH" else "application/json")
        timeout = aiohttp.ClientTimeout(total=self._timeout)
        with self._transport_errors():
            async with await self._send(method, path, body, params, content_type, timeout) as reply:
                return dict(json.loads(await reply.read()))

    async def watch(self, kind: type[R]) -> AsyncGenerator[tuple[Change, R]]:
        """Each object that exists, as changed, then each change, without end.

        Only the first listing can raise. After a break it lists again and reports the difference.
        """
        known: dict[str, R] = {}
        listed = False
        delay = 0.0
        while True:
            try:
                listing = await self.request("GET", self._path(kind))
                current = [parse(kind, each) for each in listing["items"]]
                listed = True
                uids = {obj.metadata.uid for obj in current}
                # Opened before any yield: once etcd is restored, this version would never come.
                async with self._changes(kind, listing["metadata"]["resourceVersion"]) as changes:
                    for obj in [obj for obj in known.values() if obj.metadata.uid not in uids]:
                        yield "deleted", known.pop(obj.name)
                    for obj in current:
                        if known.get(obj.name) != obj:
                            known[obj.name] = obj
                            yield "changed", obj
                    async for line in changes:
                        change, obj = _change(kind, json.loads(line))
                        if change == "deleted":
                            known.pop(obj.name, None)
                        else:
                            known[obj.name] = obj
                        yield change, obj
                delay = 0.25
            except ClusterError as error:
                if not listed:
                    raise
                log.info("The watch on %s broke: %s", kind.plural, error)
                delay = min(2 * delay + 0.25, 5)
            await asyncio.sleep(delay)

    @contextlib.asynccontextmanager
    async def _changes(self, kind: type[R], since: str) -> AsyncIterator[aiohttp.StreamReader]:
        params = {"watch": "1", "resourceVersion": since, "timeoutSeconds": str(_WATCH_SECONDS)}
        timeout = aiohttp.ClientTimeout(_WATCH_SECONDS + self._timeout, connect=self._timeout)
        with self._transport_errors():
            async with await self._send(
                "GET", self._path(kind), None, params, "", timeout
            ) as reply:
                yield reply.content

    async def _send(
        self,
        method: str,
        path: str,
        body: Any,
        params: Mapping[str, str] | None,
        content_type: str,
        timeout: aiohttp.ClientTimeout,
    ) -> aiohttp.ClientResponse:
        reply = await self._transport.request(
            method,
            self.connection.address + path + (f"?{urlencode(params)}" if params else ""),
            headers={"Accept": "application/json", "Content-Type": content_type},
            data=None if body is None else json.dumps(body).encode(),
            timeout=timeout,
        )
        if not reply.ok:
            raise failure(reply.status, await reply.text(errors="replace"), path)
        return reply

    @contextlib.contextmanager
    def _transport_errors(self) -> Iterator[None]:
        try:
            yield
        except (aiohttp.ClientError, OSError, ValueError) as error:
            why = "it did not answer in time" if isinstance(error, TimeoutError) else error
            raise ClusterError(
                f"cannot reach Kubernetes at {self.connection.address}: {why}"
            ) from error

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


def _change(kind: type[R], event: dict[str, Any]) -> tuple[Change, R]:
    if event["type"] == "ERROR":
        raise ClusterError(event["object"].get("message"))
    return "deleted" if event["type"] == "DELETED" else "changed", parse(kind, event["object"])


def _version(obj: Resource) -> str:
    if obj.metadata.resource_version is None:
        raise ConflictError(f"{obj.kind} {obj.name} has no resourceVersion: read it first")
    return obj.metadata.resource_version


def _dry(dry_run: bool) -> dict[str, str]:
    return {"dryRun": "All"} if dry_run else {}
