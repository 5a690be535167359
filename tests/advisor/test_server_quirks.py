"""Servers that call themselves OpenAI-compatible, and differ."""

import json

import pytest

from provingfleet.advisor import Advisor, AdvisorSettings, Ending
from provingfleet.cli.main import app
from provingfleet.clients.llm import LlmError, Question
from provingfleet.sandbox.llm import Fault, Quirks, Say, ScriptedLlm, call, in_turn
from tests.support.advisor import BY_NAME, outcomes
from tests.support.cli import invoke
from tests.support.still.stage import Stage

LAUNCH = call("launch", priority="Normal", why="short")
LOOK = call("look_at_offers")
HELLO = Question(messages=[{"role": "user", "content": "hello"}], max_tokens=10)
EVALUATE = ("advise", "--evaluate", "--only", "someone-elses-rental", "-o", "json")
NOT_BOTH = "Setting 'max_tokens' and 'max_completion_tokens' at the same time is not supported."


def rambling(**quirks):
    return ScriptedLlm(lambda _: Say(text="and so on", tokens=50_000), Quirks(**quirks))


async def run_with(model):
    async with Stage.of(BY_NAME["short-of-target"]) as stage:
        advisor = Advisor(stage.cluster, model.client(), stage, AdvisorSettings())
        return await advisor.run_once("mainnet", force=True)


@pytest.fixture
async def model(monkeypatch):
    scripted = ScriptedLlm(in_turn([LAUNCH]), Quirks(needs_with_tools="reasoning_effort"))
    async with scripted.serve() as url:
        monkeypatch.setenv("OPENAI_BASE_URL", url)
        monkeypatch.setenv("PROVINGFLEET_MODEL", "scripted")
        yield scripted


@pytest.mark.parametrize(
    ("quirks", "requests"),
    [
        ({}, 2),
        ({"cap_field": "max_tokens"}, 2),
        ({"max_tokens_error": NOT_BOTH}, 3),
        ({"max_tokens_error": "Bad request."}, 4),
    ],
)
async def test_every_server_caps_every_reply(quirks, requests):
    model = rambling(**quirks)
    llm = model.client()
    replies = [await llm.ask(HELLO), await llm.ask(HELLO)]
    assert [(each.truncated, each.usage.completion) for each in replies] == [(True, 10)] * 2
    assert model.requests == requests


@pytest.mark.parametrize("said", ["The prompt is too long.", "max_tokens exceeds the context."])
async def test_a_refusal_of_something_else_does_not_lift_the_cap(said):
    model = rambling(cap_field="max_tokens")
    model.next.extend([Fault(400, json.dumps({"error": {"message": said}}))] * 2)
    llm = model.client()
    with pytest.raises(LlmError, match=said):
        await llm.ask(HELLO)
    assert (await llm.ask(HELLO)).usage.completion == 10


async def test_the_signature_of_a_tool_call_goes_back_with_it():
    model = ScriptedLlm(in_turn([LOOK, LOOK], [LAUNCH]), Quirks(signs_calls=True))
    run = await run_with(model)
    assert (run.ending, outcomes(run), model.requests) == (Ending.FINISHED, ["Applied"], 3)
    calls = model.prompts[-1].body["messages"][2]["tool_calls"]
    assert ["extra_content" in each for each in calls] == [True, False]


async def test_extra_content_that_is_not_json_does_not_stop_the_run():
    made = {"function": {"name": "look_at_offers", "arguments": "{}"}, "extra_content": [1e999]}
    model = ScriptedLlm(in_turn())
    model.next.append(Fault(200, json.dumps({"choices": [{"message": {"tool_calls": [made]}}]})))
    assert (await run_with(model)).ending == Ending.FINISHED


async def test_a_model_that_needs_a_field_says_so_and_works_with_it(model, monkeypatch):
    assert "reasoning_effort" in (await invoke(app, *EVALUATE, code=1)).err
    extra = {"reasoning_effort": "none", "chat_template_kwargs": {"enable_thinking": False}}
    monkeypatch.setenv("PROVINGFLEET_EXTRA_BODY", json.dumps(extra, indent=2))
    assert (await invoke(app, *EVALUATE)).json["situations"][0]["ending"] == "finished"
    assert extra.items() <= model.prompts[-1].body.items()


@pytest.mark.parametrize(
    ("value", "advice"),
    [
        ("reasoning_effort=low", "write a JSON object"),
        ('["reasoning_effort"]', "write a JSON object"),
        ('{"temperature": NaN}', "write a JSON object"),
        ('{"messages": [], "tools": [], "seed": 1}', "remove messages, tools:"),
        ('{"model": "other"}', "remove model:"),
        ('{"max_tokens": 99999}', "PROVINGFLEET_ADVISOR_REPLY_TOKENS"),
        ('{"stream": true, "n": 9}', "remove n, stream:"),
    ],
)
async def test_a_bad_extra_body_is_named(model, monkeypatch, value, advice):
    monkeypatch.setenv("PROVINGFLEET_EXTRA_BODY", value)
    said = " ".join((await invoke(app, *EVALUATE, code=1)).err.split())
    assert "PROVINGFLEET_EXTRA_BODY: " in said and advice in said
    assert model.requests == 0
