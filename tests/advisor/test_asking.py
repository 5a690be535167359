"""A person's question, answered by a scripted model over real server-sent events."""

import asyncio
import json

import pytest

from provingfleet.advisor import AdvisorSettings
from provingfleet.advisor.asking import MAX_ROUNDS, Inquiry
from provingfleet.advisor.lookups import LOOKUPS, Sources
from provingfleet.clients.llm import LlmError
from provingfleet.sandbox.llm import Fault, Quirks, Say, ScriptedLlm, call
from provingfleet.sandbox.llm.answers import INVENTED, report
from provingfleet.sandbox.memory_cluster import MemoryCluster
from provingfleet.sandbox.virtual_time import VirtualClock, run_virtual
from tests.support.cli import fleet, ready, store

STATUS = Say(calls=[call("read_status")])


def ask(*replies, question="Why?", quirks=None, **settings):
    """The answer, each piece that was shown with its time, and the server."""
    model, shown = ScriptedLlm(report, quirks), []
    model.next.extend(replies)

    async def main():
        clock = VirtualClock()
        cluster = MemoryCluster(clock)
        worker = {"image": "example/worker:1", "env": [{"name": "KEY", "value": "not-for-prompts"}]}
        await store(cluster, ready(await cluster.create(fleet(worker=worker)), 1, now=clock.now()))
        sources, writes = Sources(cluster=cluster, clock=clock, history_pages=True), cluster.writes

        def show(text):
            shown.append((asyncio.get_running_loop().time(), text))

        inquiry = Inquiry(model.client(), sources, AdvisorSettings(**settings), show)
        answer = await inquiry.ask(question)
        assert cluster.writes == writes
        return answer

    return run_virtual(main()), shown, model


@pytest.mark.parametrize(
    ("output", "quirks"),
    [
        ("tools", Quirks()),
        ("tools", Quirks(streamed_calls="at 0", cap_field="max_tokens")),
        ("tools", Quirks(streamed_calls="with no index", signs_calls=True)),
        ("tools", Quirks(max_tokens_error="Unsupported parameter: 'max_tokens'")),
        ("json", Quirks()),
    ],
)
def test_the_answer_streams_from_each_kind_of_server(output, quirks):
    answer, shown, model = ask(quirks=quirks, output=output)
    assert [(each.tool, each.arguments, each.error) for each in answer.calls] == [
        (tool, "fleet=mainnet", None) for tool in ("read_status", "read_bill", "read_history")
    ]
    assert "The dearest rental is mainnet-1, at $2.50." in answer.text and answer.finished
    assert [each.text for each in answer.unverified] == [INVENTED]
    assert "".join(text for _, text in shown) == answer.text
    assert len({time for time, _ in shown}) > 10
    assert model.prompts[-1].body["stream"] is True


def test_what_a_model_invents_is_marked_even_if_the_question_or_an_error_holds_it():
    changes = [{"field": "limits.was $444", "value": 1}]
    laundered = Say(calls=[call("plan", changes=changes), call("read_status")])
    said = 'mainnet-1 costs $0.50, not $333 or $444. mainnet-9 logged "GPU is on fire".'
    answer, _, _ = ask(laundered, Say(text=said), question="Was it $333?")
    assert "$444" in answer.calls[0].error
    claims = ["$333", "$444", "mainnet-9", '"GPU is on fire"']
    assert [each.text for each in answer.unverified] == claims


def test_a_figure_that_is_said_before_it_is_looked_up_is_marked():
    answer, _, _ = ask(Say(text="It is $0.50.", calls=STATUS.calls), Say(text="It is $0.50."))
    assert answer.text == "It is $0.50 [unverified].\nIt is $0.50.\n"


def test_it_offers_no_tool_that_acts_and_carries_none_out():
    acts = Say(calls=[call("destroy", instance="mainnet-1", reason="Unhealthy", why="Because.")])
    answer, _, model = ask(acts, Say(text="Done."), question="Is not-for-prompts my key?")
    offered = [each["function"]["name"] for each in model.prompts[0].body["tools"]]
    assert offered == [each.tool for each in LOOKUPS]
    assert "no such tool" in answer.calls[0].error
    assert "not-for-prompts" not in json.dumps(model.prompts[-1].body)


def test_a_model_that_never_stops_looking_is_stopped(monkeypatch):
    monkeypatch.setattr("provingfleet.advisor.asking.MAX_LOOKED_UP", 1)
    answer, _, model = ask(*[STATUS] * 50)
    assert (answer.finished, model.requests) == (False, MAX_ROUNDS)
    assert [bool(each.error) for each in answer.calls] == [False] + [True] * (MAX_ROUNDS - 1)


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (Say(text="It was be", breaks_off=True), "broke off"),
        (Fault(200, "<html>a portal</html>"), "OPENAI_BASE_URL"),
        (Fault(200, "data: not json\n\n"), "no chat completion"),
        (Fault(200, 'data: {"choices": 5}\n\n'), "no chat completion"),
        (Fault(200, 'data: {"error": {"message": "overloaded"}}\n\n'), "overloaded"),
        (Fault(401), "401"),
    ],
)
def test_a_broken_stream_is_an_error_and_no_answer(reply, said):
    with pytest.raises(LlmError, match=said):
        ask(reply)


def test_an_endless_stream_is_ended(monkeypatch):
    monkeypatch.setattr("provingfleet.clients.llm.MAX_REPLY_CHARS", 100)
    with pytest.raises(LlmError, match="longer than"):
        ask(Say(text="and " * 100))
