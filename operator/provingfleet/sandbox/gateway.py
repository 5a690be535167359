"""The production dispatcher as the gateway's Deployment, with no socket: for virtual time."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from provingfleet.api.fleet_spec import Proof
from provingfleet.api.gateway import Backend, GatewayReport, OwnBackend, Roster, tasks_of
from provingfleet.clients.cuzk.protocol import Cuzk, ProofRequest, ProofResult
from provingfleet.clients.gateway import GatewayError
from provingfleet.gateway.dispatcher import Dispatcher, DispatchLimits, RefusedError
from provingfleet.sandbox.curio import NODE, Layer, RpcError
from provingfleet.sandbox.workers import SimulatedCuzk
from provingfleet.sandbox.workers.link import Link
from provingfleet.sandbox.world import World

log = logging.getLogger(__name__)

PUBLIC_KEY = "ssh-ed25519 AAAAgateway"


@dataclass(slots=True, eq=False)
class Call:
    """One `Prove` of Curio's. Times are the event loop's."""

    request: ProofRequest
    began: float
    deadline_seconds: float | None
    outcome: ProofResult | RpcError | None = None
    """None while it is under way, or if Curio hung up."""


class Process:
    """One life of one gateway process."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        self.dispatcher = dispatcher
        self.calls: dict[Call, asyncio.Task[ProofResult]] = {}
        self.draining: asyncio.Task[None] | None = None
        self.task = asyncio.create_task(dispatcher.run())

    def kill(self) -> None:
        for task in (*self.calls.values(), self.task):
            task.cancel()


class SimulatedGateway:
    """A `Gateway` for the operator, and `Cuzk.Address` for Curio.

    Its first process starts when someone first needs it, so that mode Curio pays nothing for it.
    """

    def __init__(self, world: World, limits: DispatchLimits | None = None) -> None:
        self.limits = limits or DispatchLimits()
        self.roster = Roster()
        self.layer: Layer | None = Layer()
        """Of a Curio node that claims the kinds which are served. With None, no node is added."""
        self.own: list[OwnBackend] = []
        self.daemons: dict[str, SimulatedCuzk] = {}
        """Those of `own`, by name."""
        self.unreadable = False
        """The operator cannot reach it, and Curio can."""
        self.processes: list[Process] = []
        """Oldest first. All but the last are draining."""
        self.on_call: Callable[[Call], None] = lambda call: None
        """Hears of each call as it ends."""
        self.on_own: Callable[[], None] = lambda: None
        """Hears that `own` has changed."""
        self.errors: list[BaseException] = []
        """What the dispatcher raised and should not have."""
        self._world = world
        self._started = False

    @property
    def used(self) -> bool:
        return self._started

    def add_backend(
        self,
        name: str,
        proofs_per_hour: float,
        proofs: Sequence[Proof] = (Proof.POREP,),
        *,
        stated: bool = True,
    ) -> SimulatedCuzk:
        """Start a daemon of the user's. Unless `stated`, the chart does not give its rate."""
        rate = proofs_per_hour if stated else None
        self.own.append(
            OwnBackend(name=name, address=f"{name}:9820", proofs=list(proofs), proofs_per_hour=rate)
        )
        daemon = self.daemons[name] = SimulatedCuzk(proofs_per_hour)
        daemon.start(proofs)
        self.on_own()
        return daemon

    def set_roster(self, roster: Roster) -> None:
        served, self.roster = self.roster.served, roster
        for each in self._running():
            each.dispatcher.set_roster(roster)
        if self.layer and roster.served != served:
            curio = self._world.curio
            tasks = tasks_of(sorted(roster.served)) if roster.served else ()
            if NODE in curio.scheduler.machines:
                curio.set_tasks(NODE, tasks)
            else:
                curio.add_node(self.prove, tasks, self.layer)

    def start(self) -> None:
        self._started = True
        process = Process(Dispatcher(self._world.clock, self._connect, self.limits))
        process.dispatcher.set_roster(self.roster)
        process.task.add_done_callback(self._ended)
        self.processes.append(process)

    def crash(self) -> None:
        """Every call under way fails, and so does each one until `start`."""
        self._started = True
        while self.processes:
            self.processes.pop().kill()

    def upgrade(self) -> None:
        """Start a new process. The old one takes no more calls, and exits when its own are done."""
        for each in self._running():
            each.draining = each.draining or asyncio.create_task(self._drain(each))
        self.start()

    async def prove(self, request: ProofRequest, deadline_seconds: float | None) -> ProofResult:
        call = Call(request, asyncio.get_running_loop().time(), deadline_seconds)
        try:
            call.outcome = await self._prove(call)
        except RpcError as error:
            call.outcome = error
            raise
        finally:
            self.on_call(call)
        return call.outcome

    async def reports(self) -> Sequence[GatewayReport]:
        if self.unreadable or not self._running():
            raise GatewayError("The gateway does not answer. Check that its pod is running.")
        return [each.dispatcher.report() for each in self.processes]

    async def aclose(self) -> None:
        """It outlives the operator."""

    def _running(self) -> list[Process]:
        if not self._started:
            self.start()
        return self.processes

    async def _prove(self, call: Call) -> ProofResult:
        if not self._running():
            raise RpcError("Unavailable", "connection error: connection refused")
        process = self.processes[-1]
        proving = process.dispatcher.prove(call.request, call.deadline_seconds)
        task = process.calls[call] = asyncio.create_task(proving)
        try:
            return await task
        except RefusedError as error:
            code = "ResourceExhausted" if error.full else "FailedPrecondition"
            raise RpcError(code, str(error)) from None
        except TimeoutError:
            raise RpcError("DeadlineExceeded", "context deadline exceeded") from None
        except asyncio.CancelledError:
            if (caller := asyncio.current_task()) and caller.cancelling():
                raise
            raise RpcError("Unavailable", "error reading from server: EOF") from None
        except Exception as error:
            self._note(error)
            raise RpcError("Unknown", repr(error)) from error
        finally:
            del process.calls[call]

    async def _drain(self, process: Process) -> None:
        await process.dispatcher.drain()
        # A server lets the answers that it has go out.
        await asyncio.sleep(1)
        if process in self.processes:
            self.processes.remove(process)
            process.kill()

    def _ended(self, task: asyncio.Task[None]) -> None:
        if not task.cancelled() and (error := task.exception()):
            self._note(error)

    def _note(self, error: BaseException) -> None:
        log.error("the dispatcher raised", exc_info=error)
        self.errors.append(error)

    def _connect(self, backend: Backend) -> Cuzk:
        if backend.ssh:
            return self._world.workers.tunnel(backend.ssh, PUBLIC_KEY)
        return Link(lambda: self.daemons[backend.name])
