"""A limit on what a rental may send over SSH, since each packet costs the gateway CPU time.

An honest one sends little but replies, and acknowledgements of what it is sent.
"""

import asyncio
from collections.abc import Callable
from typing import Any

BURST_BYTES, BYTES_PER_SECOND = 256 * 1024, 16 * 1024
_SHARE_OF_SENT = 0.01


class MeteredDialer:
    """What asyncssh takes as a `tunnel`: it makes the TCP connection."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds

    async def create_connection(
        self, session_factory: Callable[..., Any], remote_host: str, remote_port: int
    ) -> tuple[Any, Any]:
        async with asyncio.timeout(self._seconds):
            loop = asyncio.get_running_loop()
            transport, meter = await loop.create_connection(
                lambda: _Meter(session_factory()), remote_host, remote_port
            )
        return transport, meter.ssh

    def close(self) -> None:
        """The dialer holds nothing: the connection closes its own socket."""

    async def wait_closed(self) -> None:
        pass


class _Meter(asyncio.Protocol):
    """It stands between the socket and asyncssh, and is the transport that asyncssh sees."""

    def __init__(self, ssh: asyncio.Protocol) -> None:
        self.ssh = ssh
        self._time = asyncio.get_running_loop().time
        self._allowance, self._counted_at = float(BURST_BYTES), self._time()

    def connection_made(self, transport: Any) -> None:
        self._transport: asyncio.Transport = transport
        self.ssh.connection_made(self)  # type: ignore[arg-type]

    def data_received(self, data: bytes) -> None:
        now = self._time()
        earned = (now - self._counted_at) * BYTES_PER_SECOND
        self._allowance = min(self._allowance + earned, BURST_BYTES) - len(data)
        self._counted_at = now
        if self._allowance < 0:
            self._transport.abort()
        else:
            self.ssh.data_received(data)

    def connection_lost(self, exc: Exception | None) -> None:
        self.ssh.connection_lost(exc)

    def write(self, data: bytes) -> None:
        self._allowance += len(data) * _SHARE_OF_SENT
        if not self._transport.is_closing():
            self._transport.write(data)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)
