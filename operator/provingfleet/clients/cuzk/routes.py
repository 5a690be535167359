"""The two ways to a daemon's port: straight to the user's own, and through SSH to a rental's."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Protocol

import asyncssh

from provingfleet.api.evidence import SshFault
from provingfleet.api.vast import Endpoint
from provingfleet.api.worker import CUZK_PORT, SshTarget
from provingfleet.clients.cuzk.call import Reader, Writer
from provingfleet.clients.cuzk.metering import MeteredDialer
from provingfleet.clients.cuzk.protocol import CuzkError
from provingfleet.clients.ssh import worst_fault

_CONNECT_SECONDS, _LOGIN_SECONDS = 3, 10
_KEEPALIVE_SECONDS, _KEEPALIVES = 10, 3
_MAX_CHANNELS = 256
_BROKE = "the SSH connection broke"
_TCP_KEEPALIVE = {
    "TCP_KEEPIDLE": _KEEPALIVE_SECONDS,
    "TCP_KEEPINTVL": _KEEPALIVE_SECONDS,
    "TCP_KEEPCNT": _KEEPALIVES,
}

# asyncssh logs each channel, with the host's own text.
logging.getLogger("asyncssh").setLevel(logging.CRITICAL + 1)


class Route(Protocol):
    def open(self) -> AbstractAsyncContextManager[tuple[Reader, Writer]]:
        """A connection to the daemon. Whatever goes wrong with it is raised as `CuzkError`."""

    async def aclose(self) -> None: ...


class DirectRoute:
    def __init__(self, address: str) -> None:
        self._address = address

    @asynccontextmanager
    async def open(self) -> AsyncIterator[tuple[Reader, Writer]]:
        host, _, port = self._address.rpartition(":")
        try:
            async with asyncio.timeout(_LOGIN_SECONDS):
                reader, writer = await asyncio.open_connection(host.strip("[]"), int(port))
        except (OSError, ValueError, OverflowError) as error:
            why = str(error) or "no answer"
            raise CuzkError(f"cannot connect to {self._address}: {why}") from None
        try:
            sock = writer.get_extra_info("socket")
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            for name in _TCP_KEEPALIVE.keys() & dir(socket):  # macOS lacks one.
                sock.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), _TCP_KEEPALIVE[name])
            yield reader, writer
        except OSError as error:
            raise CuzkError(f"the connection to {self._address} broke: {error}") from None
        finally:
            writer.transport.abort()

    async def aclose(self) -> None:
        """It keeps nothing open between calls."""


class SshRoute:
    """One SSH connection, with a forward to the rental's loopback for each call.

    `key` gives the private key of the moment, or an empty text while there is none.
    """

    def __init__(self, target: SshTarget, key: Callable[[], str], port: int = CUZK_PORT) -> None:
        self._target = target
        self._key = key
        self._port = port
        self._login: asyncio.Task[asyncssh.SSHClientConnection | str] | None = None
        self._closed = False

    @asynccontextmanager
    async def open(self) -> AsyncIterator[tuple[Reader, Writer]]:
        connection = await self._connection()
        # asyncssh keeps a channel until the host confirms its end, and has no limit on them.
        if len(connection._channels) > _MAX_CHANNELS:
            connection.abort()
            raise CuzkError("the rental does not close its SSH channels")
        try:
            reader, writer = await connection.open_connection("127.0.0.1", self._port)
            try:
                yield reader, writer
            finally:
                writer.channel.abort()
        except asyncssh.ChannelOpenError as error:
            if error.code == asyncssh.OPEN_ADMINISTRATIVELY_PROHIBITED:
                raise CuzkError("the rental's sshd forbids the forward to cuzk") from None
            if connection.is_closed():
                raise CuzkError(_BROKE) from None
            raise CuzkError("cuzk's port on the rental does not answer") from None
        except (OSError, asyncssh.Error):
            raise CuzkError(_BROKE) from None

    async def aclose(self) -> None:
        self._closed = True
        if connection := self._established():
            connection.abort()
        elif self._login:
            self._login.cancel()
            await asyncio.wait([self._login])

    def _established(self) -> asyncssh.SSHClientConnection | None:
        login = self._login
        if not login or not login.done() or login.cancelled():
            return None
        outcome = login.result()
        return None if isinstance(outcome, str) or outcome.is_closed() else outcome

    async def _connection(self) -> asyncssh.SSHClientConnection:
        if self._closed:
            raise CuzkError("the route is closed")
        if connection := self._established():
            return connection
        if not self._login or self._login.done():
            self._login = asyncio.create_task(self._log_in())
        # The login outlives a caller's patience, or a silent first endpoint would hide the second.
        await asyncio.wait([login := self._login])
        outcome = "the route is closed" if login.cancelled() else login.result()
        if isinstance(outcome, str):
            raise CuzkError(outcome)
        return outcome

    async def _log_in(self) -> asyncssh.SSHClientConnection | str:
        """The connection, or why there is none."""
        if not self._target.host_key:
            return "the rental's host key is not pinned yet"
        if not self._key():
            return "the gateway has no SSH key yet"
        faults = []
        for endpoint in self._target.endpoints:
            try:
                return await self._connect(endpoint, self._target.host_key)
            except asyncssh.HostKeyNotVerifiable:
                faults.append(SshFault.HOST_KEY_CHANGED)
            except asyncssh.PermissionDenied:
                faults.append(SshFault.LOGIN_REFUSED)
            except Exception:  # asyncssh passes on whatever a malformed packet makes it raise.
                faults.append(SshFault.NO_ANSWER)
        return f"SSH failed: {worst_fault(faults)}"

    async def _connect(self, endpoint: Endpoint, pin: str) -> asyncssh.SSHClientConnection:
        return await asyncssh.connect(
            endpoint.host,
            endpoint.port,
            tunnel=MeteredDialer(_CONNECT_SECONDS),
            username="root",
            client_keys=[asyncssh.import_private_key(self._key())],
            known_hosts=([asyncssh.import_public_key(pin)], [], []),
            preferred_auth="publickey",
            # Nothing of the account that runs the gateway is read or offered.
            config=None,
            agent_path=None,
            gss_host=None,
            x509_trusted_certs=None,
            # The cheapest in CPU time come first.
            kex_algs=["curve25519-sha256", "curve25519-sha256@libssh.org", "ecdh-sha2-nistp256"],
            encryption_algs=["aes128-gcm@openssh.com", "aes256-gcm@openssh.com", "aes128-ctr"],
            compression_algs=None,
            connect_timeout=_CONNECT_SECONDS + _LOGIN_SECONDS,
            keepalive_interval=_KEEPALIVE_SECONDS,
            keepalive_count_max=_KEEPALIVES,
        )
