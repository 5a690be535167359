"""The planner, which picks a fleet's next edit from its present state.

The fleet controller calls `plan` on each pass. It asks only for what admission allows.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from itertools import chain

from provingfleet.policy.fleet.blockers import SEARCHING, SUSPENDED, Blocker
from provingfleet.policy.fleet.view import FleetView, View
from provingfleet.policy.instance.health_checks import due_for_diagnosis
from provingfleet.policy.market.offers import Ranking
from provingfleet.policy.planner import bids, repair, rolls, shedding, shrink, swaps, warm
from provingfleet.policy.planner.grow import grow
from provingfleet.policy.planner.steps import Change, Diagnose, Launch

__all__ = ["Change", "Diagnose", "Launch", "Plan", "plan", "plan_reaping"]


@dataclass(frozen=True, slots=True)
class Plan:
    step: Launch | Change | None = None
    """A plan has one step at most, since each step changes what admission allows next."""
    diagnoses: tuple[Diagnose, ...] = ()
    obstacle: Blocker | None = None
    """Why missing capacity, or a successor, is not being rented."""


def plan(view: FleetView, ranking: Ranking | None, poll: timedelta) -> Plan:
    if view.spec.suspend:
        return Plan(obstacle=SUSPENDED)
    if view.emergency and isinstance(urgent := grow(view, ranking), Launch | Change):
        return Plan(urgent)  # An emergency launch does not wait for dead machines to be removed.
    diagnoses: list[Diagnose] = []
    # A machine is removed before its successor is rented only if a fresh search shows an offer.
    searched = ranking is not None and ranking.is_fresh(view.now)
    if view.fresh:
        diagnoses += (
            Diagnose(each, f"suspect: {each.status.suspicion}")
            for each in view.staying
            if due_for_diagnosis(each.status, view.now, poll) and not warm.waking(view, each)
        )
        removals: tuple[Callable[[FleetView], Iterator[Change | Diagnose | None]], ...] = (
            shedding.shedding,
            lambda view: bids.paused(view, ranking),
            rolls.mending,
            repair.repairs,
            warm.expiries,
            rolls.replaced,
            rolls.spent_canaries,
            *([rolls.making_room] if searched else []),
            lambda view: shrink.scale_in(rolls.without_canaries(view), view),
            shrink.idle_when_nothing_is_wanted,
            rolls.reconfigurations,
        )
        for step in chain.from_iterable(concern(view) for concern in removals):
            if isinstance(step, Change):
                return Plan(step, tuple(diagnoses))
            if step:
                diagnoses.append(step)
    found = (
        grow(view, ranking)
        or rolls.canary(view, ranking)
        or rolls.roll(view, ranking)
        or swaps.saving(view, ranking)
        or bids.share(view, ranking)
    )
    if not (searched or isinstance(found, Launch | Change)) and any(rolls.making_room(view)):
        found = SEARCHING
    if isinstance(found, Blocker):
        return Plan(None, tuple(diagnoses), found)
    return Plan(found, tuple(diagnoses))


def plan_reaping(view: View) -> Plan:
    """Plan the removal of inactive untracked rentals, where `reapUntracked` is set."""
    steps = list(repair.expiries(view, keep=timedelta(0)))
    change = next((each for each in steps if isinstance(each, Change)), None)
    return Plan(change, tuple(each for each in steps if isinstance(each, Diagnose)))
