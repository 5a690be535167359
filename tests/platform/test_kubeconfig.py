"""Each field of a kubeconfig, given to the real kubectl and to our client on one API server."""

import asyncio
import base64
import json
import os
import ssl
import subprocess
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from urllib.parse import urlsplit

import aiohttp
import pytest
import yaml
from aiohttp import web
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from yarl import URL

from provingfleet.api.fleet import ProvingFleet
from provingfleet.clients.cluster import ClusterError
from provingfleet.clients.kubernetes import connect, connection, kubeconfig
from provingfleet.clients.kubernetes.proxy import proxy_for
from provingfleet.controllers.framework.store import Store
from provingfleet.runtime.http import serve_app
from provingfleet.sandbox.processes import LOOPBACK, free_port
from provingfleet.sandbox.tools import ensure_tools
from tests.support.fleets import make_fleet
from tests.support.kopf_host import watching
from tests.support.waiting import eventually

REVIEWS = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
REVIEW = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
V1 = "client.authentication.k8s.io/v1"
PEM = serialization.Encoding.PEM
PLUGIN = """#!/bin/sh
cd "$(dirname "$0")"
printf '%s\\0' "$KUBERNETES_EXEC_INFO" >> asked
cat "$1$SUFFIX"
"""
EXEC = {
    "apiVersion": V1,
    "command": "./plugin",
    "args": ["answer"],
    "env": [{"name": "SUFFIX", "value": ".json"}],
    "interactiveMode": "IfAvailable",
}


def b64(data):
    return base64.b64encode(data).decode()


class Site:
    """A directory of credentials for the control plane, away from the working directory."""

    def __init__(self, plane, directory):
        self.url, self.directory, self.path = plane.url, directory, directory / "config"
        state = plane.directory / "control-plane"
        self.ca = (state / "ca.crt").read_bytes()
        self._authority = x509.load_pem_x509_certificate(self.ca)
        self._key = serialization.load_pem_private_key((state / "ca.key").read_bytes(), None)
        self.token = yaml.safe_load(plane.kubeconfig.read_text())["users"][0]["user"]["token"]
        self.group = "system:masters"
        self.certificate, self.key = self.issue("carol")
        files = {"ca.crt": self.ca, "tls.crt": self.certificate, "tls.key": self.key}
        files |= {"token": f"{self.token}\n".encode(), "plugin": PLUGIN.encode(), "empty": b""}
        for name, content in files.items():
            (directory / name).write_bytes(content)
        (directory / "plugin").chmod(0o700)
        self.answer(token=self.token)

    def _sign(self, subject, key, *extensions):
        now, day = datetime.now(UTC), timedelta(days=1)
        draft = x509.CertificateBuilder(
            self._authority.subject, subject, key.public_key(), 1, now - day, now + day
        )
        for each in extensions:
            draft = draft.add_extension(each, critical=False)
        return draft.sign(self._key, hashes.SHA256()).public_bytes(PEM)

    def issue(self, name):
        key = ec.generate_private_key(ec.SECP256R1())
        subject = x509.Name.from_rfc4514_string(f"CN={name},O={self.group}")
        plain = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        return self._sign(subject, key), key.private_bytes(PEM, *plain)

    def ca_with_no_key_usage(self):
        return self._sign(self._authority.subject, self._key, x509.BasicConstraints(True, None))

    def answer(self, **status):
        body = {"apiVersion": V1, "kind": "ExecCredential", "status": status}
        (self.directory / "draft").write_text(json.dumps(body))
        (self.directory / "draft").replace(self.directory / "answer.json")

    def answer_as(self, name, **status):
        certificate, key = self.issue(name)
        self.answer(
            clientCertificateData=certificate.decode(), clientKeyData=key.decode(), **status
        )

    def asked(self):
        return list(map(json.loads, (self.directory / "asked").read_text().split("\0")[:-1]))

    def write(self, cluster=(), user=None, *, path=None, name="a", namespace="default"):
        cluster = {"server": self.url, "certificate-authority": "ca.crt", **dict(cluster)}
        context = {"cluster": name, "user": name, "namespace": namespace}
        config = {
            "current-context": name,
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": name, "user": {"token": self.token} if user is None else user}],
            "contexts": [{"name": name, "context": context}],
        }
        (path or self.path).write_text(yaml.safe_dump(config))


