"""Which offer to rent, and whether it turned out as hoped."""

import math

from provingfleet.api.base import CREATED_BY_LABEL
from provingfleet.api.grant import Quote
from provingfleet.api.instance import VastInstance
from provingfleet.policy.cost.costs import cost_of
from provingfleet.policy.cost.spend import SpendRoom
from provingfleet.policy.fleet.view import FleetView, without
from provingfleet.policy.market.offers import Ranking
from provingfleet.policy.planner.spares import running_dollars_per_proof, useful_slack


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


def best_offer(view: FleetView, ranking: Ranking, wanted: float) -> Quote | None:
    """The least cost for each proof that has a use: proofs far beyond those wanted have none."""
    usable = wanted + useful_slack(view) if wanted > 0 else math.inf

    def cost(offer: Quote) -> float:
        return offer.dollars_per_proof * max(1, offer.proofs_per_hour / usable)

    return min(affordable(view, ranking), key=cost, default=None)


def failed_swaps(view: FleetView) -> list[VastInstance]:
    """Rented to save money, and measured dearer than the machine that each was to replace."""
    return [
        new
        for old in view.ready
        if (new := view.successors.get(old.name))
        and new.metadata.labels.get(CREATED_BY_LABEL) == "planner"
        and new.status.benchmark_proofs_per_hour
        and not old.status.drift
        and running_dollars_per_proof(new) >= running_dollars_per_proof(old)
        and view.covered_by(without(view.counted, new.name))
    ]


def just_swapped(view: FleetView) -> bool:
    """A successor has lately become Ready. It may have been chosen to stand in for several."""
    since = view.now - view.spec.scaling.scale_down_after
    return any(
        each.spec.replaces and (each.status.ready_at or since) > since for each in view.ready
    )
