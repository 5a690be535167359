"""No command gives an all-clear unless an operator is at work."""

from datetime import UTC, datetime, timedelta

import pytest

from provingfleet.api.fleet import Halt, LastHalt, ProvingFleet
from provingfleet.api.instance import Phase
from provingfleet.cli.liveness import judge
from provingfleet.clients.alerts import AlertError
from provingfleet.clients.clock import SystemClock
from provingfleet.runtime.election import find_lease
from provingfleet.runtime.heartbeat import lease_in
from tests.support.cli import beat, fleet, ready, store

NOW = datetime(2027, 1, 4, tzinfo=UTC)
BRAKE = "provingfleet rentals --installation acme --destroy"


def lease(age, holder="one", seconds=15):
    at = (NOW - timedelta(seconds=age)).isoformat()
    spec = {"holderIdentity": holder, "renewTime": at, "leaseDurationSeconds": seconds}
    return {"metadata": {"namespace": "home"}, "spec": spec}


@pytest.mark.parametrize(
    ("beaten", "elections", "barred", "state"),
    [
        (lease(45), [], False, "Working"),
        (lease(46), [], True, "Down"),
        (lease(50), [lease(41)], False, "Down"),
        (lease(100), [lease(100, seconds=3600)], False, "Down"),
        (lease(600), [lease(2)], False, "Running"),  # After a rollback.
        (None, [lease(2)], False, "Running"),
        (None, [lease(2, holder="")], False, "Down"),
        (None, [lease(50)], False, "Down"),
        (None, [], False, "Down"),
        (None, [], True, "Unknown"),
    ],
)
def test_the_state_follows_from_the_two_leases(beaten, elections, barred, state):
    assert judge(beaten, elections, NOW, barred=barred).state == state


async def die(cluster, seconds=50):
    """Move the API server's stamp of the last beat back. `renewTime` goes on looking fresh."""
    await beat(cluster)
    slot = lease_in(cluster, cluster.namespace)
    read = await slot.read()
    for each in read["metadata"]["managedFields"]:
        each["manager"] = "earlier"  # A change of the time alone would be ignored.
        each["time"] = f"{cluster.answered_at - timedelta(seconds=seconds):%FT%TZ}"
    await slot.write(read, {})


@pytest.fixture
async def mainnet(cluster):
    made = fleet(45)
    await store(cluster, ready(made, 1))
    status = made.status.but(observed_generation=1, desired_proofs_per_hour=45)
    return await store(
        cluster, made.but(status=status.with_condition("AdmissionActive", True, "Probed", "", NOW))
    )


async def test_a_dead_operator_fails_status_and_doctor_and_is_named_by_the_others(
    cluster, mainnet, unattended, provingfleet, vast
):
    await die(cluster)
    out = (await unattended("status", code=1)).out
    assert out.startswith("Operator  Down: The operator's last sign of life was ")
    assert "by nothing" not in out
    data = (await unattended("status", "-o", "json", code=1)).json
    assert (data["operator"]["alive"], data["operator"]["state"]) == (False, "Down")
    assert data["fleets"][0]["blockers"][0]["reason"] == "OperatorDown"
    doctor = await provingfleet("doctor", "-n", cluster.namespace, "-o", "json", code=1)
    results = {each["name"]: each["result"] for each in doctor.json["checks"]}
    assert (results["operator"], results["webhook"]) == ("fail", "skipped")
    assert (await unattended("offers")).err.startswith("warning: Operator Down")
    assert "no alert was sent" in (await unattended("test-alert", code=1)).err


async def test_an_operator_that_runs_and_does_no_work_is_not_alive(cluster, mainnet, unattended):
    await beat(cluster, "a controller hangs")
    assert (
        "Stuck: The operator runs, but a controller hangs"
        in (await unattended("status", code=1)).out
    )


@pytest.mark.parametrize("hours", [-3, 3])
async def test_a_wrong_clock_changes_nothing(cluster, mainnet, unattended, monkeypatch, hours):
    monkeypatch.setattr(SystemClock, "now", lambda _: datetime.now(UTC) + timedelta(hours=hours))
    await beat(cluster)
    out = (await unattended("status")).out
    assert "Operator  Working" in out
    assert "5h" in out.splitlines()[-1].split()
    await die(cluster)
    await unattended("status", code=1)


