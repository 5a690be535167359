"""Which offer a launch rents. The planner and the gate both choose here."""

import math
from collections.abc import Iterator

from provingfleet.api.grant import Quote
from provingfleet.policy.admission.launches import spend_limit
from provingfleet.policy.admission.refusal import Refusal
from provingfleet.policy.cost.costs import cost_of
from provingfleet.policy.cost.spend import SpendRoom
from provingfleet.policy.fleet.blockers import SEARCHING, Blocker, BlockerReason
from provingfleet.policy.fleet.view import FleetView
from provingfleet.policy.market.filter_names import unknown_names
from provingfleet.policy.market.hardware import DEFAULT_CUDA, RAM_GIB_FOR_BOTH_PROOFS
from provingfleet.policy.market.offers import Ranking, ram_raised_by_tasks

_USEFUL_SLACK = 0.1
_MOST_DOUBTS = 3


def choose_offer(
    view: FleetView, ranking: Ranking | None, wanted: float
) -> Quote | Refusal | Blocker:
    """The best offer for `wanted` more proofs an hour, or why there is none to rent now."""
    if ranking is None:
        return SEARCHING
    usable = wanted + useful_slack(view) if wanted > 0 else math.inf

    def cost(offer: Quote) -> float:
        """For each proof that has a use: those far beyond what is wanted have none."""
        return offer.dollars_per_proof * max(1, offer.proofs_per_hour / usable)

    offer = min(affordable(view, ranking), key=cost, default=None)
    if offer is None:
        return _no_offer(view, ranking)
    return offer if ranking.is_fresh(view.now) else SEARCHING


def useful_slack(view: FleetView) -> float:
    """Proofs an hour above the desired that have a use: they cover the next failure or swap."""
    return view.desired * _USEFUL_SLACK


def untaken(view: FleetView, ranking: Ranking) -> list[Quote]:
    """Leave out machines that we have rented from since the search: their slices overlap."""
    taken = {
        each.status.machine.machine_id
        for each in view.instances
        if each.status.machine
        and (each.status.sent_at or each.status.rented_at or view.now) >= ranking.searched_at
    }
    offers = {each.status.machine.offer_id for each in view.rentals if each.status.machine}
    return [q for q in ranking.quotes if q.machine_id not in taken and q.offer_id not in offers]


def affordable(view: FleetView, ranking: Ranking) -> list[Quote]:
    room = SpendRoom(view)
    return [each for each in untaken(view, ranking) if room.cap_passed(*cost_of(each)) is None]


def _no_offer(view: FleetView, ranking: Ranking) -> Refusal | Blocker:
    cheapest = min(untaken(view, ranking), key=lambda each: each.dollars_per_hour, default=None)
    if cheapest and (refusal := spend_limit(view, cheapest)):
        return refusal
    turned_down = ", ".join(f"{count} by {name}" for name, count in ranking.rejected.items())
    found = f"Turned down: {turned_down}." if turned_down else "vast.ai lists no more."
    sentences = [
        "No offer on the market fits.",
        *unknown_names(view.spec.offers, ranking.gpu_names)[:_MOST_DOUBTS],
        found,
        *_unwritten_filters(view, ranking),
        "Loosen spec.offers or lower spec.worker.disk; the search is repeated.",
    ]
    return Blocker(BlockerReason.NO_OFFERS, " ".join(sentences), stalls=True)


def _unwritten_filters(view: FleetView, ranking: Ranking) -> Iterator[str]:
    """What turned offers down, though the manifest does not show it."""
    if "minCuda" in ranking.rejected and view.spec.offers.min_cuda is None:
        yield f"With no minCuda, a host must support CUDA {DEFAULT_CUDA}."
    if ram_raised_by_tasks(view.spec):
        yield f"The proofs in spec.demand.curio.tasks need {RAM_GIB_FOR_BOTH_PROOFS}Gi of RAM."
