"""The gateway's gRPC port, and how it is given up without failing a call."""

import asyncio

import grpc
from grpc_health.v1 import health, health_pb2_grpc
from grpc_health.v1.health_pb2 import HealthCheckResponse
from grpc_reflection.v1alpha import reflection

from provingfleet.clients.cuzk.wire import MAX_REQUEST_BYTES, SERVICE
from provingfleet.gateway.service import Service

_OPTIONS = {
    "grpc.max_receive_message_length": MAX_REQUEST_BYTES,
    "grpc.compression_enabled_algorithms_bitset": 1,  # None, so that sizes are as they seem.
    "grpc.so_reuseport": 0,
    # A call whose request is not being read gets this window, which probing would widen.
    "grpc.http2.bdp_probe": 0,
    "grpc.http2.lookahead_bytes": 64 * 1024,
    # Curio sends nothing while it waits, for hours. Pings keep firewalls from forgetting the
    # connection, and end the calls of a node that has died.
    "grpc.keepalive_time_ms": 30_000,
    "grpc.keepalive_timeout_ms": 120_000,
    "grpc.http2.ping_timeout_ms": 120_000,
    "grpc.keepalive_permit_without_calls": 1,
    "grpc.http2.max_pings_without_data": 0,
    "grpc.http2.max_ping_strikes": 0,
}
_QUIET_SECONDS = 2


class Server:
    def __init__(self, service: Service, address: str, port: int) -> None:
        """Raises `RuntimeError` if the port is taken. For port 0 the system chooses one."""
        self._service = service
        self._grpc = grpc.aio.server(handlers=[service.handler()], options=list(_OPTIONS.items()))
        self._health = health.aio.HealthServicer()
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._grpc)
        reflection.enable_server_reflection([SERVICE, health.SERVICE_NAME], self._grpc)
        host = f"[{address}]" if ":" in address else address
        self.port = self._grpc.add_insecure_port(f"{host}:{port}")

    async def start(self) -> None:
        await self._health.set(SERVICE, HealthCheckResponse.SERVING)
        await self._grpc.start()

    async def turn_unready(self) -> None:
        """Calls are still taken."""
        await self._health.enter_graceful_shutdown()

    async def finish(self, seconds: float) -> None:
        """Close the port, send GOAWAY so that callers dial again, and wait for their calls."""
        stopping = asyncio.create_task(self._grpc.stop(seconds))
        # A client that watches the health never ends its call, so only proofs are waited for.
        # They must stay away for a while, since one may have crossed the GOAWAY.
        quiet = 0
        while quiet < 2 and not stopping.done():
            await asyncio.wait([stopping], timeout=_QUIET_SECONDS)
            quiet = 0 if self._service.calls else quiet + 1
        await self.stop()
        await stopping

    async def stop(self) -> None:
        """Fail the calls that are left."""
        await self._grpc.stop(None)
