"""Rentals stop themselves without an operator, and it takes them back and blames no one."""

import pytest

from provingfleet.api.machine import VastMachine
from provingfleet.api.manifest import ManifestError, load_fleet
from provingfleet.sandbox.workers import Fault
from tests.support.cli import fleet, manifest
from tests.support.economy import COARSE, ever_rented
from tests.support.fleets import CURIO
from tests.support.rig import scenario

SWITCH = {"stopWithoutOperatorAfter": "1h"}
CUZK = {"worker": {"mode": "Cuzk"}}
MODES = pytest.mark.parametrize(
    "spec",
    [{}, {"demand": CURIO}, CUZK],
    ids=["alone", "with-curio", "cuzk"],
)


def self_stops(scene):
    return [each.self_stops for each in scene.vast.all_rentals.values()]


def told(scene):
    return sum(each.reason == "StoppedItself" for each in scene.cluster.events)


def blameless(scene):
    banned = any(each.status.failures for each in scene.stored.all(VastMachine))
    return not (banned or scene.fleet.status.circuit_breaker)


@MODES
@scenario(options=COARSE)
async def test_a_returning_operator_knows_why_and_resumes_them(scene, spec):
    await scene.working(135, disruption=SWITCH, **spec)
    await scene.run("3h")
    await scene.stop()
    await scene.run("30m")
    assert self_stops(scene) == [0, 0, 0]
    await scene.run("2d")
    assert self_stops(scene) == [1, 1, 1]
    assert not any(each.up for each in scene.vast.rentals.values())

    scene.start()
    await scene.until(lambda: told(scene) == 3, "10m")
    await scene.run("40m")
    assert scene.at_capacity() and blameless(scene)
    assert [each.action for each in scene.vast.journal] == ["create"] * 3 + ["start"] * 3
    assert not any(each.status.stopped_itself or each.status.failure for each in scene.instances)


@scenario(options=COARSE)
async def test_work_keeps_a_rental_running(scene):
    await scene.working(45, disruption=SWITCH, demand=CURIO)
    await scene.stop()
    for _ in range(6):
        scene.curio.post(1)
        await scene.run("45m")
    assert self_stops(scene) == [0]
    await scene.run("30m")
    assert self_stops(scene) == [1]


@scenario(options=COARSE)
async def test_the_setting_rolls_nothing_and_is_off_when_absent(scene):
    await scene.working(90)
    for disruption, stops in ((None, 0), (SWITCH, 1), ({"stopWithoutOperatorAfter": None}, 1)):
        if disruption:
            await scene.edit(scene.fleet, disruption=disruption)
        await scene.run("1h")
        await scene.stop()
        await scene.run("3h")
        assert self_stops(scene) == [stops, stops]
        scene.start()
        await scene.run("30m")
    assert scene.at_capacity()
    assert len(ever_rented(scene)) == 2


@scenario(options={"poll": COARSE["poll"] * 5})
async def test_a_slow_poll_still_visits_in_time(scene):
    await scene.working(45, disruption={"stopWithoutOperatorAfter": "30m"}, demand=CURIO)
    await scene.run("6h")
    assert self_stops(scene) == [0]


@scenario(options=COARSE)
async def test_a_rental_that_the_operator_never_saw_run_is_not_taken_for_a_dud(scene):
    await scene.apply(45, disruption=SWITCH)
    await scene.until(lambda: scene.instances and scene.instances[0].vast_id)
    await scene.stop()
    await scene.run("5h")
    assert self_stops(scene) == [1]
    scene.start()
    await scene.until(scene.at_capacity)
    assert len(ever_rented(scene)) == told(scene) == 1
    assert blameless(scene)


@scenario(options=COARSE)
async def test_a_stop_by_vast_is_not_put_down_to_the_switch(scene):
    (only,) = await scene.working(45, disruption=SWITCH)
    await scene.run("2h")
    await scene.stop()
    scene.vast.evict(only.vast_id)
    scene.start()
    await scene.run("5m")
    assert not told(scene)
    assert scene.instance(only.name).status.stopped_itself is None


