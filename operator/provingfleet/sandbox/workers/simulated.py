"""The workers of all simulated rentals, and a shell that reaches them with no socket."""

import asyncio
import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from ipaddress import IPv4Address

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from provingfleet.api.evidence import SshFault
from provingfleet.api.vast import Endpoint
from provingfleet.api.worker import SshTarget, WorkerPhase
from provingfleet.clients.clock import Clock
from provingfleet.clients.cuzk.protocol import Cuzk, CuzkError
from provingfleet.clients.ssh import Limits, Outcome, Shell, SshError, worst_fault
from provingfleet.sandbox.workers.commands import NOT_FOUND, execute
from provingfleet.sandbox.workers.cuzk import SimulatedCuzk
from provingfleet.sandbox.workers.host import Fault, Host
from provingfleet.sandbox.workers.link import Link
from provingfleet.sandbox.workers.sections import entrypoint
from provingfleet.sandbox.workers.worker import Surroundings, Worker

# Each rental has two loopback addresses of its own, so that one socket can serve them all.
_DIRECT = IPv4Address("127.64.0.1")
_PROXY = IPv4Address("127.128.0.1")
_STOP_AFTER = re.compile(r"provingfleet-worker start ([0-9]{1,12})")
_SILENCING = frozenset({Fault.NO_SSH, Fault.NO_SSHD})
_NO_SSHD = "/.launch: line 48: /usr/sbin/sshd: No such file or directory"


@dataclass(slots=True)
class Container:
    worker: Worker
    direct: str
    proxy: str
    up: bool = False

    @property
    def host_key(self) -> Ed25519PrivateKey:
        return _host_key(self.worker.vast_id, Fault.CHANGED_HOST_KEY in self.worker.faults)


@dataclass(slots=True)
class Network:
    """Who answers at which address, and whom they let in."""

    port: int = 22
    containers: dict[str, Container] = field(default_factory=dict)
    keys: dict[int, set[str]] = field(default_factory=dict)
    cut_off: bool = False
    """Nobody answers the operator, because its own way out is blocked."""
    gateway_cut_off: bool = False
    """The same for the gateway."""
    on_command: Callable[[int, str, bytes], None] = lambda vast_id, command, stdin: None
    """Hears all that is sent to a rental's shell in process."""

    def answering(self, address: str, *, gateway: bool = False) -> Container | None:
        cut_off = self.gateway_cut_off if gateway else self.cut_off
        container = None if cut_off else self.containers.get(address)
        if container is None or not container.up or container.worker.faults & _SILENCING:
            return None
        dead = address == container.direct and Fault.DIRECT_PORT_DEAD in container.worker.faults
        return None if dead else container

    def admits(self, container: Container, public_key: str) -> bool:
        worker = container.worker
        known = _without_comment(public_key) in self.keys.get(worker.vast_id, ())
        return known and Fault.KEYS_DROPPED not in worker.faults

    def forwards_for(self, container: Container, public_key: str) -> bool:
        """Whether this is the key that may open cuzk's port, and do nothing else.

        The script puts it back at once when vast.ai drops it.
        """
        known = container.worker.gateway_key
        return bool(known) and _without_comment(known) == _without_comment(public_key)

    def log_in(
        self, target: SshTarget, public_key: str, *, gateway: bool = False
    ) -> tuple[Container, str]:
        """Gives the container and the address at which it answered, or raises `SshError`."""
        faults = []
        for endpoint in target.endpoints:
            if container := self.answering(endpoint.host, gateway=gateway):
                if target.host_key not in (None, _public_text(container.host_key)):
                    faults.append(SshFault.HOST_KEY_CHANGED)
                elif (self.forwards_for if gateway else self.admits)(container, public_key):
                    return container, endpoint.host
                else:
                    faults.append(SshFault.LOGIN_REFUSED)
        raise SshError(worst_fault(faults))


