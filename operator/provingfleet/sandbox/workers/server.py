"""Real SSH in front of the simulated workers: one socket, and threads only during a login."""

import asyncio
import contextlib
import select
import socket
import threading
from collections.abc import AsyncIterator, Coroutine
from typing import Any, TypeVar

import paramiko
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from paramiko.common import (
    AUTH_FAILED,
    AUTH_SUCCESSFUL,
    OPEN_FAILED_ADMINISTRATIVELY_PROHIBITED,
    OPEN_FAILED_CONNECT_FAILED,
    OPEN_SUCCEEDED,
)

from provingfleet.api.worker import CUZK_PORT
from provingfleet.clients.ssh import key_text, load_key
from provingfleet.sandbox.cuzk.server import serve_cuzk
from provingfleet.sandbox.processes import LOOPBACK
from provingfleet.sandbox.workers.commands import Reply, execute
from provingfleet.sandbox.workers.link import Link
from provingfleet.sandbox.workers.simulated import Container, Network, SimulatedWorkers

T = TypeVar("T")

_PATIENCE_SECONDS = 60
_MAX_STDIN_BYTES = 4 * 2**20
_GLANCE_SECONDS = 0.2
_BLOCK_BYTES = 2**18
# The client may leave at any point, and the loop may have ended.
_GONE = (OSError, EOFError, RuntimeError, paramiko.SSHException)


@contextlib.asynccontextmanager
async def serve_ssh(workers: SimulatedWorkers, port: int = 0) -> AsyncIterator[None]:
    """Enter it before the first `boot`, whose endpoints carry its port. It needs Linux."""
    loop, network = asyncio.get_running_loop(), workers.network
    sessions: set[_Session] = set()
    servers: set[asyncio.Task[None]] = set()

    def accept() -> None:
        with contextlib.suppress(BlockingIOError, ConnectionError):
            connection, _ = listener.accept()
            if container := network.answering(connection.getsockname()[0]):
                session = _Session(connection, network, container, loop, servers)
                sessions.add(session)
                threading.Thread(target=serve, args=[session], daemon=True).start()
            else:
                connection.close()

    def serve(session: _Session) -> None:
        try:
            session.serve()
        finally:
            sessions.discard(session)

    with socket.socket() as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        # Every address of the loopback device, and of no other.
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
        listener.bind(("", port))
        listener.listen(1024)
        listener.setblocking(False)
        network.port = listener.getsockname()[1]
        loop.add_reader(listener, accept)
        try:
            yield
        finally:
            loop.remove_reader(listener)
            for session in sessions.copy():
                session.transport.close()
            for server in servers:
                server.cancel()
            await asyncio.gather(*servers, return_exceptions=True)


class _Session(paramiko.ServerInterface):
    """One connection, which runs one command or, with the gateway's key, leads to cuzk."""

    def __init__(
        self,
        connection: socket.socket,
        network: Network,
        container: Container,
        loop: asyncio.AbstractEventLoop,
        servers: set[asyncio.Task[None]],
    ) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.transport = paramiko.Transport(connection)
        self._address: str = connection.getsockname()[0]
        self._gateway = False
        self._servers = servers
        self._network = network
        self._container = container
        self._loop = loop
        self._command = ""
        self._asked = threading.Event()

    def get_allowed_auths(self, username: str) -> str:
        return "publickey"

    def check_auth_publickey(self, username: str, key: paramiko.PKey) -> int:
        self._gateway = self._network.forwards_for(self._container, key_text(key))
        known = self._gateway or self._network.admits(self._container, key_text(key))
        return AUTH_SUCCESSFUL if known and username == "root" else AUTH_FAILED

    def check_channel_request(self, kind: str, chanid: int) -> int:
        return OPEN_FAILED_ADMINISTRATIVELY_PROHIBITED if self._gateway else OPEN_SUCCEEDED

    def check_channel_direct_tcpip_request(
        self, chanid: int, origin: tuple[str, int], destination: tuple[str, int]
    ) -> int:
        if not self._gateway or destination != (LOOPBACK, CUZK_PORT):
            return OPEN_FAILED_ADMINISTRATIVELY_PROHIBITED
        return OPEN_SUCCEEDED if self._container.worker.cuzk.running else OPEN_FAILED_CONNECT_FAILED

    def check_channel_exec_request(self, channel: paramiko.Channel, command: bytes) -> bool:
        self._command = command.decode(errors="replace")
        self._asked.set()
        return True

    def serve(self) -> None:
        key = self._container.host_key
        private = key.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption())
        with self.transport as transport, contextlib.suppress(*_GONE):
            transport.add_server_key(load_key(private.decode()))
            transport.start_server(server=self)
            channel = transport.accept(_PATIENCE_SECONDS) if transport.is_active() else None
            if self._gateway:
                self._forward_all(channel)
            elif channel and self._asked.wait(_PATIENCE_SECONDS):
                self._answer(channel)
                # The client hangs up first, so that it has read all.
                transport.join(_PATIENCE_SECONDS)

    def _forward_all(self, channel: paramiko.Channel | None) -> None:
        """Until the client leaves, or the way to the daemon breaks."""
        daemon = self._container.worker.cuzk
        connection = daemon.connection
        port, server = self._in_loop(self._serve_cuzk())
        try:
            while self.transport.is_active() and daemon.connection == connection:
                if self._network.answering(self._address, gateway=True) is None:
                    break
                if channel:
                    threading.Thread(target=_forward, args=[channel, port], daemon=True).start()
                channel = self.transport.accept(_GLANCE_SECONDS)
        finally:
            self._loop.call_soon_threadsafe(server.cancel)

    async def _serve_cuzk(self) -> tuple[int, asyncio.Task[None]]:
        """A gRPC server for this connection alone, so that an unused rental holds no socket."""
        bound: asyncio.Future[int] = self._loop.create_future()

        async def serve() -> None:
            async with serve_cuzk(Link(lambda: self._container.worker.cuzk)) as port:
                bound.set_result(port)
                await asyncio.Future()

        self._servers.add(server := asyncio.create_task(serve()))
        server.add_done_callback(self._servers.discard)
        return await bound, server

    def _in_loop(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result(_PATIENCE_SECONDS)

    def _answer(self, channel: paramiko.Channel) -> None:
        channel.settimeout(_PATIENCE_SECONDS)
        stdin = channel.makefile("rb").read(_MAX_STDIN_BYTES)
        reply = self._in_loop(self._execute(stdin))
        for block in reply.blocks():
            channel.sendall(block)
        channel.sendall_stderr(reply.stderr)
        if reply.status is not None:
            channel.send_exit_status(reply.status)
            channel.close()

    async def _execute(self, stdin: bytes) -> Reply:
        if not self._container.up:
            raise EOFError
        return execute(self._container.worker, self._command, stdin)


def _forward(channel: paramiko.Channel, port: int) -> None:
    with contextlib.suppress(*_GONE), channel, socket.create_connection((LOOPBACK, port)) as cuzk:
        cuzk.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        ends: list[paramiko.Channel | socket.socket] = [channel, cuzk]
        while True:
            for source in select.select(ends, [], [])[0]:
                if not (block := source.recv(_BLOCK_BYTES)):
                    return
                (cuzk if source is channel else channel).sendall(block)
