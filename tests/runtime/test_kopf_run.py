"""`kopf run` hosts the handlers as `provingfleet run` does."""

import json
import socket

import httpx
import pytest

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.instance import VastInstance
from provingfleet.sandbox.processes import LOOPBACK, free_port
from tests.support.fleets import make_fleet
from tests.support.waiting import eventually


async def test_it_rents_leaves_no_mark_of_kopf_and_releases_the_lease(
    control_plane, cluster, spawn, vast
):
    env = {"KUBECONFIG": str(control_plane.kubeconfig), "PROVINGFLEET_LOG_FORMAT": "json"}
    probe = f"http://{LOOPBACK}:{free_port()}/healthz"
    operator = spawn(env, kopf=["-n", cluster.namespace, "--liveness", probe])
    await operator.says("Leading")
    await cluster.create(make_fleet(90))
    await eventually(lambda: len(vast.rentals) == 2)
    async with httpx.AsyncClient(trust_env=False) as client:
        assert (await client.get(probe)).json() == {"healthy": True, "ready": True}
    assert await operator.terminate() == 0
    assert {json.loads(line)["level"] for line in operator.output.splitlines()} == {"info"}
    within = f"namespaces/{cluster.namespace}"
    lease = f"/apis/coordination.k8s.io/v1/{within}/leases/provingfleet"
    assert not (await cluster.request("GET", lease))["spec"]["holderIdentity"]
    stored = [*await cluster.list(ProvingFleet), *await cluster.list(VastInstance)]
    assert "kopf" not in str(stored)
    events = (await cluster.request("GET", f"/api/v1/{within}/events"))["items"]
    assert {each["source"]["component"] for each in events} == {"provingfleet"}


@pytest.mark.parametrize(
    ("flags", "env", "advice"),
    [
        (["-A"], {}, "kopf run -n NAMESPACE"),
        (["-n", "one"], {"PROVINGFLEET_NAMESPACE": "two"}, "differs from -n one"),
    ],
)
async def test_a_setup_error_is_one_line_and_status_1(control_plane, spawn, flags, env, advice):
    operator = spawn({"KUBECONFIG": str(control_plane.kubeconfig)} | env, kopf=flags)
    await eventually(lambda: operator.returncode is not None, timeout=120)
    assert operator.returncode == 1
    assert advice in operator.output.splitlines()[-1]
    assert "Traceback" not in operator.output


async def test_a_fault_after_the_start_ends_it_with_status_1(control_plane, cluster, spawn):
    with socket.create_server((LOOPBACK, 0)) as taken:
        env = {
            "KUBECONFIG": str(control_plane.kubeconfig),
            "PROVINGFLEET_WEBHOOK_CONFIGURATION": "absent",
            "PROVINGFLEET_WEBHOOK_PORT": str(taken.getsockname()[1]),
            "PROVINGFLEET_HTTP_PORT": str(free_port()),
        }
        operator = spawn(env, kopf=["-n", cluster.namespace])
        await eventually(lambda: operator.returncode is not None, timeout=120)
    assert operator.returncode == 1
    assert "Change PROVINGFLEET_WEBHOOK_PORT" in operator.output
    assert "Traceback" not in operator.output
