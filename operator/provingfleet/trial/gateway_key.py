"""What a key such as the gateway's can do on the trial's rental, by the gateway's own client."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Awaitable
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import dataclass
from typing import NoReturn, Protocol

import asyncssh

from provingfleet.api.worker import CUZK_PORT, SshTarget
from provingfleet.clients.cuzk.client import GrpcCuzk
from provingfleet.clients.cuzk.protocol import CuzkError, DaemonStatus
from provingfleet.clients.cuzk.routes import SshRoute

_LOOPBACK = "127.0.0.1"
_SECONDS = 60
_MOST_BYTES = 4096


@dataclass(frozen=True, slots=True)
class Rights:
    opens_cuzk: bool
    """sshd allows the forward, whether or not cuzk listens yet."""
    more: tuple[str, ...] = ()
    """What else it was allowed, in words."""


class GatewayKey(Protocol):
    """Each method logs in afresh, and raises `CuzkError`."""

    async def rights(self, target: SshTarget) -> Rights: ...

    async def status(self, target: SshTarget) -> DaemonStatus: ...


@dataclass(frozen=True, slots=True, repr=False)
class SshGatewayKey:
    private: str
    port: int = CUZK_PORT
    other_port: int = 22
    """A port and a directory of the rental's, at which the key must be refused."""
    directory: str = "/tmp"

    async def rights(self, target: SshTarget) -> Rights:
        async with self._route(target) as route:
            ssh = await route.connection()
            socket = f"{self.directory}/provingfleet-trial-{secrets.token_hex(4)}"
            allowed = {
                "run a command": await _runs_a_command(ssh),
                "open another port": await _may_open(ssh, self.other_port),
                "listen on a port": await _listens(ssh.start_server(_refuse, _LOOPBACK, 0)),
                "listen on a socket": await _listens(ssh.start_unix_server(_refuse, socket)),
            }
            # This comes last, so that a broken connection is not taken for a row of refusals.
            opens_cuzk = await _may_open(ssh, self.port)
            return Rights(opens_cuzk, tuple(what for what, so in allowed.items() if so))

    async def status(self, target: SshTarget) -> DaemonStatus:
        async with self._route(target) as route:
            return await GrpcCuzk(route).status()

    @asynccontextmanager
    async def _route(self, target: SshTarget) -> AsyncIterator["_Route"]:
        try:
            route = _Route(target, lambda: self.private, self.port)
            async with aclosing(route), asyncio.timeout(_SECONDS):
                yield route
        except (OSError, asyncssh.Error):
            raise CuzkError("the SSH connection broke, or gave no answer") from None


class _Route(SshRoute):
    async def connection(self) -> asyncssh.SSHClientConnection:
        return await self._connection()


async def _runs_a_command(ssh: asyncssh.SSHClientConnection) -> bool:
    word = secrets.token_hex(8)
    with suppress(asyncssh.ChannelOpenError):
        process: asyncssh.SSHClientProcess[bytes] = await ssh.create_process(
            f"echo {word}", encoding=None
        )
        try:
            return word.encode() in await process.stdout.readexactly(_MOST_BYTES)
        except asyncio.IncompleteReadError as end:
            return word.encode() in end.partial
    return False


async def _may_open(ssh: asyncssh.SSHClientConnection, port: int) -> bool:
    try:
        _, writer = await ssh.open_connection(_LOOPBACK, port)
    except asyncssh.ChannelOpenError as error:
        if ssh.is_closed():
            raise
        return error.code == asyncssh.OPEN_CONNECT_FAILED
    writer.close()
    return True


async def _listens(request: Awaitable[asyncssh.SSHListener]) -> bool:
    try:
        (await request).close()
    except asyncssh.ChannelListenError:
        return False
    return True


def _refuse(*_: object) -> NoReturn:
    raise asyncssh.ChannelOpenError(asyncssh.OPEN_ADMINISTRATIVELY_PROHIBITED, "refused")
