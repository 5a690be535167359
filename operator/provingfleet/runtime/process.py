"""The operator's process: its parts, built and run until a signal comes."""

import asyncio
import gc
import logging
import signal
from collections.abc import Coroutine
from contextlib import AbstractAsyncContextManager, AsyncExitStack, suppress
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, ProcessCollector

from provingfleet.clients.alerts import WebhookAlerts
from provingfleet.clients.clock import SystemClock
from provingfleet.clients.cluster import ClusterError
from provingfleet.clients.curio import PostgresCurio
from provingfleet.clients.kubernetes import KubernetesCluster, connect
from provingfleet.clients.ssh import ParamikoShell, public_key
from provingfleet.clients.vast import VastSettings
from provingfleet.clients.workers import WorkerClient
from provingfleet.controllers.manager import Manager
from provingfleet.controllers.options import Clients
from provingfleet.policy.fleet.blockers import Blocker
from provingfleet.runtime.election import Election, find_lease
from provingfleet.runtime.http import serve_http
from provingfleet.runtime.metrics import OperatorCollector
from provingfleet.runtime.objects import SecretVault, secret_slot
from provingfleet.runtime.presence import present
from provingfleet.runtime.settings import Settings, SetupError
from provingfleet.runtime.ssh_key import ensure_ssh_key, restore_ssh_key
from provingfleet.runtime.watches import Watches, missing_kinds
from provingfleet.runtime.webhook import Webhook
from provingfleet.runtime.webhook_keeper import NOT_PROVEN_YET, WebhookKeeper

log = logging.getLogger(__name__)

_CLOCK = SystemClock()


async def run_until_signalled(settings: Settings, vast: VastSettings) -> None:
    task = asyncio.create_task(_operate(settings, vast))
    for number in (signal.SIGTERM, signal.SIGINT):
        # A second signal must not cut the release of the Lease short.
        task.get_loop().add_signal_handler(number, lambda: task.cancelling() or task.cancel())
    with suppress(asyncio.CancelledError):
        await task


async def _operate(settings: Settings, vast: VastSettings) -> None:
    async with AsyncExitStack() as stack:
        try:
            cluster = await stack.enter_async_context(connect(settings.namespace))
            await _check_definitions(cluster)
            process = _Process(settings, cluster, stack)
            await process.assemble(vast)
        except ClusterError as error:
            raise SetupError(str(error)) from None
        await process.run()


async def _check_definitions(cluster: KubernetesCluster) -> None:
    if missing := await missing_kinds(cluster):
        raise SetupError(
            f"The cluster has no CRDs for {', '.join(missing)}. Install the chart, or run"
            " `kubectl apply -f crds/`."
        )


