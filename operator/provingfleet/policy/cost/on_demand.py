"""What a fleet that bids must have on demand: its share, and all that an emergency rents."""

from provingfleet.api.fleet_spec import CapacityType
from provingfleet.api.grant import Quote
from provingfleet.api.instance import Phase, VastInstance
from provingfleet.api.units import fraction
from provingfleet.policy.cost.costs import running_dollars
from provingfleet.policy.fleet.view import EPSILON, FleetView, total
from provingfleet.policy.instance.capacity import capacity


def _share(view: FleetView) -> float:
    offers = view.spec.offers
    return view.desired * fraction(offers.on_demand_share) if offers.allows_bids else 0


def _lasting(view: FleetView) -> list[VastInstance]:
    return [each for each in view.planned if not (each.status.is_bid or each.status.drift)]


def missing(view: FleetView) -> float:
    """The proofs an hour by which the fleet is short of its share."""
    share = _share(view)
    return max(0, share - total(_lasting(view)) - EPSILON) if share else 0


def kept(view: FleetView) -> set[str]:
    """The cheapest machines that give the share. No bid may take their place."""
    names: set[str] = set()
    left = _share(view)
    held = _lasting(view) if left else []
    for each in sorted(held, key=lambda it: (running_dollars(it) / capacity(it), it.name)):
        if left > EPSILON:
            names.add(each.name)
            left -= capacity(each)
    return names


def of_the_right_type(view: FleetView, offers: list[Quote]) -> list[Quote]:
    """Of offers that fit the caps. A bid beats no machine, unless paused bids can make room."""
    if not view.spec.offers.allows_bids:
        return offers
    if view.emergency or missing(view):
        firm = [each for each in offers if each.bid is None]
        paused = any(each.status.phase == Phase.INTERRUPTED for each in view.staying)
        return firm if firm or (view.emergency and paused) else offers
    if CapacityType.ON_DEMAND in view.spec.offers.capacity_types:
        return offers
    return [each for each in offers if each.bid is not None]
