"""Runs one command on a rental over SSH, for `clients.workers`.

A host may hang or send without end, so each command has limits on its time and its bytes.
paramiko blocks, so the commands run in a pool of threads.
"""

import asyncio
import contextlib
import io
import logging
import socket
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Protocol, cast

import paramiko
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from paramiko.common import DEFAULT_WINDOW_SIZE

from provingfleet.api.evidence import SshFault
from provingfleet.api.vast import Endpoint
from provingfleet.api.worker import SshTarget

_CONNECT_SECONDS = 3
_LOGIN_BYTES = 64 * 1024
_FRAMING_BYTES = 256 * 1024
_SLOW_TARGETS_KEPT = 4096
# When a rental's endpoints fail in different ways, the fault that is last here is reported.
_FAULTS_BY_WEIGHT = (SshFault.NO_ANSWER, SshFault.LOGIN_REFUSED, SshFault.HOST_KEY_CHANGED)

# paramiko logs a traceback, with the host's own text in it, for each connection that fails.
logging.getLogger("paramiko").setLevel(logging.CRITICAL + 1)


class SshError(Exception):
    """The command could not be run. The message holds nothing that the host sent."""

    def __init__(self, fault: SshFault, detail: str = "") -> None:
        super().__init__(f"{fault}: {detail}" if detail else str(fault))
        self.fault = fault


