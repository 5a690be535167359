"""What a first real account and a first real rental bring."""

import pytest

from provingfleet.api.diagnosis import Verdict
from provingfleet.sandbox.workers import Fault
from tests.support.fleets import CURIO
from tests.support.rig import scenario


def stalled(scene):
    return scene.fleet.status.condition("Stalled")


@scenario()
async def test_two_factor_login_is_named_with_vasts_own_words(scene):
    scene.vast.fail("list", "two_factor", None)
    await scene.apply(45)
    await scene.until(lambda: stalled(scene), "5m")
    assert stalled(scene).reason == "KeyRejected"
    assert "Two Factor Authentication" in stalled(scene).message
    assert "scopes" not in stalled(scene).message


@pytest.mark.parametrize(
    ("shape", "said", "advice"),
    [
        ("spend_cap", "spend_rate_limit", "vast.ai's support"),
        ("no_credit", "insufficient_credit", "Add credit"),
        ("bad_key_401", "Invalid user key", "scopes"),
        ("invalid_args", "Invalid args", "spec.worker"),
    ],
)
@scenario()
async def test_a_refused_create_is_quoted_with_the_advice_that_fits(scene, shape, said, advice):
    scene.vast.fail("create", shape, None)
    await scene.apply(45)
    await scene.until(lambda: stalled(scene), "5m", step=1)
    assert said in stalled(scene).message
    assert advice in stalled(scene).message


@scenario()
async def test_a_cap_on_the_account_is_not_held_against_the_offer(scene):
    scene.vast.fail("create", "spend_cap", 3)
    (first,) = await scene.working(45)
    assert first.status.machine.offer_id == 1


@scenario()
async def test_an_outage_of_the_listing_is_quoted(scene):
    scene.vast.fail("list", "deprecated", None)
    await scene.apply(45)
    await scene.run("5m")
    assert "deprecated_endpoint" in scene.fleet.status.condition("Synced").message


@scenario()
async def test_a_disk_too_small_for_the_parameters_stalls_the_fleet(scene):
    await scene.apply(45, worker={"disk": "50Gi"})
    await scene.run("1h")
    assert not scene.vast.all_rentals
    assert stalled(scene).reason == "DiskTooSmall"
    assert "spec.worker.disk is 50Gi" in stalled(scene).message
    await scene.edit(scene.fleet, worker={"disk": "200Gi"})
    await scene.until(scene.at_capacity)


@scenario()
async def test_a_disk_that_is_lowered_too_far_rolls_nothing_and_says_why(scene):
    await scene.working(90, limits={"maxInstances": 2})
    await scene.edit(scene.fleet, worker={"disk": "50Gi"})
    await scene.run("6h")
    assert len(scene.vast.all_rentals) == len(scene.vast.rentals) == 2
    assert scene.reason("Drifted") == "DiskTooSmall"


@pytest.mark.parametrize("how", ["stop", "reboot"])
@scenario()
async def test_a_container_may_come_back_with_a_new_host_key(scene, how):
    first, _ = await scene.working(90, demand=CURIO)
    if how == "stop":
        await scene.edit(first, state="Stopped", reason="Override")
        await scene.until(lambda: not scene.vast.rentals[first.vast_id].up, "20m")
        scene.workers.inject(first.vast_id, Fault.CHANGED_HOST_KEY)
        await scene.run("2m")
        await scene.edit(scene.fleet, targetProofsPerHour=135)
        await scene.edit(first, state="Running")
    else:
        scene.workers.inject(first.vast_id, Fault.GPU_LOST)
        await scene.until(lambda: scene.calls("reboot"), "20m", step=1)
        scene.workers.heal(first.vast_id)
        scene.workers.inject(first.vast_id, Fault.CHANGED_HOST_KEY)
    await scene.run("1h")
    assert (await scene.diagnose(first)).verdict == Verdict.HEALTHY
    assert scene.instance(first.name).status.host_key != first.status.host_key


@scenario()
async def test_a_host_key_that_survived_a_restart_is_pinned_again(scene):
    first, _ = await scene.working(90)
    scene.vast.go_offline(first.vast_id, 45)
    await scene.run("30m")
    scene.workers.inject(first.vast_id, Fault.CHANGED_HOST_KEY)
    assert (await scene.diagnose(first)).cause == "HostKeyChanged"
    assert scene.instance(first.name).status.host_key == first.status.host_key


@scenario()
async def test_a_key_that_vast_drops_from_authorized_keys_is_attached_again(scene):
    scene.vast.fail("attach", "server_error", 1)
    (first,) = await scene.working(45)
    scene.vast.rewrite_keys(first.vast_id)
    await scene.run("1h")
    assert (await scene.diagnose(first)).verdict == Verdict.HEALTHY
    assert not scene.calls("reboot", "destroy")


@scenario()
async def test_a_single_worker_that_waits_for_storage_raises_an_alert(scene):
    (first,) = await scene.working(45)
    scene.workers.inject(first.vast_id, Fault.STORAGE_UNREACHABLE)
    await scene.run("30m")
    assert any(
        "[ClusterFault]" in each and "StorageUnreachable" in each for each in scene.alerts.sent
    )
