"""The commands that wait on the operator, which runs here on the real API server."""

import asyncio
import base64
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta

import pytest

from provingfleet.api.base import Metadata
from provingfleet.api.diagnosis import Diagnosis, Finding
from provingfleet.api.fleet import Halt, ProvingFleet
from provingfleet.api.grant import Reason, State
from provingfleet.api.instance import InstanceSpec, Phase, VastInstance
from provingfleet.api.proposal import Outcome, Proposal, ProposalSpec, Target
from provingfleet.cli.plugin.editing import fitting_reason
from provingfleet.clients.cluster import RefusedError
from provingfleet.runtime.certificates import BUNDLE, CERTIFICATE, KEY, renewed
from provingfleet.runtime.webhook import CANARY_NAME
from provingfleet.sandbox.processes import LOOPBACK, free_port
from provingfleet.sandbox.workers import Fault
from tests.support.cli import HOSTILE, INERT, fleet, manifest, ready, store
from tests.support.kopf_host import webhook_with
from tests.support.waiting import eventually


@asynccontextmanager
async def webhook_of(manager, cluster):
    port, tls = free_port(), renewed({}, [LOOPBACK], datetime.now(UTC))
    webhook = webhook_with(manager.review, cluster.namespace)
    webhook.present(tls[CERTIFICATE], tls[KEY])
    rule = {"apiGroups": ["provingfleet.io"], "apiVersions": ["*"], "resources": ["vastinstances"]}
    hook = {
        "name": "test.provingfleet.io",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": cluster.namespace}},
        "rules": [{**rule, "operations": ["CREATE", "UPDATE"]}],
        "clientConfig": {
            "url": f"https://{LOOPBACK}:{port}/admit",
            "caBundle": base64.b64encode(tls[BUNDLE]).decode(),
        },
    }
    canary = VastInstance(metadata=Metadata(name=CANARY_NAME), spec=InstanceSpec(fleet="mainnet"))

    async def refuses():
        try:
            await cluster.create(canary, dry_run=True)
        except RefusedError:
            return True

    path = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
    async with webhook.serve(LOOPBACK, port):
        body = {"metadata": {"name": cluster.namespace}, "webhooks": [hook]}
        await cluster.request("POST", path, body=body)
        try:
            await eventually(refuses)
            yield
        finally:
            await cluster.request("DELETE", f"{path}/{cluster.namespace}")


async def test_diagnose_prints_the_verdict_and_a_hosts_text_inertly(operator, proving):
    [one] = await operator.working(fleet(45))
    operator.world.workers.inject(one.vast_id, Fault.LOG_LINE, HOSTILE)
    out = (await proving("diagnose", one.name, "--full")).out
    assert out.startswith(f"{one.name} is Healthy")
    [line] = [each for each in out.splitlines() if INERT in each]
    assert line.startswith("    | ")
    by_id = (await proving("diagnose", one.vast_id, "-o", "json")).json
    assert (by_id["spec"]["instance"], by_id["status"]["verdict"]) == (one.name, "Healthy")


async def test_destroy_shows_the_diagnosis_asks_and_gives_the_fitting_reason(
    operator, cluster, proving
):
    [one] = await operator.working(fleet(45))
    # Suspended, so that the planner does not get there first.
    await suspend(cluster, True)
    operator.world.workers.inject(one.vast_id, Fault.GPU_LOST)
    declined = await proving("destroy", one.name, answer="n\n", code=1)
    assert f"{one.name} is Failed" in declined.out
    assert "as Unhealthy? Its disk is lost for good." in declined.err
    assert (await cluster.get(VastInstance, one.name)).spec == one.spec
    held = await proving("destroy", one.name, "-o", "json", "--yes", code=1)
    assert (held.json["outcome"], held.json["reason"]) == ("Held", "Unhealthy")
    assert "spec.suspend" in held.json["message"]
    await suspend(cluster, False)
    await operator.reaches(one, Phase.DESTROYED)
    assert one.vast_id not in operator.vast.rentals
    assert "which is final" in (await proving("resume", one.name, code=1)).err


async def test_destroy_succeeds_when_the_planner_gets_there_first(operator, proving, monkeypatch):
    [one] = await operator.working(fleet(45))
    loop = asyncio.get_running_loop()

    def confirm_slowly(*_, **__):
        loop.call_soon_threadsafe(operator.world.workers.inject, one.vast_id, Fault.DISK_FULL)
        asyncio.run_coroutine_threadsafe(operator.reaches(one, Phase.DESTROYED), loop).result()
        return True

    monkeypatch.setattr("typer.confirm", confirm_slowly)
    ran = await proving("destroy", one.name, "-o", "json")
    assert (ran.json["outcome"], ran.json["reason"]) == ("Granted", "Unhealthy")