class _Process:
    def __init__(
        self, settings: Settings, cluster: KubernetesCluster, stack: AsyncExitStack
    ) -> None:
        self._settings = settings
        self._cluster = cluster
        self._stack = stack
        self._home = settings.operator_namespace or cluster.namespace
        self._registry = CollectorRegistry()
        self._tasks: list[asyncio.Task[Any]] = []

    async def assemble(self, vast: VastSettings) -> None:
        settings, cluster = self._settings, self._cluster
        options = settings.options(cluster.namespace)
        manager = self._manager = Manager(options, await self._clients(vast), _CLOCK)
        self._watches = Watches(cluster, manager.store, self._reload, settings.watch_timeout)
        self._election = Election(
            await find_lease(cluster, self._home, cluster.namespace),
            self._stack.enter_context(present()),
            _CLOCK,
            settings.lease_duration,
            beside_fleets=self._home == cluster.namespace,
            on_disruption=self._watches.restart,
        )
        self._webhook = Webhook(manager.review, cluster.namespace, self._registry)
        self._registry.register(OperatorCollector(manager))
        ProcessCollector(registry=self._registry)

    async def run(self) -> None:
        settings = self._settings
        log.info("Watching namespace %s.", self._cluster.namespace)
        if port := settings.served_http_port:
            server = serve_http(
                settings.bind_address,
                port,
                healthy=self._healthy,
                ready=self._ready,
                registry=self._registry,
            )
            await self._listen(server, "HTTP_PORT", port)
        self._start(self._watches.run())
        await self._until(self._watches.loaded)
        # A full collection would walk every imported module, and hold up the webhook meanwhile.
        gc.collect()
        gc.freeze()
        if settings.webhook_configuration:
            await self._open_webhook(settings.webhook_configuration)
        self._start(self._election.run(self._manager.lead))
        await self._until(asyncio.Event())

    async def _clients(self, settings: VastSettings) -> Clients:
        calls = Counter(
            "provingfleet_vast_calls",
            "Calls to vast.ai.",
            ["call", "outcome"],
            registry=self._registry,
        )
        vast = settings.client(_CLOCK, on_call=lambda *labels: calls.labels(*labels).inc())
        self._stack.push_async_callback(vast.aclose)
        key = self._ssh_key = await ensure_ssh_key(self._cluster, self._home)
        shell = ParamikoShell(key)
        self._stack.callback(shell.close)
        url = self._settings.alert_webhook_url
        return Clients(
            cluster=self._cluster,
            vast=vast,
            workers=WorkerClient(shell),
            ssh_public_key=public_key(key),
            connect_curio=PostgresCurio,
            vault=SecretVault(secret_slot(self._cluster, self._home, "provingfleet-redactions")),
            alerts=WebhookAlerts(str(url.get_secret_value())) if url else None,
        )

    async def _reload(self) -> None:
        await self._manager.load()
        await restore_ssh_key(self._cluster, self._home, self._ssh_key)

    async def _open_webhook(self, configuration: str) -> None:
        settings = self._settings
        server = self._webhook.serve(settings.bind_address, settings.webhook_port)
        await self._listen(server, "WEBHOOK_PORT", settings.webhook_port)
        keeper = WebhookKeeper(
            self._cluster,
            self._webhook,
            _CLOCK,
            configuration=configuration,
            operator_namespace=self._home,
        )
        Gauge(
            "provingfleet_certificate_expiry_timestamp_seconds",
            "When the webhook's certificate ends; 0 while it has none.",
            registry=self._registry,
        ).set_function(lambda: keeper.expires_at.timestamp() if keeper.expires_at else 0)
        self._manager.report_webhook(NOT_PROVEN_YET)
        self._start(keeper.run(settings.webhook_check_interval, self._report_admission))

    def _report_admission(self, trouble: Blocker | None) -> None:
        if trouble == self._manager.webhook.trouble:
            return
        if trouble:
            log.warning("Admission is not active: %s", trouble.message)
        else:
            log.info("Admission is active: the webhook refused a dry run.")
        self._manager.report_webhook(trouble)

    async def _listen(
        self, server: AbstractAsyncContextManager[None], variable: str, port: int
    ) -> None:
        try:
            await self._stack.enter_async_context(server)
        except OSError as error:
            raise SetupError(
                f"Cannot listen on {self._settings.bind_address} port {port}: {error.strerror}."
                f" Change PROVINGFLEET_{variable} or PROVINGFLEET_BIND_ADDRESS."
            ) from None

    def _start(self, loop: Coroutine[Any, Any, None]) -> None:
        """Parts stop in the reverse of the order that they started in, so the leader goes first."""
        task = asyncio.create_task(loop)
        self._tasks.append(task)
        self._stack.push_async_callback(asyncio.wait, [task])
        self._stack.callback(task.cancel)

    async def _until(self, event: asyncio.Event) -> None:
        """A part ends only by a fault, which ends the process."""
        waiter = asyncio.create_task(event.wait())
        self._stack.callback(waiter.cancel)
        done, _ = await asyncio.wait([waiter, *self._tasks], return_when=asyncio.FIRST_COMPLETED)
        for task in done:
            task.result()

    def _healthy(self) -> bool:
        parts = (self._manager, self._watches, self._election)
        return not self._watches.loaded.is_set() or all(part.healthy() for part in parts)

    def _ready(self) -> bool:
        serving = self._webhook.certified or not self._settings.webhook_configuration
        return self._watches.loaded.is_set() and serving
