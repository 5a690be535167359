"""What a contestant paid and delivered."""

import math
from collections.abc import Iterable, Sequence, Sized
from dataclasses import astuple, dataclass
from typing import NamedTuple

from provingfleet.api.simulation import GpuUse
from provingfleet.sandbox.curio import SimulatedCurio

# Benchmarks err, so a fleet that believes itself at the target can be a little under it.
_NEAR_ENOUGH = 0.98


@dataclass(slots=True)
class Cost:
    """Dollars. Each is in exactly one part."""

    productive: float = 0
    """GPU rent while a proof was being made."""
    startup: float = 0
    """GPU rent before a worker could prove, after a launch or a resume."""
    idle: float = 0
    """GPU rent of a worker that had nothing to do."""
    failed: float = 0
    """All that was paid for rentals that ended without one proof."""
    disk: float = 0
    traffic: float = 0
    """Parameters, and each proof's input."""

    @property
    def total(self) -> float:
        return float(sum(astuple(self)))


class Sample(NamedTuple):
    """The end of one step. All but the first are totals so far, or proofs an hour."""

    hours: float
    capacity: float
    """What the running workers really give."""
    desired: float
    due: int
    """Proofs that have fallen due."""
    dollars: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Outcome:
    cost: Cost
    proofs: int
    launches: int
    waits: list[float]
    """Seconds from when each proof was due until a worker took it, or the run ended."""
    samples: list[Sample]
    stalled: str | None = None
    """What the fleet's `Stalled` condition said at the end."""
    rentals: Sequence[GpuUse] = ()
    """One for each rental."""

    @property
    def dollars_per_proof(self) -> float | None:
        return self.cost.total / self.proofs if self.proofs else None

    @property
    def time_at_target(self) -> float:
        """The share of the run in which the true capacity was at the desired, or within 2%."""
        met = sum(each.capacity >= each.desired * _NEAR_ENOUGH for each in self.samples)
        return met / len(self.samples)

    def wait_minutes(self, quantile: float) -> float | None:
        if not self.waits:
            return None
        return sorted(self.waits)[math.ceil(quantile * len(self.waits)) - 1] / 60


def by_gpu(uses: Iterable[GpuUse]) -> list[GpuUse]:
    """Added up by the GPU's name, the most proofs first."""
    groups: dict[str, list[GpuUse]] = {}
    for each in uses:
        groups.setdefault(each.name, []).append(each)
    totals = (
        GpuUse(
            name=name,
            rentals=sum(each.rentals for each in group),
            proofs=sum(each.proofs for each in group),
            dollars=round(sum(each.dollars for each in group), 2),
        )
        for name, group in groups.items()
    )
    return sorted(totals, key=lambda each: (-each.proofs, each.name))


def proofs_due(curio: SimulatedCurio) -> int:
    """So far: those that are done, in hand or waiting."""
    books, scheduler = curio.books, curio.scheduler
    queues: tuple[Sized, ...] = (*scheduler.queued.values(), *scheduler.unposted.values())
    in_hand = sum(len(each.owned) for each in scheduler.registered)
    return len(books.waits) + in_hand + len(scheduler.delayed) + sum(map(len, queues))
