"""Stand-ins for what is proved and for its proof, which the simulated Curio and cuzk share."""

import hashlib

from provingfleet.api.fleet_spec import Proof
from provingfleet.api.gateway import PROOF_BYTES

UNREADABLE = b"unreadable: "
"""An input that begins so fails at once everywhere, with the rest of the line as the error."""
UNPROVABLE = b"unprovable: "
"""The same, but only once the whole proof has been made and checked."""

_COORDINATE_BYTES = 48


def proof_of(kind: Proof, digest: str) -> bytes:
    """The one proof that verifies. It has the layout of compressed BLS12-381 points."""
    proof = bytearray(hashlib.shake_128(digest.encode()).digest(PROOF_BYTES[kind]))
    for number, at in enumerate(range(0, len(proof), _COORDINATE_BYTES)):
        # Each partition is A, B and C. The second half of B carries no flags.
        proof[at] = proof[at] & 0x0F | (0 if number % 4 == 2 else 0x80)
    return bytes(proof)
