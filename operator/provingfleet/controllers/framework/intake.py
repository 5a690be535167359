"""Decides, as each fleet, Diagnosis or Proposal arrives, whether the operator has room for it.

The triggers show it every change. It queues the work for what fits within `policy.limits`, and
keeps the rest for the refusals controller to answer.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from provingfleet.api.base import CREATED_BY_LABEL, Resource
from provingfleet.api.diagnosis import Diagnosis
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.instance import VastInstance
from provingfleet.api.proposal import Proposal
from provingfleet.controllers.framework.queues import Queues
from provingfleet.controllers.framework.store import Store
from provingfleet.policy import limits
from provingfleet.policy.admission import Refusal
from provingfleet.policy.fleet.blockers import Blocker

OWN_DIAGNOSIS = "planner"
"""The created-by label of a Diagnosis that the operator asks for."""


class _Lines:
    """Names that wait, in the order of their arrival, in one line for each instance or fleet."""

    def __init__(self) -> None:
        self._lines: dict[str, list[str]] = {}
        self._line_of: dict[str, str] = {}

    def __len__(self) -> int:
        return len(self._line_of)

    def __contains__(self, name: str) -> bool:
        return name in self._line_of

    def of(self, line: str) -> list[str]:
        return self._lines.get(line, [])

    def join(self, line: str, name: str) -> None:
        if name not in self:
            self._line_of[name] = line
            self._lines[line] = [*self.of(line), name]

    def leave(self, name: str) -> None:
        if (line := self._line_of.pop(name, None)) is not None:
            self._lines[line] = [each for each in self._lines[line] if each != name]
            if not self._lines[line]:
                del self._lines[line]


@dataclass(kw_only=True)
class Intake:
    store: Store
    queues: Queues

    def __post_init__(self) -> None:
        self.refused: dict[tuple[type[Resource], str], Refusal | Blocker] = {}
        """By kind and name, the objects that have yet to be told why they were refused."""
        self._fleets: set[str] = set()
        self._own_diagnoses = _Lines()
        self._diagnoses = _Lines()
        self._proposals = _Lines()

    def in_turn(self, objects: Iterable[Resource]) -> list[Resource]:
        """The order for a term's start: what was accepted before, then the rest from the oldest."""

        def turn(obj: Resource) -> tuple[bool, str]:
            return not self._is_established(obj), str(obj.metadata.creation_timestamp)

        return sorted(objects, key=turn)

    def serves(self, fleet: ProvingFleet) -> bool:
        """Take the fleet on if there is room for it, and refuse it otherwise."""
        name = fleet.name
        if name in self._fleets or len(self._fleets) < limits.FLEETS or self._is_established(fleet):
            self._fleets.add(name)
            self.store.unserved.discard(name)
            self.refused.pop((ProvingFleet, name), None)
            return True
        self.store.unserved.add(name)
        self._refuse(fleet, limits.TOO_MANY_FLEETS)
        return False

    def fleet_gone(self, name: str) -> ProvingFleet | None:
        """Returns the oldest refused fleet, if there is room for it now."""
        store = self.store
        self._fleets.discard(name)
        store.unserved.discard(name)
        if len(self._fleets) >= limits.FLEETS:
            return None
        waiting = filter(None, (store.get(ProvingFleet, each) for each in sorted(store.unserved)))
        return min(waiting, key=lambda each: str(each.metadata.creation_timestamp), default=None)

    def diagnosis(self, asked: Diagnosis, *, gone: bool) -> None:
        """Only the first in an instance's line is queued, since its look serves the whole line."""
        name, instance = asked.name, asked.spec.instance
        own, others = self._own_diagnoses, self._diagnoses
        before = own.of(instance)[:1], others.of(instance)[:1]
        if gone or asked.status.verdict:
            own.leave(name)
            others.leave(name)
            self.refused.pop((Diagnosis, name), None)
        elif name in own or name in others or (Diagnosis, name) in self.refused:
            return
        elif self._is_own(asked):
            own.join(instance, name)
        elif refusal := limits.diagnosis_refused(len(others.of(instance)), len(others)):
            self._refuse(asked, refusal)
        else:
            others.join(instance, name)
        queues = self.queues.own_diagnoses, self.queues.diagnoses
        for lines, queue, first in zip((own, others), queues, before, strict=True):
            if (line := lines.of(instance)) and line[:1] != first:
                queue.enqueue(line[0])

    def waiting_with(self, asked: Diagnosis) -> list[Diagnosis]:
        """The other Diagnoses that a look for this one also answers, if it begins now."""
        line = self._diagnoses.of(asked.spec.instance)
        names = [each for each in line if each != asked.name] if asked.name in line else []
        return [found for each in names if (found := self.store.get(Diagnosis, each))]

    def awaits_own_diagnosis(self, instance: str) -> bool:
        return bool(self._own_diagnoses.of(instance))

    def proposal(self, proposal: Proposal, *, gone: bool) -> None:
        name, fleet, lines = proposal.name, proposal.spec.fleet, self._proposals
        if gone or not proposal.open:
            lines.leave(name)
            self.refused.pop((Proposal, name), None)
        elif (Proposal, name) in self.refused:
            return
        elif name not in lines:
            refusal = limits.proposal_refused(len(lines.of(fleet)), len(lines))
            if refusal and not self._is_established(proposal):
                self._refuse(proposal, refusal)
                return
            lines.join(fleet, name)
        self.queues.proposals.enqueue(name)

    def _is_established(self, obj: Resource) -> bool:
        """No limit refuses what an operator has worked on, nor a fleet that has rentals."""
        if isinstance(obj, ProvingFleet):
            worked_on = obj.status.desired_proofs_per_hour is not None or obj.status.sequence > 0
            members = self.store.of(VastInstance, obj.name)
            return worked_on or obj.deleting or any(each.vast_id for each in members)
        return isinstance(obj, Proposal) and obj.status.outcome is not None

    def _is_own(self, asked: Diagnosis) -> bool:
        """Anyone can copy the label, so it counts for one Diagnosis of an instance that exists."""
        instance = asked.spec.instance
        return (
            asked.metadata.labels.get(CREATED_BY_LABEL) == OWN_DIAGNOSIS
            and self.store.get(VastInstance, instance) is not None
            and not self.awaits_own_diagnosis(instance)
        )

    def _refuse(self, obj: Resource, why: Refusal | Blocker) -> None:
        self.refused[type(obj), obj.name] = why
        self.queues.refusals.enqueue()
