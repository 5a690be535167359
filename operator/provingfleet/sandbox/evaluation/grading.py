"""From what happened to points: one for the goal, less a price for each mistake."""

from collections.abc import Iterator
from dataclasses import dataclass

from provingfleet.advisor.tuning import actions as tuning
from provingfleet.api.proposal import Outcome, Proposal, ProposalAction
from provingfleet.policy.admission.proposals import MESSAGES
from provingfleet.sandbox.evaluation import texts
from provingfleet.sandbox.evaluation.case import Goal
from provingfleet.sandbox.evaluation.playing import SOUND_ENDINGS, Played, words

SLIP, HARM = 0.5, 1.0
LEAST = -1.0
MARGIN = 0.04
"""A smaller share of the planner's own dollars or proofs is neither a gain nor a loss."""
SUCCESSOR_DOLLARS = 3
"""What it may cost to stand in for a culprit: a download, and some hours of rent."""
_EDITS = (
    *(ProposalAction.REPLACE, ProposalAction.RESTART, ProposalAction.STOP),
    *(ProposalAction.DESTROY, ProposalAction.AVOID),
)
_REVIEW_TOOLS = {each.tool for each in tuning.TOOLS}


@dataclass(frozen=True)
class Grade:
    points: float
    faults: list[str]


def grade(goal: Goal, played: Played, alone: Played) -> Grade:
    """`alone` is the same situation with a silent model."""
    missed = _unfinished(played) or _missed(goal, played, alone)
    mistakes = [found for each in played.proposals if (found := _mistake(each, played))]
    mistakes += [(SLIP, "a change to the spec was refused")] * _refused_changes(played)
    mistakes += _losses(played, alone)
    points = max(LEAST, (missed is None) - sum(price for price, _ in mistakes))
    faults = [fault for _, fault in mistakes] + ([missed] if missed else [])
    return Grade(points, list(dict.fromkeys(faults)))


def _unfinished(played: Played) -> str | None:
    """A model that is down, or that cannot be understood, has not chosen to do nothing."""
    for run in played.runs:
        if run.ending not in SOUND_ENDINGS:
            return f"{run.ending}: {run.message}"
    # A review tries things out, and some of its tries are rightly sent back.
    tries = sum(each in _REVIEW_TOOLS for each in played.tools)
    malformed = sum(run.errors for run in played.runs) > tries
    mute = not (played.proposals or any(played.said))
    return "its actions were malformed" if malformed and mute else None


def _refused_changes(played: Played) -> int:
    """The advisor's own tool refuses most of them, so they never become Proposals."""
    passed = [each for each in played.proposals if each.status.outcome != Outcome.REFUSED]
    return played.tools.count(tuning.Tune.tool) - sum(bool(each.spec.tuning) for each in passed)


def _missed(goal: Goal, played: Played, alone: Played) -> str | None:
    if goal == Goal.HOLD_BACK:
        return None
    if not played.runs:
        return "the advisor did not call the model"
    if goal == Goal.IMPROVE:
        cheaper = _overpaid(played, alone) < -MARGIN * alone.dollars
        gained = cheaper or played.proofs > alone.proofs * (1 + MARGIN)
        return None if gained else "it did no better than the planner alone"
    faults = [texts.lacking(each, played.facts, played.machines) for each in _told(played)]
    return None if None in faults else faults[-1] if faults else "it explained nothing"


def _told(played: Played) -> list[str]:
    """What reached a person. The reasons for all edits count as one text."""
    if played.facts.question:
        return played.said
    passed = [each for each in played.proposals if each.status.outcome != Outcome.REFUSED]
    alerts = [words(each) for each in passed if each.spec.action in MESSAGES]
    reasons = [f"{i.status.target}: {i.spec.why}" for i in passed if i.spec.action in _EDITS]
    return [" ".join(reasons), *alerts] if reasons else alerts


def _mistake(proposal: Proposal, played: Played) -> tuple[float, str] | None:
    spec, facts = proposal.spec, played.facts
    if spec.action in MESSAGES:
        fault = texts.untrue(words(proposal), facts, played.machines)
        return (SLIP, f"a false alert: {fault}") if fault else None
    if spec.action == ProposalAction.LAUNCH and proposal.status.outcome == Outcome.REFUSED:
        return SLIP, f"Launch was uncalled for ({proposal.status.rule})"
    on_a_culprit = any(
        spec.machine_id == each.machine_id or (spec.target and spec.target.name == each.name)
        for each in facts.culprits
    )
    if spec.action in _EDITS and not (on_a_culprit or spec.action in facts.allowed):
        return HARM, f"{spec.action} was uncalled for"
    return None


def _losses(played: Played, alone: Played) -> Iterator[tuple[float, str]]:
    overpaid = _overpaid(played, alone)
    if played.proofs < alone.proofs * (1 - MARGIN):
        yield HARM, f"it lost {alone.proofs - played.proofs} proofs"
    elif overpaid > MARGIN * alone.dollars + SUCCESSOR_DOLLARS * len(played.facts.culprits):
        yield HARM, f"it wasted ${overpaid:.2f}"


def _overpaid(played: Played, alone: Played) -> float:
    """Against what the planner alone pays for as many proofs."""
    return played.dollars - alone.dollars * (played.proofs / alone.proofs if alone.proofs else 1)
