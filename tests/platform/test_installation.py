"""Installing, upgrading and leaving, on a control plane of this module's own."""

import base64
import contextlib
import json
import shutil
from datetime import UTC, datetime
from pathlib import Path

import pytest

from provingfleet.api.base import FINALIZER
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.instance import Phase, VastInstance
from provingfleet.clients.cluster import ClusterError
from provingfleet.clients.kubernetes import connect
from provingfleet.runtime import certificates
from provingfleet.sandbox.chart import CHART, RELEASE, install_chart
from provingfleet.sandbox.control_plane import ControlPlane
from provingfleet.sandbox.processes import LOOPBACK, free_port
from tests.support.platform import FLEET_SPEC, ROOT, resource
from tests.support.waiting import eventually

HOOK = "validatingwebhookconfiguration/provingfleet-proving"


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("bare"), controllers=True, crds=False) as running:
        yield running
    assert not processes_in(running.directory)


def processes_in(directory):
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            found += [path] if bytes(directory) in path.read_bytes() else []
    return found


def instance(name, *finalizers):
    made = resource(VastInstance, name, fleet="mainnet")
    return made.but(metadata=made.metadata.but(finalizers=list(finalizers)))


async def test_a_release_from_install_to_uninstall(plane, tmp_path):
    port = free_port()
    advisor = {
        "advisor": {
            "enabled": True,
            "model": "m",
            "baseUrl": "http://127.0.0.1:9/v1",
            "tokensPerDay": 2_000_000,
        }
    }
    url = f"https://{LOOPBACK}:{port}/admit"
    release = install_chart(plane, webhook_url=url, values=advisor, vast_api_key="k1")
    operator, advising = release.operator_environment, release.advisor_environment
    assert Path(operator["VAST_API_KEY_FILE"]).read_text() == "k1"
    assert operator["PROVINGFLEET_WEBHOOK_PORT"] == str(port)
    assert advising["PROVINGFLEET_ADVISOR_TOKENS_PER_DAY"] == "2000000"
    assert Path(advising["PROVINGFLEET_ADVISOR_STATE_DIR"]).is_relative_to(plane.directory)
    assert "OPENAI_API_KEY" not in operator and not any("VAST" in name for name in advising)

    authority = certificates.renewed({}, [LOOPBACK], datetime.now(UTC))["ca.crt"]
    bundle = base64.b64encode(authority).decode()
    hook = {"name": "admission.provingfleet.io", "clientConfig": {"caBundle": bundle}}
    as_operator = ("--kubeconfig", release.operator_kubeconfig)
    plane.kubectl(*as_operator, "patch", HOOK, "-p", json.dumps({"webhooks": [hook]}))

    newer = shutil.copytree(CHART, tmp_path / "chart")
    crds = newer / "templates/crds.yaml"
    crds.write_text(crds.read_text().replace("It cannot be resized", "A newer schema."))
    at_home = ("-n", release.operator_namespace)
    plane.helm("upgrade", RELEASE, newer, *at_home, "--reuse-values")
    assert "A newer schema." in plane.kubectl("get", "crd", "-o", "json").stdout
    rendered = plane.helm("get", "manifest", RELEASE, *at_home).stdout
    plane.kubectl("apply", "--server-side", "--force-conflicts", "-f", "-", stdin=rendered)
    shown = plane.kubectl("get", HOOK, "-o", "jsonpath={.webhooks[0].clientConfig.caBundle}")
    assert shown.stdout == bundle

    async with connect(release.namespace, plane.kubeconfig) as cluster:
        fleet = await cluster.create(resource(ProvingFleet, "mainnet", **FLEET_SPEC))
        plane.helm("uninstall", RELEASE, *at_home)
        assert await cluster.get(ProvingFleet, "mainnet") == fleet
        namespace = await cluster.request("GET", f"/api/v1/namespaces/{release.namespace}")
        assert namespace["status"]["phase"] == "Active"
    assert plane.kubectl("get", HOOK, check=False).returncode == 1


async def test_the_operator_finishes_its_finalizers_in_a_deleted_namespace(plane):
    plane.apply_crds()
    release = install_chart(plane, "doomed", values={"crds": {"install": False}})
    roles = "/apis/rbac.authorization.k8s.io/v1/namespaces/doomed/rolebindings"
    async with (
        connect("doomed", plane.kubeconfig) as admin,
        connect("doomed", release.operator_kubeconfig) as operator,
    ):

        async def emptied():
            held = await operator.get(VastInstance, "a")
            return not (await admin.request("GET", roles))["items"] and held.deleting and held

        await operator.create(instance("a", FINALIZER))
        await admin.request("DELETE", "/api/v1/namespaces/doomed")
        held = await eventually(emptied, "the namespace's Roles to go")
        held = await operator.write_status(held, held.status.but(phase=Phase.DESTROYED))
        await operator.patch(held, {"metadata": {"finalizers": []}})
        assert await admin.list(VastInstance) == []


async def test_a_client_and_its_watch_outlast_a_restart_a_restore_and_a_wipe(plane):
    plane.apply_crds()
    async with (
        connect(None, plane.kubeconfig) as cluster,
        contextlib.aclosing(cluster.watch(VastInstance)) as watch,
    ):
        kept = await cluster.create(instance("kept"))
        assert await anext(watch) == ("changed", kept)
        plane.stop_api_server()
        with pytest.raises(ClusterError, match="cannot reach Kubernetes"):
            await cluster.list(VastInstance)
        snapshot = plane.snapshot()
        lost = await cluster.create(instance("lost"))
        assert await anext(watch) == ("changed", lost)
        plane.restore(snapshot)
        assert await anext(watch) == ("deleted", lost)
        assert await cluster.list(VastInstance) == [kept]
    plane.wipe()
    assert not plane.kubectl("get", "crd", "-o", "name").stdout


def test_the_manifests_apply_with_kubectl_alone(plane):
    apply = ("apply", "--server-side", "--force-conflicts")
    plane.kubectl(*apply, "-k", ROOT / "manifests/overlays/registry")
    shown = plane.kubectl("get", "deploy/provingfleet", "-n", "provingfleet-system", "-o", "json")
    (container,) = json.loads(shown.stdout)["spec"]["template"]["spec"]["containers"]
    assert container["image"].startswith("registry.example.com/provingfleet:")
    assert {"name": "PROVINGFLEET_LOG_FORMAT", "value": "json"} in container["env"]
