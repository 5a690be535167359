"""Whatever the endpoint sends, nothing runs but what was asked for in full."""

import json

import pytest

from provingfleet.advisor import Advisor, AdvisorSettings, Ending
from provingfleet.advisor.actions import ACTIONS
from provingfleet.clients.llm import LlmError, OpenAiLlm, Question
from provingfleet.sandbox.llm import Fault, Say, ScriptedLlm, call, in_turn
from provingfleet.sandbox.processes import free_port
from tests.support.advisor import BY_NAME, outcomes, staged
from tests.support.still.case import instance_name
from tests.support.still.stage import Stage

LAUNCH = call("launch", priority="Normal", why="short")
HELLO = Question(messages=[{"role": "user", "content": "hello"}], max_tokens=10)
both_outputs = pytest.mark.parametrize("output", ["tools", "json"])


async def over_http(*first, output="tools"):
    model = ScriptedLlm(in_turn([LAUNCH]))
    model.next.extend(first)
    async with model.serve() as url, Stage.of(BY_NAME["short-of-target"]) as stage:
        llm = OpenAiLlm(url, "scripted")
        advisor = Advisor(stage.cluster, llm, stage, AdvisorSettings(output=output))
        run = await advisor.run_once("mainnet", force=True)
        await llm.aclose()
    return run, model


@both_outputs
async def test_an_action_is_applied_and_the_answer_goes_back(output):
    run, model = await over_http(output=output)
    assert (run.ending, run.rounds, outcomes(run)) == (Ending.FINISHED, 2, ["Applied"])
    assert model.prompts[-1].results[0]["outcome"] == "Applied"
    body = model.prompts[-1].body
    assert ("tools" in body, "response_format" in body) == (output == "tools", output == "json")


@pytest.mark.parametrize("status", [429, 500, 503])
async def test_a_passing_fault_is_retried(status):
    run, _ = await over_http(Fault(status), Fault(status))
    assert outcomes(run) == ["Applied"]


@pytest.mark.parametrize(
    "faults",
    [
        [Fault(429)] * 3,
        [Fault(500)] * 3,
        [Fault(401)],
        [Fault(200, "")],
        [Fault(200, "<html>a proxy</html>")],
        [Fault(200, '{"choices": []}')],
        [Fault(200, '{"choices": [{"message": {"content": "cut')],
        [Say(text="x" * 1_100_000)],
    ],
)
async def test_a_lasting_fault_ends_the_run_with_nothing_done(faults):
    run, model = await over_http(*faults)
    assert (run.ending, run.proposals, model.requests) == (Ending.MODEL_ERROR, [], len(faults))


@both_outputs
@pytest.mark.parametrize(
    ("reply", "told"), [(Say(calls=[LAUNCH], truncated=True), "cut off"), (Say(text=""), "empty")]
)
async def test_a_truncated_or_empty_reply_is_sent_back(output, reply, told):
    run, model = await over_http(reply, output=output)
    assert (run.proposals, run.errors) == ([], 1)
    assert told in model.prompts[-1].results[0]["error"]


@pytest.mark.parametrize(
    ("bad", "told"),
    [
        (("launch", ""), "JSON"),
        (("look_at_offers", ""), "JSON"),
        (("launch", '{"priority": "Norm'), "JSON"),
        (("launch", "null"), "object"),
        (("launch", "[" * 5000), "JSON"),
        (("launch", "{}"), "why: Field required"),
        (call("launch", why="x", priority="urgent"), "priority"),
        (call("launch", why="x", priority="Normal", offer_id=True), "offer_id"),
        (call("launch", why="x", priority="Normal", approved=True), "approved"),
        (call("launch", why=" \x00 ", priority="Normal"), "blank"),
        (call("destroy", why="x", instance=instance_name(0), reason="Override"), "reason"),
        (call("resume", why="x", instance=instance_name(0), hold_minutes=181), "hold_minutes"),
        (call("diagnose", instance="../secrets"), "no such instance"),
        (call("avoid_machine", why="x", machine_id=1), "machine_id"),
        (call("approve"), "no such tool"),
    ],
)
def test_a_malformed_call_is_answered_with_its_fault_and_may_be_mended(bad, told):
    run, advisor = staged("short-of-target", in_turn([bad], [LAUNCH]))
    assert told in advisor.last.results[0]["error"]
    assert (run.errors, outcomes(run)) == (1, ["Applied"])
    echoed = advisor.last.body["messages"][2]["tool_calls"][0]["function"]["arguments"]
    assert isinstance(json.loads(echoed), dict), "a server would refuse this history"


@pytest.mark.parametrize(
    "text", ["I would launch.", '{"actions": [{"tool": "look_at_offers"}]}', '{"summary": "x"}']
)
def test_json_that_is_off_the_schema_is_an_error(text):
    run, advisor = staged("short-of-target", first=[Say(text=text)], output="json")
    assert (run.errors, run.proposals) == (1, [])
    assert "error" in advisor.last.results[0]


def test_a_flood_of_calls_runs_none():
    run, advisor = staged("short-of-target", in_turn([LAUNCH] * 9))
    assert run.proposals == []
    assert "at most 8" in advisor.last.results[0]["error"]


def test_each_tool_is_its_model():
    _, advisor = staged("all-is-well")
    tools = {each["function"]["name"]: each["function"] for each in advisor.last.body["tools"]}
    for action in ACTIONS:
        assert tools[action.tool]["parameters"]["properties"].keys() == action.model_fields.keys()
    assert tools["launch"]["parameters"]["properties"]["priority"]["enum"] == [
        "Normal",
        "Emergency",
    ]
    assert "Override" not in json.dumps(tools)
    assert "$ref" not in json.dumps(tools)


async def test_an_error_does_not_repeat_the_key():
    model = ScriptedLlm()
    model.next.append(Fault(401, '{"error": {"message": "Wrong: hunter2hunter2"}}'))
    llm = OpenAiLlm("http://127.0.0.1/v1", "m", "hunter2hunter2", transport=model.transport())
    with pytest.raises(LlmError, match="401") as raised:
        await llm.ask(HELLO)
    assert "hunter2" not in str(raised.value)


async def test_a_server_that_is_down_is_a_model_error():
    llm = OpenAiLlm(f"http://127.0.0.1:{free_port()}/v1", "m")
    with pytest.raises(LlmError, match="Connection error"):
        await llm.ask(HELLO)
    await llm.aclose()
