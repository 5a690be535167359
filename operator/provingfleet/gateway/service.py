"""What the gateway answers to each of cuzk's calls."""

import asyncio
import logging
import time
import uuid
from collections import Counter
from typing import Any, NoReturn
from weakref import WeakValueDictionary

import grpc
from google.protobuf.message import DecodeError
from prometheus_client import generate_latest

from provingfleet.clients.cuzk import proving_pb2 as pb
from provingfleet.clients.cuzk.client import FileBody
from provingfleet.clients.cuzk.protocol import ProofRequest
from provingfleet.clients.cuzk.wire import MAX_REQUEST_BYTES, SERVICE, Submission, answer_of
from provingfleet.gateway import heap
from provingfleet.gateway.dispatcher import Dispatcher, RefusedError
from provingfleet.gateway.metrics import Metrics
from provingfleet.gateway.refusals import Reason, RefusalError, proof_of
from provingfleet.gateway.spool import Spool

log = logging.getLogger(__name__)

Context = grpc.aio.ServicerContext[Any, Any]

READ_AT_ONCE, READ_SECONDS = 2, 120.0
_CODES = {
    Reason.MALFORMED: grpc.StatusCode.INVALID_ARGUMENT,
    Reason.SECTOR_SIZE: grpc.StatusCode.INVALID_ARGUMENT,
    Reason.POST: grpc.StatusCode.FAILED_PRECONDITION,
    Reason.UNSERVED: grpc.StatusCode.FAILED_PRECONDITION,
    Reason.TOO_MANY_CALLS: grpc.StatusCode.RESOURCE_EXHAUSTED,
    Reason.SPOOL_FULL: grpc.StatusCode.RESOURCE_EXHAUSTED,
    Reason.SLOW_UPLOAD: grpc.StatusCode.DEADLINE_EXCEEDED,
}
_NOT_SERVED = ("SubmitProof", "AwaitProof", "CancelProof", "PreloadSRS", "EvictSRS")


