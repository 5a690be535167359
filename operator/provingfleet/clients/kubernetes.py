"""The Kubernetes API, through the official client's configuration and transport.

Its generated API classes are not used: importing CoreV1Api alone costs 25 MB.
"""

import asyncio
import base64
import contextlib
import json
import logging
import os
import re
import uuid
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote, urlencode

import aiohttp
import yaml
from kubernetes.aio.client import Configuration
from kubernetes.aio.client.rest import RESTClientObject
from kubernetes.aio.config import ConfigException, load_incluster_config, load_kube_config
from pydantic import ValidationError

from provingfleet.api.base import API_VERSION, Model, Resource
from provingfleet.clients.cluster import (
    ClusterError,
    ConflictError,
    NotFoundError,
    R,
    RefusedError,
)

log = logging.getLogger(__name__)

Change = Literal["changed", "deleted"]

TIMEOUT = 30.0
MERGE_PATCH = "application/merge-patch+json"
JSON_PATCH = "application/json-patch+json"
_AGENT = "provingfleet"
_WATCH_SECONDS = 300
_MAX_EVENT_LENGTH = 1024
_OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
_DENIAL = re.compile(
    r'admission webhook "[^"]*" denied the request: '
    r"|.*?ValidatingAdmissionPolicy '[^']*' with binding '[^']*' denied request: "
)


@contextlib.asynccontextmanager
async def connect(
    namespace: str | None = None,
    kubeconfig: str | Path | None = None,
    context: str | None = None,
    *,
    timeout: float = TIMEOUT,
) -> AsyncIterator["KubernetesCluster"]:
    """Use `kubeconfig`, else $KUBECONFIG, else the pod's ServiceAccount, else ~/.kube/config."""
    chosen = kubeconfig or os.environ.get("KUBECONFIG")
    in_pod = not chosen and "KUBERNETES_SERVICE_HOST" in os.environ
    login = Login(None if in_pod else str(chosen or "~/.kube/config"), context)
    default_namespace = await login.load()
    try:
        transport = RESTClientObject(login.configuration)
    except OSError as error:
        raise ClusterError(f"cannot use the certificates of {login.source}: {error}") from error
    try:
        yield KubernetesCluster(namespace or default_namespace, login, transport, timeout)
    finally:
        await transport.close()


class Login:
    """The server's address and our credentials, which may be rotated under us."""

    def __init__(self, kubeconfig: str | None, context: str | None) -> None:
        self.configuration = Configuration()
        self.source = f"the kubeconfig {kubeconfig}" if kubeconfig else "the pod's ServiceAccount"
        self._kubeconfig = kubeconfig
        self._context = context

    async def load(self) -> str:
        """Read them afresh. Returns the namespace that they name."""
        try:
            if self._kubeconfig is None:
                load_incluster_config(self.configuration)  # type: ignore[no-untyped-call]
                return _OWN_NAMESPACE.read_text().strip()
            loader: Any = await load_kube_config(  # type: ignore[no-untyped-call]
                self._kubeconfig, self._context, self.configuration, persist_config=False
            )
            # A later `kubectl config use-context` must not lead us to another cluster.
            self._context = loader.current_context["name"]
            return str(loader.current_context["context"].get("namespace") or "default")
        except (ConfigException, OSError, TypeError, ValueError, yaml.YAMLError) as error:
            # A YAML error quotes the file, which holds credentials.
            why = error if isinstance(error, ConfigException | OSError) else "missing or malformed"
            raise ClusterError(
                f"cannot use {self.source}: {why}. Set KUBECONFIG to a file that kubectl accepts."
            ) from None

    async def headers(self) -> dict[str, str]:
        settings: Mapping[str, Any] = await self.configuration.auth_settings()
        return {each["key"]: each["value"].strip() for each in settings.values()}


