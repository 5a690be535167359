"""Starts the gateway's parts, and at SIGTERM stops them in the order that fails no call."""

import asyncio
import gc
import logging
import resource
import signal
from collections.abc import Coroutine
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from typing import Any

from aiohttp import web
from prometheus_client import CollectorRegistry, ProcessCollector

from provingfleet.api.units import to_bytes
from provingfleet.clients.clock import SystemClock
from provingfleet.clients.cluster import ClusterError
from provingfleet.clients.cuzk.client import connect
from provingfleet.clients.kubernetes import KubernetesCluster
from provingfleet.clients.kubernetes import connect as connect_cluster
from provingfleet.gateway import heap
from provingfleet.gateway.dispatcher import Dispatcher
from provingfleet.gateway.metrics import Metrics
from provingfleet.gateway.server import Server
from provingfleet.gateway.service import Service
from provingfleet.gateway.spool import Spool
from provingfleet.runtime.gateway.following import Follower
from provingfleet.runtime.gateway.settings import GatewaySettings
from provingfleet.runtime.http import serve_http
from provingfleet.runtime.logs import configure_logging
from provingfleet.runtime.settings import SetupError, from_environment

log = logging.getLogger(__name__)

_API_SECONDS = 10


async def run_gateway() -> None:
    """Raises `SetupError`."""
    heap.share_among_threads()
    settings = from_environment(GatewaySettings)
    configure_logging(settings.log_format)
    # Each call keeps a file open. macOS refuses its own hard limit.
    with suppress(ValueError):
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    async with AsyncExitStack() as stack:
        try:
            cluster = await stack.enter_async_context(
                connect_cluster(settings.namespace, timeout=_API_SECONDS)
            )
        except ClusterError as error:
            raise SetupError(str(error)) from None
        await _Process(settings, cluster, stack).run()


class _Process:
    def __init__(
        self, settings: GatewaySettings, cluster: KubernetesCluster, stack: AsyncExitStack
    ) -> None:
        self._settings, self._stack = settings, stack
        self._ending = asyncio.Event()
        self._parts: list[asyncio.Task[Any]] = []
        self._server: Server | None = None
        self._metrics = Metrics(CollectorRegistry())
        self._dispatcher = Dispatcher(
            SystemClock(),
            lambda backend: connect(backend, self._follower.key),
            replace(settings.gateway_dispatch, max_calls=settings.gateway_max_calls),
            self._metrics,
        )
        self._follower: Follower = Follower(
            cluster,
            settings.operator_namespace or cluster.namespace,
            settings.gateway_backends,
            settings.gateway_spool_dir,
            self._dispatcher.set_roster,
        )
        try:
            spool = Spool(settings.gateway_spool_dir, int(to_bytes(settings.gateway_spool_size)))
        except OSError as error:
            raise SetupError(
                f"Cannot write in {settings.gateway_spool_dir}: {error.strerror}."
                " Change PROVINGFLEET_GATEWAY_SPOOL_DIR."
            ) from None
        self._service = Service(self._dispatcher, spool, self._metrics, settings.gateway_max_calls)
        meaning = "Since the backends were last listed in Kubernetes."
        self._metrics.gauge("roster_age_seconds", meaning, self._follower.age_seconds)
        ProcessCollector(registry=self._metrics.registry)

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGTERM, self._ending.set)
        await self._open_http()
        self._parts += map(self._start, (self._follower.run(), self._dispatcher.run()))
        await self._until(self._follower.ready.wait(), self._ending.wait())
        if self._ending.is_set():
            return
        gc.freeze()  # A full collection would walk every imported module.
        server = self._server = await self._open_grpc()
        await self._until(self._ending.wait())
        await self._until(self._drain(server))

    async def _drain(self, server: Server) -> None:
        settings = self._settings
        log.info("Stopping once %d calls have ended.", self._service.calls)
        self._start(self._dispatcher.drain())
        await server.turn_unready()
        await asyncio.sleep(settings.gateway_drain_delay.total_seconds())
        await server.finish(settings.gateway_drain_timeout.total_seconds())
        log.info("Stopped.")

    async def _open_http(self) -> None:
        settings = self._settings
        server = serve_http(
            settings.bind_address,
            settings.gateway_http_port,
            healthy=lambda: True,
            ready=lambda: self._server is not None and not self._ending.is_set(),
            registry=self._metrics.registry,
            pages={"/report": self._report},
        )
        try:
            await self._stack.enter_async_context(server)
        except OSError:
            raise self._taken("HTTP_PORT", settings.gateway_http_port) from None

    async def _open_grpc(self) -> Server:
        settings = self._settings
        try:
            server = Server(self._service, settings.bind_address, settings.gateway_port)
        except RuntimeError:
            raise self._taken("PORT", settings.gateway_port) from None
        self._stack.push_async_callback(server.stop)
        await server.start()
        log.info("Taking calls on port %d.", server.port)
        return server

    async def _report(self, _: web.Request) -> web.Response:
        if not self._server:
            return web.Response(status=503, text="it has not read its backends and its key yet")
        return web.json_response(self._dispatcher.report().to_json())

    def _taken(self, variable: str, port: int) -> SetupError:
        return SetupError(
            f"Cannot listen on {self._settings.bind_address} port {port}."
            f" Change PROVINGFLEET_GATEWAY_{variable} or PROVINGFLEET_BIND_ADDRESS."
        )

    def _start(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        task = asyncio.create_task(work)
        self._stack.push_async_callback(asyncio.wait, [task])
        self._stack.callback(task.cancel)
        return task

    async def _until(self, *waits: Coroutine[Any, Any, Any]) -> None:
        """Wait for the first of these. A part that ends meanwhile raises its fault."""
        tasks = [*self._parts, *map(self._start, waits)]
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in done:
            task.result()
