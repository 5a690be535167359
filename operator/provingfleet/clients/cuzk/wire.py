"""cuzk's messages, read without copying the tens of megabytes that a request holds."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass

from google.protobuf.message import DecodeError

from provingfleet.api.fleet_spec import Proof
from provingfleet.clients.cuzk import proving_pb2 as pb
from provingfleet.clients.cuzk.protocol import ProofResult

SERVICE = "cuzk.v1.ProvingEngine"
MAX_REQUEST_BYTES = 128 * 2**20
"""The most that a daemon accepts."""
PROOF_OF_KIND: dict[int, Proof] = {
    pb.POREP_SEAL_COMMIT: Proof.POREP,
    pb.SNAP_DEALS_UPDATE: Proof.SNAP,
}

_FIELDS = pb.SubmitProofRequest
_INPUTS = (_FIELDS.VANILLA_PROOF_FIELD_NUMBER, _FIELDS.VANILLA_PROOFS_FIELD_NUMBER)
_NOT_PROVED = (_FIELDS.REQUEST_ID_FIELD_NUMBER, _FIELDS.PRIORITY_FIELD_NUMBER)
_MAX_FIELDS, _MAX_HEAD_BYTES = 256, 4096
_VARINT, _SIZED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}


@dataclass(frozen=True, slots=True)
class Submission:
    """A serialized `SubmitProofRequest`. Reading one raises `DecodeError`."""

    data: memoryview
    head: pb.SubmitProofRequest
    """Every field but the vanilla proofs."""
    input_bytes: int
    """The size of the vanilla proofs."""

    @classmethod
    def of(cls, data: bytes | memoryview) -> "Submission":
        view, head, input_bytes = memoryview(data), bytearray(), 0
        for number, whole, value in _fields(view):
            if number in _INPUTS:
                input_bytes += len(value)
            elif len(head) + len(whole) > _MAX_HEAD_BYTES:
                raise DecodeError(f"it has over {_MAX_HEAD_BYTES} bytes beside its vanilla proofs")
            else:
                head += whole
        return cls(view, pb.SubmitProofRequest.FromString(bytes(head)), input_bytes)

    @classmethod
    def inside(cls, prove_request: bytes) -> "Submission":
        wanted = pb.ProveRequest.SUBMIT_FIELD_NUMBER
        found = [value for n, _, value in _fields(memoryview(prove_request)) if n == wanted]
        if len(found) != 1:
            raise DecodeError("it must have the field submit, once")
        return cls.of(found[0])

    def digest(self) -> str:
        """Equal for requests that ask for the same proof, whatever their ids."""
        hashed = hashlib.sha256()
        for number, whole, _ in _fields(self.data):
            if number not in _NOT_PROVED:
                hashed.update(whole)
        return hashed.hexdigest()


def answer_of(job_id: str, result: ProofResult) -> pb.AwaitProofResponse:
    kind = pb.AwaitProofResponse
    if result.proof is None:
        return kind(job_id=job_id, status=kind.FAILED, error_message=result.error)
    return kind(job_id=job_id, status=kind.COMPLETED, proof=result.proof)


def _fields(data: memoryview) -> Iterator[tuple[int, memoryview, memoryview]]:
    """The number, the whole encoding and the value of each field of a message."""
    end = 0
    for _ in range(_MAX_FIELDS):
        if (start := end) == len(data):
            return
        tag, value = _varint(data, start)
        number, kind = divmod(tag, 8)
        if kind == _VARINT:
            end = _varint(data, value)[1]
        elif kind == _SIZED:
            size, value = _varint(data, value)
            end = value + size
        elif kind in _FIXED_BYTES:
            end = value + _FIXED_BYTES[kind]
        else:
            raise DecodeError(f"field {number} has the unknown wire type {kind}")
        if end > len(data):
            raise DecodeError(f"field {number} is cut short")
        yield number, data[start:end], data[value:end]
    raise DecodeError(f"it has {_MAX_FIELDS} fields or more")


def _varint(data: memoryview, start: int) -> tuple[int, int]:
    """The number at `start`, and where it ends."""
    number = 0
    for index, byte in enumerate(data[start : start + 10]):
        number |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return number, start + index + 1
    raise DecodeError("a number is cut short")