class KubernetesCluster:
    """A `Cluster`. No call is sent twice, but for one that was turned away as unauthenticated."""

    def __init__(
        self, namespace: str, login: Login, transport: RESTClientObject, timeout: float
    ) -> None:
        self.namespace = namespace
        self.login = login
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
            "source": {"component": _AGENT},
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
                for obj in [obj for obj in known.values() if obj.metadata.uid not in uids]:
                    yield "deleted", known.pop(obj.name)
                for obj in current:
                    if known.get(obj.name) != obj:
                        known[obj.name] = obj
                        yield "changed", obj
                changes = self._changes(kind, listing["metadata"]["resourceVersion"])
                async with contextlib.aclosing(changes):
                    async for change, obj in changes:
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

    async def _changes(self, kind: type[R], since: str) -> AsyncGenerator[tuple[Change, R]]:
        params = {"watch": "1", "resourceVersion": since, "timeoutSeconds": str(_WATCH_SECONDS)}
        timeout = aiohttp.ClientTimeout(_WATCH_SECONDS + self._timeout, connect=self._timeout)
        with self._transport_errors():
            reply = await self._send("GET", self._path(kind), None, params, "", timeout)
            async with reply:
                async for line in reply.content:
                    event = json.loads(line)
                    if event["type"] == "ERROR":
                        raise ClusterError(event["object"].get("message"))
                    obj = parse(kind, event["object"])
                    yield "deleted" if event["type"] == "DELETED" else "changed", obj

    async def _send(
        self,
        method: str,
        path: str,
        body: Any,
        params: Mapping[str, str] | None,
        content_type: str,
        timeout: aiohttp.ClientTimeout,
    ) -> aiohttp.ClientResponse:
        async def attempt() -> aiohttp.ClientResponse:
            url = self.login.configuration.host + path + (f"?{urlencode(params)}" if params else "")
            headers = {"Accept": "application/json", "User-Agent": _AGENT}
            headers |= {"Content-Type": content_type, **await self.login.headers()}
            sent = await self._transport.request(  # type: ignore[no-untyped-call]
                method, url, headers, body, _request_timeout=timeout
            )
            response: aiohttp.ClientResponse = sent.response
            return response

        reply = await attempt()
        if reply.status == 401:
            reply.release()
            await self.login.load()
            reply = await attempt()
        if not reply.ok:
            raise _failure(reply.status, await reply.text(errors="replace"), path)
        return reply

    @contextlib.contextmanager
    def _transport_errors(self) -> Iterator[None]:
        try:
            yield
        except (aiohttp.ClientError, OSError, ValueError, ConfigException) as error:
            why = "it did not answer in time" if isinstance(error, TimeoutError) else error
            raise ClusterError(
                f"cannot reach Kubernetes at {self.login.configuration.host}: {why}"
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


def parse(kind: type[R], body: Mapping[str, Any]) -> R:
    """An object as the server sent it."""
    try:
        return kind.model_validate(body)
    except ValidationError as error:
        first = error.errors()[0]
        raise ClusterError(
            f"cannot read {kind.kind} {body['metadata']['name']}:"
            f" {'.'.join(map(str, first['loc']))}: {first['msg']}."
            " Correct that field, and check that the CRDs are of this version."
        ) from None


def _failure(code: int, text: str, path: str) -> ClusterError:
    try:
        status = dict(json.loads(text))
    except (TypeError, ValueError):
        status = {}
    message = str(status.get("message") or text[:200].strip())
    if denial := _DENIAL.match(message):
        return RefusedError(code, message[denial.end() :])
    if code == 404 and not status.get("details", {}).get("name"):
        # The kind is unknown, which does not show that the object is gone.
        return ClusterError(f"Kubernetes does not serve {path}: are the CRDs installed?")
    if code == 404:
        return NotFoundError(message)
    if code == 409:
        return ConflictError(message)
    if code in (400, 403, 413, 422):
        return RefusedError(code, message)
    return ClusterError(f"Kubernetes answered {code}: {message}")


def _version(obj: Resource) -> str:
    if obj.metadata.resource_version is None:
        raise ConflictError(f"{obj.kind} {obj.name} has no resourceVersion: read it first")
    return obj.metadata.resource_version


def _dry(dry_run: bool) -> dict[str, str]:
    return {"dryRun": "All"} if dry_run else {}
