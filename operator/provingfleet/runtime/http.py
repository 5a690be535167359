"""The plain HTTP port of a process: its probes and its metrics."""

import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client import CollectorRegistry, generate_latest

_METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"

Page = Callable[[web.Request], Awaitable[web.Response]]


@asynccontextmanager
async def serve_http(
    address: str,
    port: int,
    *,
    healthy: Callable[[], bool],
    ready: Callable[[], bool],
    registry: CollectorRegistry,
    pages: Mapping[str, Page] | None = None,
) -> AsyncIterator[None]:
    """Serve /healthz, /readyz, /metrics and the further `pages`."""

    async def metrics(_: web.Request) -> web.Response:
        return web.Response(body=generate_latest(registry), headers={"Content-Type": _METRICS_TYPE})

    app = web.Application()
    app.router.add_get("/healthz", _probe(healthy))
    app.router.add_get("/readyz", _probe(ready))
    app.router.add_get("/metrics", metrics)
    for path, page in (pages or {}).items():
        app.router.add_get(path, page)
    async with serve_app(app, address, port):
        yield


@asynccontextmanager
async def serve_app(
    app: web.Application,
    address: str,
    port: int,
    tls: ssl.SSLContext | None = None,
    *,
    grace: float = 1,
) -> AsyncIterator[int]:
    """Gives the port, which the system chooses for 0. `grace` is for replies under way."""
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=grace)
    await runner.setup()
    try:
        await web.TCPSite(runner, address, port, ssl_context=tls).start()
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()


def _probe(passes: Callable[[], bool]) -> Page:
    async def answer(_: web.Request) -> web.Response:
        return web.Response(text="ok") if passes() else web.Response(status=503, text="not ok")

    return answer
