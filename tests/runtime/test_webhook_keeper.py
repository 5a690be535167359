"""Certificates and the proof of admission, with the real API server as the webhook's caller."""

import asyncio
import base64
import ssl
from contextlib import AsyncExitStack
from datetime import UTC, datetime, timedelta

import pytest

from provingfleet.controllers.fleet.review import AdmissionResponse
from provingfleet.runtime.certificates import BUNDLE, CERTIFICATE, renewed
from provingfleet.runtime.objects import secret_slot, settle_secret
from provingfleet.runtime.webhook_keeper import SECRET, WebhookKeeper
from provingfleet.sandbox.processes import LOOPBACK, free_port
from tests.support.kopf_host import webhook_with
from tests.support.waiting import eventually

CONFIGURATIONS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"


class Rig:
    """One replica behind a configuration, with a clock that can be set back."""

    def __init__(self, cluster):
        self.cluster, self.name, self.port = cluster, cluster.namespace, free_port()
        self.path = f"{CONFIGURATIONS}/{self.name}"
        self.secret = secret_slot(cluster, cluster.namespace, SECRET)
        self.behind = timedelta(0)
        self.webhook, self.keeper = self.replica()

    def now(self):
        return datetime.now(UTC) - self.behind

    def replica(self):
        async def allow(old, new):
            return AdmissionResponse()

        webhook = webhook_with(allow, self.name)
        names = {"configuration": self.name, "operator_namespace": self.name}
        return webhook, WebhookKeeper(self.cluster, webhook, self, **names)

    async def configure(self, client_config=None):
        rule = {"apiGroups": ["provingfleet.io"], "apiVersions": ["*"], "operations": ["CREATE"]}
        hook = {
            "name": "admission.provingfleet.io",
            "admissionReviewVersions": ["v1"],
            "failurePolicy": "Ignore",
            "sideEffects": "None",
            "clientConfig": client_config or {"url": f"https://{LOOPBACK}:{self.port}/admit"},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": self.name}},
            "rules": [rule | {"resources": ["vastinstances"]}],
        }
        await self.cluster.request("PATCH", self.path, body={"webhooks": [hook]})

    async def proven(self):
        async def check():
            assert await self.keeper.check() is None
            return True

        await eventually(check, "the webhook to refuse the canary")

    async def stored(self):
        return await settle_secret(self.secret, lambda stored: stored)

    async def bundle(self):
        (hook,) = (await self.cluster.request("GET", self.path))["webhooks"]
        return base64.b64decode(hook["clientConfig"]["caBundle"])

    async def served(self, host=LOOPBACK):
        tls = ssl.create_default_context(cadata=(await self.bundle()).decode())
        _, writer = await asyncio.open_connection(
            LOOPBACK, self.port, ssl=tls, server_hostname=host
        )
        writer.close()
        der = writer.get_extra_info("ssl_object").getpeercert(binary_form=True)
        return ssl.DER_cert_to_PEM_cert(der).encode()


@pytest.fixture
async def rig(cluster):
    rig = Rig(cluster)
    await cluster.request("POST", CONFIGURATIONS, body={"metadata": {"name": rig.name}})
    await rig.configure()
    async with AsyncExitStack() as stack:
        await stack.enter_async_context(rig.webhook.serve(LOOPBACK, rig.port))
        rig.close_port = stack.aclose
        yield rig
    await cluster.request("DELETE", rig.path)


async def test_replicas_that_race_share_one_certificate_and_then_write_nothing(rig):
    await asyncio.gather(rig.keeper.check(), *(rig.replica()[1].check() for _ in range(3)))
    await rig.proven()
    assert await rig.served() == (await rig.stored())[CERTIFICATE]
    before = await rig.secret.read(), await rig.cluster.request("GET", rig.path)
    await rig.replica()[1].check()
    assert (await rig.secret.read(), await rig.cluster.request("GET", rig.path)) == before


@pytest.mark.parametrize("days_old", [100, 4000])
async def test_it_starts_with_an_expired_certificate(rig, days_old):
    old = renewed({}, [LOOPBACK], rig.now() - timedelta(days=days_old))
    await settle_secret(rig.secret, lambda _: old)
    await rig.proven()
    assert await rig.served() != old[CERTIFICATE]


async def test_a_renewal_leaves_no_gap(rig):
    rig.behind = timedelta(days=70)
    await rig.proven()
    old = await rig.served()
    rig.behind = timedelta(0)
    assert await rig.keeper.check() is None
    assert await rig.served() == (await rig.stored())[CERTIFICATE] != old


async def test_a_corrupt_secret_and_a_reset_bundle_are_mended(rig):
    await rig.proven()
    await settle_secret(rig.secret, lambda stored: dict.fromkeys(stored, b"junk"))
    await rig.configure()
    await rig.proven()
    assert await rig.bundle() == (await rig.stored())[BUNDLE] != b"junk"


async def test_a_service_gets_its_cluster_name(rig):
    await rig.configure({"service": {"name": "provingfleet", "namespace": rig.name}})
    await rig.keeper.check()
    assert await rig.served(f"provingfleet.{rig.name}.svc")


async def test_a_webhook_that_is_not_reached_or_not_configured_is_reported(rig):
    reports = []
    keeping = asyncio.create_task(rig.keeper.run(timedelta(milliseconds=50), reports.append))
    try:
        await eventually(lambda: None in reports)
        await rig.close_port()
        await eventually(lambda: reports[-1] and reports[-1].reason == "WebhookNotCalled")
        assert "NetworkPolicy" in reports[-1].message
        await rig.cluster.request("PATCH", rig.path, body={"webhooks": None})
        await eventually(lambda: reports[-1].reason == "NoWebhook")
    finally:
        keeping.cancel()