class Service:
    def __init__(
        self, dispatcher: Dispatcher, spool: Spool, metrics: Metrics, max_calls: int
    ) -> None:
        self.calls = 0
        """Calls to `Prove` that have not ended, with those whose request is yet to be read."""
        self._dispatcher, self._spool, self._metrics = dispatcher, spool, metrics
        self._max_calls = max_calls
        self._readers = asyncio.Semaphore(READ_AT_ONCE)
        self._turns = WeakValueDictionary[str, asyncio.Lock]()
        self._answers = Counter[int]()
        metrics.follow(dispatcher.report)
        metrics.gauge("open_calls", "Calls that have not ended.", lambda: self.calls)
        metrics.gauge("max_calls", "The limit on open calls.", lambda: max_calls)
        metrics.gauge("spool_bytes", "The size of their requests.", lambda: spool.used_bytes)
        metrics.gauge("spool_limit_bytes", "The limit on that size.", lambda: spool.limit_bytes)

    def handler(self) -> grpc.GenericRpcHandler:
        # On the wire, a stream of one request is a unary call. But grpcio reads a unary call's
        # request as it arrives, and 200 of them would take 10 GB. A stream's waits at its sender.
        methods = {
            "Prove": self._prove,
            "GetStatus": self._status,
            "GetMetrics": self._metrics_text,
            **dict.fromkeys(_NOT_SERVED, _not_served),
        }
        handlers: dict[str, grpc.RpcMethodHandler[Any, Any]] = {
            name: grpc.stream_unary_rpc_method_handler(method) for name, method in methods.items()
        }
        return grpc.method_handlers_generic_handler(SERVICE, handlers)

    async def _prove(self, _: object, context: Context) -> bytes:
        self.calls += 1
        peer = context.peer()
        try:
            answer = await self._see_through(context)
        except RefusalError as error:
            reason, words = error.reason, str(error)
        except RefusedError as error:
            reason, words = Reason.TOO_MANY_CALLS if error.full else Reason.UNSERVED, str(error)
        except TimeoutError as error:
            reason, words = None, str(error)
        else:
            self._answers[answer.status] += 1
            return pb.ProveResponse(result=answer).SerializeToString()
        finally:
            self.calls -= 1
        if reason:
            self._metrics.refused(reason)
            log.warning("A call from %s is refused: %s", peer, words)
        # `abort` would keep its exception, and through that the request, until a collection.
        context.set_code(_CODES[reason] if reason else grpc.StatusCode.DEADLINE_EXCEEDED)
        context.set_details(words)
        return b""

    async def _see_through(self, context: Context) -> pb.AwaitProofResponse:
        if self.calls > self._max_calls:
            raise RefusalError(
                Reason.TOO_MANY_CALLS,
                f"the gateway has its limit of {self._max_calls} calls: raise gateway.maxCalls,"
                " or lower Cuzk.MaxPending in Curio",
            )
        began = time.monotonic()
        # A connection gets one reader, so a node that stalls with many calls leaves the other free.
        async with self._turns.setdefault(context.peer(), asyncio.Lock()), self._readers:
            request, body = await self._take(context)
        try:
            result = await self._dispatcher.prove(request, context.time_remaining())
        finally:
            self._spool.remove(body)
        answer = answer_of(request.id, result)
        answer.total_ms = round(1000 * (time.monotonic() - began))
        return answer

    async def _take(self, context: Context) -> tuple[ProofRequest, FileBody]:
        """Move the request from the wire to the spool. It is in memory only during this call."""
        try:
            async with asyncio.timeout(READ_SECONDS):
                data = await context.read()
            if not isinstance(data, bytes):
                # grpcio has ended the call already, and told the caller if it was too large.
                raise DecodeError(f"it was cut off, or is over {MAX_REQUEST_BYTES // 2**20} MiB")
            submission = Submission.inside(data)
        except TimeoutError:
            words = f"the request took over {READ_SECONDS:.0f} s to arrive: check the network"
            raise RefusalError(Reason.SLOW_UPLOAD, words) from None
        except DecodeError as error:
            raise RefusalError(Reason.MALFORMED, f"this is no ProveRequest: {error}") from None
        finally:
            heap.give_back()
        proof = proof_of(submission)
        self._dispatcher.check(proof)
        digest = await asyncio.to_thread(submission.digest)
        body = await self._spool.put(submission.data)
        name = submission.head.request_id or str(uuid.uuid4())
        return ProofRequest(id=name, proof=proof, digest=digest, body=body), body

    async def _status(self, _: object, context: Context) -> bytes:
        """A live backend stands for a GPU, and each of Curio's task types has a queue."""
        report = self._dispatcher.report()
        live = (each.name for each in report.backends if each.live)
        return pb.GetStatusResponse(
            gpus=[pb.GPUStatus(ordinal=index, name=name) for index, name in enumerate(live)],
            queues=[
                pb.QueueStatus(proof_kind=task, pending=work.held, in_progress=work.running)
                for task, work in report.work.items()
            ],
            total_proofs_completed=self._answers[pb.AwaitProofResponse.COMPLETED],
            total_proofs_failed=self._answers[pb.AwaitProofResponse.FAILED],
            uptime_seconds=int(report.uptime_seconds),
        ).SerializeToString()

    async def _metrics_text(self, _: object, context: Context) -> bytes:
        text = generate_latest(self._metrics.registry).decode()
        return pb.GetMetricsResponse(prometheus_text=text).SerializeToString()


async def _not_served(_: object, context: Context) -> NoReturn:
    await context.abort(
        grpc.StatusCode.UNIMPLEMENTED,
        "the gateway serves Prove, GetStatus and GetMetrics: it keeps no job or parameters for a"
        " later call. To cancel a proof, cancel its call to Prove.",
    )