@pytest.fixture
def site(control_plane, tmp_path, monkeypatch):
    site = Site(control_plane, tmp_path)
    monkeypatch.setenv("KUBECONFIG", str(site.path))
    monkeypatch.setenv("KUBECACHEDIR", str(tmp_path / "cache"))
    for name in list(os.environ):
        if name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    return site


async def kubectl(*args, stdin=""):
    command = [ensure_tools("kubectl")["kubectl"], *args]
    return await asyncio.to_thread(
        subprocess.run, command, input=stdin, capture_output=True, text=True
    )


async def kubectls_user():
    done = await kubectl("auth", "whoami", "-o", "json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["status"]["userInfo"]


async def user_of(cluster):
    return (await cluster.request("POST", REVIEWS, body=REVIEW))["status"]["userInfo"]


async def agreed_user():
    """Who both clients are, once it is shown that they share a server and a namespace."""
    view = json.loads((await kubectl("config", "view", "--minify", "-o", "json")).stdout)
    theirs = await kubectls_user()
    async with connect() as cluster:
        assert cluster.connection.address == view["clusters"][0]["cluster"]["server"].rstrip("/")
        assert cluster.namespace == view["contexts"][0]["context"].get("namespace", "default")
        assert await user_of(cluster) == theirs
    return theirs["username"]


async def refusal():
    with pytest.raises(ClusterError) as refused:
        async with connect() as cluster:
            await user_of(cluster)
    assert "hunter2" not in str(refused.value)
    return str(refused.value)


def jwt(expires):
    return f"e30.{b64(json.dumps({'exp': expires}).encode()).rstrip('=')}.hunter2"


def oidc(token):
    config = {"id-token": token, "client-id": "a", "idp-issuer-url": f"https://{LOOPBACK}"}
    return {"auth-provider": {"name": "oidc", "config": config}}


CERTIFIED = {"client-certificate": "tls.crt", "client-key": "tls.key"}
IMPERSONATED = {
    "as": "dora",
    "as-uid": "7",
    "as-groups": ["one", "two"],
    "as-user-extra": {"example.com/scope": ["read", "write"]},
}
NO_CA = {"certificate-authority": None}
HONOURED = {
    "token": lambda s: ({"server": f"{s.url}/"}, None, "admin"),
    "tokenFile": lambda s: ({}, {"tokenFile": "token"}, "admin"),
    "tokenFile over token": lambda s: ({}, {"tokenFile": "token", "token": "old"}, "admin"),
    "token for a lost file": lambda s: ({}, {"tokenFile": "lost", "token": s.token}, "admin"),
    "certificate files": lambda s: ({}, CERTIFIED, "carol"),
    "certificate data": lambda s: (
        NO_CA | {"certificate-authority-data": b64(s.ca)},
        {"client-certificate-data": b64(s.certificate), "client-key-data": b64(s.key)},
        "carol",
    ),
    "no keyUsage": lambda s: (
        NO_CA | {"certificate-authority-data": b64(s.ca_with_no_key_usage())},
        None,
        "admin",
    ),
    "insecure": lambda s: (NO_CA | {"insecure-skip-tls-verify": True}, None, "admin"),
    "as": lambda s: ({}, {"token": s.token, **IMPERSONATED}, "dora"),
    "exec": lambda s: ({}, {"exec": EXEC}, "admin"),
    "certificate over exec": lambda s: ({}, {"exec": EXEC, **CERTIFIED}, "carol"),
}


@pytest.mark.parametrize("case", HONOURED)
async def test_we_are_who_kubectl_is(site, case):
    cluster, user, name = HONOURED[case](site)
    site.write(cluster, user, namespace="proving")
    assert await agreed_user() == name


@pytest.mark.parametrize(
    ("cluster", "user", "named"),
    [
        ({"insecure-skip-tls-verify": True}, None, "insecure-skip-tls-verify"),
        ({"certificate-authority": "lost"}, None, "certificate-authority: cannot read"),
        ({"certificate-authority": "token"}, None, "certificate-authority holds no"),
        (NO_CA, None, "CERTIFICATE_VERIFY_FAILED"),
        ({"tls-server-name": "other.invalid"}, None, "other.invalid"),
        ({"proxy-url": "ftp://a:hunter2@127.0.0.1"}, None, "proxy-url"),
        ({}, {}, "has no token"),
        ({}, {"token": ["hunter2"]}, "user a: token"),
        ({}, {"token": "hunter2\nx"}, "token: a token must be one line"),
        ({}, {"tokenFile": "empty"}, "tokenFile"),
        ({}, {"token": "hunter2", "username": "a"}, "token and username"),
        ({}, {"client-certificate": "tls.crt"}, "client-key"),
        ({}, CERTIFIED | {"client-key": "token"}, "client-key"),
        ({}, CERTIFIED | {"as-groups": ["a"]}, "as-groups"),
        ({}, {"auth-provider": {"name": "gcp"}}, "auth-provider"),
        ({}, {"exec": EXEC | {"command": "./lost", "installHint": "Get it."}}, "Get it"),
        ({}, {"exec": EXEC | {"command": "false"}}, "exit code 1"),
        ({}, {"exec": EXEC | {"command": "echo", "args": ["hunter2"]}}, "no ExecCredential"),
        ({}, {"exec": EXEC | {"apiVersion": f"{V1}beta1"}}, "apiVersion"),
        ({}, {"exec": EXEC | {"apiVersion": f"{V1}alpha1"}}, "exec.apiVersion"),
        ({}, {"exec": EXEC | {"interactiveMode": "Always"}}, "interactiveMode"),
    ],
)
async def test_what_fails_in_kubectl_is_refused_by_name(site, cluster, user, named):
    site.write(cluster, user)
    assert named in await refusal()
    assert (await kubectl("auth", "whoami")).returncode


async def test_what_kubectl_alone_can_do_is_refused_by_name(site, monkeypatch):
    site.write({"proxy-url": f"socks5://a:hunter2@{LOOPBACK}:{free_port()}"})
    assert "proxy-url must be an http" in await refusal()
    site.write(user=oidc(jwt(1)))
    monkeypatch.setenv("PATH", str(site.directory))
    assert "auth-provider: the id-token has expired" in await refusal()


async def test_the_first_file_wins_and_paths_start_at_their_own_file(site, monkeypatch):
    (site.directory / "more").mkdir()
    first, last = site.directory / "more" / "first", site.directory / "more" / "last"
    context = {"cluster": "a", "user": "a", "namespace": "staging"}
    first.write_text(
        yaml.safe_dump({"current-context": "s", "contexts": [{"name": "s", "context": context}]})
    )
    site.write(user={"tokenFile": "token"}, namespace="production")
    site.write({"tls-server-name": "other.invalid"}, IMPERSONATED, path=last)
    files = [site.directory / "lost", site.directory / "empty", "", first, site.path, last]
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(map(str, files)))
    assert await agreed_user() == "admin"
    async with connect() as cluster, connect(context="a") as other:
        assert (cluster.namespace, other.namespace) == ("staging", "production")


