"""The `Cuzk` protocol over gRPC."""

import asyncio
import os
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing
from dataclasses import dataclass
from typing import IO, TypeVar

from google.protobuf.message import DecodeError
from google.protobuf.message import Message as Protobuf

from provingfleet.api.gateway import Backend
from provingfleet.api.text import one_line
from provingfleet.clients.cuzk import proving_pb2 as pb
from provingfleet.clients.cuzk.call import (
    MAX_ERROR_LENGTH,
    BadReplyError,
    Message,
    StatusError,
    call,
)
from provingfleet.clients.cuzk.protocol import (
    Body,
    CuzkError,
    DaemonStatus,
    ProofRequest,
    ProofResult,
    UnknownJobError,
)
from provingfleet.clients.cuzk.routes import DirectRoute, Route, SshRoute

P = TypeVar("P", bound=Protobuf)

_PIECE_BYTES = 512 * 1024
_NOT_FOUND = "5"


@dataclass(frozen=True, slots=True)
class FileBody:
    """A `Body` that is sent without ever being whole in memory."""

    file: IO[bytes]
    size: int

    async def read(self) -> bytes:
        return b"".join([piece async for piece in self.pieces()])

    async def pieces(self) -> AsyncGenerator[bytes]:
        if self.file.closed:
            raise CuzkError("the request has left the spool")
        # With a descriptor of its own, an upload survives the end of Curio's call.
        own = os.dup(self.file.fileno())
        try:
            for offset in range(0, self.size, _PIECE_BYTES):
                yield await asyncio.to_thread(os.pread, own, _PIECE_BYTES, offset)
        finally:
            os.close(own)


def connect(backend: Backend, key: Callable[[], str]) -> "GrpcCuzk":
    """Nothing is opened before the first call. `key` is as `SshRoute` takes it."""
    if backend.ssh:
        return GrpcCuzk(SshRoute(backend.ssh, key))
    return GrpcCuzk(DirectRoute(backend.address or ""))


class GrpcCuzk:
    def __init__(self, route: Route) -> None:
        self._route = route

    async def status(self) -> DaemonStatus:
        status = await self._call("GetStatus", _whole(pb.GetStatusRequest()), pb.GetStatusResponse)
        return DaemonStatus(
            uptime_seconds=status.uptime_seconds, completed=status.total_proofs_completed
        )

    async def submit(self, job_id: str, request: ProofRequest) -> None:
        # Of two values of a field the last one counts, so the body needs no rewriting.
        rename = pb.SubmitProofRequest(request_id=job_id).SerializeToString()
        size, body = await _opened(request.body)
        async with aclosing(body):
            message = Message(size + len(rename), _then(body, rename))
            await self._call("SubmitProof", message, pb.SubmitProofResponse)

    async def result(self, job_id: str) -> ProofResult:
        question = _whole(pb.AwaitProofRequest(job_id=job_id))
        try:
            answer = await self._call("AwaitProof", question, pb.AwaitProofResponse)
        except BadReplyError as error:
            return ProofResult(error=str(error))
        except StatusError as error:
            if error.code == _NOT_FOUND:
                raise UnknownJobError(str(error)) from None
            raise
        if answer.status == answer.COMPLETED:
            return ProofResult(answer.proof)
        words = one_line(answer.error_message, MAX_ERROR_LENGTH)
        return ProofResult(error=words or f"cuzk ended the job with status {answer.status}")

    async def aclose(self) -> None:
        await self._route.aclose()

    async def _call(self, method: str, message: Message, kind: type[P]) -> P:
        async with self._route.open() as (reader, writer):
            reply = await call(reader, writer, method, message)
        try:
            return kind.FromString(reply)
        except DecodeError:
            raise BadReplyError(f"cuzk's reply is no {kind.__name__}") from None


async def _opened(body: Body) -> tuple[int, AsyncGenerator[bytes]]:
    if isinstance(body, FileBody):
        return body.size, body.pieces()
    data = await body.read()
    return len(data), _once(data)


def _whole(request: Protobuf) -> Message:
    return Message(request.ByteSize(), _once(request.SerializeToString()))


async def _once(data: bytes) -> AsyncGenerator[bytes]:
    yield data


async def _then(pieces: AsyncIterator[bytes], last: bytes) -> AsyncIterator[bytes]:
    async for piece in pieces:
        yield piece
    yield last
