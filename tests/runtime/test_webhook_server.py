"""The webhook's answers and bounds, over TLS."""

import asyncio
import ssl
from datetime import UTC, datetime
from types import SimpleNamespace

import aiohttp
import pytest

from provingfleet.clients.cluster import ClusterError
from provingfleet.controllers.fleet.review import AdmissionResponse
from provingfleet.policy.admission import Refusal
from provingfleet.runtime.certificates import BUNDLE, CERTIFICATE, KEY, renewed
from provingfleet.runtime.webhook import MAX_BYTES
from provingfleet.sandbox.processes import LOOPBACK, free_port
from tests.support.kopf_host import webhook_with

INSTANCE = {"metadata": {"name": "one"}, "spec": {"fleet": "mainnet"}}
UNREADABLE = {"metadata": {"name": "one"}, "spec": {"holdUntil": "soon"}}


@pytest.fixture
async def served():
    async def review(old, new):
        rig.reviewed.append((old and old.name, new and new.name))
        if isinstance(rig.answer, Exception):
            raise rig.answer
        return rig.answer or await asyncio.Event().wait()

    async def post(**body):
        url = f"https://{LOOPBACK}:{port}/admit"
        async with aiohttp.ClientSession() as session, session.post(url, ssl=tls, **body) as reply:
            return (await reply.json())["response"] if reply.ok else reply.status

    async def ask(**request):
        return await post(json={"request": {"uid": "u", "namespace": "proving", **request}})

    port, data = free_port(), renewed({}, [LOOPBACK], datetime.now(UTC))
    tls = ssl.create_default_context(cadata=data[BUNDLE].decode())
    webhook = webhook_with(review, "proving", seconds=1)
    webhook.present(data[CERTIFICATE], data[KEY])
    rig = SimpleNamespace(
        answer=AdmissionResponse(), reviewed=[], post=post, ask=ask, port=port, tls=tls
    )
    async with webhook.serve(LOOPBACK, port):
        yield rig


async def test_a_refusal_carries_its_code_and_text(served):
    served.answer = AdmissionResponse(Refusal(429, "RateLimited", "come back later."))
    assert await served.ask(object=INSTANCE, oldObject=None) == {
        "uid": "u",
        "allowed": False,
        "status": {"code": 429, "message": "429 RateLimited: come back later."},
    }


async def test_a_delete_is_reviewed_and_a_warning_passed_on(served):
    served.answer = AdmissionResponse(warning="It waits.")
    answer = await served.ask(object=None, oldObject=INSTANCE)
    assert answer == {"uid": "u", "allowed": True, "warnings": ["It waits."]}
    assert served.reviewed == [("one", None)]


@pytest.mark.parametrize(
    "fault", [None, ClusterError("down"), KeyError("bug")], ids=["slow", "failing", "crashing"]
)
async def test_what_cannot_be_judged_is_left_to_the_second_gate(served, fault):
    served.answer = fault
    answer = await served.ask(object=INSTANCE)
    assert answer["allowed"]
    assert "could not judge" in answer["warnings"][0]


@pytest.mark.parametrize("other", [{"namespace": "elsewhere"}, {"subResource": "status"}])
async def test_what_is_not_ours_to_judge_passes(served, other):
    assert (await served.ask(object=INSTANCE, **other))["allowed"]
    assert served.reviewed == []


async def test_an_unreadable_object_is_kept_out_and_a_stored_one_can_go(served):
    assert "spec.holdUntil" in (await served.ask(object=UNREADABLE))["status"]["message"]
    assert (await served.ask(oldObject=UNREADABLE))["allowed"]


@pytest.mark.parametrize(
    ("body", "status"),
    [(b"{", 400), (b"[]", 400), (b'{"request": {}}', 400), (b" " * (MAX_BYTES + 1), 413)],
    ids=["cut", "list", "no-uid", "too-large"],
)
@pytest.mark.filterwarnings("ignore:Sending a large body")
async def test_a_bad_request_is_turned_away(served, body, status):
    assert await served.post(data=body) == status


async def test_a_body_that_never_ends_is_given_up(served):
    reader, writer = await asyncio.open_connection(LOOPBACK, served.port, ssl=served.tls)
    writer.write(b"POST /admit HTTP/1.1\r\nHost: here\r\nContent-Length: 10\r\n\r\n{")
    assert b"408" in await reader.readline()
    writer.close()
