"""Tells people's notes on a machine from the advisor's.

Only a person's note holds up a launch or lets the advisor avoid a machine unasked. Otherwise a
model could write the note that it then obeys.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable

from provingfleet.api.base import GROUP
from provingfleet.api.machine import VastMachine

_ADVISORS = f"{GROUP}/advisor-notes"


def by_people(machines: Iterable[VastMachine]) -> dict[int, list[str]]:
    found = defaultdict(list)
    for machine in sorted(machines, key=lambda each: each.name):
        for note in _by_people(machine):
            found[machine.spec.machine_id].append(note)
    return dict(found)


def signed(machine: VastMachine, notes: Iterable[str]) -> dict[str, str]:
    """The annotation for a write by the advisor that leaves the machine with these notes."""
    theirs = _by_people(machine)
    return {_ADVISORS: " ".join(digest(each) for each in notes if each not in theirs)}


def digest(said: object) -> str:
    return hashlib.sha256(repr(said).encode()).hexdigest()[:10]


def _by_people(machine: VastMachine) -> list[str]:
    ours = machine.metadata.annotations.get(_ADVISORS, "").split()
    return [each for each in machine.spec.notes if each.strip() and digest(each) not in ours]
