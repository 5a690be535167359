"""One reading of Curio's database. Spans are ages on the database's own clock."""

from dataclasses import dataclass

SNARK_TASKS = ("PoRep", "UpdateProve", "PSProve")


@dataclass(frozen=True, slots=True, kw_only=True)
class Prover:
    """A row of `harmony_machines`, with its recent SNARK history."""

    address: str
    name: str | None
    tasks: tuple[str, ...]
    """The task types that it registered."""
    live: bool
    cordoned: bool
    running: int
    """The SNARK tasks that it owns."""
    recent_successes: int = 0
    recent_failures: int = 0
    """Failed attempts of late; a preempted one is no fault."""
    last_error: str = ""
    busy_proofs_per_hour: float | None = None
    """Its rate while it had work; None until there is enough history to tell."""