async def test_a_plugin_is_told_what_kubectl_tells_it(site):
    extensions = [{"name": "client.authentication.k8s.io/exec", "extension": {"audience": "a"}}]
    cluster = {"tls-server-name": LOOPBACK, "disable-compression": True, "extensions": extensions}
    site.write(cluster, {"exec": EXEC | {"provideClusterInfo": True}})
    site.answer_as("erin")
    assert await agreed_user() == "erin"
    theirs, ours = site.asked()
    assert ours == theirs


async def test_a_plugin_runs_again_only_once_its_answer_has_expired_or_is_refused(site):
    site.write(user={"exec": EXEC})
    site.answer_as("erin", expirationTimestamp="2020-01-01T00:00:00Z")
    async with connect() as cluster:
        assert (await user_of(cluster))["username"] == "erin"
        site.answer_as("fay", expirationTimestamp="2020-01-01T00:00:00Z")
        assert (await user_of(cluster))["username"] == "fay"
        site.answer(token="hunter2")
        with pytest.raises(ClusterError, match="401"):
            await user_of(cluster)
        site.answer(token=site.token)
        runs = len(site.asked())
        users = await asyncio.gather(*(user_of(cluster) for _ in range(5)))
        assert {each["username"] for each in users} == {"admin"}
        assert len(site.asked()) == runs + 1


async def test_a_new_login_is_taken_up_but_never_one_for_another_server(site):
    site.write(user={"token": "old"})
    async with connect() as cluster:
        site.write({"server": f"https://{LOOPBACK}:{free_port()}"})
        with pytest.raises(ClusterError, match="401"):
            await user_of(cluster)
        site.write()
        assert (await user_of(cluster))["username"] == "admin"


