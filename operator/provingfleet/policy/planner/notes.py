"""Gives the advisor a moment to read people's notes on a machine before the planner rents it.

The planner cannot read. It never learns whether the advisor has, so the wait is a fixed one, and
a dead advisor costs no more than a live one.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta

from provingfleet.api.fleet import NewNotes
from provingfleet.api.fleet_spec import AdvisorMode
from provingfleet.api.proposal import Proposal, ProposalAction
from provingfleet.policy.fleet.blockers import Blocker, BlockerReason
from provingfleet.policy.fleet.view import FleetView
from provingfleet.policy.market.machine_notes import digest
from provingfleet.policy.market.offers import Ranking
from provingfleet.policy.planner import Launch, Plan, plan

WAIT = timedelta(minutes=5)
"""Longer than a run of the advisor takes by default, and short beside a machine's start."""

_READING = Blocker(
    BlockerReason.READING_NOTES,
    "The best offer's machine has a note, which the advisor gets up to 5 minutes to read.",
)

Notes = Mapping[int, Sequence[str]]


def noticed(view: FleetView, notes: Notes) -> FleetView:
    """The view with `status.notes` brought up to date."""
    status, now = view.fleet.status, view.now
    last, seen = status.notes, None
    if notes and view.spec.advisor.mode != AdvisorMode.DISABLED:
        seen = NewNotes(digest=digest(sorted(notes.items())), changed_at=now, wait_until=now + WAIT)
        if last and last.digest == seen.digest:
            seen = last
        elif last and now < last.wait_until + WAIT:
            # Notes that keep changing must not keep the fleet waiting.
            seen = seen.but(wait_until=last.wait_until)
    if seen == last:
        return view
    return replace(view, fleet=view.fleet.but(status=status.but(notes=seen)))


def doubted(view: FleetView, notes: Notes, proposals: Iterable[Proposal]) -> Collection[int]:
    """The noted machines whose notes are new, or whose avoidance waits for an approval."""
    if (seen := view.fleet.status.notes) is None:
        return ()
    if view.now < seen.changed_at + WAIT:
        return notes.keys()
    return notes.keys() & {
        each.spec.machine_id
        for each in proposals
        if each.spec.action == ProposalAction.AVOID and each.open and not each.expired(view.now)
    }


def plan_around(
    machines: Collection[int], view: FleetView, ranking: Ranking | None, poll: timedelta
) -> Plan:
    """The plan, unless it rents one of these machines.

    Then the planner waits, or rents another if the wait is over or there is an emergency. If there
    is no other and capacity is missing, it rents that machine after all.
    """
    planned = plan(view, ranking, poll)
    step, seen = planned.step, view.fleet.status.notes
    if not (ranking and seen and isinstance(step, Launch) and step.offer.machine_id in machines):
        return planned
    if view.now < seen.wait_until and not view.emergency:
        return Plan(None, planned.diagnoses, _READING)
    others = tuple(each for each in ranking.quotes if each.machine_id not in machines)
    instead = plan(view, replace(ranking, quotes=others), poll)
    return planned if instead.obstacle else instead
