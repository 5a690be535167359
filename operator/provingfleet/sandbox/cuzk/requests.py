"""Requests as Curio fills them in, and a caller that sends them as Curio does."""

import hashlib
from dataclasses import dataclass

import grpc

from provingfleet.api.fleet_spec import Proof
from provingfleet.api.gateway import SECTOR_BYTES
from provingfleet.clients.cuzk import proving_pb2 as pb
from provingfleet.clients.cuzk.protocol import ProofRequest
from provingfleet.clients.cuzk.wire import PROOF_OF_KIND, SERVICE, Submission

_SEAL_32GIB_V1_1, _UPDATE_32GIB_V1 = 8, 3
_SNAP_PARTITIONS = 16


@dataclass(frozen=True, slots=True)
class MemoryBody:
    data: bytes | memoryview

    async def read(self) -> bytes:
        return bytes(self.data)


def curio_request(
    sector: int, proof: Proof = Proof.POREP, *, miner: int = 1000, size: int = 1024
) -> pb.SubmitProofRequest:
    """A request for one of the user's own sectors, with about `size` bytes of made-up input."""
    seed = hashlib.sha256(f"{miner}-{sector}".encode()).digest()
    request = pb.SubmitProofRequest(
        request_id=f"{proof.lower()}-{miner}-{sector}",
        sector_size=SECTOR_BYTES,
        priority=pb.NORMAL,
        sector_number=sector,
        miner_id=miner,
    )
    if proof == Proof.POREP:
        request.proof_kind, request.registered_proof = pb.POREP_SEAL_COMMIT, _SEAL_32GIB_V1_1
        request.vanilla_proof = seed * (size // len(seed))
    else:
        request.proof_kind, request.registered_proof = pb.SNAP_DEALS_UPDATE, _UPDATE_32GIB_V1
        partition = seed * (size // len(seed) // _SNAP_PARTITIONS)
        request.vanilla_proofs.extend([partition] * _SNAP_PARTITIONS)
        request.comm_r_old = request.comm_r_new = request.comm_d_new = seed
    return request


def proof_request(request: pb.SubmitProofRequest | Submission) -> ProofRequest:
    """The request as a `Cuzk` is given it."""
    if not isinstance(request, Submission):
        return _unparsed(request)
    return ProofRequest(
        id=request.head.request_id,
        proof=PROOF_OF_KIND[request.head.proof_kind],
        digest=request.digest(),
        body=MemoryBody(request.data),
    )


def _unparsed(request: pb.SubmitProofRequest) -> ProofRequest:
    """The same as reading its bytes back, which takes several times as long."""
    proved = pb.SubmitProofRequest()
    proved.CopyFrom(request)
    proved.ClearField("request_id")
    proved.ClearField("priority")
    return ProofRequest(
        id=request.request_id,
        proof=PROOF_OF_KIND[request.proof_kind],
        digest=hashlib.sha256(proved.SerializeToString()).hexdigest(),
        body=MemoryBody(request.SerializeToString()),
    )


def open_channel(address: str) -> grpc.aio.Channel:
    """One connection of its own, as each Curio process has."""
    options = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]
    return grpc.aio.insecure_channel(address, options)


async def prove(
    channel: grpc.aio.Channel, request: pb.SubmitProofRequest, seconds: float | None = None
) -> pb.AwaitProofResponse:
    """Raises `grpc.aio.AioRpcError`. `seconds` is the deadline, Curio's `ProveTimeout`."""
    call = channel.unary_unary(
        f"/{SERVICE}/Prove", pb.ProveRequest.SerializeToString, pb.ProveResponse.FromString
    )
    response: pb.ProveResponse = await call(pb.ProveRequest(submit=request), timeout=seconds)
    return response.result