@dataclass(frozen=True, slots=True, kw_only=True)
class Limits:
    seconds: float
    """How long the command may take, counted from the login."""
    output_bytes: int
    """How much is read of stdout and stderr together."""
    login_seconds: float = 10
    """How long the login may take at each endpoint."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Outcome:
    host_key: str
    stdout: bytes = b""
    stderr: bytes = b""
    status: int | None = None
    """The exit status; None if the command was cut off."""


class Shell(Protocol):
    async def run(self, target: SshTarget, command: str, stdin: bytes, limits: Limits) -> Outcome:
        """Raises `SshError` if no endpoint lets us in. The command is sent at most once."""


def generate_key() -> str:
    """A new private Ed25519 key, as OpenSSH writes it."""
    key = Ed25519PrivateKey.generate()
    return key.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption()).decode()


def load_key(private: str) -> paramiko.PKey:
    return paramiko.Ed25519Key.from_private_key(io.StringIO(private))


def key_text(key: paramiko.PKey) -> str:
    """The public half, as in `authorized_keys`."""
    return f"{key.get_name()} {key.get_base64()}"


def public_key(private: str) -> str:
    return key_text(load_key(private))


def worst_fault(faults: list[SshFault]) -> SshFault:
    return max(faults, key=_FAULTS_BY_WEIGHT.index, default=SshFault.NO_ANSWER)


class ParamikoShell:
    """Opens a connection for each command. The limits begin once a thread is free for it."""

    def __init__(self, private_key: str, user: str = "root", max_connections: int = 16) -> None:
        self._key = load_key(private_key)
        self._user = user
        self._pool = ThreadPoolExecutor(max_connections, thread_name_prefix="ssh")
        self._closed = threading.Event()
        # Hosts whose last command timed out share half of the threads, so that others get a turn.
        self._slow_lane = asyncio.Semaphore(max(1, max_connections // 2))
        self._slow: dict[tuple[Endpoint, ...], None] = {}

    async def run(self, target: SshTarget, command: str, stdin: bytes, limits: Limits) -> Outcome:
        call = _Call(self._key, self._user, limits, self._closed)
        slow = target.endpoints in self._slow
        async with self._slow_lane if slow else contextlib.nullcontext():
            if self._closed.is_set():
                raise SshError(SshFault.NO_ANSWER, "the shell is closed")
            try:
                return await asyncio.wrap_future(
                    self._pool.submit(call.run, target, command, stdin)
                )
            finally:
                call.abandoned.set()
                self._note(target, slow=call.timed_out)

    def close(self) -> None:
        """Cut off the commands that are running, without waiting for them to end."""
        self._closed.set()
        self._pool.shutdown(wait=False)

    def _note(self, target: SshTarget, *, slow: bool) -> None:
        self._slow.pop(target.endpoints, None)
        if slow:
            self._slow[target.endpoints] = None
            if len(self._slow) > _SLOW_TARGETS_KEPT:
                del self._slow[next(iter(self._slow))]


class _MeteredSocket:
    """A socket that fails once its time or its bytes are used up.

    paramiko has no overall deadline, and buffers a banner or a packet of any length. But it reads
    the socket ten times a second, and ends every blocked call when that read fails.
    """

    def __init__(self, sock: socket.socket, unwanted: Callable[[], bool]) -> None:
        self._sock = sock
        self._unwanted = unwanted
        self._deadline = 0.0
        self._bytes_left = 0
        self.settimeout = sock.settimeout

    def allow(self, seconds: float, size: int) -> None:
        self._deadline = time.monotonic() + seconds
        self._bytes_left = size

    @property
    def expired(self) -> bool:
        return time.monotonic() >= self._deadline

    @property
    def _closed(self) -> bool:
        """paramiko reads this private attribute of a socket."""
        return self._sock.fileno() < 0

    def recv(self, size: int) -> bytes:
        self._check()
        data = self._sock.recv(min(size, self._bytes_left))
        self._bytes_left -= len(data)
        return data

    def send(self, data: bytes) -> int:
        self._check()
        return self._sock.send(data)

    def close(self) -> None:
        self._sock.close()

    def _check(self) -> None:
        if self.expired or self._bytes_left <= 0 or self._unwanted():
            raise EOFError


class _Call:
    """The part of one command that runs in a thread.

    It catches every exception, since paramiko passes on whatever a malformed packet makes it raise.
    """

    def __init__(
        self, key: paramiko.PKey, user: str, limits: Limits, closed: threading.Event
    ) -> None:
        self._key = key
        self._user = user
        self._limits = limits
        self._closed = closed
        self.abandoned = threading.Event()
        self.timed_out = False

    def run(self, target: SshTarget, command: str, stdin: bytes) -> Outcome:
        faults = []
        for endpoint in target.endpoints:
            if self._unwanted():
                break
            try:
                return self._attempt(endpoint, target.host_key, command, stdin)
            except SshError as error:
                faults.append(error.fault)
        raise SshError(worst_fault(faults))

    def _unwanted(self) -> bool:
        return self.abandoned.is_set() or self._closed.is_set()

    def _attempt(self, endpoint: Endpoint, pin: str | None, command: str, stdin: bytes) -> Outcome:
        limits = self._limits
        try:
            sock = socket.create_connection(
                (endpoint.host, endpoint.port), min(_CONNECT_SECONDS, limits.login_seconds)
            )
        except (OSError, ValueError, OverflowError) as error:
            self.timed_out |= isinstance(error, TimeoutError)
            raise SshError(SshFault.NO_ANSWER) from None
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        metered = _MeteredSocket(sock, self._unwanted)
        metered.allow(limits.login_seconds, _LOGIN_BYTES)
        with sock, paramiko.Transport(cast(socket.socket, metered)) as transport:
            try:
                host_key = self._log_in(transport, pin)
                metered.allow(limits.seconds, limits.output_bytes + _FRAMING_BYTES)
                return self._execute(transport, host_key, command, stdin)
            finally:
                self.timed_out |= metered.expired

    def _log_in(self, transport: paramiko.Transport, pin: str | None) -> str:
        # paramiko computes Diffie-Hellman key exchanges in Python, which holds up the event loop.
        options = transport.get_security_options()
        options.kex = [name for name in options.kex if not name.startswith("diffie-hellman")]
        try:
            transport.start_client()
            host_key = key_text(transport.get_remote_server_key())
        except Exception:
            raise SshError(SshFault.NO_ANSWER) from None
        if pin is not None and host_key != pin:
            raise SshError(SshFault.HOST_KEY_CHANGED)
        with contextlib.suppress(Exception):
            transport.auth_publickey(self._user, self._key)
        if not transport.is_authenticated():
            raise SshError(SshFault.LOGIN_REFUSED if transport.is_active() else SshFault.NO_ANSWER)
        return host_key

    def _execute(
        self, transport: paramiko.Transport, host_key: str, command: str, stdin: bytes
    ) -> Outcome:
        stdout, stderr, status = bytearray(), bytearray(), None
        cap = self._limits.output_bytes
        with contextlib.suppress(Exception):
            # paramiko widens the window as it reads each tenth of it, and loses what it has read if
            # a flood has just ended the connection. This window never needs widening.
            window = max(DEFAULT_WINDOW_SIZE, 10 * cap)
            channel = transport.open_session(window_size=window, timeout=self._limits.seconds)
            channel.exec_command(command)
            # A command that ends without reading its input still has something to say.
            with contextlib.suppress(OSError):
                channel.sendall(stdin)
                channel.shutdown_write()
            while (room := cap - len(stdout) - len(stderr)) > 0:
                # This is checked before the buffers, so that no output that came last is lost.
                ended = channel.closed or (channel.eof_received and channel.exit_status_ready())
                if channel.recv_ready():
                    stdout += channel.recv(room)
                elif channel.recv_stderr_ready():
                    stderr += channel.recv_stderr(room)
                elif ended:
                    status = channel.exit_status if channel.exit_status >= 0 else None
                    break
                elif self.abandoned.wait(0.01):
                    break
        return Outcome(host_key=host_key, stdout=bytes(stdout), stderr=bytes(stderr), status=status)
