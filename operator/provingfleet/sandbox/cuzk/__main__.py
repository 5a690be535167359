"""`python -m provingfleet.sandbox.cuzk` runs a stand-in daemon on loopback until it is ended."""

import asyncio
from contextlib import AsyncExitStack

import typer
from aiohttp import web

from provingfleet.api.worker import CUZK_PORT
from provingfleet.runtime.http import serve_app
from provingfleet.sandbox.cuzk.daemon import Fault, StandInCuzk
from provingfleet.sandbox.cuzk.server import serve_cuzk
from provingfleet.sandbox.processes import LOOPBACK


def main(
    port: int = CUZK_PORT,
    status_port: int | None = None,
    proofs_per_hour: float = 3600,
    precompute_seconds: float = 0,
    fault: Fault | None = None,
) -> None:
    async def serve() -> None:
        daemon = StandInCuzk(proofs_per_hour, fault=fault, precompute_seconds=precompute_seconds)
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(serve_cuzk(daemon, port))
            if status_port:
                await stack.enter_async_context(serve_app(_pages(daemon), LOOPBACK, status_port))
            await asyncio.Future()

    asyncio.run(serve())


def _pages(daemon: StandInCuzk) -> web.Application:
    async def status(_: web.Request) -> web.Response:
        cached = [{"circuit_id": "porep-32g"}] if daemon.precomputed else []
        return web.json_response({"allocations": {"pce": cached}})

    app = web.Application()
    app.router.add_get("/status", status)
    return app


if __name__ == "__main__":
    typer.run(main)
