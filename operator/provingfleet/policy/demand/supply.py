"""Capacity outside a fleet that takes work from the same queue."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from provingfleet.api.curio import CurioSnapshot, Prover

_FAILED_TASKS = 3
"""A prover that has failed this many distinct tasks in a row is not taken to do any work."""


class Supply(NamedTuple):
    tasks: Collection[str]
    """The task types that it runs."""
    proofs_per_hour: float
    ready: bool = True
    """Whether it works already, and is not only on its way."""


def serving(supplies: Iterable[Supply], tasks: Collection[str]) -> float:
    """The proofs per hour that can go to any of these task types."""
    return sum(each.proofs_per_hour for each in supplies if any(t in each.tasks for t in tasks))


def takes_work(prover: Prover) -> bool:
    """Whether Curio shows it able to claim a task and finish it."""
    failing = prover.recent_failures and (prover.failed_tasks or 0) >= _FAILED_TASKS
    return prover.live and not (prover.cordoned or prover.suspended or failing)


def of_foreign_provers(snapshot: CurioSnapshot, fleets_addresses: Collection[str]) -> list[Supply]:
    """The provers of no fleet count with the rate that Curio's history shows for them."""
    return [
        Supply(each.tasks, each.busy_proofs_per_hour)
        for each in snapshot.provers
        if each.busy_proofs_per_hour and each.address not in fleets_addresses and takes_work(each)
    ]
