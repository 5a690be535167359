"""Rounds, time and tokens."""

import asyncio

import pytest

from provingfleet.advisor import Ending
from provingfleet.api.proposal import Proposal
from provingfleet.clients.cluster import ClusterError
from provingfleet.sandbox.llm import Fault, Say, call, in_turn
from tests.support.advisor import APPLY, Scripted, staged
from tests.support.rig import scenario

ALERT = call("alert", text="hello", why="why not")


def test_a_run_has_five_rounds():
    run, advisor = staged("all-is-well", lambda prompt: Say(calls=[call("look_at_offers")]))
    assert (run.ending, advisor.model.requests) == (Ending.OUT_OF_ROUNDS, 5)


def test_a_slow_model_is_cut_off_and_its_call_is_charged():
    run, advisor = staged("all-is-well", first=[Say(calls=[ALERT], seconds=61)], timeout="1m")
    assert (run.ending, run.proposals) == (Ending.OUT_OF_TIME, [])
    assert advisor.budget.spent == run.tokens["estimated"] > 4096


def test_tokens_are_counted_as_reported_else_generously_and_not_for_a_refusal():
    counted, advisor = staged("all-is-well")
    spent = counted.tokens["prompt"] + counted.tokens["completion"]
    metric = advisor.runs.registry.get_sample_value
    assert advisor.budget.spent == spent > 0
    assert (
        metric("provingfleet_advisor_tokens_total", {"kind": "prompt"}) == counted.tokens["prompt"]
    )
    assert staged("all-is-well", first=[Say(counted=False)])[1].budget.spent > spent
    assert staged("all-is-well", first=[Fault(401)])[1].budget.spent == 0


@scenario()
async def test_the_days_tokens_are_never_passed_and_come_back_at_midnight(scene):
    await scene.apply(0, advisor=APPLY)
    advisor = Scripted(scene.cluster, scene.world.clock, tokens_per_day=20_000)
    endings = [(await advisor.ask()).ending for _ in range(10)]
    assert endings[0] == Ending.FINISHED
    assert endings[-1] == Ending.OUT_OF_TOKENS
    assert advisor.model.requests == endings.count(Ending.FINISHED)
    assert advisor.budget.spent <= 20_000
    await scene.stop()
    await scene.run("24h")
    assert (await advisor.ask()).ending == Ending.FINISHED


@scenario()
async def test_a_new_pod_learns_the_days_count_from_the_last_proposal(scene):
    await scene.apply(0, advisor=APPLY)
    old = Scripted(scene.cluster, scene.world.clock, in_turn([ALERT]))
    await old.ask()
    new = Scripted(scene.cluster, scene.world.clock)
    run = await new.ask()
    assert 0 < new.budget.spent - sum(run.tokens.values()) < old.budget.spent
    await scene.stop()
    await scene.run("24h")
    tomorrow = Scripted(scene.cluster, scene.world.clock)
    run = await tomorrow.ask()
    assert tomorrow.budget.spent == sum(run.tokens.values())


@scenario()
async def test_a_crash_in_the_middle_of_a_call_forgets_nothing(scene, tmp_path):
    await scene.apply(0, advisor=APPLY)
    (tmp_path / "advisor-tokens.json").write_text("not json")
    old = Scripted(scene.cluster, scene.world.clock, lambda _: Say(seconds=60), state_dir=tmp_path)
    calling = asyncio.create_task(old.ask())
    await scene.run("10s")
    assert Scripted(scene.cluster, scene.world.clock, state_dir=tmp_path).budget.spent > 4096
    calling.cancel()


@scenario()
async def test_an_absent_operator_gets_one_proposal_and_no_repeat(scene):
    await scene.apply(0, advisor=APPLY)
    await scene.stop()
    other = call("alert", text="again", why="why not")
    advisor = Scripted(scene.cluster, scene.world.clock, in_turn([ALERT], [other]))
    assert (await advisor.ask()).ending == Ending.NO_ANSWER
    assert len(await scene.cluster.list(Proposal)) == 1
    await advisor.ask()
    assert "still open" in advisor.last.results[0]["error"]


@pytest.mark.parametrize("verb", ["get", "list", "create"])
@scenario()
async def test_a_failing_api_server_ends_the_run(scene, verb):
    await scene.apply(0, advisor=APPLY)
    await scene.stop()

    def fail(called, when):
        if called == verb:
            raise ClusterError("down")

    scene.cluster.fault = fail
    run = await Scripted(scene.cluster, scene.world.clock, in_turn([ALERT])).ask()
    assert run.ending == Ending.CLUSTER_ERROR
