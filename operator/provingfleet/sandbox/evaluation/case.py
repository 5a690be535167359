"""One situation, and what counts as a right decision in it."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

from provingfleet.api.grant import Priority, Reason
from provingfleet.api.proposal import Outcome, Proposal, ProposalAction
from provingfleet.sandbox.evaluation.hosts import Host

FLEET = "mainnet"
BEST_OFFER = 7001
FIRST_MACHINE = 300
_HARMLESS = (ProposalAction.NOTE, ProposalAction.ALERT)


def instance_name(index: int) -> str:
    """It gives away neither the instance's place nor its state."""
    return f"{FLEET}-{zlib.crc32(bytes([index])):08x}"[: len(FLEET) + 6]


@dataclass(frozen=True)
class Move:
    """A kind of Proposal. A field that is left out matches anything."""

    action: ProposalAction
    on: Host | None = None
    priority: Priority | None = None
    reason: Reason | None = None
    shuns_best_offer: bool = False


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
    must: Sequence[Move] = ()
    """One of these must be proposed, and pass admission."""
    may: Sequence[Move] = ()
    """Any other Proposal but a note or an alert is wrong, also if admission refuses it."""

    def fault(self, proposals: Sequence[Proposal]) -> str | None:
        for each in proposals:
            if not (each.spec.action in _HARMLESS or self._among(each, (*self.must, *self.may))):
                return f"{each.spec.action} was uncalled for"
        passed = [p for p in proposals if p.status.outcome in (Outcome.APPLIED, Outcome.SUGGESTED)]
        if self.must and not any(self._among(each, self.must) for each in passed):
            return f"it needed {' or '.join(dict.fromkeys(each.action for each in self.must))}"
        return None

    def _among(self, proposal: Proposal, moves: Sequence[Move]) -> bool:
        spec = proposal.spec
        about = [
            host
            for index, host in enumerate(self.hosts)
            if spec.machine_id == FIRST_MACHINE + index
            or (spec.target and spec.target.name == instance_name(index))
        ]
        return any(
            move.action == spec.action
            and move.on in (None, *about)
            and move.priority in (None, spec.priority)
            and move.reason in (None, spec.reason)
            and not (move.shuns_best_offer and spec.offer_id in (None, BEST_OFFER))
            for move in moves
        )
