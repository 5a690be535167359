"""kopf's watches, feeding the store.

kopf has a thread and a loop of its own. On the main one it would take over the signals, and when
it ends it cancels every task on its loop, the controllers' too.
"""

import asyncio
import logging
import threading
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import Any

import aiohttp
import kopf

from provingfleet.api.base import API_VERSION, GROUP, VERSION, Metadata, Resource
from provingfleet.api.kinds import KINDS
from provingfleet.clients.cluster import ClusterError
from provingfleet.clients.kubernetes import KubernetesCluster, parse
from provingfleet.controllers.framework.store import Store

log = logging.getLogger(__name__)

_PAUSE = 1.0
_LOGIN_PAUSE = 5.0
_FIRST_RELOAD, _RELOAD = 5.0, 300.0
_STUCK = 300.0


async def missing_kinds(cluster: KubernetesCluster) -> list[str]:
    served = set()
    if any(each["name"] == GROUP for each in (await cluster.request("GET", "/apis"))["groups"]):
        group = await cluster.request("GET", f"/apis/{API_VERSION}")
        served = {each["name"] for each in group["resources"]}
    return [kind.kind for kind in KINDS if kind.plural not in served]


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
    try:
        store.changed(parse(kind, body))
    except ClusterError as error:
        log.error("%s", error)


class Watches:
    def __init__(
        self,
        cluster: KubernetesCluster,
        store: Store,
        load: Callable[[], Awaitable[None]],
        timeout: timedelta,
    ) -> None:
        self.loaded = asyncio.Event()
        self._cluster = cluster
        self._store = store
        self._load = load
        self._timeout = timeout.total_seconds()
        self._loop = asyncio.get_running_loop()
        self._ended = asyncio.Event()
        self._kopf_turned_at = self._loop.time()

    def healthy(self) -> bool:
        return self._loop.time() - self._kopf_turned_at < _STUCK

    def restart(self) -> None:
        """List and watch afresh. After etcd is restored, an old watch waits in silence."""
        self._ended.set()

    async def run(self) -> None:
        while not await self._reload():
            await asyncio.sleep(_FIRST_RELOAD)
        self._kopf_turned_at = self._loop.time()
        self.loaded.set()
        while True:
            ended = self._ended = asyncio.Event()
            stop = _run_in_thread(self._watch, partial(self._post, ended.set))
            try:
                # kopf's listings do not tell what was deleted while it was not watching.
                pause = _FIRST_RELOAD
                while not await _within(ended, pause):
                    pause = _RELOAD if await self._reload() else _FIRST_RELOAD
            finally:
                stop()
            await self._wait_for_kinds()
            await self._reload()

    async def _wait_for_kinds(self) -> None:
        """kopf looks for the kinds once, and would idle for good if it came before their CRDs."""
        while True:
            await asyncio.sleep(_PAUSE)
            self._kopf_turned_at = self._loop.time()
            with suppress(ClusterError):
                if not await missing_kinds(self._cluster):
                    return

    async def _reload(self) -> bool:
        try:
            await self._load()
        except ClusterError as error:
            log.warning("The objects cannot be listed: %s", error)
            return False
        return True

    def _post(self, call: Callable[[], None]) -> None:
        with suppress(RuntimeError):  # The main loop has closed.
            self._loop.call_soon_threadsafe(call)

    async def _watch(self) -> None:
        connection = self._cluster.connection
        sessions: list[aiohttp.ClientSession] = []

        async def login(**_: Any) -> kopf.AiohttpSession:
            if sessions:
                # kopf has closed the last one, whose renewed credentials were refused too.
                await asyncio.sleep(_LOGIN_PAUSE)
            sessions[:] = [connection.session()]
            return kopf.AiohttpSession(server=connection.address, aiohttp_session=sessions[0])

        registry = kopf.OperatorRegistry()
        kopf.on.login(registry=registry)(login)
        for kind in KINDS:
            handles = kopf.on.event(GROUP, VERSION, kind.plural, param=kind, registry=registry)
            handles(self._on_event)
        self._note_turn()
        try:
            await kopf.operator(
                registry=registry,
                settings=_kopf_settings(self._timeout),
                standalone=True,
                namespaces=[self._cluster.namespace],
            )
        finally:
            for session in sessions:
                await session.close()

    def _note_turn(self) -> None:
        self._kopf_turned_at = self._loop.time()
        asyncio.get_running_loop().call_later(_STUCK / 10, self._note_turn)

    async def _on_event(self, *, event: kopf.RawEvent, param: Any = None, **_: Any) -> None:
        self._post(partial(take_event, self._store, param, event))


def _kopf_settings(timeout: float) -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.posting.enabled = False
    settings.scanning.disabled = True
    settings.process.ultimate_exiting_timeout = None
    # The server ends each watch, so one that outlasts that has stalled, and is opened again.
    settings.watching.server_timeout = round(timeout)
    settings.watching.client_timeout = settings.watching.inactivity_timeout = round(timeout) * 1.25
    settings.watching.chunk_size = 250
    settings.networking.connect_timeout = 10
    settings.networking.request_timeout = 30
    settings.networking.error_backoffs = (1, 2, 3, 5, 5, 5)
    settings.queueing.idle_timeout = 1
    return settings


def _run_in_thread(
    work: Callable[[], Coroutine[Any, Any, None]], on_end: Callable[[], None]
) -> Callable[[], None]:
    """Returns how to cancel it. Nothing waits for that: kopf writes nothing."""
    loop = asyncio.new_event_loop()
    task = loop.create_task(work())

    def run() -> None:
        try:
            with asyncio.Runner(loop_factory=lambda: loop), suppress(asyncio.CancelledError):
                loop.run_until_complete(task)
        except Exception as error:
            log.warning("The watches broke, and will be opened again: %r", error)
        on_end()

    def cancel() -> None:
        with suppress(RuntimeError):  # It has ended.
            loop.call_soon_threadsafe(task.cancel)

    threading.Thread(target=run, name="kopf", daemon=True).start()
    return cancel


async def _within(event: asyncio.Event, seconds: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()
