"""Rents a machine that makes the whole fleet cheaper. Scale-in then gives back what it frees."""

from collections.abc import Iterable, Iterator
from datetime import timedelta

from provingfleet.api.fleet import DemandState
from provingfleet.api.grant import Priority, Quote
from provingfleet.api.instance import VastInstance
from provingfleet.policy.admission import check_launch
from provingfleet.policy.admission.offer_choice import affordable, fit_together
from provingfleet.policy.admission.reconfiguring import disturbed
from provingfleet.policy.admission.removals import budget
from provingfleet.policy.cost import choices, costs, hope, lessons
from provingfleet.policy.cost.fleet_cost import USEFUL_SPARE, Cost
from provingfleet.policy.demand import sources
from provingfleet.policy.fleet import windows
from provingfleet.policy.fleet.blockers import SEARCHING, Blocker
from provingfleet.policy.fleet.view import EPSILON, FleetView, total
from provingfleet.policy.instance.capacity import capacity, plausible_measurement, rate
from provingfleet.policy.market.offers import Ranking
from provingfleet.policy.planner.rolls import may_roll
from provingfleet.policy.planner.steps import Launch

# How long Curio gets to confirm a benchmark, before the machine may be swapped at its estimate.
_TIME_TO_MEASURE = timedelta(hours=2)
# No trial is made while this many swaps are under way or have just saved nothing.
_MOST_UNSETTLED = 3

_Swap = tuple[Cost, VastInstance, Quote]
"""The fleet's cost after it, the largest machine to go, and the offer to rent first."""


def saving(view: FleetView, ranking: Ranking | None) -> Launch | Blocker | None:
    """The swap that saves most, once its own download and startup are paid for.

    If none is expected to save, it is the trial that is most worth its start.
    """
    calm = view.covered_by(view.in_service) and not (view.emergency or view.launch_blocker)
    room = calm and disturbed(view) < min(budget(view), windows.allowed(view))
    wanted = view.spec.scaling.replace_for_savings and room
    if ranking is None or not wanted or view.desired == 0 or lessons.paused_until(view):
        return None
    olds = [each for each in choices.replaceable(view) if may_roll(view, each)]
    if not olds:
        return None
    as_it_is, spare = choices.Removals(view, olds).best()
    # The fleet is judged again once a finished swap has given back what it freed.
    if spare and view.just_swapped:
        return None
    offers = lessons.worth_a_swap(view, affordable(view, ranking))
    expected = _best(_swaps(view, olds, offers), as_it_is)
    if (best := expected or _best(_trials(view, olds, offers, ranking), as_it_is)) is None:
        return None
    after, old, offer = best
    if awaits_measurement(view, old) or check_launch(view, Priority.NORMAL, old.name, offer):
        return None
    if not ranking.is_fresh(view.now):
        return SEARCHING
    hours = costs.expected_stay(view.spec) / timedelta(hours=1)
    saved = (as_it_is.dollars_per_hour - after.dollars_per_hour) * hours
    why = f"replacing {old.name} should save ${saved:.2f} or more"
    if not expected:
        why = f"it may well be faster than its estimate, and is tried in place of {old.name}"
    return Launch(offer, Priority.NORMAL, why, old.name)


def _best(swaps: Iterable[_Swap], as_it_is: Cost) -> _Swap | None:
    best = min(swaps, key=lambda each: each[0], default=None)
    return best if best and best[0] < as_it_is else None


def _trials(
    view: FleetView, olds: list[VastInstance], offers: list[Quote], ranking: Ranking
) -> Iterator[_Swap]:
    """The swaps at the hoped costs. Each measures its machine, so that none is tried twice."""
    demand = view.fleet.status.demand
    # Only work can show that a machine is faster than its estimate.
    if not (ranking.hopes and demand and demand.state == DemandState.ACTIVE):
        return
    unsettled = lessons.failed_swaps(view, view.in_service) + len(view.successors)
    if unsettled >= _MOST_UNSETTLED or not any(plausible_measurement(it.status) for it in olds):
        return
    dearest = max(map(choices.running_dollars_per_proof, olds))
    if pairs := list(hope.below(offers, ranking.hopes, dearest)):
        for after, old, hoped in _swaps(view, olds, [each for each, _ in pairs], several=False):
            yield after, old, next(quoted for each, quoted in pairs if each is hoped)


def _swaps(
    view: FleetView, olds: list[VastInstance], offers: list[Quote], *, several: bool = True
) -> Iterator[_Swap]:
    margin = lessons.swap_margin(view, view.in_service)
    removals = choices.Removals(view, olds, added=1)
    spare = total(view.planned) - view.desired
    groups = choices.single_offers(offers, margin)
    if several and spare > view.desired * USEFUL_SPARE:  # To replace an oversized one.
        together = choices.several_offers(offers, choices.MOST_AT_ONCE, margin)
        groups += [each for each in together if len(each.members) > 1]
    for group in groups:
        after, going = removals.best(group)
        old = max(going, key=capacity, default=None)
        if old is None:
            continue
        # Each new machine must be needed without the old one, or it would never be launched.
        new = [offers[index] for index in group.members]
        but_one = group.proofs_per_hour - min(each.delivered_per_hour for each in new)
        if capacity(old) - spare - but_one > EPSILON and fit_together(view, new):
            yield after, old, new[0]


def awaits_measurement(view: FleetView, instance: VastInstance) -> bool:
    """Its benchmark is above its estimate, and work may yet bear that out."""
    status = instance.status
    return (
        sources.of_rental(view.spec, status) is not None
        and status.measured_proofs_per_hour is None
        and (status.benchmark_proofs_per_hour or 0) > rate(status)
        and view.now - (status.ready_at or view.now) < _TIME_TO_MEASURE
    )
