"""The client under refusals, silence and bad configuration."""

import base64
import socket
import ssl
from contextlib import aclosing
from datetime import UTC, datetime

import pytest
import yaml
from aiohttp import web
from pydantic import field_validator

from provingfleet.api.instance import VastInstance
from provingfleet.clients.cluster import ClusterError, NotFoundError, RefusedError
from provingfleet.clients.kubernetes import connect
from provingfleet.runtime import certificates
from provingfleet.runtime.http import serve_app
from provingfleet.sandbox.processes import LOOPBACK, free_port
from tests.support.platform import resource
from tests.support.waiting import eventually

HOOKS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"


def instance(name):
    return resource(VastInstance, name, fleet="mainnet")


def edited_kubeconfig(control_plane, directory, *, cluster=None, user=None):
    config = yaml.safe_load(control_plane.kubeconfig.read_text())
    config["clusters"][0]["cluster"] |= cluster or {}
    config["users"][0]["user"] = user or config["users"][0]["user"]
    path = directory / "kubeconfig"
    path.write_text(yaml.safe_dump(config))
    return path


@pytest.fixture
async def denying_webhook(cluster, tmp_path):
    """Once set up, denies each write with the code in the object's name. Yields its calls."""
    calls = []

    async def admit(request):
        asked = (await request.json())["request"]
        calls.append(asked["name"])
        status = {"code": int(asked["name"]), "message": f"{asked['name']} Rule: wait."}
        response = {"uid": asked["uid"], "allowed": False, "status": status}
        review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}
        return web.json_response(review | {"response": response})

    async def denies():
        try:
            await cluster.create(instance("400"), dry_run=True)
        except RefusedError:
            return True

    issued = certificates.renewed({}, [LOOPBACK], datetime.now(UTC))
    (tmp_path / "tls.pem").write_bytes(issued["tls.crt"] + issued["tls.key"])
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(tmp_path / "tls.pem")
    app = web.Application()
    app.router.add_post("/", admit)
    port = free_port()
    rule = {"apiGroups": ["provingfleet.io"], "apiVersions": ["*"], "resources": ["vastinstances"]}
    webhook = {
        "name": "deny.provingfleet.io",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {
            "url": f"https://{LOOPBACK}:{port}/",
            "caBundle": base64.b64encode(issued["ca.crt"]).decode(),
        },
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": cluster.namespace}},
        "rules": [rule | {"operations": ["*"]}],
    }

    async def switch_on():
        body = {"metadata": {"name": cluster.namespace}, "webhooks": [webhook]}
        await cluster.request("POST", HOOKS, body=body)
        await eventually(denies, "the webhook to be called")
        calls.clear()
        return calls

    async with serve_app(app, LOOPBACK, port, tls, grace=0.1):
        yield switch_on
    await cluster.request("DELETE", f"{HOOKS}/{cluster.namespace}")


async def test_a_denial_is_a_refusal_whatever_its_code_and_is_sent_once(cluster, denying_webhook):
    existing = [
        await cluster.create(instance(str(code))) for code in (403, 404, 409, 428, 429, 503)
    ]
    calls = await denying_webhook()
    for each in existing:
        edit = {"spec": {"reason": "Surplus"}}
        for call in (cluster.create(each), cluster.patch(each, edit), cluster.delete(each)):
            with pytest.raises(RefusedError) as refusal:
                await call
            assert refusal.value.code == int(each.name)
            assert refusal.value.message == f"{each.name} Rule: wait."
        assert calls.count(each.name) == 3


async def test_a_rotated_token_file_is_read_again(control_plane, namespace, tmp_path):
    token = tmp_path / "token"
    token.write_text("expired")
    path = edited_kubeconfig(control_plane, tmp_path, user={"tokenFile": str(token)})
    async with connect(namespace, path) as cluster:
        with pytest.raises(ClusterError, match="401"):
            await cluster.list(VastInstance)
        admin = yaml.safe_load(control_plane.kubeconfig.read_text())["users"][0]["user"]
        token.write_text(admin["token"] + "\n")
        assert (await cluster.create(instance("a"))).name == "a"


async def test_a_silent_server_times_out_and_an_event_never_raises(control_plane, tmp_path):
    with socket.create_server((LOOPBACK, 0)) as silent:
        server = {"server": f"https://{LOOPBACK}:{silent.getsockname()[1]}"}
        path = edited_kubeconfig(control_plane, tmp_path, cluster=server)
        async with connect(None, path, timeout=0.1) as cluster:
            with pytest.raises(ClusterError, match="did not answer in time"):
                await cluster.get(VastInstance, "a")
            await cluster.record_event(instance("a"), "Lost", "no one hears this")


async def test_a_kind_that_is_not_served_is_not_taken_for_a_missing_object(cluster):
    with pytest.raises(ClusterError, match="CRDs") as failure:
        await cluster.request("GET", "/apis/provingfleet.io/v9/namespaces/a/vastinstances/a")
    assert not isinstance(failure.value, NotFoundError)


@pytest.mark.parametrize("name", ["", "..", "../secrets/a"])
async def test_a_name_never_becomes_another_path(cluster, name):
    with pytest.raises(RefusedError):
        await cluster.get(VastInstance, name)


@pytest.mark.parametrize("content", [None, "", "token: [hunter2", "hunter2", "clusters: []"])
async def test_a_bad_kubeconfig_is_named_and_not_quoted(tmp_path, content):
    path = tmp_path / "config"
    if content is not None:
        path.write_text(content)
    with pytest.raises(ClusterError, match="Set KUBECONFIG") as failure:
        async with connect(kubeconfig=path):
            pass
    assert str(path) in str(failure.value)
    assert "hunter2" not in str(failure.value)


async def test_the_namespace_comes_from_the_kubeconfig(control_plane, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(control_plane.kubeconfig))
    async with connect() as cluster:
        assert cluster.namespace == control_plane.namespace


class Picky(VastInstance):
    """Stands for a version of the models that cannot read some stored objects."""

    @field_validator("metadata")
    @classmethod
    def _check(cls, metadata):
        assert not metadata.name.startswith("bad")
        return metadata


async def test_an_unreadable_object_stops_neither_a_list_nor_a_watch(cluster, caplog):
    for name in ("bad-1", "first"):
        await cluster.create(instance(name))
    assert [each.name for each in await cluster.list(Picky)] == ["first"]
    async with aclosing(cluster.watch(Picky)) as watch:
        assert (await anext(watch))[1].name == "first"
        for name in ("bad-2", "second"):
            await cluster.create(instance(name))
        assert (await anext(watch))[1].name == "second"
    assert "VastInstance bad-2: metadata" in caplog.text
