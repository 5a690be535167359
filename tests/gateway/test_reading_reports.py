"""How the operator reads the pods behind a headless Service."""

import asyncio
import contextlib
import socket

import pytest
from aiohttp import web

from provingfleet.api.gateway import GatewayReport
from provingfleet.clients.gateway import GatewayError, HttpGateway
from provingfleet.runtime.http import serve_app
from provingfleet.sandbox.processes import free_port

GONE = None


def reporting(process):
    async def page(_):
        return web.json_response(GatewayReport(process=process, uptime_seconds=1).to_json())

    return page


def answering(status, text=""):
    async def page(_):
        return web.Response(status=status, text=text)

    return page


async def hanging(_):
    await asyncio.Future()


@pytest.fixture
def read(monkeypatch):
    """The processes that report, when each pod has a loopback address and serves its page."""

    async def reports(*pods, seconds=30):
        port, addresses = free_port(), [f"127.0.0.{n + 1}" for n in range(len(pods))]

        def resolve(name, *_, **__):
            if name != "pods" or not addresses:
                raise socket.gaierror
            return [(socket.AF_INET, socket.SOCK_STREAM, 0, "", (each, 0)) for each in addresses]

        async with contextlib.AsyncExitStack() as stack:
            for address, page in zip(addresses, pods, strict=True):
                if page is not GONE:
                    app = web.Application()
                    app.router.add_get("/report", page)
                    await stack.enter_async_context(serve_app(app, address, port, grace=0.01))
            monkeypatch.setattr(socket, "getaddrinfo", resolve)
            gateway = HttpGateway(f"http://pods:{port}/", seconds)
            return [each.process for each in await gateway.reports()]

    return reports


async def test_each_running_process_reports_once(read):
    pods = (GONE, reporting("old"), answering(503), reporting("new"), reporting("new"))
    assert await read(*pods) == ["old", "new"]


@pytest.mark.parametrize(
    ("pods", "words"),
    [
        ((), "no address"),
        ((GONE,), "refuses connections"),
        ((answering(503),), "is starting"),
        ((reporting("a"), answering(500)), "127.0.0.2 answered 500"),
        ((reporting("a"), answering(200, "{}")), "127.0.0.2 answered no report"),
    ],
)
async def test_a_partial_picture_is_an_error(read, pods, words):
    with pytest.raises(GatewayError, match=words):
        await read(*pods)


async def test_a_pod_that_hangs_is_an_error(read):
    with pytest.raises(GatewayError, match="no answer in"):
        await read(reporting("a"), hanging, seconds=0.2)
