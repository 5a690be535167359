"""The count of the proofs that one rental has completed."""

from datetime import date

from provingfleet.api.base import Model, Time


class DayProofs(Model):
    """One UTC day."""

    day: date
    """The day."""
    proofs: int
    """The proofs that were completed on it."""
    busy_hours: float
    """The time that they take at the machine's full rate."""


class ProofCount(Model):
    """Completed proofs, from Curio's history or from the gateway."""

    total: int = 0
    """Since the rental began."""
    days: list[DayProofs] = []
    """The latest days that had any. Earlier ones are in the history."""
    counted_at: Time
    """The count is complete up to here. A count that has not moved is not written again."""
    gateway: dict[str, int] = {}
    """For each running process of the gateway, how much of its own count is included."""
