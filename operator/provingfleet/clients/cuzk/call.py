"""One gRPC call, on an HTTP/2 connection of its own.

grpcio's client holds a whole request in memory until the daemon has read it, which a slow host
could draw out. This one sends it from disk piece by piece, and over any stream of bytes.
"""

import asyncio
import os
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Protocol
from urllib.parse import unquote

from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.exceptions import H2Error

from provingfleet.api.text import one_line
from provingfleet.clients.cuzk.protocol import CuzkError
from provingfleet.clients.cuzk.wire import SERVICE

MAX_REPLY_BYTES = 32 * 1024
MAX_ERROR_LENGTH = 500
_MAX_RECEIVED_BYTES = 512 * 1024
_RECEIPT_BYTES, _RECEIPTS_AWAITED = 2**20, 3
_STREAM, _PREFIX_BYTES = 1, 5


class Reader(Protocol):
    async def read(self, size: int, /) -> bytes: ...


class Writer(Protocol):
    def write(self, data: bytes, /) -> None: ...


@dataclass(frozen=True, slots=True)
class Message:
    size: int
    pieces: AsyncIterator[bytes]


class StatusError(CuzkError):
    """The daemon ended the call with a gRPC status other than OK."""

    def __init__(self, code: str, words: str) -> None:
        super().__init__(one_line(f"cuzk answered gRPC status {code}: {words}", MAX_ERROR_LENGTH))
        self.code = code


class BadReplyError(CuzkError):
    """The daemon answered what no cuzk would."""


async def call(reader: Reader, writer: Writer, method: str, message: Message) -> bytes:
    """The serialized reply. Raises `CuzkError`, or what the reader and the writer raise."""
    exchange = _Exchange(reader, writer)
    try:
        return await exchange.run(method, message)
    except H2Error as error:
        raise CuzkError(f"cuzk broke the rules of HTTP/2 ({type(error).__name__})") from None


class _Exchange:
    def __init__(self, reader: Reader, writer: Writer) -> None:
        self._reader, self._writer = reader, writer
        self._http = H2Connection(H2Configuration(client_side=True))
        self._received = 0
        self._headers: dict[bytes, bytes] = {}
        self._reply = bytearray()
        self._ended = False
        # A ping's echo shows that the daemon has read all before it. A window proves nothing: a
        # host could grant gigabytes, read none, and leave them in our buffers.
        self._receipts: set[bytes] = set()
        self._since_receipt = 0

    async def run(self, method: str, message: Message) -> bytes:
        self._http.initiate_connection()
        headers = {
            ":method": "POST",
            ":scheme": "http",
            ":authority": "cuzk",
            ":path": f"/{SERVICE}/{method}",
            "content-type": "application/grpc",
            "te": "trailers",
        }
        self._http.send_headers(_STREAM, list(headers.items()))
        self._http.send_data(_STREAM, message.size.to_bytes(_PREFIX_BYTES))
        async for piece in message.pieces:
            await self._send(piece)
            if self._ended:
                return self._outcome()
        self._http.end_stream(_STREAM)
        while not self._ended:
            await self._receive()
        return self._outcome()

    async def _send(self, piece: bytes) -> None:
        sent = 0
        while sent < len(piece) and not self._ended:
            window = self._http.local_flow_control_window(_STREAM)
            if window <= 0 or len(self._receipts) >= _RECEIPTS_AWAITED:
                await self._receive()
                continue
            frame = piece[sent : sent + min(window, self._http.max_outbound_frame_size)]
            self._http.send_data(_STREAM, frame)
            sent += len(frame)
            self._since_receipt += len(frame)
            if self._since_receipt >= _RECEIPT_BYTES:
                self._since_receipt = 0
                self._receipts.add(receipt := os.urandom(8))
                self._http.ping(receipt)
        self._flush()

    def _flush(self) -> None:
        if data := self._http.data_to_send():
            self._writer.write(data)

    async def _receive(self) -> None:
        self._flush()
        if not (data := await self._reader.read(16 * 1024)):
            raise CuzkError("the connection to cuzk was closed")
        self._received += len(data)
        if self._received > _MAX_RECEIVED_BYTES:
            raise BadReplyError(f"cuzk sent over {_MAX_RECEIVED_BYTES} bytes in one call")
        for event in self._http.receive_data(data):
            if not self._ended:
                self._take(event)
        await asyncio.sleep(0)  # A read does not yield while there is data.

    def _take(self, event: events.Event) -> None:
        match event:
            case events.ResponseReceived() | events.TrailersReceived():
                self._headers.update((name, value) for name, value in event.headers)
            case events.DataReceived():
                self._reply += event.data
                if len(self._reply) > MAX_REPLY_BYTES:
                    raise BadReplyError(f"cuzk's reply is over {MAX_REPLY_BYTES} bytes long")
            case events.PingAckReceived():
                self._receipts.discard(event.ping_data)
            case events.StreamEnded():
                self._ended = True
            case events.StreamReset() | events.ConnectionTerminated():
                raise CuzkError("cuzk broke off the call")

    def _outcome(self) -> bytes:
        code, words = (
            self._headers.get(name, b"").decode(errors="replace")
            for name in (b"grpc-status", b"grpc-message")
        )
        if code != "0":
            raise StatusError(code or "none", unquote(words))
        prefix, reply = self._reply[:_PREFIX_BYTES], self._reply[_PREFIX_BYTES:]
        if prefix != len(reply).to_bytes(_PREFIX_BYTES):
            raise BadReplyError("cuzk's reply is not one gRPC message")
        return bytes(reply)