@scenario(options=COARSE)
async def test_gpus_that_were_taken_meanwhile_are_replaced_with_no_blame(scene):
    rentals = await scene.working(135, disruption=SWITCH, limits={"maxInstances": 3})
    await scene.stop()
    await scene.run("3h")
    for each in rentals:
        scene.vast.take_gpu(each.vast_id)
    scene.start()
    await scene.run("5m")
    await scene.until(lambda: scene.at_capacity() or not blameless(scene), "3h")
    assert blameless(scene)
    assert len(ever_rented(scene)) == 6


@scenario(options=COARSE)
async def test_only_what_the_caps_allow_is_resumed(scene):
    await scene.working(135, disruption=SWITCH)
    cap = round(scene.vast.dollars_per_hour() * 0.8, 2)
    await scene.stop()
    await scene.run("3h")
    await scene.edit(scene.fleet, limits={"maxDollarsPerHour": cap})
    scene.start()
    await scene.run("5h")
    assert len(scene.calls("start")) == len(scene.vast.rentals) == 2
    assert blameless(scene)


@pytest.mark.parametrize(("target", "spec"), [(45, {}), (45, {"demand": CURIO}), (135, CUZK)])
@scenario(options={"poll": COARSE["poll"] * 2.5})
async def test_an_operator_that_is_cut_off_tries_one_at_growing_pauses(scene, target, spec):
    rentals = await scene.working(target, disruption=SWITCH, **spec)
    scene.world.operator_cut_off = True
    await scene.run("90m")
    assert self_stops(scene) == [1] * len(rentals)
    assert scene.reason("Stalled") == "CutOff"
    for _ in range(20):
        await scene.run("1h")
        assert sum(each.up for each in scene.vast.rentals.values()) <= 2
    # The pauses are of 1, 2, 4 and 8 hours, and each try bills for one.
    assert len(scene.calls("start")) <= 4
    assert len(ever_rented(scene)) <= len(rentals) + 1
    assert all(each.vast_id in scene.vast.rentals for each in rentals)

    scene.world.operator_cut_off = False
    await scene.until(lambda: not any(i.status.stopped_itself for i in scene.instances), "20h", 300)
    await scene.run("5h")
    assert blameless(scene)
    assert scene.world.proofs_per_hour() == target == len(scene.vast.rentals) * 45


@pytest.mark.parametrize("target", [45, 135])
@scenario(options=COARSE)
async def test_a_rental_that_alone_has_no_ssh_is_still_replaced(scene, target):
    bad, *_ = await scene.working(target, disruption=SWITCH)
    scene.workers.inject(bad.vast_id, Fault.NO_SSH)
    await scene.until(lambda: bad.vast_id not in scene.vast.rentals, "12h", step=60)
    await scene.until(lambda: scene.world.proofs_per_hour() == target, step=60)
    assert len(ever_rented(scene)) == target // 45 + 1


@pytest.mark.parametrize("reason", ["work", "a person"])
@scenario(options=COARSE)
async def test_the_pause_is_cut_short(scene, reason):
    first, _ = await scene.working(90, disruption={"stopWithoutOperatorAfter": "3h"}, demand=CURIO)
    scene.world.operator_cut_off = True
    await scene.until(lambda: told(scene) == 2, step=60)
    await scene.run("10m")
    assert not scene.calls("start")
    if reason == "work":
        scene.curio.post(200)
    else:
        scene.world.operator_cut_off = False
        await scene.edit(first, restart={"at": f"{scene.now():%FT%TZ}"})
    await scene.until(lambda: scene.world.proofs_per_hour() == 90, "1h")


def test_a_time_too_short_for_the_operators_visits_is_refused(tmp_path):
    path = manifest(tmp_path, fleet(disruption={"stopWithoutOperatorAfter": "29m"}))
    with pytest.raises(ManifestError, match="stopWithoutOperatorAfter: must be 30m or more"):
        load_fleet(path)
