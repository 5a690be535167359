"""The Curio nodes that call a cuzk address, as Curio's database shows them."""

from dataclasses import dataclass
from datetime import timedelta


@dataclass(frozen=True, slots=True, kw_only=True)
class Caller:
    """A node whose layers set `Cuzk.Address`, or such a layer that no node runs."""

    layer: str
    """The last layer that sets the address."""
    address: str
    max_pending: int = 10
    """0 is no limit."""
    prove_timeout: timedelta | None = timedelta(minutes=30)
    """0 is no limit. None if it cannot be read."""
    tasks: frozenset[str] = frozenset()
    """The SNARK and PoSt tasks that the node registered, or that its layers enable."""
    node: str | None = None
    live: bool = False
    room: int | None = None
    """The most calls that the node can make: Curio reserves a core and a GiB for each."""