async def test_a_pod_uses_its_rotating_token_unless_it_has_a_kubeconfig(
    site, control_plane, namespace, monkeypatch
):
    control_plane.kubectl("create", "serviceaccount", "pod", "-n", namespace)
    token = control_plane.kubectl("create", "token", "pod", "-n", namespace).stdout
    (site.directory / "namespace").write_text(namespace)
    monkeypatch.setattr(kubeconfig, "SERVICE_ACCOUNT", site.directory)
    monkeypatch.delenv("KUBECONFIG")
    monkeypatch.setenv("HOME", os.devnull)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", LOOPBACK)
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(urlsplit(site.url).port))
    async with connect() as cluster:
        assert cluster.namespace == namespace
        monkeypatch.setattr(connection, "time", SimpleNamespace(time=lambda: time.time() + 61))
        (site.directory / "token").unlink()
        assert (await user_of(cluster))["username"] == "admin"
        (site.directory / "token").write_text(token)
        assert (await user_of(cluster))["username"].endswith(":pod")
    with pytest.raises(ClusterError, match="cannot use the kubeconfig"):
        async with connect(context="staging"):
            pass
    monkeypatch.setenv("HOME", str(site.directory))
    (site.directory / ".kube").mkdir()
    ca = {"certificate-authority": "../ca.crt"}
    site.write(ca, path=site.directory / ".kube" / "config")
    assert await agreed_user() == "admin"


@pytest.fixture
async def proxy(control_plane):
    """Leads every CONNECT that has its password to the API server, whatever host it names."""
    seen = []

    async def copy(source, sink):
        with suppress(OSError):
            while data := await source.read(65536):
                sink.write(data)
        sink.close()

    async def serve(reader, writer):
        head = (await reader.readuntil(b"\r\n\r\n")).decode()
        if b64(b"me:secret") not in head:
            writer.write(b"HTTP/1.1 407 Who\r\nContent-Length: 0\r\n\r\n")
            writer.close()
            return
        seen.append(head.split()[1])
        far = await asyncio.open_connection(LOOPBACK, urlsplit(control_plane.url).port)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        with suppress(asyncio.CancelledError):
            await asyncio.gather(copy(reader, far[1]), copy(far[0], writer))

    server = await asyncio.start_server(serve, LOOPBACK, 0)
    port = server.sockets[0].getsockname()[1]
    yield SimpleNamespace(url=f"http://me:secret@{LOOPBACK}:{port}", seen=seen)
    server.close()


BEHIND_PROXY = {"server": "https://api.invalid:6443", "tls-server-name": LOOPBACK}


