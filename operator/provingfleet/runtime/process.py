"""The operator's process: the parts that kopf's startup handler starts and its cleanup stops.

kopf owns the event loop, the signals and the watches. The election, the controllers, the reloading
of the store and the webhook's certificate run beside them, as tasks.
"""

import asyncio
import gc
import logging
import re
import signal
import sys
from collections.abc import AsyncIterator, Coroutine
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from typing import Any, Self

import click
import kopf
from prometheus_client import CollectorRegistry, Counter, Gauge, ProcessCollector

from provingfleet.api import heartbeat
from provingfleet.api.base import NAME_PATTERN
from provingfleet.api.gateway import KEY_SECRET
from provingfleet.clients.alerts import WebhookAlerts
from provingfleet.clients.clock import SystemClock
from provingfleet.clients.cluster import ClusterError
from provingfleet.clients.curio import PostgresCurio
from provingfleet.clients.gateway import HttpGateway
from provingfleet.clients.kubernetes import KubernetesCluster, connect
from provingfleet.clients.ssh import ParamikoShell, public_key
from provingfleet.clients.vast import VastSettings
from provingfleet.clients.workers import WorkerClient
from provingfleet.controllers.manager import Manager
from provingfleet.controllers.options import Clients
from provingfleet.policy.fleet.blockers import Blocker
from provingfleet.runtime.election import Election, find_lease
from provingfleet.runtime.heartbeat import Heartbeat, get_url, lease_in
from provingfleet.runtime.http import serve_http
from provingfleet.runtime.logs import configure_logging
from provingfleet.runtime.metrics import OperatorCollector
from provingfleet.runtime.objects import SecretVault, secret_slot
from provingfleet.runtime.presence import present
from provingfleet.runtime.settings import Settings, SetupError, from_environment
from provingfleet.runtime.ssh_key import ensure_gateway_key, ensure_ssh_key, restore_ssh_key
from provingfleet.runtime.watches import Watches, missing_kinds
from provingfleet.runtime.webhook import Webhook
from provingfleet.runtime.webhook_keeper import NOT_PROVEN_YET, WebhookKeeper

log = logging.getLogger(__name__)

_CLOCK = SystemClock()
_LEDGER_SECONDS = 2


def kopf_namespace() -> str:
    """The `-n` of `kopf run`, which kopf passes to no handler."""
    command = click.get_current_context(silent=True)
    given: Any = command.params.get("namespaces", ()) if command else ()
    if len(given) != 1 or not re.fullmatch(NAME_PATTERN, given[0]):
        raise SetupError("The operator watches one namespace. Name it: kopf run -n NAMESPACE.")
    return str(given[0])


@asynccontextmanager
async def exit_on_failure() -> AsyncIterator[None]:
    """Exit with status 1. kopf would retry the handler, or bury the message in a traceback."""
    try:
        yield
    except Exception as error:
        expected = isinstance(error, SetupError | ClusterError)
        if not expected:
            log.exception("The operator has failed.")
        # Raised outside any task, the exit lets asyncio cancel all of them in the ordinary way.
        asyncio.get_running_loop().call_soon(sys.exit, f"Error: {error}" if expected else 1)
        await asyncio.Future()


async def _check_definitions(cluster: KubernetesCluster) -> None:
    if missing := await missing_kinds(cluster):
        raise SetupError(
            f"The cluster has no CRDs for {', '.join(missing)}. Install the chart, or run"
            " `kubectl apply -f crds/`."
        )


