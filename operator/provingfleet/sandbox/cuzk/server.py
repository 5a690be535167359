"""cuzk's gRPC service, in front of anything that behaves as a daemon does."""

import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any

import grpc
from google.protobuf.message import DecodeError, Message

from provingfleet.clients.cuzk import proving_pb2 as pb
from provingfleet.clients.cuzk.protocol import Cuzk, CuzkError, UnknownJobError
from provingfleet.clients.cuzk.wire import (
    MAX_REQUEST_BYTES,
    PROOF_OF_KIND,
    SERVICE,
    Submission,
    answer_of,
)
from provingfleet.sandbox.cuzk.requests import proof_request
from provingfleet.sandbox.processes import LOOPBACK

_Method = Callable[[bytes], Awaitable[Message]]


@asynccontextmanager
async def serve_cuzk(daemon: Cuzk, port: int = 0, host: str = LOOPBACK) -> AsyncIterator[int]:
    """Gives the port. A `CuzkError` of the daemon's reaches the caller as UNAVAILABLE."""
    service = _Service(daemon)
    methods: dict[str, _Method] = {
        "Prove": service.prove,
        "SubmitProof": service.submit,
        "AwaitProof": service.wait,
        "GetStatus": service.status,
        "GetMetrics": service.metrics,
        "CancelProof": _always(pb.CancelProofResponse()),
        "PreloadSRS": _always(pb.PreloadSrsResponse(already_loaded=True)),
        "EvictSRS": _always(pb.EvictSrsResponse()),
    }
    handlers = {name: _handler(method) for name, method in methods.items()}
    server = grpc.aio.server(
        handlers=[grpc.method_handlers_generic_handler(SERVICE, handlers)],
        options=[
            ("grpc.max_receive_message_length", MAX_REQUEST_BYTES),
            ("grpc.so_reuseport", 0),
            # As the daemon's HTTP/2 library has them by default.
            ("grpc.http2.max_frame_size", 16384),
            ("grpc.http2.max_ping_strikes", 0),
            ("grpc.http2.bdp_probe", 0),
            ("grpc.http2.lookahead_bytes", 2**20),
        ],
    )
    port = server.add_insecure_port(f"{host}:{port}")
    await server.start()
    try:
        yield port
    finally:
        await server.stop(None)


class _Service:
    def __init__(self, daemon: Cuzk) -> None:
        self._daemon = daemon

    async def prove(self, data: bytes) -> Message:
        job_id = await self._start(Submission.inside(data))
        return pb.ProveResponse(result=answer_of(job_id, await self._daemon.result(job_id)))

    async def submit(self, data: bytes) -> Message:
        return pb.SubmitProofResponse(job_id=await self._start(Submission.of(data)))

    async def wait(self, data: bytes) -> Message:
        job_id = pb.AwaitProofRequest.FromString(data).job_id
        return answer_of(job_id, await self._daemon.result(job_id))

    async def status(self, _: bytes) -> Message:
        """It lists no queue, as a daemon under load may not."""
        status = await self._daemon.status()
        return pb.GetStatusResponse(
            total_proofs_completed=status.completed, uptime_seconds=status.uptime_seconds
        )

    async def metrics(self, _: bytes) -> Message:
        completed = (await self._daemon.status()).completed
        return pb.GetMetricsResponse(prometheus_text=f"cuzk_proofs_completed_total {completed}\n")

    async def _start(self, submission: Submission) -> str:
        if submission.head.proof_kind not in PROOF_OF_KIND:
            raise DecodeError(f"invalid proof_kind: {submission.head.proof_kind}")
        job_id = submission.head.request_id or str(uuid.uuid4())
        await self._daemon.submit(job_id, proof_request(submission))
        return job_id


def _always(answer: Message) -> _Method:
    async def method(_: bytes) -> Message:
        return answer

    return method


def _handler(method: _Method) -> "grpc.RpcMethodHandler[bytes, bytes]":
    async def handle(data: bytes, context: Any) -> Any:
        try:
            return (await method(data)).SerializeToString()
        except DecodeError as error:
            await context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(error))
        except UnknownJobError as error:
            await context.abort(grpc.StatusCode.NOT_FOUND, str(error))
        except CuzkError as error:
            await context.abort(grpc.StatusCode.UNAVAILABLE, str(error))

    return grpc.unary_unary_rpc_method_handler(handle)
