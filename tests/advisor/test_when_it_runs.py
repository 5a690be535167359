"""The timer, the triggers, and the calls that are not made."""

import asyncio

import pytest

from provingfleet.advisor import Ending
from provingfleet.sandbox.llm import Fault, Say, call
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
async def test_a_stall_starts_a_run_in_seconds_and_is_then_raised_ever_more_seldom(scene):
    await scene.apply(0, limits=TOO_POOR, advisor=APPLY)
    async with advisor_of(scene).running() as advisor:
        await scene.run("1m")
        await scene.edit(scene.fleet, targetProofsPerHour=90)
        await scene.until(lambda: scene.fleet.status.holds("Stalled"), step=1)
        await scene.until(lambda: advisor.model.requests, within="5s", step=1)
        assert "Stalled: SpendLimit" in concerns(advisor)
        await scene.run("3h")
    assert 5 <= advisor.model.requests <= 7


@scenario()
async def test_a_bad_verdict_starts_a_run_in_seconds(scene):
    sick, *_ = await scene.working(advisor=APPLY)
    async with advisor_of(scene, interval="24h").running() as advisor:
        await scene.run("1m")
        scene.workers.inject(sick.vast_id, Illness.STORAGE_UNREACHABLE)
        await scene.until(lambda: scene.instance(sick.name).status.diagnosis, step=1)
        await scene.until(lambda: advisor.model.requests, within="5s", step=1)
    assert f"Verdict: {sick.name} is " in concerns(advisor)


@scenario()
async def test_an_emergency_starts_a_run_in_seconds_and_never_backs_off(scene):
    dead = await scene.working(advisor=APPLY, demand=CURIO)
    scene.curio.post(1000)
    async with advisor_of(scene).running() as advisor:
        await scene.run("1m")
        for each in dead:
            scene.vast.go_offline(each.vast_id)
        await scene.until(lambda: scene.fleet.status.holds("Emergency"), step=1)
        await scene.run("5s")
        assert "Emergency" in concerns(advisor)
        await scene.run("25m")
        before = advisor.model.requests
        await scene.run("20m")
        assert scene.fleet.status.holds("Emergency")
    assert advisor.model.requests - before >= 4


@scenario()
async def test_a_burst_of_news_and_a_flapping_condition_make_one_run(scene):
    await scene.apply(0, advisor=APPLY)
    await scene.run("1m")
    await scene.stop()

    async def say(name, holds):
        status = scene.fleet.status.with_condition(name, holds, "Why", "", scene.now())
        await scene.cluster.write_status(scene.fleet, status)

    async with advisor_of(scene).running() as advisor:
        await scene.run("10s")
        await say("Stalled", True)
        await scene.run("1s")
        await say("FailingAlike", True)
        for flap in range(10):
            await scene.run("10s")
            await say("Stalled", bool(flap % 2))
    assert advisor.model.requests == 1
    assert concerns(advisor) == "Stalled: Why FailingAlike: Why"


@pytest.mark.parametrize("reply", [Fault(500), Say(seconds=10_000)])
@scenario()
async def test_a_model_that_is_down_or_slow_holds_up_nothing(scene, reply):
    async with advisor_of(scene, lambda _: reply).running() as advisor:
        await scene.working(advisor=APPLY)
    assert advisor.count("model_error") + advisor.count("out_of_time") > 5
    assert advisor.ready
    assert scene.world.proofs_per_hour() == 90


@scenario()
async def test_one_fleets_slow_run_does_not_delay_anothers(scene):
    for name in ("mainnet", "other"):
        await scene.apply(90, name, limits=TOO_POOR, advisor=APPLY)
    async with advisor_of(scene, lambda _: Say(seconds=200)).running() as advisor:
        await scene.run("1m")
    assert {each.briefing["fleet"] for each in advisor.model.prompts} == {"mainnet", "other"}
