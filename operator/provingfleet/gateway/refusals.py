"""Which requests the gateway takes, and what it tells Curio of the others."""

from enum import StrEnum

from provingfleet.api.fleet_spec import Proof
from provingfleet.api.gateway import SECTOR_BYTES
from provingfleet.clients.cuzk import proving_pb2 as pb
from provingfleet.clients.cuzk.wire import PROOF_OF_KIND, Submission

MAX_ID_LENGTH = 200
# Filecoin's numbers for the 32 GiB proofs: V1, V1_1 and synthetic PoRep, and the one update proof.
# Non-interactive PoRep has other partitions, and cuzk does not make it.
_REGISTERED = {Proof.POREP: (3, 8, 13), Proof.SNAP: (3,)}
_POST = (pb.WINDOW_POST_PARTITION, pb.WINNING_POST)


class Reason(StrEnum):
    MALFORMED = "malformed"
    POST = "post"
    SECTOR_SIZE = "sector_size"
    UNSERVED = "unserved"
    TOO_MANY_CALLS = "too_many_calls"
    SPOOL_FULL = "spool_full"
    SLOW_UPLOAD = "slow_upload"


class RefusalError(Exception):
    """The text says why, and what to change."""

    def __init__(self, reason: Reason, words: str) -> None:
        super().__init__(words)
        self.reason = reason


def proof_of(submission: Submission) -> Proof:
    """The kind that the request asks for. Raises `RefusalError`."""
    head = submission.head
    if head.proof_kind in _POST:
        raise RefusalError(
            Reason.POST,
            "the gateway makes no PoSt, since a late one costs a penalty: remove Cuzk.Address"
            " from each Curio node that runs WindowPoSt or WinningPoSt",
        )
    if not (proof := PROOF_OF_KIND.get(head.proof_kind)):
        raise RefusalError(
            Reason.MALFORMED, "submit.proof_kind must be POREP_SEAL_COMMIT or SNAP_DEALS_UPDATE"
        )
    # Curio gives no size with a Snap proof for the market, and cuzk reads a PoRep's proof type
    # from its input. So either field may be absent, but not both.
    sized = head.sector_size == SECTOR_BYTES
    typed = head.registered_proof in _REGISTERED[proof]
    untyped_porep = proof == Proof.POREP and not head.registered_proof
    if not ((typed and (sized or not head.sector_size)) or (sized and untyped_porep)):
        raise RefusalError(
            Reason.SECTOR_SIZE,
            f"only 32 GiB sectors are proved: submit.sector_size must be {SECTOR_BYTES} and"
            f" submit.registered_proof {' or '.join(map(str, _REGISTERED[proof]))},"
            f" not {head.sector_size} and {head.registered_proof}",
        )
    if not submission.input_bytes:
        field = "vanilla_proof" if proof == Proof.POREP else "vanilla_proofs"
        raise RefusalError(Reason.MALFORMED, f"submit.{field} is empty")
    if len(head.request_id) > MAX_ID_LENGTH or not head.request_id.isprintable():
        raise RefusalError(
            Reason.MALFORMED,
            f"submit.request_id must be at most {MAX_ID_LENGTH} printable characters",
        )
    return proof
