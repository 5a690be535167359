"""`kubectl proving ask`, against a real API server and the scripted model on loopback."""

import pytest

from provingfleet.sandbox.llm import Fault, Say, ScriptedLlm, call
from provingfleet.sandbox.llm.answers import INVENTED, report
from tests.support.cli import HOSTILE, INERT, fleet, ready, store


@pytest.fixture
async def model(cluster, monkeypatch):
    await store(cluster, ready(await cluster.create(fleet()), 1))
    server = ScriptedLlm(report)
    async with server.serve() as url:
        monkeypatch.setenv("OPENAI_BASE_URL", url)
        monkeypatch.setenv("PROVINGFLEET_MODEL", "mine")
        monkeypatch.delenv("VAST_API_KEY", raising=False)
        monkeypatch.delenv("VAST_API_KEY_FILE", raising=False)
        yield server


async def test_it_answers_shows_its_calls_and_marks_what_they_do_not_hold(proving, model):
    ran = await proving("ask", "why", "so", "dear?")
    assert model.prompts[0].briefing["question"] == "why so dear?"
    assert "The dearest rental is mainnet-1, at $2.50.\n" in ran.out
    assert ran.out.endswith(f"{INVENTED} [unverified].\n")
    assert "Called read_bill fleet=mainnet\n" in ran.err and "1 marked [unverified]" in ran.err

    data = (await proving("ask", "why?", "--fleet", "mainnet", "-o", "json")).json
    assert (data["answer"], data["complete"], len(data["calls"])) == (ran.out.rstrip(), True, 3)
    assert data["unverified"] == [{"kind": "figure", "text": INVENTED}]


async def test_the_models_text_stays_text(proving, model):
    model.next.extend([Say(calls=[call(HOSTILE, why=HOSTILE)]), Say(text=HOSTILE)])
    ran = await proving("ask", "why?")
    assert ran.out == f"{INERT}\n"
    assert f"Called {INERT} why={INERT} (failed: There is no such tool." in ran.err
    assert "read nothing of your fleets" in ran.err


async def test_a_refused_vast_key_leaves_an_estimate(proving, model, vast, monkeypatch):
    monkeypatch.setenv("VAST_API_KEY", "a-wrong-key")
    assert "only estimated, since vast.ai refused the key" in (await proving("ask", "why?")).err
    assert "estimate" in model.prompts[-1].results[1]["source"]
    assert "a-wrong-key" not in str(model.prompts[-1].body)


async def test_each_failure_says_what_to_do(proving, model, monkeypatch):
    async def fails(*args, reply=None):
        model.next.extend([reply] if reply else [])
        return (await proving("ask", *args, code=1)).err

    assert "1 to 2,000 characters" in await fails(" ")
    assert "1 to 2,000 characters" in await fails("x" * 2001)
    assert "no ProvingFleet other" in await fails("why?", "--fleet", "other")
    assert not model.requests
    assert "REPLY_TOKENS" in await fails("why?", reply=Say(text="It was", truncated=True))
    assert "gave no answer" in await fails("why?", reply=Say(text=""))
    assert "did not answer" in await fails("why?", reply=Fault(401))
    assert "Raise --timeout" in await fails("why?", "--timeout", "0s")
    monkeypatch.delenv("OPENAI_BASE_URL")
    assert "Set OPENAI_BASE_URL" in await fails("why?")
