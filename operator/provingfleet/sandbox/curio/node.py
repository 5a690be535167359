"""A Curio node with `Cuzk.Address`: it claims tasks, and has each proved by a call."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

import grpc

from provingfleet.api.curio import MARKET, POREP, SNAP
from provingfleet.api.fleet_spec import Proof
from provingfleet.clients.cuzk import proving_pb2 as pb
from provingfleet.clients.cuzk.protocol import Body, ProofRequest, ProofResult
from provingfleet.sandbox.curio.scheduler import Scheduler
from provingfleet.sandbox.curio.state import MINER, Machine, Task
from provingfleet.sandbox.cuzk.requests import curio_request, proof_request, prove
from provingfleet.sandbox.proofs import UNPROVABLE, UNREADABLE, proof_of

Prove = Callable[[ProofRequest, float | None], Awaitable[ProofResult]]
"""One `Prove` call, with its deadline in seconds. It raises `RpcError`."""

_SEAL_PROOF = 8
_INPUT_BYTES = 512
_CONTEXT = {
    POREP: "failed to compute seal proof: cuzk porep prove failed",
    SNAP: "proving update: cuzk snap prove failed",
    MARKET: "failed to compute proof: cuzk porep prove failed",
}


class RpcError(Exception):
    """A call that ended with a gRPC status, such as `Unavailable`. It reads as in Go."""

    def __init__(self, code: str, text: str) -> None:
        super().__init__(f"rpc error: code = {code} desc = {text}")
        self.code = code


@dataclass(frozen=True, slots=True)
class Layer:
    """The settings under `Cuzk`. 0 means no limit, in both."""

    max_pending: int = 100
    prove_timeout: float = 4 * 3600


@dataclass(frozen=True, slots=True)
class Input:
    """The body of a node's request."""

    body: Body
    flawed: bool
    """No machine can prove it."""
    on_read: Callable[[], None]

    async def read(self) -> bytes:
        self.on_read()
        return await self.body.read()


class Node:
    def __init__(
        self,
        scheduler: Scheduler,
        machine: Machine,
        advance: Callable[[], float],
        prove: Prove,
        layer: Layer,
    ) -> None:
        self._scheduler, self._machine, self._advance = scheduler, machine, advance
        self._prove, self._layer = prove, layer
        self._calls: dict[Task, asyncio.Task[None]] = {}

    def begin(self, task: Task) -> None:
        task.sent = None
        self._calls[task] = asyncio.create_task(self._attempt(task))

    def abandon(self) -> None:
        while self._calls:
            self._calls.popitem()[1].cancel()

    async def _attempt(self, task: Task) -> None:
        machine = self._machine
        error = await self._failure(task)
        self._advance()
        if self._calls.get(task) is asyncio.current_task():
            del self._calls[task]
            self._scheduler.answered(machine, task, error and f"error: {error}")

    async def _failure(self, task: Task) -> str | None:
        def sent() -> None:
            task.sent = self._advance()

        request = _request(task, flaw := self._flaw(task))
        request = replace(request, body=Input(request.body, bool(flaw), sent))
        try:
            result = await self._prove(request, self._layer.prove_timeout or None)
        except RpcError as error:
            return f"{_CONTEXT[task.name]}: cuzk Prove RPC: {error}"
        if result.proof is None:
            return f"{_CONTEXT[task.name]}: cuzk proof failed: {result.error}"
        if result.proof == proof_of(request.proof, request.digest):
            return None
        self._scheduler.books.wrong_proofs[task.name] += 1
        return _rejection(task, len(result.proof))

    def _flaw(self, task: Task) -> bytes:
        shared, own = self._scheduler.shared_error, self._scheduler.bad_sectors.get(task.sector)
        mark, error = (UNPROVABLE, own) if shared is None else (UNREADABLE, shared)
        return b"" if error is None else mark + error.removeprefix("error: ").encode() + b"\n"


def over_grpc(channel: grpc.aio.Channel) -> Prove:
    """`Cuzk.Address` as a real address."""

    async def call(request: ProofRequest, seconds: float | None) -> ProofResult:
        message = pb.SubmitProofRequest.FromString(await request.body.read())
        try:
            answer = await prove(channel, message, seconds)
        except grpc.aio.AioRpcError as error:
            code = error.code().name.title().replace("_", "")
            raise RpcError(code, error.details() or "") from None
        proved = answer.status == answer.COMPLETED
        return ProofResult(answer.proof) if proved else ProofResult(error=answer.error_message)

    return call


def _request(task: Task, flaw: bytes) -> ProofRequest:
    kind = Proof.SNAP if task.name == SNAP else Proof.POREP
    message = curio_request(task.sector, kind, miner=MINER, size=_INPUT_BYTES)
    if task.name == MARKET:
        message.request_id = f"ps-{message.request_id}-{task.id}"
    if kind == Proof.SNAP:
        message.vanilla_proofs[0] = flaw + message.vanilla_proofs[0]
    else:
        message.vanilla_proof = flaw + message.vanilla_proof
    return proof_request(message)


def _rejection(task: Task, length: int) -> str | None:
    """Curio's words for a wrong proof. It does not verify a Snap of its own sectors."""
    if task.name == POREP:
        facts = f"proofLen={length}, sealProof={_SEAL_PROOF}, miner={MINER}, sector={task.sector}"
        return f"failed to compute seal proof: cuzk porep proof failed to validate ({facts})"
    return "failed to compute proof: porep failed to validate" if task.name == MARKET else None