class SimulatedWorkers:
    """Call it from the event loop. `halt`, `remove` and `logs` accept a rental never booted."""

    def __init__(
        self,
        clock: Clock,
        *,
        on_curio: Callable[[int, bool], None],
        on_download: Callable[[int, float], None],
        cluster_reachable: Callable[[], bool] = lambda: True,
        storage_reachable: Callable[[], bool] = lambda: True,
        curio_error: Callable[[], str | None] = lambda: None,
        tasks_done: Callable[[int], int] = lambda vast_id: 0,
        ask_to_stop: Callable[[int], object] = lambda vast_id: None,
    ) -> None:
        self.network = Network()
        self._around = Surroundings(
            clock,
            on_curio,
            on_download,
            cluster_reachable,
            storage_reachable,
            curio_error,
            tasks_done,
            ask_to_stop,
        )
        self._containers: dict[int, Container] = {}
        self.daemons: dict[int, SimulatedCuzk] = {}
        self._made = 0

    def boot(
        self, vast_id: int, host: Host, onstart: str = "", slow_start: float | None = None
    ) -> tuple[Endpoint, ...]:
        """Starts the container; gives its direct endpoint and its proxy. The first `host` stays."""
        container = self._containers.get(vast_id)
        if container is None:
            worker = Worker(vast_id, host, self._around)
            container = Container(worker, str(_DIRECT + self._made), str(_PROXY + self._made))
            self._made += 1
            self.daemons[vast_id] = worker.cuzk
            self._containers[vast_id] = container
            self.network.containers |= {container.direct: container, container.proxy: container}
        container.up, container.worker.slow_start = True, slow_start
        if container.worker.dead_man.stop_after is None and (told := _STOP_AFTER.search(onstart)):
            container.worker.dead_man.stop_after = int(told[1])
        container.worker.start()
        port = self.network.port
        return Endpoint(container.direct, port), Endpoint(container.proxy, port)

    def halt(self, vast_id: int) -> None:
        if container := self._containers.get(vast_id):
            container.up = False
            container.worker.stop()

    def remove(self, vast_id: int) -> None:
        self.halt(vast_id)
        self.network.keys.pop(vast_id, None)
        if container := self._containers.pop(vast_id, None):
            del self.network.containers[container.direct], self.network.containers[container.proxy]

    def authorize(self, vast_id: int, public_key: str) -> None:
        self.network.keys.setdefault(vast_id, set()).add(_without_comment(public_key))
        if container := self._containers.get(vast_id):
            container.worker.faults.discard(Fault.KEYS_DROPPED)

    def revoke(self, vast_id: int, public_key: str) -> None:
        self.network.keys.get(vast_id, set()).discard(_without_comment(public_key))

    def logs(self, vast_id: int) -> str:
        """The container's output, as vast.ai would give it."""
        container = self._containers.get(vast_id)
        if container is None:
            return ""
        missing = Fault.MISSING_SCRIPT in container.worker.faults
        lines = [NOT_FOUND] if missing else entrypoint(container.worker)
        return "\n".join([_NO_SSHD, *lines] if Fault.NO_SSHD in container.worker.faults else lines)

    def cluster_changed(self) -> None:
        """Call it when `cluster_reachable`, `storage_reachable` or `curio_error` changes."""
        for container in self._containers.values():
            container.worker.watch_cluster()

    def phase(self, vast_id: int) -> WorkerPhase | None:
        """The truth, whatever SSH shows. None while its script is not running."""
        container = self._containers.get(vast_id)
        return container.worker.phase if container else None

    def faults(self, vast_id: int) -> frozenset[Fault]:
        """What is wrong with this rental itself."""
        container = self._containers.get(vast_id)
        return frozenset(container.worker.faults if container else ())

    def cuzk(self, vast_id: int) -> SimulatedCuzk:
        """The daemon of a rental that has booted, to watch or to harm. It outlives the rental."""
        return self.daemons[vast_id]

    def serves_gateway(self, vast_id: int) -> bool:
        """Whether it was configured in mode Cuzk."""
        container = self._containers.get(vast_id)
        return bool(container and container.worker.proofs)

    def inject(self, vast_id: int, fault: Fault, line: str = "") -> None:
        """Strikes a booted rental now, or when its startup reaches the step where it would show."""
        worker = self._containers[vast_id].worker
        if fault == Fault.LOG_LINE:
            worker.extra_lines.append(line)
        worker.inject(fault, line)
        if fault in _SILENCING or fault == Fault.DIRECT_PORT_DEAD:
            worker.cuzk.break_tunnel()

    def heal(self, vast_id: int) -> None:
        """Ends its faults. A worker that had given up starts afresh."""
        if container := self._containers.get(vast_id):
            container.worker.heal()
            if container.up and container.worker.phase in (None, WorkerPhase.FAILED):
                container.worker.start()

    def shell(self, public_key: str) -> Shell:
        return _InProcessShell(self.network, public_key)

    def tunnel(self, target: SshTarget, public_key: str) -> Cuzk:
        return Link(_InProcessTunnel(self.network, target, public_key).reach)


@dataclass(frozen=True)
class _InProcessShell:
    network: Network
    public_key: str

    async def run(self, target: SshTarget, command: str, stdin: bytes, limits: Limits) -> Outcome:
        container, _ = self.network.log_in(target, self.public_key)
        host_key = _public_text(container.host_key)
        self.network.on_command(container.worker.vast_id, command, stdin)
        reply = execute(container.worker, command, stdin)
        if reply.status is None:
            await asyncio.sleep(limits.seconds)
        stdout = b""
        for block in reply.blocks():
            stdout += block
            if len(stdout) >= limits.output_bytes:
                return Outcome(host_key=host_key, stdout=stdout[: limits.output_bytes])
        return Outcome(host_key=host_key, stdout=stdout, stderr=reply.stderr, status=reply.status)


@dataclass(slots=True)
class _InProcessTunnel:
    """A connection that stands outlives a change of keys, as a real one does."""

    network: Network
    target: SshTarget
    public_key: str
    _open: tuple[Container, str, int] | None = None

    def reach(self) -> SimulatedCuzk:
        if self._open:
            container, address, connection = self._open
            stands = self.network.answering(address, gateway=True) is container
            if stands and container.worker.cuzk.connection == connection:
                return container.worker.cuzk
        self._open = None
        if self.target.host_key is None:
            raise CuzkError("no host key is pinned")
        try:
            container, address = self.network.log_in(self.target, self.public_key, gateway=True)
        except SshError as error:
            raise CuzkError(str(error)) from None
        self._open = container, address, container.worker.cuzk.connection
        return container.worker.cuzk


def _without_comment(public_key: str) -> str:
    return " ".join(public_key.split()[:2])


@lru_cache(maxsize=4096)
def _host_key(vast_id: int, changed: bool) -> Ed25519PrivateKey:
    seed = hashlib.sha256(f"{vast_id} {changed}".encode()).digest()
    return Ed25519PrivateKey.from_private_bytes(seed)


def _public_text(key: Ed25519PrivateKey) -> str:
    return key.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH).decode()
