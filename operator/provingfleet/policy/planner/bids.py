"""Plans for a paused bid: wait, bid again or replace it. It also keeps the share on demand."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta

from provingfleet.api.fleet_spec import CapacityType
from provingfleet.api.grant import Action, Priority, Quote, Reason
from provingfleet.api.instance import Phase, VastInstance
from provingfleet.api.units import format_duration
from provingfleet.policy.admission.grants import next_slot
from provingfleet.policy.admission.launches import check_rebid
from provingfleet.policy.admission.offer_choice import affordable, untaken
from provingfleet.policy.admission.reconfiguring import disturbed
from provingfleet.policy.admission.removals import budget
from provingfleet.policy.cost import choices, costs, on_demand
from provingfleet.policy.fleet import canaries, windows
from provingfleet.policy.fleet.blockers import Blocker
from provingfleet.policy.fleet.view import FleetView
from provingfleet.policy.instance.capacity import capacity, on_hold, rate
from provingfleet.policy.instance.edits import Edit, pending_edit
from provingfleet.policy.market.offers import Ranking
from provingfleet.policy.planner import swaps
from provingfleet.policy.planner.grow import launch
from provingfleet.policy.planner.rolls import may_roll, needed_of
from provingfleet.policy.planner.steps import Change, Diagnose, Launch, removal

_HOUR = timedelta(hours=1)
# The best offer's estimate is the likeliest to be too good.
_MARGIN = 0.1
# A proof that is made late counts as this much dearer.
_LATE = 0.25
# A guess: a pause that has lasted t hours is expected to last this many times (t + 1) more.
_PAUSE_AHEAD = 2
# How long a higher bid gets to win.
_AFTER_A_REBID = timedelta(minutes=10)


def paused(view: FleetView, ranking: Ranking | None) -> Iterator[Change | Diagnose | None]:
    bids = [
        each
        for each in view.staying
        if each.status.phase == Phase.INTERRUPTED and not on_hold(each, view.now)
    ]
    if not bids:
        return
    offers = on_demand.of_the_right_type(view, untaken(view, ranking)) if ranking else []
    other = offers[0] if offers and _may_launch(view) else None
    in_the_way = other and ranking and view.emergency and _has_no_room(view, ranking)
    for each in sorted(bids, key=lambda it: (-it.status.dollars_per_hour, it.name)):
        timeout = view.disruption.inactive_timeout
        if not each.status.ever_ran:
            yield _give_up(view, each, "its bid lost")
        elif in_the_way:
            yield _give_up(view, each, "an emergency needs its room under the caps")
        elif _paused_for(view, each) >= timeout:
            yield _give_up(view, each, f"paused, and kept for at most {format_duration(timeout)}")
        elif other:
            yield _cheapest_way(view, each, other)


def _cheapest_way(view: FleetView, bid: VastInstance, other: Quote) -> Change | Diagnose | None:
    """Each way is priced against renting `other` in its place."""
    machine, seen = bid.status.machine, bid.status.interruptions
    if machine is None or seen is None or not capacity(bid):
        return None
    elsewhere = other.dollars_per_proof * (1 + _MARGIN)
    saving = elsewhere - choices.running_dollars_per_proof(bid)
    stay = costs.expected_stay(view.spec) / _HOUR
    worth = stay * capacity(bid) * saving - costs.RESTART_HOURS * machine.dollars_per_hour
    # While it stands still its disk is billed, and other machines make its proofs, later.
    hourly = machine.stopped_dollars_per_hour + rate(bid.status) * (saving + elsewhere * _LATE)
    waiting = max(0, hourly) * _PAUSE_AHEAD * (_paused_for(view, bid) / _HOUR + 1)
    grant = bid.status.grant
    if grant and grant.action == Action.REBID and grant.at >= seen.since:
        if view.now - grant.at < _AFTER_A_REBID:
            return None
    elif (price := seen.min_bid) and machine.bid and pending_edit(bid) is None:
        raising = (price - machine.bid) * stay * machine.availability
        if 0 < raising < min(waiting, worth) and check_rebid(view, bid, price) is None:
            why = f"bidding ${price:g}/h is cheaper than waiting, or than offer {other.offer_id}"
            return Change(Edit(Action.REBID, bid), why, bid=price)
    if waiting < worth:
        return None
    return _give_up(view, bid, f"offer {other.offer_id} is cheaper than waiting for it")


def _give_up(view: FleetView, bid: VastInstance, why: str) -> Change | Diagnose | None:
    return removal(view, bid, Action.DESTROY, Reason.INTERRUPTED, why)


def _paused_for(view: FleetView, bid: VastInstance) -> timedelta:
    return view.now - (bid.status.interrupted_since or view.now)


def _may_launch(view: FleetView) -> bool:
    """Whether a successor could be rented now. If not, a paused bid is the better hope."""
    breaker, limits = canaries.breaker_of(view), view.spec.limits
    if view.launch_blocker or view.fleet.halt or (breaker and breaker.shared):
        return False
    urgent = view.emergency and limits.emergency_launches.count
    if urgent and next_slot(view, Priority.EMERGENCY) is None:
        return True
    return bool(limits.launches.count) and next_slot(view, Priority.NORMAL) is None


def _has_no_room(view: FleetView, ranking: Ranking) -> bool:
    """The fleet lacks capacity, and its caps will hold no more once the removals are done."""
    if view.covered_by(view.planned) or len(view.staying) < len(view.rentals):
        return False
    return len(view.rentals) >= view.spec.limits.max_instances or not affordable(view, ranking)


def share(view: FleetView, ranking: Ranking | None) -> Launch | Blocker | None:
    """Rent on demand in the place of a bid, or of a dearer machine that gives the share."""
    if ranking is None or not view.spec.offers.allows_bids:
        return None
    if not (missing := on_demand.missing(view)) and not on_demand.kept(view):
        return None
    firm = replace(ranking, quotes=tuple(each for each in ranking.quotes if each.bid is None))
    if not missing:
        if CapacityType.ON_DEMAND not in view.spec.offers.capacity_types:
            return None
        # Among machines on demand alone, no swap can take from the share.
        spec = view.spec.but(offers=view.spec.offers.but(capacity_types=[CapacityType.ON_DEMAND]))
        return swaps.saving(replace(view, fleet=view.fleet.but(spec=spec)), firm)
    bids = [e for e in choices.replaceable(view) if e.status.is_bid and may_roll(view, e)]
    if not bids or disturbed(view) >= min(budget(view), windows.allowed(view)):
        return None
    old = max(bids, key=choices.running_dollars_per_proof)
    why = f"{missing:.0f} proofs/h more must be on demand, by offers.onDemandShare"
    return view.launch_blocker or launch(view, firm, needed_of(view, old), why, old.name)