async def suspend(cluster, on):
    path = f"/apis/provingfleet.io/v1alpha1/namespaces/{cluster.namespace}/provingfleets/mainnet"
    await cluster.request("PATCH", path, body={"spec": {"suspend": on}})


async def test_a_needed_machine_is_held_without_a_webhook_and_refused_with_one(
    operator, cluster, proving
):
    [one] = await operator.working(fleet(45))
    held = (await proving("stop", one.name, answer="y\n", code=1)).out
    assert "held. 409 StillNeeded: " in held
    assert f"kubectl proving resume {one.name}" in held
    assert "held: 409 StillNeeded" in (await proving("status")).out
    await proving("resume", one.name)
    async with webhook_of(operator.manager, cluster):
        refused = await proving("destroy", one.name, "--yes", "--reason", "unhealthy", code=1)
    assert "refused. 409 NotUnhealthy: " in refused.out
    assert (await cluster.get(VastInstance, one.name)).spec.state == State.RUNNING
    assert not [each for each in operator.vast.journal if each.action in ("stop", "destroy")]


async def test_override_only_by_name_and_a_hold_keeps_the_planner_off(operator, cluster, proving):
    [one] = await operator.working(fleet(45, limits={"maxDollarsPerHour": 9, "maxInstances": 1}))
    await proving("stop", one.name, "--reason", "Override", "--hold", "2h", "--yes")
    await operator.reaches(one, Phase.STOPPED)
    spec = (await cluster.get(VastInstance, one.name)).spec
    assert spec.reason == Reason.OVERRIDE
    assert timedelta(minutes=115) < spec.hold_until - datetime.now(UTC) < timedelta(hours=2)
    assert not [each for each in await cluster.list(Diagnosis) if "kubectl" in each.spec.trigger]
    assert (await proving("resume", one.name, "-o", "json")).json["outcome"] == "Granted"
    await operator.reaches(one, Phase.READY)
    spec = (await cluster.get(VastInstance, one.name)).spec
    assert (spec.reason, spec.hold_until) == (None, None)
    assert "not stopped" in (await proving("resume", one.name, code=1)).err


async def test_an_untracked_rental_is_adopted_released_and_destroyed(operator, cluster, proving):
    # The floor keeps the planner from giving it back as spare.
    limits = {"maxDollarsPerHour": 9, "minInstances": 1, "launches": {"count": 0}}
    await cluster.create(fleet(0, limits=limits))
    vast_id = operator.vast.add_foreign_rental("by hand")
    name, rental = f"vast-{vast_id}", operator.vast.rentals[vast_id]
    await eventually(lambda: (i := operator.seen.get(VastInstance, name)) and i.status.rented_at)
    assert "in no fleet" in (await proving("release", name, code=1)).err
    await proving("adopt", name)
    await eventually(lambda: rental.label == f"provingfleet/acme/mainnet/{name}")
    assert "is in fleet mainnet" in (await proving("adopt", name, code=1)).err
    assert "still bills" in (await proving("release", name)).out
    await eventually(lambda: not rental.label)
    assert (await cluster.get(VastInstance, name)).spec.fleet is None
    gone = (await proving("destroy", name, "--yes", "-o", "json")).json
    assert (gone["outcome"], gone["reason"]) == ("Granted", "Surplus")
    await eventually(lambda: not operator.vast.rentals)


async def test_a_halt_outlasts_a_sync_stops_everything_and_is_lifted(
    operator, cluster, control_plane, proving, tmp_path
):
    [one] = await operator.working(fleet(45))
    await proving("halt")
    git = manifest(tmp_path, fleet(90), namespace=cluster.namespace)
    for how in ((), ("--server-side", "--force-conflicts")):
        await asyncio.to_thread(control_plane.kubectl, "apply", *how, "-f", git)

    def blocked_by():
        return operator.seen.get(ProvingFleet, "mainnet").status.condition("Ready").reason

    await eventually(lambda: blocked_by() == "Halted")
    assert list(operator.vast.rentals) == [one.vast_id]
    await proving("halt", "--all", answer="n\n", code=1)
    assert (await cluster.get(ProvingFleet, "mainnet")).halt == Halt.LAUNCHES
    await proving("halt", "--all", "--yes")
    await operator.reaches(one, Phase.STOPPED)
    assert (await proving("unhalt", "-o", "json")).json["was"] == "all"
    await eventually(lambda: operator.world.proofs_per_hour() == 90)


