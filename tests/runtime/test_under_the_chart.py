"""The real process under the chart's ServiceAccount, behind the chart's webhook configuration."""

import asyncio
import json
from datetime import date
from functools import partial

import pytest

from provingfleet.api.base import API_VERSION
from provingfleet.api.fleet import HALT_ANNOTATION, ProvingFleet
from provingfleet.api.instance import VastInstance
from provingfleet.clients.cluster import RefusedError
from provingfleet.clients.history import read_history
from provingfleet.runtime.http import serve_http
from provingfleet.sandbox.chart import install_chart
from provingfleet.sandbox.processes import LOOPBACK, free_port
from tests.support.fleets import make_fleet, make_instance
from tests.support.prometheus import check_monitoring, rules
from tests.support.waiting import eventually

LEADS = "provingfleet_leader 1.0"


@pytest.fixture
async def release(control_plane, namespace):
    url = f"https://{LOOPBACK}:{free_port()}/admit"
    advisor = {"enabled": True, "model": "none", "baseUrl": f"http://{LOOPBACK}:{free_port()}"}
    own = {"backends": [{"name": "gpu-1", "address": f"{LOOPBACK}:{free_port()}"}]}
    values = {"logFormat": "json", "advisor": advisor, "gateway": own}
    return await asyncio.to_thread(
        install_chart, control_plane, namespace, webhook_url=url, values=values
    )


async def hold_a_fleet(cluster, vast):
    async def settled():
        status = (await cluster.get(ProvingFleet, "mainnet")).status
        assert status.holds("Ready") and status.holds("AdmissionActive"), status.conditions
        return len(vast.rentals) == 2

    await cluster.create(make_fleet(90))
    await eventually(settled, "two rentals and an active webhook")


async def refusal_of(write):
    with pytest.raises(RefusedError) as refused:
        await write
    assert refused.value.message.startswith(f"{refused.value.code} ")
    return refused.value.message.partition(":")[0]


async def the_history_names_users(cluster, rented):
    """The standby hears the user, and the leader writes what follows from the edit."""
    review = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
    path = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
    me = (await cluster.request("POST", path, body=review))["status"]["userInfo"]["username"]
    path = f"/apis/{API_VERSION}/namespaces/{cluster.namespace}/provingfleets/mainnet"

    async def told(kind):
        found = await read_history(cluster, date.min)
        return [(each.by, each.instance) for each in found if each.kind == kind]

    for kind, value in (("Halt", "launches"), ("Unhalt", None)):
        patch = {"metadata": {"annotations": {HALT_ANNOTATION: value}}}
        await cluster.request("PATCH", path, body=patch)
        assert await eventually(partial(told, kind), kind) == [(me, None)]
    await cluster.request("PATCH", f"{path}/scale", body={"spec": {"replicas": 89}})
    assert await eventually(partial(told, "EditFleet")) == await told("CreateFleet") == [(me, None)]
    await cluster.request("DELETE", path, params={"dryRun": "All"})
    assert await told("Refusal") == [(me, "extra"), (me, rented.name)]
    # The API server asks again when a patch meets a write of the status. A dry run leaves none.
    heard = {
        each.request for each in await read_history(cluster, date.min) if each.kind == "Request"
    }
    assert len(heard) == 4
    assert [by for by, _ in await told("Launch")] == ["planner"] * 2


async def test_a_standby_refuses_through_the_chart_and_takes_over(release, spawn, cluster, vast):
    ports = {f"PROVINGFLEET_{name}_PORT": str(free_port()) for name in ("HTTP", "WEBHOOK")}
    leader = spawn(release.operator_environment | ports)
    await leader.says("Leading")
    # The configuration's URL leads to this one.
    standby = spawn(release.operator_environment)
    await standby.ready()
    await leader.says("Admission is active")
    await hold_a_fleet(cluster, vast)

    rented = (await cluster.list(VastInstance))[0]
    assert await refusal_of(cluster.create(make_instance("extra"))) == "409 CapacityMet"
    assert await refusal_of(cluster.delete(rented)) == "428 DiagnosisRequired"
    metrics = await standby.get("/metrics")
    assert 'provingfleet_refusals_total{rule="CapacityMet"} 1.0' in metrics
    assert "provingfleet_fleet_" not in metrics
    assert LEADS in await leader.get("/metrics")
    await the_history_names_users(cluster, rented)

    assert await leader.terminate() == 0
    assert {json.loads(line)["level"] for line in leader.output.splitlines()} <= {"info", "warning"}
    await standby.says("Leading")
    await cluster.create(make_fleet(45, "second"))
    await eventually(lambda: len(vast.rentals) == 3)
    assert await standby.get("/healthz")
    assert len(vast.all_rentals) == 3
    assert "PRIVATE KEY" not in leader.output + standby.output


async def test_prometheus_evaluates_every_rule_and_panel(
    release, spawn, cluster, vast, troubled, troubled_gateway, tmp_path_factory
):
    processes = spawn(release.operator_environment), spawn(release.advisor_environment, "advise")
    probed = {
        "PROVINGFLEET_HTTP_PORT": release.gateway_environment["PROVINGFLEET_GATEWAY_HTTP_PORT"]
    }
    gateway = spawn(release.gateway_environment | probed, "gateway")
    for each in (*processes, gateway):
        await each.ready()
    await hold_a_fleet(cluster, vast)
    targets, port = [each.address for each in processes], free_port()
    troubled.register(troubled_gateway)
    async with serve_http(LOOPBACK, port, healthy=bool, ready=bool, registry=troubled):
        calm, alarmed = await asyncio.gather(
            *(
                check_monitoring([*targets, last], tmp_path_factory.mktemp("scraped"), gateway=True)
                for last in (gateway.address, f"{LOOPBACK}:{port}")
            )
        )
    # The machines are still loading, and nothing listens at the backend's address.
    assert calm.alerts == {"ProvingFleetBelowCapacity", "ProvingFleetGatewayOwnBackendDown"}
    assert calm.empty_panels == {"Demand, tasks", "Proposals in an hour"}
    assert alarmed.empty_panels == set()
    quiet = ("NoLeader", "CertificateExpiring", "VastCallsFailing", "ReconcileCrashing")
    assert {rule["alert"] for rule in rules()} - alarmed.alerts == {
        f"ProvingFleet{name}" for name in quiet
    }
