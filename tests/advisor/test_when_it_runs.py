"""The timer, the triggers, and the calls that are not made."""

import asyncio
from datetime import timedelta

import pytest

from provingfleet.advisor import Ending
from provingfleet.advisor.concerns import Concern, ConcernHistory, Kind
from provingfleet.api.diagnosis import Diagnosis
from provingfleet.sandbox.llm import Fault, Say, call
from provingfleet.sandbox.virtual_time import EPOCH
from provingfleet.sandbox.workers import Fault as Illness
from tests.support.advisor import APPLY, Scripted
from tests.support.fleets import CURIO
from tests.support.rig import scenario

TOO_POOR = {"maxDollarsPerHour": 0.1}


def advisor_of(scene, *script, **settings):
    return Scripted(scene.cluster, scene.world.clock, *script, **settings)


def concerns(advisor):
    return " ".join(advisor.last.briefing["concerns"])


@scenario()
async def test_a_healthy_fleet_is_looked_at_every_five_minutes_and_costs_no_call(scene):
    await scene.working(advisor=APPLY)
    async with advisor_of(scene).running() as advisor:
        await scene.run("1h")
    assert (advisor.count("skipped"), advisor.model.requests) == (12, 0)


@pytest.mark.parametrize("spec", [{}, {"advisor": APPLY, "suspend": True}])
@scenario()
async def test_a_disabled_or_suspended_fleet_gets_no_call(scene, spec):
    await scene.apply(limits=TOO_POOR, **spec)
    async with advisor_of(scene).running() as advisor:
        await scene.run("20m")
        assert (await advisor.ask()).ending == Ending.DISABLED
    assert advisor.model.requests == 0


@scenario()
async def test_disabling_ends_a_run_that_is_under_way(scene):
    await scene.apply(0, advisor=APPLY)
    advisor = advisor_of(scene, lambda _: Say(calls=[call("look_at_offers")], seconds=10))
    running = asyncio.create_task(advisor.ask())
    await scene.run("5s")
    await scene.edit(scene.fleet, advisor={"mode": "Disabled"})
    assert ((await running).ending, advisor.model.requests) == (Ending.DISABLED, 1)


@scenario()
async def test_an_alert_starts_one_run_in_seconds_however_long_it_stands(scene):
    await scene.apply(0, limits=TOO_POOR, advisor=APPLY)
    async with advisor_of(scene).running() as advisor:
        await scene.run("1m")
        await scene.edit(scene.fleet, targetProofsPerHour=90)
        await scene.until(lambda: scene.alerts.sent, step=1)
        await scene.until(lambda: advisor.model.requests, within="5s", step=1)
        assert "Alert: CapReached" in concerns(advisor)
        await scene.run("3h")
    assert advisor.model.requests == 1


@scenario()
async def test_a_start_and_a_failure_that_the_planner_mends_cost_no_call(scene):
    async with advisor_of(scene).running() as advisor:
        _, gone = await scene.working(advisor=APPLY, demand=CURIO)
        scene.vast.go_offline(gone.vast_id)
        await scene.until(lambda: scene.instance(gone.name).finished, step=60)
        await scene.until(scene.at_capacity, step=60)
    assert advisor.model.requests == 0


@scenario()
async def test_a_host_that_goes_offline_costs_no_call(scene):
    lost, _ = await scene.working(advisor=APPLY, demand=CURIO)
    scene.curio.post(200)
    async with advisor_of(scene).running() as advisor:
        await scene.run("5m")
        scene.vast.go_offline(lost.vast_id)
        await scene.until(lambda: scene.instance(lost.name).status.verdict == "Degraded", "5m")
        await scene.run("20m")
    assert advisor.model.requests == 0


@scenario()
async def test_a_degraded_machine_is_found_by_the_routine_look_and_judged_once(scene):
    sick, *_ = await scene.working(advisor=APPLY)
    scene.workers.inject(sick.vast_id, Illness.GPU_UNREADABLE, "ERR!")
    async with advisor_of(scene).running() as advisor:
        await scene.run("90m")
    assert (advisor.model.requests, concerns(advisor)) == (
        1,
        f"Verdict: {sick.name} is Degraded (GpuFault)",
    )
    (finding,) = advisor.last.briefing["findings"]
    assert finding["quotes"] == [{"source": "gpu", "data": "ERR!"}]


def test_a_lasting_concern_comes_back_ever_more_seldom_and_a_flapping_one_is_not_new():
    history, heard = ConcernHistory(), []
    slow = Concern(Kind.VERDICT, "a", "a is Degraded", again=timedelta(days=1))
    for hour in range(24 * 25):
        now = EPOCH + timedelta(hours=hour)
        if due := history.due([slow] * (hour % 2 == 0), now):
            history.note(due, now)
            heard.append(hour / 24)
    assert heard == [0, 1, 3, 7, 14, 21]


@scenario()
async def test_routine_diagnoses_do_not_pile_up_for_an_absent_operator(scene):
    await scene.working(advisor=APPLY)
    await scene.stop()
    async with advisor_of(scene).running():
        await scene.run("5h")
    assert len(await scene.cluster.list(Diagnosis)) == 2


@pytest.mark.parametrize("reply", [Fault(500), Say(seconds=10_000)])
@scenario()
async def test_a_model_that_is_down_or_slow_holds_up_nothing(scene, reply):
    async with advisor_of(scene, lambda _: reply).running() as advisor:
        await scene.apply(135, advisor=APPLY, limits={"maxInstances": 2})
        await scene.until(lambda: scene.world.proofs_per_hour() == 90, step=60)
    assert advisor.count("model_error") + advisor.count("out_of_time") > 5
    assert advisor.ready
    assert [each.split()[0] for each in scene.alerts.sent] == ["[CapReached]"]


@scenario()
async def test_one_fleets_slow_run_does_not_delay_anothers(scene):
    for name in ("mainnet", "other"):
        await scene.apply(90, name, limits=TOO_POOR, advisor=APPLY)
    async with advisor_of(scene, lambda _: Say(seconds=200)).running() as advisor:
        await scene.run("1m")
    assert {each.briefing["fleet"] for each in advisor.model.prompts} == {"mainnet", "other"}
