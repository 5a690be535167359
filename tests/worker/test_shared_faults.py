"""The simulated faults that are shared, or that lie, with no operator to act on them."""

import json

import pytest

from provingfleet.api.worker import SshTarget, WorkerPhase
from provingfleet.clients.ssh import Limits, SshError
from provingfleet.sandbox.workers import Fault
from tests.support.rig import scenario

KEY = "ssh-ed25519 AAAAtest"


async def unattended(scene):
    rentals = [each.vast_id for each in await scene.working(90)]
    await scene.stop()
    for each in rentals:
        scene.workers.authorize(each, KEY)
    return rentals


async def ask(scene, vast_id, verb):
    target = SshTarget(endpoints=scene.vast.rentals[vast_id].ssh, host_key=None)
    limits = Limits(seconds=10, output_bytes=100_000)
    outcome = await scene.workers.shell(KEY).run(target, f"provingfleet-worker {verb}", b"", limits)
    return outcome.stdout.decode()


async def report(scene, vast_id):
    return json.loads((await ask(scene, vast_id, "report")).split("|")[1])


@scenario()
async def test_workers_prove_on_while_the_operator_is_cut_off(scene):
    first, _ = await unattended(scene)
    scene.world.operator_cut_off = True
    with pytest.raises(SshError):
        await report(scene, first)
    assert scene.world.proofs_per_hour() == 90
    scene.world.operator_cut_off = False
    assert (await report(scene, first))["phase"] == "Running"


@scenario()
async def test_curio_exits_everywhere_until_it_is_cleared_and_restarted(scene):
    first, _ = await unattended(scene)
    scene.world.curio_error = "no such actor"
    assert (await report(scene, first))["crashes"] == 1
    await scene.run("2m")
    said = await report(scene, first)
    assert said["error"] == "curio exited with status 1: 5 crashes in a row"
    assert (await ask(scene, first, "collect")).count("|ERROR: no such actor") == 5
    await ask(scene, first, "restart")
    await scene.run("15m")
    scene.world.curio_error = None
    await scene.run("15m")
    assert scene.world.proofs_per_hour() == 0
    await ask(scene, first, "restart")
    await scene.run("15m")
    assert scene.world.proving == {first}


@scenario()
async def test_a_claim_to_start_outlasts_restarts_and_reboots(scene):
    first, second = await unattended(scene)
    scene.workers.inject(first, Fault.CLAIMS_TO_START, WorkerPhase.CONNECTING)
    await ask(scene, first, "restart")
    scene.vast.go_offline(first, 60)
    await scene.run("5h")
    said = await report(scene, first)
    assert (said["phase"], said["secondsSinceProgress"]) == ("Connecting", 0)
    assert scene.world.proving == {second}
    scene.workers.heal(first)
    await scene.run("15m")
    assert scene.world.proving == {first, second}


@scenario()
async def test_an_unreadable_gpu_leaves_the_worker_running(scene):
    first, _ = await unattended(scene)
    scene.workers.inject(first, Fault.GPU_UNREADABLE, "GPU is lost")
    assert "## gpu\n|GPU is lost\n" in await ask(scene, first, "collect")
    assert (await report(scene, first))["phase"] == "Running"
