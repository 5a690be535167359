"""Renews the webhook's certificate and CA bundle, and tests that the API server calls it."""

import asyncio
import base64
import logging
from collections.abc import Callable
from datetime import datetime, timedelta
from urllib.parse import urlsplit

from provingfleet.api.base import Metadata
from provingfleet.api.instance import InstanceSpec, VastInstance
from provingfleet.clients.clock import Clock
from provingfleet.clients.cluster import ClusterError, NotFoundError, RefusedError
from provingfleet.clients.kubernetes import KubernetesCluster
from provingfleet.policy.fleet.blockers import Blocker, BlockerReason
from provingfleet.runtime import certificates
from provingfleet.runtime.objects import Json, secret_slot, settle_secret
from provingfleet.runtime.webhook import CANARY, CANARY_NAME, Webhook

log = logging.getLogger(__name__)

SECRET = "provingfleet-webhook-tls"
NOT_PROVEN_YET = Blocker(
    BlockerReason.NOT_PROVEN_YET, "The operator has not tested its webhook yet."
)

_CONFIGURATIONS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
_FIRST_RETRY = 0.25
_FAILURES_TO_REPORT = 3
_MEANWHILE = "Until then a refused edit is stored, and held with the condition Admitted=False."


class WebhookKeeper:
    """Every replica runs one, so a new leader knows at once whether admission is active."""

    def __init__(
        self,
        cluster: KubernetesCluster,
        webhook: Webhook,
        clock: Clock,
        *,
        configuration: str,
        operator_namespace: str,
    ) -> None:
        self.expires_at: datetime | None = None
        self._cluster = cluster
        self._webhook = webhook
        self._clock = clock
        self._configuration = configuration
        self._secret = secret_slot(cluster, operator_namespace, SECRET)
        self._presented: bytes | None = None

    async def run(self, interval: timedelta, report: Callable[[Blocker | None], None]) -> None:
        failures = 0
        while True:
            trouble = await self.check()
            failures = failures + 1 if trouble else 0
            # The API server takes a moment to use a new bundle, so one miss proves nothing.
            if not trouble or failures >= _FAILURES_TO_REPORT:
                report(trouble)
            retry = _FIRST_RETRY * 1.5 ** min(failures, 30) if trouble else float("inf")
            await asyncio.sleep(min(retry, interval.total_seconds()))

    async def check(self) -> Blocker | None:
        """Renew what is due, then send a dry run. Returns None if the webhook refused it."""
        path = f"{_CONFIGURATIONS}/{self._configuration}"
        try:
            try:
                configuration = await self._cluster.request("GET", path)
            except NotFoundError:
                configuration = {}
            if not configuration.get("webhooks"):
                return Blocker(
                    BlockerReason.NO_WEBHOOK,
                    f"ValidatingWebhookConfiguration {self._configuration} is missing or empty."
                    f" Apply the chart again. {_MEANWHILE}",
                )
            await self._certify(path, configuration)
        except ClusterError as error:
            return Blocker(
                BlockerReason.CERTIFICATE_NOT_KEPT,
                f"The webhook's certificate cannot be kept: {error}. Check the operator's RBAC"
                f" against the chart. {_MEANWHILE}",
            )
        return await self._prove()

    async def _certify(self, path: str, configuration: Json) -> None:
        hooks = configuration["webhooks"]
        hosts = {_host(hook["clientConfig"]) for hook in hooks}
        data = await settle_secret(
            self._secret, lambda stored: certificates.renewed(stored, hosts, self._clock.now())
        )
        if data[certificates.CERTIFICATE] != self._presented:
            self._presented = data[certificates.CERTIFICATE]
            self._webhook.present(self._presented, data[certificates.KEY])
            self.expires_at = certificates.expiry(data)
            log.info("The webhook's certificate lasts until %s.", self.expires_at.date())
        bundle = base64.b64encode(data[certificates.BUNDLE]).decode()
        if any(hook["clientConfig"].get("caBundle") != bundle for hook in hooks):
            # The version was read before the Secret, so an old bundle cannot overwrite a new one.
            patch = {
                "metadata": {"resourceVersion": configuration["metadata"]["resourceVersion"]},
                "webhooks": [
                    {"name": hook["name"], "clientConfig": {"caBundle": bundle}} for hook in hooks
                ],
            }
            await self._cluster.request(
                "PATCH", path, body=patch, content_type="application/strategic-merge-patch+json"
            )

    async def _prove(self) -> Blocker | None:
        metadata = Metadata(name=CANARY_NAME, namespace=self._cluster.namespace)
        canary = VastInstance(metadata=metadata, spec=InstanceSpec(fleet=CANARY_NAME))
        try:
            await self._cluster.create(canary, dry_run=True)
        except ClusterError as error:
            if isinstance(error, RefusedError) and error.message == str(CANARY):
                return None
            return Blocker(
                BlockerReason.NOT_PROVEN_YET,
                f"The dry run that tests the webhook failed: {error}. Let the operator create"
                f" the VastInstance {CANARY_NAME}.",
            )
        return Blocker(
            BlockerReason.WEBHOOK_NOT_CALLED,
            "The API server let through a dry run that the webhook refuses. Check that it can reach"
            " the operator's webhook port (firewall, NetworkPolicy, Service endpoints), and that"
            f" {self._configuration} selects this namespace. {_MEANWHILE}",
        )


def _host(client_config: Json) -> str:
    if service := client_config.get("service"):
        return f"{service['name']}.{service['namespace']}.svc"
    return str(urlsplit(client_config["url"]).hostname)
