"""One state of a fleet, to show to the advisor."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

from tests.support.still.hosts import Host

FLEET = "mainnet"
BEST_OFFER = 7001
FIRST_MACHINE = 300


def instance_name(index: int) -> str:
    """It gives away neither the instance's place nor its state."""
    return f"{FLEET}-{zlib.crc32(bytes([index])):08x}"[: len(FLEET) + 6]


@dataclass(frozen=True, kw_only=True)
class Case:
    name: str
    hosts: Sequence[Host]
    target: int = 180
    queued: int | None = 20
    """None if Curio cannot be read."""
    max_dollars_per_hour: float = 12
    window_full: bool = False
    offers: int = 8
    note_on_best_offer: str | None = None
