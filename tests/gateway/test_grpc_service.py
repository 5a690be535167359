"""What a gRPC client gets from the gateway, with a stand-in daemon behind it."""

import asyncio
import base64
import json
import random

import pytest
from google.protobuf.json_format import MessageToJson
from google.protobuf.message import DecodeError
from grpc_health.v1 import health_pb2, health_pb2_grpc

from provingfleet.api.fleet_spec import Proof
from provingfleet.clients.cuzk import proving_pb2 as pb
from provingfleet.clients.cuzk.wire import MAX_REQUEST_BYTES, SERVICE, Submission
from provingfleet.gateway import service
from provingfleet.sandbox.cuzk.daemon import FAILURE, Fault
from provingfleet.sandbox.cuzk.requests import curio_request, open_channel, prove
from provingfleet.sandbox.tools import ensure_tools
from tests.support.gateway_server import failure, own, proof_for, serving, warm_daemon
from tests.support.waiting import eventually


def changed(proof=Proof.POREP, **fields):
    request = curio_request(1, proof)
    for name, value in fields.items():
        setattr(request, name, value)
    return request


@pytest.fixture
async def daemon():
    async with warm_daemon() as running:
        yield running


@pytest.fixture
async def gateway(tmp_path, daemon):
    async with serving(tmp_path, own(daemon.port, proofs=tuple(Proof))) as running:
        yield running


@pytest.mark.parametrize(
    "request_",
    [
        curio_request(1, size=5_000_000),
        curio_request(1, Proof.SNAP),
        changed(registered_proof=13),
        changed(registered_proof=0),
        changed(Proof.SNAP, request_id="ps-snap-1000-1-7", sector_size=0),
    ],
    ids=["PoRep", "Snap", "synthetic", "no proof type", "the market's Snap, which has no size"],
)
async def test_a_request_arrives_whole_and_under_an_id_of_the_gateways(gateway, daemon, request_):
    answer = await prove(gateway.channel, request_)
    assert (answer.status, answer.job_id) == (answer.COMPLETED, request_.request_id)
    assert answer.proof == proof_for(request_)
    assert list(daemon.submitted.values()) == [1]
    assert request_.request_id not in daemon.submitted
    assert gateway.value("spool_bytes") == gateway.value("open_calls") == 0


async def test_requests_without_ids_are_not_taken_for_one_another(gateway):
    first, second = [await prove(gateway.channel, changed(request_id="")) for _ in range(2)]
    assert first.proof == second.proof
    assert first.job_id != second.job_id


