"""Who may do what, under the chart's own Roles and admission policies."""

import contextlib
import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from provingfleet.api.base import Metadata
from provingfleet.api.diagnosis import Diagnosis, Verdict
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.gateway import KEY_SECRET
from provingfleet.api.history import HistoryPage, PageSpec
from provingfleet.api.instance import VastInstance
from provingfleet.api.kinds import KINDS
from provingfleet.api.machine import VastMachine
from provingfleet.api.proposal import Proposal
from provingfleet.cli.liveness import read_liveness
from provingfleet.clients.cluster import RefusedError
from provingfleet.clients.kubernetes import connect
from provingfleet.runtime.heartbeat import lease_in
from provingfleet.sandbox.chart import install_chart
from tests.support.cli import beat
from tests.support.platform import FLEET_SPEC, resource

ROLES = ("viewer", "editor", "approver", "overrider")
WATCHED = "rights"
OVERRIDE = {"spec": {"state": "Destroyed", "reason": "Override"}}
APPROVE = {"spec": {"approved": True}}


@pytest.fixture(scope="module")
def kubeconfigs(control_plane):
    people = {
        f"{role}s": [{"kind": "ServiceAccount", "name": role, "namespace": "default"}]
        for role in ROLES
    }
    release = install_chart(control_plane, WATCHED, values={"people": people})
    accounts = "\n".join(
        json.dumps({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": role}})
        for role in ROLES
    )
    control_plane.kubectl("create", "-f", "-", stdin=accounts)
    return {role: control_plane.kubeconfig_for(role, "default") for role in ROLES} | {
        "admin": control_plane.kubeconfig,
        "operator": release.operator_kubeconfig,
        "advisor": release.advisor_kubeconfig,
        "gateway": Path(release.gateway_environment["KUBECONFIG"]),
    }


@pytest.fixture
async def by(kubeconfigs):
    async with contextlib.AsyncExitStack() as stack:
        clients = {
            who: await stack.enter_async_context(connect(WATCHED, path))
            for who, path in kubeconfigs.items()
        }
        yield SimpleNamespace(**clients)
        for kind in KINDS:
            for each in await clients["admin"].list(kind):
                await clients["admin"].delete(each)


def instance(name="a", **spec):
    return resource(VastInstance, name, fleet="mainnet", **spec)


def proposal(name="a", **spec):
    return resource(Proposal, name, fleet="mainnet", action="Launch", why="short", **spec)


async def forbidden(call, start=""):
    with pytest.raises(RefusedError) as refusal:
        await call
    assert refusal.value.code == 403
    assert refusal.value.message.startswith(start)


async def test_override_needs_its_verb(by):
    made = await by.editor.create(instance())
    for who in (by.editor, by.operator):
        await forbidden(who.patch(made, OVERRIDE), "403 OverrideForbidden: ")
        await forbidden(who.create(instance("b", reason="Override")), "403 OverrideForbidden: ")
    assert (await by.overrider.patch(made, OVERRIDE)).spec.reason == "Override"


async def test_an_earlier_override_cannot_be_ridden_on(by):
    made = await by.overrider.create(instance(state="Stopped", reason="Override"))
    await forbidden(by.editor.patch(made, {"spec": {"state": "Destroyed"}}), "403 Override")
    made = await by.operator.patch(made, {"metadata": {"labels": {"a": "b"}}})
    made = await by.operator.write_status(made, made.status.but(gpu="H100"))
    resumed = await by.editor.patch(made, {"spec": {"state": "Running", "reason": None}})
    assert resumed.spec.state == "Running"


async def test_only_the_operator_names_a_rental(by):
    for who in (by.editor, by.admin):
        await forbidden(who.create(instance(vastId=7)), "403 OperatorOnly: ")
    mirror = await by.operator.create(resource(VastInstance, "vast-7", vastId=7))
    assert (await by.editor.patch(mirror, {"spec": {"fleet": "mainnet"}})).spec.vast_id == 7


async def test_only_the_operator_records_an_approval_and_it_covers_one_edit(by):
    made = await by.editor.create(instance())
    stop = {"spec": {"state": "Stopped", "reason": "Unhealthy", "approvedBy": "p"}}
    await forbidden(by.editor.patch(made, stop), "403 OperatorOnly: ")
    await forbidden(by.editor.create(instance("b", approvedBy="p")), "403 OperatorOnly: ")
    made = await by.operator.patch(made, stop)
    await forbidden(by.editor.patch(made, {"spec": {"state": "Destroyed"}}), "403 OperatorOnly: ")
    made = await by.editor.patch(made, {"spec": {"state": "Running"}})
    await forbidden(by.editor.patch(made, {"spec": {"state": "Stopped"}}), "403 OperatorOnly: ")
    made = await by.editor.patch(made, {"spec": {"state": "Stopped", "approvedBy": None}})
    assert made.spec.approved_by is None


async def test_only_the_operator_writes_the_history_and_people_read_it(by):
    page = HistoryPage(metadata=Metadata(name="2027-01-04-0"), spec=PageSpec())
    made = await by.operator.patch(await by.operator.create(page), {"spec": {"records": []}})
    for who in (by.viewer, by.editor, by.approver, by.overrider):
        assert await who.names(HistoryPage) == [page.name]
        await forbidden(who.patch(made, {"spec": {"records": []}}))
        await forbidden(who.delete(made))
    await by.operator.delete(page)
    assert await by.operator.names(HistoryPage) == []


async def test_only_the_operator_writes_the_heartbeat_and_people_read_it(by):
    await beat(by.operator)
    await beat(by.operator)
    for who in (by.viewer, by.editor, by.approver, by.overrider):
        assert (await read_liveness(who)).state == "Working"
        lease = lease_in(who, WATCHED)
        await forbidden(lease.write(await lease.read(), {}))


async def test_approval_needs_its_verb(by):
    await forbidden(by.advisor.create(proposal(approved=True)), "403 ApprovalForbidden: ")
    made = await by.advisor.create(proposal())
    for who in (by.advisor, by.editor, by.operator):
        await forbidden(who.patch(made, APPROVE))
    approved = await by.approver.patch(made, APPROVE)
    assert (await by.operator.write_status(approved, made.status.but(code=428))).spec.approved


async def test_the_advisor_reads_and_asks_and_nothing_else(by, kubeconfigs):
    fleet = await by.editor.create(resource(ProvingFleet, "mainnet", **FLEET_SPEC))
    made = await by.editor.create(instance())
    asked = resource(Diagnosis, "a", instance="a")
    failed = asked.status.but(verdict=Verdict.FAILED)
    asked = await by.advisor.create(asked.but(status=failed))
    assert asked.status.verdict is None
    assert [len(await by.advisor.list(kind)) for kind in KINDS] == [1, 1, 1, 0, 0, 0]
    await forbidden(by.advisor.write_status(asked, failed))
    await forbidden(by.advisor.delete(asked))
    await forbidden(by.advisor.create(instance("b")))
    await forbidden(by.advisor.patch(made, {"spec": {"reason": "Surplus"}}))
    await forbidden(by.advisor.delete(made))
    await forbidden(by.advisor.patch(fleet, {"spec": {"suspend": True}}))
    await forbidden(by.advisor.create(resource(VastMachine, "a", machineId=7)))
    await forbidden(by.advisor.read_secret("curio"))
    async with connect(f"{WATCHED}-system", kubeconfigs["advisor"]) as at_home:
        await forbidden(at_home.read_secret("vast"))


async def test_people_write_no_status_and_read_no_secret(by):
    made = await by.editor.create(resource(Diagnosis, "a", instance="a"))
    await forbidden(by.viewer.create(instance()))
    for role in ROLES:
        who = getattr(by, role)
        assert await who.get(Diagnosis, "a") == made
        await forbidden(who.write_status(made, made.status.but(verdict=Verdict.FAILED)))
        await forbidden(who.read_secret("curio"))


async def test_the_operator_never_writes_a_fleets_spec(by):
    fleet = await by.editor.create(resource(ProvingFleet, "mainnet", **FLEET_SPEC))
    await forbidden(by.operator.patch(fleet, {"spec": {"suspend": True}}), "403 FleetSpec: ")
    await forbidden(by.operator.delete(fleet))
    fleet = await by.operator.patch(fleet, {"metadata": {"annotations": {"a": "b"}}})
    assert (await by.operator.write_status(fleet, fleet.status.but(instances=1))).status.instances


async def test_the_operator_keeps_to_its_namespace_and_its_own_secrets(kubeconfigs, cluster):
    made = await cluster.create(instance())
    async with connect(cluster.namespace, kubeconfigs["operator"]) as astray:
        await forbidden(astray.patch(made, {"spec": {"reason": "Surplus"}}), "403 OtherNamespace")
        await forbidden(astray.write_status(made, made.status.but(gpu="x")), "403 OtherNamespace")
        await forbidden(astray.delete(made), "403 OtherNamespace")
        await forbidden(astray.read_secret("curio"))
    async with connect(f"{WATCHED}-system", kubeconfigs["operator"]) as at_home:
        assert await at_home.read_secret("provingfleet-ssh") is None
        await forbidden(at_home.read_secret("llm"))


async def test_the_gateway_reads_fleets_and_instances_and_the_key_that_the_operator_keeps(
    by, kubeconfigs
):
    fleet = await by.editor.create(resource(ProvingFleet, "mainnet", **FLEET_SPEC))
    made = await by.editor.create(instance())
    assert await by.gateway.list(ProvingFleet) == [fleet]
    async with contextlib.aclosing(by.gateway.watch(VastInstance)) as watch:
        assert await anext(watch) == ("changed", made)
    await forbidden(by.gateway.write_status(made, made.status.but(gpu="H100")))
    home = f"{WATCHED}-system"
    secrets = f"/api/v1/namespaces/{home}/secrets"
    key = {"metadata": {"name": KEY_SECRET}, "stringData": {"key": "first"}}
    await by.operator.request("POST", secrets, body=key)
    key["stringData"]["key"] = "second"
    await by.operator.request("PUT", f"{secrets}/{KEY_SECRET}", body=key)
    async with connect(home, kubeconfigs["gateway"]) as at_home:
        assert await at_home.read_secret(KEY_SECRET) == {"key": "second"}
        for name in ("vast", "llm", "provingfleet-ssh"):
            await forbidden(at_home.read_secret(name))


async def test_the_gateway_has_no_other_right(by):
    async def rights(who, namespace):
        path = "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews"
        review = await who.request("POST", path, body={"spec": {"namespace": namespace}})
        return {
            (verb, kind, *rule.get("resourceNames", ()))
            for rule in review["status"]["resourceRules"]
            for verb in rule["verbs"]
            for kind in rule["resources"]
        }

    anyone = await rights(by.viewer, "default")
    assert await rights(by.gateway, "default") == anyone
    assert await rights(by.gateway, f"{WATCHED}-system") - anyone == {
        ("get", "secrets", KEY_SECRET)
    }
    assert await rights(by.gateway, WATCHED) - anyone == {
        (verb, kind)
        for verb in ("get", "list", "watch")
        for kind in ("provingfleets", "vastinstances")
    }
