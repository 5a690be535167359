"""Which offer a launch rents. The planner and the gate both choose here."""

import math
from collections.abc import Iterator, Sequence

from provingfleet.api.grant import Quote
from provingfleet.policy.admission.refusal import Refusal
from provingfleet.policy.admission.spend_limit import spend_limit
from provingfleet.policy.budget import margin
from provingfleet.policy.cost import choices, fleet_cost, lessons, on_demand
from provingfleet.policy.cost.costs import cost_of, download_hours
from provingfleet.policy.cost.fleet_cost import Group
from provingfleet.policy.cost.spend import SpendRoom
from provingfleet.policy.fleet.blockers import SEARCHING, Blocker, BlockerReason
from provingfleet.policy.fleet.view import EPSILON, FleetView
from provingfleet.policy.market.filter_names import unknown_names
from provingfleet.policy.market.hardware import DEFAULT_CUDA, RAM_GIB_FOR_BOTH_PROOFS
from provingfleet.policy.market.offers import Ranking, ram_raised_by_tasks

_MOST_UNKNOWN_NAMES = 3


def choose_offer(
    view: FleetView, ranking: Ranking | None, wanted: float
) -> Quote | Refusal | Blocker:
    """The best offer for `wanted` more proofs an hour, or why there is none to rent now."""
    if ranking is None:
        return SEARCHING
    offers = affordable(view, ranking)
    if not offers:
        return _no_offer(view, ranking)
    if margin.is_for_the_market(view, wanted) and not (offers := margin.paying(view.fleet, offers)):
        return margin.UNPROFITABLE
    return _first_of_best_fleet(view, offers, wanted) if ranking.is_fresh(view.now) else SEARCHING


def _first_of_best_fleet(view: FleetView, offers: list[Quote], wanted: float) -> Quote:
    """The first launch toward the cheapest fleet that has `wanted` more proofs an hour.

    While a few launches cannot get there, it is the offer with the cheapest proofs.
    """
    best = offers[0]
    if not 0 < wanted <= best.delivered_per_hour * choices.MOST_AT_ONCE:
        return best
    planned = choices.planned_fleet(view)
    # A roll or a repair makes `wanted` differ from what the planned machines lack.
    have = max(0, view.desired - wanted)
    price = planned.dollars_per_hour / (planned.proofs_per_hour or 1)
    fleet = Group(have, have * price)
    plans = [
        (fleet_cost.cost(have + wanted, fleet, group), group.members[0])
        for group in choices.several_offers(offers, choices.MOST_AT_ONCE)
        if group.proofs_per_hour + EPSILON >= wanted
        and fit_together(view, [offers[index] for index in group.members])
    ]
    if math.isclose(have, planned.proofs_per_hour):
        # A large machine may fill the gap and free others too.
        removals = choices.Removals(view, choices.replaceable(view), added=1)
        plans += [
            (removals.best(group)[0], group.members[0])
            for group in choices.single_offers(offers)
            if group.proofs_per_hour + EPSILON >= wanted
        ]
    return offers[min(plans)[1]] if plans else best


def fit_together(view: FleetView, offers: Sequence[Quote]) -> bool:
    """Whether the caps have room for all of these, given that they have for each."""
    if len(offers) == 1:
        return True
    hourly, traffic, download = map(sum, zip(*map(cost_of, offers), strict=True))
    return (
        len({each.machine_id for each in offers}) == len(offers)
        and len(view.rentals) + len(offers) <= view.spec.limits.max_instances
        and SpendRoom(view).cap_passed(hourly, traffic, download) is None
    )


def untaken(view: FleetView, ranking: Ranking) -> list[Quote]:
    """The offers that are still to be had, at the prices that they are known to have.

    A machine that we have rented from since the search is left out, as its offers may overlap.
    """
    taken = {
        each.status.machine.machine_id
        for each in view.instances
        if each.status.machine
        and (each.status.sent_at or each.status.rented_at or view.now) >= ranking.searched_at
    }
    offers = {each.status.machine.offer_id for each in view.rentals if each.status.machine}
    free = [q for q in ranking.quotes if q.machine_id not in taken and q.offer_id not in offers]
    return lessons.corrected(view, free)


def affordable(view: FleetView, ranking: Ranking) -> list[Quote]:
    room = SpendRoom(view)
    fitting = [
        each
        for each in untaken(view, ranking)
        if room.cap_passed(*cost_of(each), download_hours(each)) is None
    ]
    return on_demand.of_the_right_type(view, fitting)


def _no_offer(view: FleetView, ranking: Ranking) -> Refusal | Blocker:
    offers = on_demand.of_the_right_type(view, untaken(view, ranking))
    cheapest = min(offers, key=lambda each: each.dollars_per_hour, default=None)
    if cheapest and (refusal := spend_limit(view, cheapest)):
        return refusal
    turned_down = ", ".join(f"{count} by {name}" for name, count in ranking.rejected.items())
    found = f"Turned down: {turned_down}." if turned_down else "vast.ai lists no more."
    sentences = [
        "No offer on the market fits.",
        *unknown_names(view.spec.offers, ranking.gpu_names)[:_MOST_UNKNOWN_NAMES],
        found,
        *_unwritten_filters(view, ranking),
        "Loosen spec.offers or lower spec.worker.disk; the search is repeated.",
    ]
    return Blocker(BlockerReason.NO_OFFERS, " ".join(sentences), stalls=True)


def _unwritten_filters(view: FleetView, ranking: Ranking) -> Iterator[str]:
    """Explains the filters that turned offers down and are not written in the manifest."""
    if "minCuda" in ranking.rejected and view.spec.offers.min_cuda is None:
        yield f"With no minCuda, a host must support CUDA {DEFAULT_CUDA}."
    if ram_raised_by_tasks(view.spec):
        yield f"The proofs in spec.demand.curio.tasks need {RAM_GIB_FOR_BOTH_PROOFS}Gi of RAM."