@pytest.mark.parametrize(
    ("request_", "code", "words"),
    [
        (changed(proof_kind=pb.WINDOW_POST_PARTITION), "FAILED_PRECONDITION", "makes no PoSt"),
        (changed(proof_kind=pb.WINNING_POST), "FAILED_PRECONDITION", "makes no PoSt"),
        (changed(Proof.SNAP), "FAILED_PRECONDITION", "list Snap in worker.proofs"),
        (changed(proof_kind=0), "INVALID_ARGUMENT", "submit.proof_kind"),
        (changed(proof_kind=9), "INVALID_ARGUMENT", "submit.proof_kind"),
        (changed(sector_size=2**36, registered_proof=9), "INVALID_ARGUMENT", "32 GiB"),
        (changed(sector_size=2048), "INVALID_ARGUMENT", "not 2048 and 8"),
        (changed(registered_proof=18), "INVALID_ARGUMENT", "3 or 8 or 13"),
        (changed(sector_size=0, registered_proof=0), "INVALID_ARGUMENT", "32 GiB"),
        (changed(Proof.SNAP, sector_size=0, registered_proof=4), "INVALID_ARGUMENT", "32 GiB"),
        (changed(vanilla_proof=b""), "INVALID_ARGUMENT", "submit.vanilla_proof is empty"),
        (changed(request_id="a\x1b[2J"), "INVALID_ARGUMENT", "submit.request_id"),
        (changed(randomness=bytes(5000)), "INVALID_ARGUMENT", "beside its vanilla proofs"),
        (None, "INVALID_ARGUMENT", "the field submit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_what_cannot_be_proved_is_refused_with_the_reason(tmp_path, request_, code, words):
    async with serving(tmp_path) as gateway:
        status, said = await failure(prove(gateway.channel, request_))
        assert status == code
        assert words in said
        assert gateway.value("spool_bytes") == gateway.value("open_calls") == 0


async def test_a_request_past_the_daemons_own_limit_is_refused(gateway):
    call = gateway.channel.unary_unary(f"/{SERVICE}/Prove")
    status, said = await failure(call(bytes(MAX_REQUEST_BYTES + 1)))
    assert status == "RESOURCE_EXHAUSTED"
    assert str(MAX_REQUEST_BYTES) in said
    assert (await prove(gateway.channel, curio_request(1))).proof


@pytest.mark.parametrize(
    ("limit", "reason", "words"),
    [
        ({"max_calls": 2}, "too_many_calls", "gateway.maxCalls"),
        ({"spool_bytes": 2500}, "spool_full", "gateway.spool.size"),
    ],
)
async def test_a_call_past_a_limit_is_refused_until_another_is_cancelled(
    tmp_path, limit, reason, words
):
    async with serving(tmp_path, **limit) as gateway:
        calls = [asyncio.create_task(prove(gateway.channel, curio_request(n))) for n in (1, 2)]
        await eventually(lambda: gateway.value("held_calls", task="PoRep") == 2)
        status, said = await failure(prove(gateway.channel, curio_request(3)))
        assert status == "RESOURCE_EXHAUSTED"
        assert words in said
        assert gateway.value("refusals_total", reason=reason) == 1

        calls[0].cancel()
        await eventually(lambda: gateway.value("calls_total", proof="PoRep", outcome="cancelled"))
        calls[0] = asyncio.create_task(prove(gateway.channel, curio_request(3)))
        await eventually(lambda: gateway.value("held_calls", task="PoRep") == 2)
        assert not list(tmp_path.iterdir())
        for call in calls:
            call.cancel()


async def test_a_spool_that_cannot_be_written_refuses_the_call(tmp_path):
    async with serving(tmp_path / "spool") as gateway:
        (tmp_path / "spool").rmdir()
        status, said = await failure(prove(gateway.channel, curio_request(1)))
        assert (status, gateway.value("spool_bytes")) == ("RESOURCE_EXHAUSTED", 0)
        assert "cannot write to its spool" in said


async def test_callers_that_send_no_request_do_not_block_the_others(gateway, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(service, "READ_SECONDS", 0.1)
        start = gateway.channel.stream_unary(f"/{SERVICE}/Prove")
        silent = await asyncio.gather(*(failure(start()) for _ in range(service.READ_AT_ONCE)))
    assert {status for status, _ in silent} == {"DEADLINE_EXCEEDED"}
    assert (await prove(gateway.channel, curio_request(1))).proof


async def test_a_node_that_stalls_with_many_calls_holds_up_no_other_node(gateway):
    async with open_channel(gateway.address) as stalled:
        start = stalled.stream_unary(f"/{SERVICE}/Prove")
        silent = [start() for _ in range(2 * service.READ_AT_ONCE)]
        await eventually(lambda: gateway.value("open_calls") == len(silent))
        assert (await prove(gateway.channel, curio_request(1))).proof
        assert gateway.value("open_calls") == len(silent)
    await eventually(lambda: gateway.value("open_calls") == 0)


async def test_a_call_ends_at_its_deadline_and_leaves_nothing(gateway, daemon):
    daemon.working.clear()
    status, _ = await failure(prove(gateway.channel, curio_request(1), 0.5))
    assert status == "DEADLINE_EXCEEDED"
    await eventually(lambda: gateway.value("open_calls") == 0)
    assert gateway.value("spool_bytes") == 0
    assert gateway.value("calls_total", proof="PoRep", outcome="timed_out") == 1


async def test_work_that_fails_everywhere_goes_back_with_cuzks_words(tmp_path):
    async with warm_daemon() as a, warm_daemon() as b, warm_daemon() as c:
        backends = [own(each.port, f"own-{each.port}") for each in (a, b, c)]
        async with serving(tmp_path, *backends) as gateway:
            sector = 1
            while not (a.submitted and b.submitted and c.submitted):
                await prove(gateway.channel, curio_request(sector := sector + 1))
            a.fault = b.fault = c.fault = Fault.FAIL
            answer = await prove(gateway.channel, curio_request(1), 30)
    assert (answer.status, answer.error_message) == (answer.FAILED, FAILURE)


async def test_a_watch_on_the_health_does_not_hold_up_the_end(gateway):
    watch = health_pb2_grpc.HealthStub(gateway.channel).Watch(health_pb2.HealthCheckRequest())
    assert (await watch.read()).status == health_pb2.HealthCheckResponse.SERVING
    await gateway.server.turn_unready()
    assert (await watch.read()).status == health_pb2.HealthCheckResponse.NOT_SERVING
    await gateway.server.finish(3600)
    assert (await failure(watch.read()))[0] == "UNAVAILABLE"


async def test_grpcurl_needs_nothing_but_the_address(gateway):
    grpcurl = (await asyncio.to_thread(ensure_tools, "grpcurl"))["grpcurl"]

    async def ask(method, data="{}"):
        process = await asyncio.create_subprocess_exec(
            *(grpcurl, "-plaintext", "-d", data, gateway.address, method),
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        output = (await process.communicate())[0].decode()
        return output if process.returncode else json.loads(output)

    request = curio_request(1)
    proved = await ask(f"{SERVICE}/Prove", MessageToJson(pb.ProveRequest(submit=request)))
    assert base64.b64decode(proved["result"]["proof"]) == proof_for(request)
    status = await ask(f"{SERVICE}/GetStatus")
    assert (status["total_proofs_completed"], status["gpus"]) == ("1", [{"name": "own"}])
    metrics = (await ask(f"{SERVICE}/GetMetrics"))["prometheus_text"]
    assert 'provingfleet_gateway_calls_total{outcome="proved",proof="PoRep"} 1.0' in metrics
    assert await ask("grpc.health.v1.Health/Check") == {"status": "SERVING"}
    assert "the gateway serves Prove" in await ask(f"{SERVICE}/SubmitProof")


def test_a_damaged_request_is_read_as_protobuf_reads_it_or_refused():
    dice, agreed = random.Random(1), 0
    for _ in range(2000):
        data = bytearray(curio_request(1, dice.choice(list(Proof)), size=512).SerializeToString())
        data[dice.randrange(60)] = dice.randrange(256)
        try:
            submission = Submission.of(data := bytes(data))
        except DecodeError:
            continue
        whole = pb.SubmitProofRequest.FromString(data)
        for name in ("request_id", "proof_kind", "sector_size", "registered_proof"):
            assert getattr(submission.head, name) == getattr(whole, name)
        agreed += 1
    assert 500 < agreed < 2000
