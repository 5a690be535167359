"""The link between kopf's watching and our connection to the API server.

kopf reads every watch, both for the operator's handlers and for `KubernetesCluster.watch`. It has
no public call for a single watch, so `open_watch` uses two of its private modules.
"""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import aiohttp
import kopf
from kopf._cogs.clients import auth, watching
from kopf._cogs.structs import credentials, references

from provingfleet.api.base import GROUP, VERSION
from provingfleet.clients.kubernetes.connection import Connection

log = logging.getLogger(__name__)

_WATCH_SECONDS = 300
_REFUSED_PAUSE = 5


def configure_watching(settings: kopf.OperatorSettings, seconds: float) -> None:
    # The server ends each watch after `seconds`, so one that lasts longer has stalled.
    settings.watching.server_timeout = round(seconds)
    settings.watching.client_timeout = settings.watching.inactivity_timeout = round(seconds) * 1.25
    settings.networking.connect_timeout = 10
    settings.networking.request_timeout = 30


async def send_for_kopf(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """Report each refusal as a broken connection, the one error that never makes kopf exit."""
    reply = await send(request)
    if not reply.ok:
        reply.release()
        raise aiohttp.ClientConnectionError(f"Kubernetes answered {reply.status}")
    return reply


@asynccontextmanager
async def open_watch(
    connection: Connection, namespace: str, plural: str, since: str
) -> AsyncIterator[AsyncIterator[Any]]:
    """Enters once the server has answered. The events end when the watch ends or breaks."""
    answered, events = asyncio.Event(), asyncio.Queue[Any]()
    settings = kopf.OperatorSettings()
    settings.networking.error_backoffs = ()
    configure_watching(settings, _WATCH_SECONDS)

    async def middleware(request: Any, send: Any) -> aiohttp.ClientResponse:
        reply = await send_for_kopf(request, send)
        answered.set()
        return reply

    async def follow(session: aiohttp.ClientSession) -> None:
        login = kopf.AiohttpSession(server=connection.address, aiohttp_session=session)
        auth.vault_var.set(credentials.Vault({"login": login}))
        try:
            async for event in watching.watch_objs(
                settings=settings,
                resource=references.Resource(GROUP, VERSION, plural, namespaced=True),
                namespace=references.NamespaceName(namespace),
                since=since,
                operator_pause_waiter=asyncio.Future(),
            ):
                if event["type"] == "ERROR":
                    break
                if event["type"] != "BOOKMARK":
                    events.put_nowait(event)
        except Exception as error:
            log.info("The watch on %s broke: %r", plural, error)
        if not answered.is_set():
            answered.set()
            await asyncio.sleep(_REFUSED_PAUSE)
        events.put_nowait(None)

    async def read() -> AsyncIterator[Any]:
        while event := await events.get():
            yield event

    async with connection.session(middleware) as session:
        # kopf finds its session in a context variable, which a task keeps apart from the caller's.
        task = asyncio.create_task(follow(session))
        try:
            await answered.wait()
            yield read()
        finally:
            task.cancel()
            await asyncio.wait([task])
