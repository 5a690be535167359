"""What can be told of a proof without verifying it."""

from hashlib import blake2b

from provingfleet.api.fleet_spec import Proof
from provingfleet.api.gateway import PROOF_BYTES

# A partition's Groth16 proof is three compressed BLS12-381 points, of 48, 96 and 48 bytes. The top
# bit of each says that it is compressed, and the next that it is the point at infinity.
_PARTITION_BYTES = 192
_POINT_OFFSETS = (0, 48, 144)
_FLAGS, _COMPRESSED = 0xC0, 0x80
_REMEMBERED = 20_000


def malformed(kind: Proof, proof: bytes) -> str | None:
    """Why these bytes cannot be a proof of that kind."""
    if len(proof) != PROOF_BYTES[kind]:
        return f"its proof has {len(proof)} bytes, and a {kind} proof has {PROOF_BYTES[kind]}"
    for offset in _POINT_OFFSETS:
        if any(first & _FLAGS != _COMPRESSED for first in proof[offset::_PARTITION_BYTES]):
            return "its proof is not made of compressed curve points"
    return None


class SeenProofs:
    """The latest proofs, each with a hash of what it was given for."""

    def __init__(self) -> None:
        self._work: dict[bytes, int] = {}

    def replayed(self, proof: bytes, digest: str) -> bool:
        """Note a proof, and say whether it was given for other work before."""
        first = self._work.setdefault(blake2b(proof, digest_size=16).digest(), hash(digest))
        if len(self._work) > _REMEMBERED:
            del self._work[next(iter(self._work))]
        return first != hash(digest)