async def test_the_variables_choose_a_proxy_and_proxy_url_overrules_them(site, proxy, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", proxy.url)
    monkeypatch.setenv("NO_PROXY", "10.0.0.0/8,.api.invalid,api.invalid:443,pi.invalid")
    site.write()
    assert await agreed_user() == "admin"
    assert not proxy.seen
    site.write(BEHIND_PROXY)
    assert await agreed_user() == "admin"
    assert set(proxy.seen) == {"api.invalid:6443"}
    monkeypatch.setenv("NO_PROXY", "*")
    site.write({"proxy-url": proxy.url})
    assert await agreed_user() == "admin"
    assert proxy.seen.count(urlsplit(site.url).netloc) >= 2


async def test_a_proxys_password_is_in_no_error(site, proxy):
    for address in (
        proxy.url.replace("secret", "hunter2"),
        f"http://a:hunter2@{LOOPBACK}:{free_port()}",
    ):
        site.write({"proxy-url": address})
        async with connect() as cluster, cluster.connection.session() as session:
            with pytest.raises(aiohttp.ClientConnectionError) as failed:
                await session.get(site.url)
        assert "hunter2" not in repr(failed.value)
        assert b64(b"me:hunter2") not in repr(failed.value)


@pytest.mark.parametrize(
    ("host", "no_proxy", "direct"),
    [
        ("10.96.0.1", "example.com, 10.96.0.0/12", True),
        ("10.96.0.1", "10.0.0.0/16,0.1,", False),
        ("10.96.0.1:6443", "10.96.0.1:6443", True),
        ("10.96.0.1:6443", "10.96.0.1:443", False),
        ("[fd00::1]", "fd00::/8", True),
        ("[fd00::1]", "[fd00::1]:443", True),
        ("api.example.com", "EXAMPLE.com", True),
        ("api.example.com", "*.example.com", True),
        ("example.com", ".example.com", False),
        ("badexample.com", "example.com", False),
        ("example.com", "*", True),
        ("localhost", "", True),
    ],
)
def test_no_proxy(host, no_proxy, direct):
    env = {"https_proxy": "proxy:3128", "no_proxy": no_proxy}
    expected = None if direct else URL("http://proxy:3128")
    assert proxy_for(URL(f"https://{host}"), None, env) == expected


@pytest.mark.parametrize(
    ("scheme", "user"),
    [
        ("https", {"username": "a", "password": "pä:ss"}),
        ("https", oidc(jwt(4_000_000_000))),
        ("http", {"token": "hunter2", "as": "dora"}),
    ],
)
async def test_a_gateway_with_a_path_prefix_hears_the_same_from_both(
    site, control_plane, scheme, user
):
    """The API server itself takes no password, serves no prefix and has no plain port."""
    heard = []

    async def answer(request):
        headers = request.headers
        zipped = "gzip" in headers.get("Accept-Encoding", "")
        who = headers.get("Authorization"), headers.get("Impersonate-User")
        heard.append((request.path, zipped, *who))
        return web.json_response(REVIEW | {"status": {"userInfo": {"username": "a"}}})

    state = control_plane.directory / "control-plane"
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(state / "tls.crt", state / "tls.key")
    app, port = web.Application(), free_port()
    app.router.add_post("/{path:.*}", answer)
    site.write({"server": f"{scheme}://{LOOPBACK}:{port}/k8s/c", "disable-compression": True}, user)
    async with serve_app(app, LOOPBACK, port, tls if scheme == "https" else None, grace=0.1):
        await agreed_user()
    theirs, ours = heard
    assert ours[2:] == theirs[2:]
    assert ours[0] == theirs[0] == f"/k8s/c{REVIEWS}"
    assert not ours[1]


async def test_kubectl_renews_an_expired_id_token(site, control_plane, monkeypatch):
    fresh, heard = jwt(4_000_000_000), []
    port = free_port()
    url = f"https://{LOOPBACK}:{port}"

    async def answer(request):
        heard.append(request.headers.get("Authorization"))
        issued = {"token_endpoint": f"{url}/token", "access_token": "a", "id_token": fresh}
        return web.json_response(issued)

    state = control_plane.directory / "control-plane"
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(state / "tls.crt", state / "tls.key")
    app = web.Application()
    app.router.add_route("*", "/{path:.*}", answer)
    user = oidc(jwt(1))
    user["auth-provider"]["config"] |= {
        "idp-issuer-url": url,
        "refresh-token": "r",
        "idp-certificate-authority-data": b64(site.ca),
    }
    site.write({"server": url}, user)
    monkeypatch.setenv("PATH", str(ensure_tools("kubectl")["kubectl"].parent))
    async with serve_app(app, LOOPBACK, port, tls, grace=0.1), connect() as cluster:
        heard.clear()
        await cluster.request("GET", "/version")
    assert heard == [f"Bearer {fresh}"]


async def test_kopf_watches_over_the_same_connection(site, proxy, cluster, control_plane):
    """Only the proxy reaches the server, and only the impersonated group may watch."""

    rule = ("--verb=impersonate", "--resource=users,groups")
    control_plane.kubectl("create", "clusterrole", cluster.namespace, *rule)
    grant = (f"--clusterrole={cluster.namespace}", "--user=erin")
    control_plane.kubectl("create", "clusterrolebinding", cluster.namespace, *grant)
    site.group = "nobody"
    site.answer_as("erin")
    user = {"exec": EXEC, "as": "dora", "as-groups": ["one", "system:masters"]}
    site.write(BEHIND_PROXY | {"proxy-url": proxy.url}, user)
    async with connect(cluster.namespace) as far:
        store = Store(far)
        async with watching(far, store, 5):
            await cluster.create(make_fleet(name="first"))
            await eventually(lambda: store.get(ProvingFleet, "first"))
    assert len(site.asked()) == 1


async def test_kopf_outlasts_a_time_of_refused_credentials(site, cluster, monkeypatch, caplog):
    monkeypatch.setattr("provingfleet.runtime.watches._BACKOFFS", [0.1] * 1000)
    caplog.set_level("DEBUG")
    site.answer(token="hunter2")
    site.write(user={"exec": EXEC})
    await cluster.create(make_fleet(name="first"))
    async with connect(cluster.namespace) as far:
        store = Store(far)
        async with watching(far, store, 5):
            await eventually(lambda: len(site.asked()) > 3)
            site.answer(token=site.token)
            await eventually(lambda: store.get(ProvingFleet, "first"))
    assert "hunter2" not in caplog.text
    assert site.token not in caplog.text
