"""What the dispatcher tells of its work as it goes, for metrics."""

from enum import StrEnum

from provingfleet.api.fleet_spec import Proof


class Outcome(StrEnum):
    PROVED = "proved"
    FAILED = "failed"
    TIMED_OUT = "timed_out"
    CANCELLED = "cancelled"
    REFUSED = "refused"


class Move(StrEnum):
    """Why a call needs another job."""

    FAILED = "failed"
    INVALID = "invalid"
    """The answer cannot be a proof."""
    LOST = "lost"
    """The daemon does not know the job."""
    SLOW = "slow"
    UNREACHABLE = "unreachable"
    REMOVED = "removed"
    """The backend left the roster."""
    DISTRUSTED = "distrusted"
    """The backend's earlier proofs keep returning."""


class Observer:
    """Does nothing. A subclass overrides what it counts."""

    def ended(self, proof: Proof, outcome: Outcome) -> None:
        """A call has ended, or was refused."""

    def waited(self, proof: Proof, seconds: float) -> None:
        """A call has got its first job, after being held this long."""

    def attempted(self, proof: Proof) -> None:
        """A job is being sent to a backend."""

    def proved(self, proof: Proof, seconds: float) -> None:
        """A job has given a well-formed proof, this long after it was sent."""

    def moved(self, proof: Proof, reason: Move) -> None:
        """A call is held again."""

    def returned(self, proof: Proof) -> None:
        """A request has come again after it was answered with a proof."""
