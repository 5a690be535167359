"""Keeps the store true to the API server, where kopf's watches alone would not.

kopf does not report what was deleted while it was not watching, so the store is reloaded after
each of its listings. And kopf resumes a broken watch from the last version that it saw, which a
restored etcd may never reach, so its requests pass through `Watches`, which makes it list again.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from datetime import timedelta
from typing import Any

import aiohttp
import kopf
from kopf._cogs.clients import watching

from provingfleet.api.base import API_VERSION, GROUP, Metadata, Resource
from provingfleet.api.kinds import KINDS
from provingfleet.api.ledger import Ledger
from provingfleet.clients.cluster import ClusterError
from provingfleet.clients.kubernetes import KubernetesCluster
from provingfleet.clients.kubernetes.replies import parse_or_log
from provingfleet.clients.kubernetes.watching import configure_watching, send_for_kopf
from provingfleet.controllers.framework.store import Store

log = logging.getLogger(__name__)

_PAUSE, _RETRY, _RELOAD = 1.0, 5.0, 300.0
_STUCK = 300.0
_BACKOFFS = (1, 1, 2, 2, 3, 3, 3, 3, 3)


async def missing_kinds(cluster: KubernetesCluster) -> list[str]:
    """Those without which no rental can be looked after. See `Manager.read_ledger`."""
    served = set()
    if any(each["name"] == GROUP for each in (await cluster.request("GET", "/apis"))["groups"]):
        group = await cluster.request("GET", f"/apis/{API_VERSION}")
        served = {each["name"] for each in group["resources"]}
    return [kind.kind for kind in KINDS if kind.plural not in served and kind is not Ledger]


def take_event(store: Store, kind: type[Resource], event: kopf.RawEvent) -> None:
    body = event["object"]
    meta = body["metadata"]
    if event["type"] == "DELETED":
        # Its name and UID are enough, so an object that cannot be read can still go.
        store.deleted(kind.model_construct(metadata=Metadata(name=meta["name"], uid=meta["uid"])))
        return
    known = store.get(kind, meta["name"])
    if known and known.metadata.resource_version == meta.get("resourceVersion"):
        return
    if obj := parse_or_log(kind, body):
        store.changed(obj)


_continuous_watch = watching.continuous_watch


async def _watch_until_an_error(**arguments: Any) -> AsyncIterator[Any]:
    """kopf ends the process at any error inside a watch but 410. This lists again instead."""
    try:
        async for event in _continuous_watch(**arguments):
            yield event
    except watching.WatchingError as error:
        log.warning("A watch broke, and will be opened again: %s", error)
        await asyncio.sleep(_PAUSE)


class Watches:
    def __init__(
        self, cluster: KubernetesCluster, load: Callable[[], Awaitable[None]], timeout: timedelta
    ) -> None:
        self.loaded = asyncio.Event()
        self._cluster = cluster
        self._load = load
        self._timeout = timeout.total_seconds()
        self._loop = asyncio.get_running_loop()
        self._requested_at = self._loop.time()
        self._reload_wanted = asyncio.Event()
        self._resumable: set[str] = set()
        """The paths that kopf has listed since the last trouble."""
        self._streams: dict[str, aiohttp.ClientResponse] = {}

    def configure(self, settings: kopf.OperatorSettings) -> None:
        configure_watching(settings, self._timeout)
        watching.continuous_watch = _watch_until_an_error  # kopf has no setting for this.
        settings.watching.chunk_size = 250
        settings.networking.error_backoffs = _BACKOFFS
        settings.queueing.idle_timeout = 1
        # Each of these would write to the cluster, or need rights that the chart does not grant.
        settings.posting.enabled = False
        settings.scanning.disabled = True
        settings.peering.standalone = True

    def login(self) -> kopf.AiohttpSession:
        """kopf closes the session. The connection renews its own credentials."""
        connection = self._cluster.connection
        session = connection.session(self._send)
        return kopf.AiohttpSession(server=connection.address, aiohttp_session=session)

    def healthy(self) -> bool:
        """Whether kopf still opens its watches again. It need not succeed."""
        return self._loop.time() - self._requested_at < max(_STUCK, 2 * self._timeout)

    def restart(self) -> None:
        """Make kopf list and watch afresh."""
        self._resumable.clear()
        self._reload_wanted.set()
        for stream in self._streams.values():
            stream.close()

    async def run(self) -> None:
        """Load the store, then reload it after each of kopf's listings, and on a timer."""
        while True:
            self._reload_wanted.clear()
            try:
                await self._load()
            except ClusterError as error:
                log.warning("The objects cannot be listed: %s", error)
                await asyncio.sleep(_RETRY)
                continue
            self.loaded.set()
            with suppress(TimeoutError):
                async with asyncio.timeout(_RELOAD):
                    await self._reload_wanted.wait()
            await asyncio.sleep(_PAUSE)  # One reload then serves the listings of all kinds.

    async def _send(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        self._requested_at = self._loop.time()
        path, is_watch = request.url.path, "watch" in request.url.query
        if not is_watch:
            self._resumable.add(path)
        elif path not in self._resumable:
            # The server answers that this version is too old, and on that answer kopf lists again.
            request.url = request.url.update_query(resourceVersion="1")
        try:
            reply = await send_for_kopf(request, send)
        except aiohttp.ClientError:
            self._resumable.discard(path)
            raise
        if is_watch:
            self._streams[path] = reply
        else:
            self._reload_wanted.set()
        return reply
