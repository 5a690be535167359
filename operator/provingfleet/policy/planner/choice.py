"""Which offer to rent."""

from provingfleet.api.grant import Quote
from provingfleet.policy.admission.launches import cost_of
from provingfleet.policy.offers import Ranking
from provingfleet.policy.spend import Room
from provingfleet.policy.view import FleetView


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
    room = Room(view)
    return [each for each in untaken(view, ranking) if room.cap_passed(*cost_of(each)) is None]


def best_offer(view: FleetView, ranking: Ranking, wanted: float) -> Quote | None:
    """The least cost for each proof that is wanted: proofs beyond that are worth nothing."""

    def cost(offer: Quote) -> float:
        useful = min(offer.proofs_per_hour, wanted) if wanted > 0 else offer.proofs_per_hour
        return offer.dollars_per_proof * offer.proofs_per_hour / useful

    return min(affordable(view, ranking), key=cost, default=None)
