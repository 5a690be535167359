"""What the operator must still know after a restart."""

import json

import pytest

from provingfleet.clients.alerts import AlertError
from provingfleet.sandbox.workers import Fault
from tests.support.rig import minutes, scenario

OLD, NEW = "old-password-1234", "new-password-5678"


def env_from(secret):
    return {"envFrom": [{"secretRef": {"name": secret}}]}


@pytest.mark.parametrize("change", ["envFrom", "rotation", "both"])
@scenario()
async def test_a_secret_that_the_spec_has_lost_is_still_redacted(scene, change):
    scene.auditor.secrets += [OLD, NEW]
    # Nothing in the line looks like a secret, so only the known value can be redacted.
    scene.cluster.secrets |= {"first": {"GREETING": OLD}, "second": {"GREETING": "unrelated"}}
    (old,) = await scene.working(45, worker=env_from("first"))
    scene.workers.inject(old.vast_id, Fault.LOG_LINE, f"the worker printed {OLD} here")
    scene.workers.inject(old.vast_id, Fault.LEAKED_SECRET)
    if change != "envFrom":
        scene.cluster.secrets["first"] = {"GREETING": NEW}
        await scene.run("10m")
    if change != "rotation":
        await scene.edit(scene.fleet, worker=env_from("second"))
        await scene.run("2m")
    await scene.restart()
    await scene.run("1m")

    shown = json.dumps((await scene.diagnose(old)).to_json())
    assert OLD not in shown
    assert NEW not in shown
    assert "the worker printed" in shown


@scenario()
async def test_a_workers_text_is_withheld_if_the_stored_secrets_are_lost(scene):
    scene.cluster.secrets |= {"first": {"GREETING": OLD}, "second": {"GREETING": NEW}}
    (old,) = await scene.working(45, worker=env_from("first"))
    scene.workers.inject(old.vast_id, Fault.LEAKED_SECRET)
    await scene.stop()
    await scene.edit(scene.fleet, worker=env_from("second"))
    await scene.vault.write(b"damaged")
    scene.start()
    await scene.run("1m")

    shown = json.dumps((await scene.diagnose(old)).to_json())
    assert OLD not in shown
    assert "left out" in shown


@scenario()
async def test_an_alert_raised_while_the_webhook_is_down_is_delivered_once(scene):
    async def down(text):
        raise AlertError("the alert webhook is down")

    scene.alerts.send = down
    await scene.apply(135, limits={"maxInstances": 2})
    await scene.run("10m")
    assert (scene.fleet.status.alerts, scene.alerts.sent) == (["CapReached"], [])
    await scene.stop()
    del scene.alerts.send
    for _ in range(2):
        await scene.restart()
        await scene.run("10m")
        assert [line.split()[0] for line in scene.alerts.sent] == ["[CapReached]"]


@pytest.mark.parametrize("restarts", [False, True])
@scenario()
async def test_a_stalled_load_is_given_up_after_half_an_hour(scene, restarts):
    scene.vast.never_boot(scene.world.market.listed[0].machine_id)
    await scene.apply(45)
    await scene.until(lambda: scene.vast.rentals)
    (stalled,) = scene.vast.rentals.values()
    for _ in range(3):
        await scene.run("9m")
        if restarts:
            await scene.restart()
    await scene.until(lambda: stalled.destroyed_at, "2h")
    assert minutes(30) < stalled.destroyed_at - stalled.created_at < minutes(36)
    assert scene.showing(stalled.id).status.failure.cause == "StuckLoading"