class Process:
    def __init__(
        self,
        settings: Settings,
        vast: VastSettings,
        cluster: KubernetesCluster,
        stack: AsyncExitStack,
    ) -> None:
        self.namespace = cluster.namespace
        self._settings = settings
        self._vast = vast
        self._cluster = cluster
        self._stack = stack
        self._home = settings.operator_namespace or cluster.namespace
        self._registry = CollectorRegistry()
        self._serving = False
        self._fault: BaseException | None = None

    @classmethod
    async def open(cls, namespace: str | None = None) -> Self:
        """Read the environment and the kubeconfig. Raises `SetupError`."""
        settings, vast = from_environment(Settings), from_environment(VastSettings)
        configure_logging(settings.log_format)
        if namespace and settings.namespace not in (None, namespace):
            raise SetupError(f"PROVINGFLEET_NAMESPACE differs from -n {namespace}. Unset it.")
        stack = AsyncExitStack()
        try:
            cluster = await stack.enter_async_context(connect(namespace or settings.namespace))
        except ClusterError as error:
            raise SetupError(str(error)) from None
        return cls(settings, vast, cluster, stack)

    async def start(self, kopf_settings: kopf.OperatorSettings) -> None:
        # kopf runs no cleanup after a startup that fails or is cancelled.
        async with self._stack as stack:
            await _check_definitions(self._cluster)
            await self._assemble()
            await self._open_probes()
            self._stack = stack.pop_all()
        self.watches.configure(kopf_settings)
        kopf_settings.admission.server = self._webhook
        kopf_settings.process.ultimate_exiting_timeout = None
        log.info("Watching namespace %s.", self.namespace)
        self._start(self.watches.run())
        self._start(self._serve_when_loaded())

    async def stop(self) -> None:
        """Stop the controllers and release the Lease. Raises the fault that ended a part."""
        for number in (signal.SIGTERM, signal.SIGINT):
            # kopf's own handler raises on a second signal.
            asyncio.get_running_loop().add_signal_handler(number, lambda: None)
        await self._stack.aclose()
        if self._fault:
            raise self._fault

    def healthy(self) -> bool:
        parts = (self._manager, self.watches, self._election)
        return not self._serving or all(part.healthy() for part in parts)

    def _trouble(self) -> str | None:
        return self._manager.trouble() if self.watches.healthy() else "its watches have stopped"

    def ready(self) -> bool:
        """Not with older CRDs, so that a rollout keeps the pod that they were made for."""
        certified = self._webhook.certified or not self._settings.webhook_configuration
        return self._serving and certified and not self.store.lacks_ledger

    async def _assemble(self) -> None:
        settings, cluster = self._settings, self._cluster
        options = settings.options(cluster.namespace)
        manager = self._manager = Manager(options, await self._clients(self._vast), _CLOCK)
        self.store, self.review = manager.store, manager.review
        self.witness = manager.witness
        self.watches = Watches(cluster, self._reload, settings.watch_timeout)
        presence, url = self._stack.enter_context(present()), settings.heartbeat_url
        self._heartbeat = Heartbeat(
            lease=lease_in(cluster, cluster.namespace),
            clock=manager.clock,
            identity=presence.identity,
            annotations={
                heartbeat.VERSION: heartbeat.own_version(),
                heartbeat.HOME: self._home,
                heartbeat.INSTALLATION: options.installation,
            },
            trouble=self._trouble,
            ping=partial(get_url, str(url.get_secret_value())) if url else None,
        )
        self._election = Election(
            await find_lease(cluster, self._home, cluster.namespace),
            presence,
            _CLOCK,
            settings.lease_duration,
            beside_fleets=self._home == cluster.namespace,
            on_disruption=self.watches.restart,
        )
        self._webhook = Webhook(cluster.namespace, self._registry)
        self._registry.register(OperatorCollector(manager))
        ProcessCollector(registry=self._registry)

    async def _open_probes(self) -> None:
        settings = self._settings
        if port := settings.served_http_port:
            server = serve_http(
                settings.bind_address,
                port,
                healthy=self.healthy,
                ready=self.ready,
                registry=self._registry,
            )
            await self._listen(server, "HTTP_PORT", port)

    async def _serve_when_loaded(self) -> None:
        settings = self._settings
        await self.watches.loaded.wait()
        await self._webhook.attached.wait()
        # A full collection would walk every imported module, and hold up the webhook meanwhile.
        gc.collect()
        gc.freeze()
        if settings.webhook_configuration:
            await self._open_webhook(settings.webhook_configuration)
        self._start(self._election.run(partial(self._heartbeat.beside, self._manager.lead)))
        self._start(self._await_ledger())
        self._serving = True

    async def _await_ledger(self) -> None:
        while True:
            await asyncio.sleep(_LEDGER_SECONDS)
            if self.store.lacks_ledger:
                with suppress(ClusterError):
                    await self._manager.read_ledger()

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
        url, gateway = self._settings.alert_webhook_url, self._settings.gateway_url
        self._gateway_key = await ensure_gateway_key(self._cluster, self._home) if gateway else None
        return Clients(
            cluster=self._cluster,
            vast=vast,
            workers=WorkerClient(shell),
            ssh_public_key=public_key(key),
            connect_curio=PostgresCurio,
            vault=SecretVault(secret_slot(self._cluster, self._home, "provingfleet-redactions")),
            alerts=WebhookAlerts(str(url.get_secret_value())) if url else None,
            gateway=HttpGateway(str(gateway)) if gateway else None,
            gateway_public_key=public_key(self._gateway_key) if self._gateway_key else "",
        )

    async def _reload(self) -> None:
        await self._manager.load()
        await restore_ssh_key(self._cluster, self._home, self._ssh_key)
        if self._gateway_key:
            await restore_ssh_key(self._cluster, self._home, self._gateway_key, KEY_SECRET)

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
        task.add_done_callback(self._stop_on_fault)
        self._stack.push_async_callback(asyncio.wait, [task])
        self._stack.callback(task.cancel)

    def _stop_on_fault(self, task: asyncio.Task[None]) -> None:
        if not (task.cancelled() or self._fault) and (fault := task.exception()):
            self._fault = fault
            # A signal is the only way that a handler's task has to make kopf stop in order.
            signal.raise_signal(signal.SIGTERM)
