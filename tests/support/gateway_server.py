"""The gateway's real gRPC server in the test's own process, and what stands behind it."""

import asyncio
import contextlib
from types import SimpleNamespace

import grpc
import pytest
from prometheus_client import CollectorRegistry

from provingfleet.api.fleet_spec import Proof
from provingfleet.api.gateway import Backend, Roster
from provingfleet.clients.clock import SystemClock
from provingfleet.clients.cuzk import client
from provingfleet.gateway.dispatcher import Dispatcher, DispatchLimits
from provingfleet.gateway.metrics import Metrics
from provingfleet.gateway.server import Server
from provingfleet.gateway.service import Service
from provingfleet.gateway.spool import Spool
from provingfleet.sandbox.cuzk.daemon import StandInCuzk, true_proof
from provingfleet.sandbox.cuzk.requests import curio_request, open_channel, proof_request
from provingfleet.sandbox.cuzk.server import serve_cuzk
from provingfleet.sandbox.processes import LOOPBACK


def proof_for(request):
    return true_proof(proof_request(request))


def own(port, name="own", proofs=(Proof.POREP,)):
    return Backend(name=name, proofs=proofs, address=f"{LOOPBACK}:{port}")


@contextlib.asynccontextmanager
async def warm_daemon(port=0, **options):
    """A stand-in that has made one proof, as a rental's worker leaves it. It has a `port`."""
    daemon = StandInCuzk()
    await daemon.submit("warm", proof_request(curio_request(0)))
    await daemon.result("warm")
    daemon.submitted.clear()
    vars(daemon).update(options)
    async with serve_cuzk(daemon, port) as daemon.port:
        yield daemon


@contextlib.asynccontextmanager
async def serving(directory, *backends, connect=None, spool_bytes=2**30, max_calls=50):
    metrics = Metrics(CollectorRegistry())
    connect = connect or (lambda backend: client.connect(backend, str))
    dispatcher = Dispatcher(SystemClock(), connect, DispatchLimits(redial_seconds=0.05), metrics)
    served = frozenset({Proof.POREP}.union(*(each.proofs for each in backends)))
    dispatcher.set_roster(Roster(backends, served))
    spool = Spool(directory, spool_bytes)
    service = Service(dispatcher, spool, metrics, max_calls)
    server = Server(service, LOOPBACK, 0)
    await server.start()
    running = asyncio.create_task(dispatcher.run())
    address = f"{LOOPBACK}:{server.port}"

    def value(name, **labels):
        return metrics.registry.get_sample_value(f"provingfleet_gateway_{name}", labels)

    try:
        async with open_channel(address) as channel:
            yield SimpleNamespace(
                address=address, channel=channel, server=server, dispatcher=dispatcher, value=value
            )
    finally:
        await server.stop()
        running.cancel()
        await asyncio.wait([running])


async def failure(call):
    """The name of the status that a call ends with, and its words."""
    with pytest.raises(grpc.aio.AioRpcError) as raised:
        await call
    return raised.value.code().name, raised.value.details()


class Relay:
    """Passes each TCP connection on to the `port` of the moment, as a Service or a router does."""

    def __init__(self, port):
        self.port = port
        self._writers = []

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._accept, LOOPBACK, 0)
        self.entry = self._server.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *_):
        self._server.close()
        self.cut()

    def cut(self):
        while self._writers:
            self._writers.pop().transport.abort()

    async def _accept(self, reader, writer):
        with contextlib.suppress(OSError, asyncio.CancelledError):
            far_reader, far_writer = await asyncio.open_connection(LOOPBACK, self.port)
            self._writers += writer, far_writer
            await asyncio.gather(self._copy(reader, far_writer), self._copy(far_reader, writer))
        writer.close()

    async def _copy(self, reader, writer):
        with contextlib.closing(writer):
            while data := await reader.read(2**16):
                writer.write(data)
                await writer.drain()
