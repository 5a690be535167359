"""A real Kubernetes control plane on loopback. It has no kubelet, so no pod ever runs."""

import base64
import contextlib
import os
import secrets
import shutil
import ssl
import subprocess
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

import httpx
import yaml

from provingfleet.api.crds import definitions
from provingfleet.runtime.certificates import BUNDLE, CERTIFICATE, KEY, renewed
from provingfleet.sandbox.processes import LOOPBACK, Child, SandboxError, free_port
from provingfleet.sandbox.tools import ensure_tools

_CONTROLLERS = (
    "garbage-collector-controller,namespace-controller,clusterrole-aggregation-controller"
)
_COMMAND_TIMEOUT = 180


class ControlPlane:
    """etcd and kube-apiserver with RBAC. Use it in a `with`, or call `start` and `stop`.

    `controllers` adds kube-controller-manager, without which namespaces and owned objects are
    never deleted. `crds` applies ours. `namespace` is the one that `kubeconfig` names.
    """

    def __init__(
        self,
        directory: Path,
        *,
        controllers: bool = False,
        crds: bool = True,
        namespace: str = "default",
    ) -> None:
        self.directory = directory.absolute()
        self.kubeconfig = self.directory / "kubeconfig"
        self.namespace = namespace
        self._port = free_port()
        self.url = f"https://{LOOPBACK}:{self._port}"
        self._state = self.directory / "control-plane"
        self._etcd_url = f"http://{LOOPBACK}:{free_port()}"
        self._peer_url = f"http://{LOOPBACK}:{free_port()}"
        self._token = secrets.token_urlsafe()
        self._controllers = controllers
        self.crds = crds
        self._tools = ensure_tools()
        self._children: dict[str, Child] = {}

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        """Block until it serves. What an earlier run stored in `directory` is still there."""
        self._state.mkdir(parents=True, exist_ok=True, mode=0o700)
        if not (self._state / KEY).exists():
            for name, pem in renewed({}, [LOOPBACK], datetime.now(UTC)).items():
                _write_private(self._state / name, pem.decode())
        _write_private(self._state / "tokens.csv", f'{self._token},admin,1,"system:masters"\n')
        self._write_kubeconfig(self.kubeconfig, self._token, self.namespace)
        try:
            self._start_etcd()
            self.start_api_server()
            if self.crds:
                self.apply_crds()
            self.create_namespace(self.namespace)
            # Last, since the garbage collector looks for new kinds only every 30 s.
            if self._controllers:
                self._start_controllers()
        except BaseException:
            self.stop()
            raise

    def stop(self) -> None:
        # Killed: a graceful API server waits for its watchers, and etcd has logged each write.
        while self._children:
            self._children.popitem()[1].kill()

    def kubectl(
        self, *args: str | Path, stdin: str | None = None, check: bool = True
    ) -> subprocess.CompletedProcess[str]:
        """Run kubectl as the administrator, unless `--kubeconfig` is among the arguments."""
        return self._run("kubectl", args, stdin, check)

    def helm(
        self, *args: str | Path, stdin: str | None = None, check: bool = True
    ) -> subprocess.CompletedProcess[str]:
        return self._run("helm", args, stdin, check)

    def apply_crds(self) -> None:
        crds = "".join(definitions().values())
        self.kubectl("apply", "--server-side", "--force-conflicts", "-f", "-", stdin=crds)
        self.wait_for_crds()

    def wait_for_crds(self) -> None:
        self.kubectl("wait", "--for=condition=Established", "--timeout=120s", "crd", "--all")

    def create_namespace(self, name: str) -> None:
        """Create it unless it exists."""
        body = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
        with self._client() as client:
            reply = client.post("/api/v1/namespaces", json=body)
        if reply.status_code not in (201, 409):
            raise SandboxError(f"cannot create the namespace {name}: {reply.text}")

    def kubeconfig_for(self, service_account: str, namespace: str) -> Path:
        """A kubeconfig with the rights of an existing ServiceAccount."""
        made = self.kubectl("create", "token", service_account, "-n", namespace, "--duration=8760h")
        path = self._state / f"{namespace}.{service_account}.kubeconfig"
        self._write_kubeconfig(path, made.stdout.strip(), namespace)
        return path

    def start_api_server(self) -> None:
        certificate, key = self._state / CERTIFICATE, self._state / KEY
        child = self._start(
            "kube-apiserver",
            f"--etcd-servers={self._etcd_url}",
            f"--bind-address={LOOPBACK}",
            f"--advertise-address={LOOPBACK}",
            f"--secure-port={self._port}",
            "--endpoint-reconciler-type=none",
            f"--tls-cert-file={certificate}",
            f"--tls-private-key-file={key}",
            f"--token-auth-file={self._state / 'tokens.csv'}",
            f"--client-ca-file={self._state / BUNDLE}",
            "--authorization-mode=RBAC",
            "--service-cluster-ip-range=10.0.0.0/24",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={certificate}",
            f"--service-account-signing-key-file={key}",
        )
        with self._client() as client:
            child.wait_until(lambda: _answers(client, "/readyz"))

    def stop_api_server(self) -> None:
        self._children.pop("kube-apiserver").kill()

    def snapshot(self) -> Path:
        """Copy etcd's data, for `restore`. The control plane is down meanwhile."""
        target = self._state / f"snapshot-{secrets.token_hex(4)}"
        with self._down():
            shutil.copytree(self._state / "etcd", target)
        return target

    def restore(self, snapshot: Path) -> None:
        """Go back to a snapshot. Resource versions go back too."""
        with self._down():
            shutil.rmtree(self._state / "etcd")
            shutil.copytree(snapshot, self._state / "etcd")

    def wipe(self) -> None:
        """Lose everything, and come back at the same address as if newly started."""
        with self._down():
            shutil.rmtree(self._state / "etcd")

    @contextlib.contextmanager
    def _down(self) -> Iterator[None]:
        self.stop()
        yield
        self.start()

    def _start_etcd(self) -> None:
        child = self._start(
            "etcd",
            f"--data-dir={self._state / 'etcd'}",
            f"--listen-client-urls={self._etcd_url}",
            f"--advertise-client-urls={self._etcd_url}",
            f"--listen-peer-urls={self._peer_url}",
            f"--initial-advertise-peer-urls={self._peer_url}",
            f"--initial-cluster=default={self._peer_url}",
            # A lone member has no rival to wait for before it elects itself.
            "--heartbeat-interval=20",
            "--election-timeout=200",
        )
        with httpx.Client(base_url=self._etcd_url, trust_env=False, verify=False) as client:
            child.wait_until(lambda: _answers(client, "/health"))

    def _start_controllers(self) -> None:
        self._start(
            "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig}",
            "--leader-elect=false",
            "--secure-port=0",
            f"--controllers={_CONTROLLERS}",
        )

    def _start(self, name: str, *args: str) -> Child:
        child = Child([self._tools[name], *args], self._state / f"{name}.log")
        self._children[name] = child
        return child

    def _client(self) -> httpx.Client:
        return httpx.Client(
            base_url=self.url,
            headers={"Authorization": f"Bearer {self._token}"},
            verify=ssl.create_default_context(cafile=self._state / BUNDLE),
            timeout=60,
            trust_env=False,
        )

    def _run(
        self, name: str, args: tuple[str | Path, ...], stdin: str | None, check: bool
    ) -> subprocess.CompletedProcess[str]:
        # The user's own HELM_KUBEAPISERVER and the like must not lead to another cluster.
        env = {key: value for key, value in os.environ.items() if not key.startswith("HELM_")}
        env |= {"KUBECONFIG": str(self.kubeconfig), "KUBECACHEDIR": str(self._state / "cache")}
        done = subprocess.run(
            [self._tools[name], *args],
            input=stdin or "",
            env=env,
            capture_output=True,
            text=True,
            timeout=_COMMAND_TIMEOUT,
        )
        if check and done.returncode != 0:
            raise SandboxError(f"{name} {' '.join(map(str, args))} failed: {done.stderr.strip()}")
        return done

    def _write_kubeconfig(self, path: Path, token: str, namespace: str) -> None:
        authority = base64.b64encode((self._state / BUNDLE).read_bytes()).decode()
        cluster = {"server": self.url, "certificate-authority-data": authority}
        context = {"cluster": "sandbox", "user": "sandbox", "namespace": namespace}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "sandbox",
            "clusters": [{"name": "sandbox", "cluster": cluster}],
            "users": [{"name": "sandbox", "user": {"token": token}}],
            "contexts": [{"name": "sandbox", "context": context}],
        }
        _write_private(path, yaml.safe_dump(config))


def _answers(client: httpx.Client, path: str) -> bool:
    try:
        return client.get(path).is_success
    except httpx.TransportError:
        return False


def _write_private(path: Path, text: str) -> None:
    """Whole or not at all, since a running client may be reading it."""
    draft = path.with_name(f".{path.name}.new")
    draft.touch(mode=0o600)
    draft.write_text(text)
    draft.replace(path)
