"""What the operator says of a Proposal to change a fleet's spec. It never makes the change."""

from dataclasses import dataclass, field

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.proposal import Outcome, Proposal
from provingfleet.api.text import one_line
from provingfleet.api.tuning import Flag, Tuning
from provingfleet.policy.admission import proposals
from provingfleet.policy.admission.refusal import Refusal
from provingfleet.policy.tuning.judge import is_applied, is_bound, judge


@dataclass(frozen=True, slots=True)
class Answer:
    outcome: Outcome
    message: str
    flags: list[Flag] = field(default_factory=list)


def answer(proposal: Proposal, tuning: Tuning, fleet: ProvingFleet) -> Answer | Refusal:
    if is_applied(tuning, fleet):
        flags = proposal.status.flags or []
        return Answer(Outcome.APPLIED, "The fleet's spec has the change.", list(map(Flag, flags)))
    if not is_bound(tuning, fleet):
        return Answer(Outcome.STALE, "The fleet's spec has changed since it was simulated.")
    judged = proposals.out_of_bounds(proposal, fleet, None) or judge(tuning, fleet)
    if isinstance(judged, Refusal):
        return judged
    flagged = f" Flagged: {', '.join(judged.flags)}." if judged.flags else ""
    message = (
        f"{one_line('; '.join(judged.differences), 400)}. Simulated, it {judged.saving.headline}."
        f"{flagged} Only a person changes a fleet's spec: run"
        f" `kubectl proving approve {proposal.name}`, or add `--patch FILE`."
    )
    return Answer(Outcome.SUGGESTED, message, judged.flags)
