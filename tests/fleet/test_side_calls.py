"""A call that only helps must not hold up a probe, a Diagnosis or a removal when it fails."""

import pytest

from provingfleet.api.diagnosis import Diagnosis, Verdict
from provingfleet.api.instance import Phase
from provingfleet.clients.cluster import ClusterError, RefusedError
from provingfleet.sandbox.workers import Fault
from tests.support.fleets import CURIO
from tests.support.rig import scenario

SECRET = {"envFrom": [{"secretRef": {"name": "worker"}}]}


def break_secrets(scene):
    async def unreadable(name):
        raise ClusterError("Kubernetes answered 500")

    scene.cluster.read_secret = unreadable


@pytest.mark.parametrize("shape", ["server_error", "lost_reply", "success_false", "two_factor"])
@scenario()
async def test_a_key_that_cannot_be_attached_holds_up_no_start_and_no_repair(scene, shape):
    scene.vast.fail("attach", shape, None)
    (first,) = await scene.working(45)
    assert scene.vast.calls["attach"] < 30
    scene.workers.inject(first.vast_id, Fault.OUT_OF_MEMORY)
    await scene.until(lambda: first.vast_id not in scene.vast.rentals, "20m")


@scenario()
async def test_a_worker_is_probed_again_after_a_brief_refusal_of_a_key_that_is_attached(scene):
    (first,) = await scene.working(45)
    await scene.run("20m")
    scene.workers.inject(first.vast_id, Fault.KEYS_DROPPED)
    await scene.run("3m")
    scene.workers.heal(first.vast_id)
    await scene.run("20m")
    scene.workers.inject(first.vast_id, Fault.OUT_OF_MEMORY)
    await scene.until(lambda: first.vast_id not in scene.vast.rentals, "20m")
    assert scene.vast.calls["attach"] <= 3


@scenario()
async def test_a_reboot_that_vast_never_takes_does_not_end_the_repair(scene):
    first, _ = await scene.working(90)
    scene.vast.fail("reboot", "server_error", None)
    scene.workers.inject(first.vast_id, Fault.GPU_LOST)
    await scene.until(lambda: first.vast_id not in scene.vast.rentals, "1h")
    assert scene.vast.calls["reboot"]


@pytest.mark.parametrize("restart", [False, True])
@scenario()
async def test_unreadable_secrets_hold_up_no_removal_and_leak_nothing(scene, restart):
    scene.cluster.secrets["worker"] = {"ODD_NAME": "hunter2-hunter2"}
    first, second = await scene.working(90, worker=SECRET, demand=CURIO)
    break_secrets(scene)
    if restart:
        await scene.restart()
    scene.workers.inject(first.vast_id, Fault.LEAKED_SECRET)
    scene.workers.inject(first.vast_id, Fault.OUT_OF_MEMORY)
    await scene.until(lambda: first.vast_id not in scene.vast.rentals, "20m")
    looks = scene.stored.of(Diagnosis, first.name)
    assert [each.status.cause for each in looks][-1] == "OutOfMemory"
    assert "hunter2" not in str(looks)
    assert second.vast_id in scene.vast.rentals


@scenario()
async def test_a_diagnosis_that_cannot_be_created_holds_up_no_other_step(scene):
    first, _ = await scene.working(90)
    create = scene.cluster.create

    async def over_quota(obj, **options):
        if isinstance(obj, Diagnosis):
            raise RefusedError(403, "exceeded quota")
        return await create(obj, **options)

    scene.cluster.create = over_quota
    scene.workers.inject(first.vast_id, Fault.NO_SSH)
    await scene.until(lambda: scene.instance(first.name).status.suspicion)
    await scene.edit(scene.fleet, targetProofsPerHour=135)
    await scene.until(lambda: len(scene.vast.rentals) == 3, "5m")


@scenario()
async def test_a_vanished_rental_is_replaced_though_show_never_answers(scene):
    first, _ = await scene.working(90)
    scene.vast.fail("show", "server_error", None)
    scene.vast.vanish(first.vast_id)
    await scene.run("20m")
    assert not scene.instance(first.name).finished
    await scene.until(lambda: len(scene.vast.rentals) == 2, "20m")
    assert scene.instance(first.name).status.phase == Phase.DESTROYED


@scenario()
async def test_the_last_rental_is_replaced_though_the_account_cannot_be_read(scene):
    (first,) = await scene.working(45)
    scene.vast.fail("account", "server_error", None)
    scene.workers.inject(first.vast_id, Fault.OUT_OF_MEMORY)
    await scene.until(lambda: first.vast_id not in scene.vast.rentals, "20m")
    await scene.until(lambda: scene.vast.rentals, "5m")
    await scene.run("5m")
    scene.vast.vanish(next(iter(scene.vast.rentals)))
    await scene.until(lambda: scene.world.proving, "3h")


@scenario()
async def test_a_diagnosis_finishes_without_the_container_log(scene):
    first, _ = await scene.working(90)
    scene.vast.fail("logs", "lost_request", None)
    scene.workers.inject(first.vast_id, Fault.NO_SSH)
    assert (await scene.diagnose(first)).verdict == Verdict.INCONCLUSIVE