async def test_a_user_who_may_not_read_leases_is_told_that_it_is_unknown(
    cluster, mainnet, unattended, control_plane, namespace
):
    await beat(cluster)
    rbac = f"/apis/rbac.authorization.k8s.io/v1/namespaces/{namespace}"
    named = {"metadata": {"name": "reader"}}
    rule = {"apiGroups": ["provingfleet.io"], "resources": ["*"], "verbs": ["get", "list"]}
    binding = {
        "roleRef": {"kind": "Role", "name": "reader"},
        "subjects": [{"kind": "ServiceAccount", "name": "reader", "namespace": namespace}],
    }
    await cluster.request("POST", f"{rbac}/roles", body=named | {"rules": [rule]})
    await cluster.request("POST", f"{rbac}/rolebindings", body=named | binding)
    await cluster.request("POST", f"/api/v1/namespaces/{namespace}/serviceaccounts", body=named)
    theirs = control_plane.kubeconfig_for("reader", namespace)
    out = (await unattended("status", "--kubeconfig", theirs, code=1)).out
    assert out.startswith("Operator  Unknown: ")
    assert "mainnet-1" in out


async def test_the_first_release_is_found_by_its_lease_in_another_namespace(
    cluster, mainnet, unattended
):
    slot = await find_lease(cluster, "default", cluster.namespace)
    held = {"holderIdentity": "old_0", "renewTime": "2001-01-01T00:00:00.000000Z"}
    await slot.write(await slot.read(), {"spec": held})
    try:
        assert "Running: Its process renewed" in (await unattended("status")).out
        await unattended("halt", "--timeout", "0", code=1)
        shown = mainnet.status.with_condition("Ready", False, "Halted", "", NOW)
        await cluster.write_status(await cluster.get(ProvingFleet, "mainnet"), shown)
        assert "is halted" in (await unattended("halt")).out
    finally:
        leases = "/apis/coordination.k8s.io/v1/namespaces/default/leases"
        await cluster.request("DELETE", f"{leases}/{slot.name}")


async def test_a_halt_with_no_operator_fails_at_once_and_names_the_brake(
    cluster, mainnet, unattended
):
    # Not even a status that already shows the halt is believed.
    seen = LastHalt(halt=Halt.ALL, number=1, at=NOW)
    await cluster.write_status(mainnet, mainnet.status.but(last_halt=seen))
    await die(cluster)
    out = (await unattended("halt", "--all", "--yes", "--timeout", "1h", code=1)).out
    assert "NOT known to be halted" in out and "is halted" not in out
    assert "Not stopped, and billing: mainnet-1 (Ready), at $0.50/h." in out
    assert BRAKE in out
    assert (await cluster.get(ProvingFleet, "mainnet")).halt == Halt.ALL


async def test_a_halt_succeeds_only_for_what_has_happened(cluster, mainnet, proving):
    # The operator has just frozen, and its last beat is still fresh.
    unseen = (await proving("halt", "--timeout", "0", "-o", "json", code=1)).json
    assert (unseen["fleet"], unseen["halt"], unseen["done"]) == ("mainnet", "launches", False)
    seen = mainnet.status.but(last_halt=LastHalt(halt=Halt.ALL, number=1, at=NOW))
    await cluster.write_status(await cluster.get(ProvingFleet, "mainnet"), seen)
    out = (await proving("halt", "--all", "--yes", "--timeout", "0", code=1)).out
    assert "launches nothing, but is NOT stopped yet" in out and BRAKE in out
    await cluster.patch(await cluster.get(ProvingFleet, "mainnet"), {"spec": {"suspend": True}})
    out = (await proving("halt", "--all", "--yes", "--timeout", "1h", code=1)).out
    assert "spec.suspend is true" in out


async def test_one_command_halts_every_fleet_and_returns_when_nothing_runs(
    operator, cluster, proving
):
    ours = [*await operator.working(fleet(45)), *await operator.working(fleet(45, "calibration"))]
    await proving("halt", "mainnet", "--all-fleets", code=2)
    data = (await proving("halt", "--all-fleets", "--all", "--yes", "-o", "json")).json
    assert [(each["fleet"], each["done"]) for each in data["fleets"]] == [
        ("calibration", True),
        ("mainnet", True),
    ]
    assert operator.world.proofs_per_hour() == 0
    assert {(await cluster.get(type(e), e.name)).status.phase for e in ours} == {Phase.STOPPED}
    await proving("unhalt", "--all-fleets")
    assert [each.halt for each in await cluster.list(ProvingFleet)] == [None, None]


async def test_a_test_alert_goes_through_the_operator(operator, cluster, proving):
    await cluster.create(fleet(0))
    sent = (await proving("test-alert", "-o", "json")).json
    [line] = operator.inbox.sent
    assert line.startswith(f"[Test] {cluster.namespace}/mainnet: This is test alert {sent['id']}")
    assert not (await cluster.get(ProvingFleet, "mainnet")).metadata.annotations

    async def refuse(_):
        raise AlertError("the alert webhook answered 404")

    operator.inbox.send = refuse
    assert "answered 404" in (await proving("test-alert", code=1)).err
    operator.manager.controllers.alerts.sink = None
    assert "alerts.webhookSecret" in (await proving("test-alert", code=1)).err
