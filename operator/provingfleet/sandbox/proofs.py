"""Stand-ins for what is proved and for its proof, which the simulated Curio and cuzk share."""

import hashlib
from functools import lru_cache

from provingfleet.api.fleet_spec import Proof
from provingfleet.api.gateway import PROOF_BYTES

UNREADABLE = b"unreadable: "
"""An input that begins so fails at once everywhere, with the rest of the line as the error."""
UNPROVABLE = b"unprovable: "
"""The same, but only once the whole proof has been made and checked."""

_COORDINATE_BYTES = 48
_FLAGGED, _PLAIN = (bytes(each & 0x0F | flags for each in range(256)) for flags in (0x80, 0))


@lru_cache(maxsize=1024)
def proof_of(kind: Proof, digest: str) -> bytes:
    """The one proof that verifies. It has the layout of compressed BLS12-381 points."""
    proof = bytearray(hashlib.shake_128(digest.encode()).digest(PROOF_BYTES[kind]))
    proof[::_COORDINATE_BYTES] = proof[::_COORDINATE_BYTES].translate(_FLAGGED)
    # Each partition is A, B and C. The second half of B carries no flags.
    halves = slice(2 * _COORDINATE_BYTES, None, 4 * _COORDINATE_BYTES)
    proof[halves] = proof[halves].translate(_PLAIN)
    return bytes(proof)
