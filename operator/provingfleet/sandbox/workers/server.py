"""Real SSH in front of the simulated workers: one socket, and threads only during a login."""

import asyncio
import contextlib
import socket
import threading
from collections.abc import AsyncIterator

import paramiko
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from paramiko.common import AUTH_FAILED, AUTH_SUCCESSFUL, OPEN_SUCCEEDED

from provingfleet.clients.ssh import key_text, load_key
from provingfleet.sandbox.workers.commands import Reply, execute
from provingfleet.sandbox.workers.simulated import Container, Network, SimulatedWorkers

_PATIENCE_SECONDS = 60
_MAX_STDIN_BYTES = 4 * 2**20


@contextlib.asynccontextmanager
async def serve_ssh(workers: SimulatedWorkers, port: int = 0) -> AsyncIterator[None]:
    """Enter it before the first `boot`, whose endpoints carry its port. It needs Linux."""
    loop, network = asyncio.get_running_loop(), workers.network
    sessions: set[_Session] = set()

    def accept() -> None:
        with contextlib.suppress(BlockingIOError, ConnectionError):
            connection, _ = listener.accept()
            if container := network.answering(connection.getsockname()[0]):
                session = _Session(connection, network, container, loop)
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


class _Session(paramiko.ServerInterface):
    """One connection, which runs one command."""

    def __init__(
        self,
        connection: socket.socket,
        network: Network,
        container: Container,
        loop: asyncio.AbstractEventLoop,
    ) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.transport = paramiko.Transport(connection)
        self._network = network
        self._container = container
        self._loop = loop
        self._command = ""
        self._asked = threading.Event()

    def get_allowed_auths(self, username: str) -> str:
        return "publickey"

    def check_auth_publickey(self, username: str, key: paramiko.PKey) -> int:
        known = username == "root" and self._network.admits(self._container, key_text(key))
        return AUTH_SUCCESSFUL if known else AUTH_FAILED

    def check_channel_request(self, kind: str, chanid: int) -> int:
        return OPEN_SUCCEEDED

    def check_channel_exec_request(self, channel: paramiko.Channel, command: bytes) -> bool:
        self._command = command.decode(errors="replace")
        self._asked.set()
        return True

    def serve(self) -> None:
        key = self._container.host_key
        private = key.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption())
        # The client may leave at any point, and the loop may have ended.
        gone = (OSError, EOFError, RuntimeError, paramiko.SSHException)
        with self.transport as transport, contextlib.suppress(*gone):
            transport.add_server_key(load_key(private.decode()))
            transport.start_server(server=self)
            channel = transport.accept(_PATIENCE_SECONDS) if transport.is_active() else None
            if channel and self._asked.wait(_PATIENCE_SECONDS):
                self._answer(channel)
                # The client hangs up first, so that it has read all.
                transport.join(_PATIENCE_SECONDS)

    def _answer(self, channel: paramiko.Channel) -> None:
        channel.settimeout(_PATIENCE_SECONDS)
        stdin = channel.makefile("rb").read(_MAX_STDIN_BYTES)
        running = asyncio.run_coroutine_threadsafe(self._execute(stdin), self._loop)
        reply = running.result(_PATIENCE_SECONDS)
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