async def test_plan_foretells_what_the_operator_then_does(
    operator, cluster, control_plane, proving, tmp_path
):
    await operator.working(fleet(45))
    changed = fleet(90, worker={"image": "example/worker:2"})
    git = manifest(tmp_path, changed, namespace=cluster.namespace)
    foretold = (await proving("plan", git, "-o", "json")).json
    assert foretold["summary"].startswith("rents 2, drains 1, +$")
    done_before = len(operator.vast.journal)
    await asyncio.to_thread(control_plane.kubectl, "apply", "-f", git)

    def done():
        actions = [each.action for each in operator.vast.journal[done_before:]]
        return "destroy" in actions and operator.world.proofs_per_hour() == 90 and actions

    assert sorted(await eventually(done)) == ["create", "create", "destroy"]
    cost = pytest.approx(foretold["after"]["dollarsPerHour"], abs=0.001)
    assert operator.vast.dollars_per_hour() == cost


async def test_approve_waits_for_the_outcome(operator, cluster, proving):
    [one] = await operator.working(fleet(45, advisor={"mode": "Suggest"}))

    async def proposed(name, outcome, **spec):
        spec = ProposalSpec(fleet="mainnet", why=HOSTILE, **spec)
        await cluster.create(Proposal(metadata=Metadata(name=name), spec=spec))
        await eventually(lambda: (p := operator.seen.get(Proposal, name)) and p.status.outcome)
        assert operator.seen.get(Proposal, name).status.outcome == outcome

    machine = one.status.machine.machine_id
    await proposed("note", Outcome.SUGGESTED, action="Note", machine_id=machine, text="slow")
    assert "Approve   note" in (await proving("status")).out
    out = (await proving("approve", "note")).out
    assert INERT in out
    assert "Proposal note is Applied." in out
    assert "no longer be approved" in (await proving("approve", "note", code=1)).err
    target = Target(name=one.name, uid=one.metadata.uid, generation=one.metadata.generation)
    await proposed("drop", Outcome.REFUSED, action="Destroy", target=target, reason="Surplus")
    status = (await proving("approve", "drop", "-o", "json", code=1)).json["status"]
    assert (status["rule"], status["observedGeneration"]) == ("StillNeeded", 2)


async def test_with_no_operator_the_wait_ends_and_says_why(cluster, proving):
    one = await store(cluster, ready(await cluster.create(fleet()), 1))
    waited = await proving("destroy", one.name, "--yes", "--timeout", "0s", code=1)
    assert "has no verdict after 0s. Check that the operator runs" in waited.err
    assert (await cluster.get(VastInstance, one.name)).spec == one.spec
    forced = ("stop", one.name, "--yes", "--reason", "Override", "--timeout", "0s", "-o", "json")
    assert (await proving(*forced, code=1)).json["outcome"] == "Unanswered"


@pytest.mark.parametrize("respecified", [False, True])
async def test_an_edit_passes_a_status_write_but_not_anothers_edit(
    cluster, proving, monkeypatch, respecified
):
    one = await store(cluster, ready(await cluster.create(fleet()), 1))
    loop = asyncio.get_running_loop()

    def confirm_slowly(*_, **__):
        if respecified:
            meanwhile = cluster.patch(one, {"spec": {"holdUntil": "2030-01-01T00:00:00Z"}})
        else:
            meanwhile = cluster.write_status(one, one.status.but(progress="1%"))
        return asyncio.run_coroutine_threadsafe(meanwhile, loop).result()

    monkeypatch.setattr("typer.confirm", confirm_slowly)
    ran = await proving("stop", one.name, "--reason", "Override", "--timeout", "0s", code=1)
    assert ("was changed meanwhile" in ran.err) == respecified
    state = (await cluster.get(VastInstance, one.name)).spec.state
    assert state == (State.RUNNING if respecified else State.STOPPED)


@pytest.mark.parametrize(
    ("verdict", "cluster_side", "reason"),
    [
        *((each, False, "Unhealthy") for each in ("Failed", "Unreachable", "Degraded")),
        *((each, False, "Surplus") for each in ("Healthy", "Starting", "Inconclusive")),
        *((each, True, "Surplus") for each in ("Failed", "Degraded")),
    ],
)
def test_the_reason_fits_the_verdict(verdict, cluster_side, reason):
    assert fitting_reason(Finding(verdict=verdict, cluster_side=cluster_side)) == reason
