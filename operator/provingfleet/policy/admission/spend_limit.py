"""The refusal for a cap on spend. It names each cap in the way, and the value that would do."""

import math
from collections.abc import Iterable

from provingfleet.api.grant import Quote
from provingfleet.policy.admission.refusal import AdmissionRule, Refusal
from provingfleet.policy.cost.costs import cost_of, download_hours
from provingfleet.policy.cost.spend import Shortfall, SpendRoom
from provingfleet.policy.fleet.view import EPSILON, FleetView, total

# An unknown offer costs something, so it cannot fit where nothing is left.
_LEAST_OFFER = 0.001


def spend_limit(view: FleetView, offer: Quote | None) -> Refusal | None:
    if offer:
        return over_a_cap(view, *cost_of(offer), download_hours(offer))
    passed = list(SpendRoom(view).shortfalls(_LEAST_OFFER, 0, 0))
    if not passed:
        return None
    known = min(view.fleet.status.offers, key=lambda each: each.dollars_per_hour, default=None)
    return (known and spend_limit(view, known)) or _refusal(view, passed, "Raise that cap")


def over_a_cap(view: FleetView, *more: float) -> Refusal | None:
    """`more` is what `SpendRoom.shortfalls` takes."""
    room = SpendRoom(view)
    passed = list(room.shortfalls(*more))
    if not passed:
        return None
    return _refusal(view, passed, f"Raise {_values(passed)}", _for_the_target(view, room))


def _refusal(view: FleetView, passed: list[Shortfall], advice: str, then: str = "") -> Refusal:
    caps = " and ".join(map(str, passed))
    return Refusal(
        403,
        AdmissionRule.SPEND_LIMIT,
        f"the fleet costs ${view.dollars_per_hour:.2f}/h, and one more machine would pass {caps}."
        f" {advice}, or remove a machine.{then}",
    )


def _for_the_target(view: FleetView, room: SpendRoom) -> str:
    """What the whole desired capacity takes, if that is several more machines like the best."""
    best = next(iter(view.fleet.status.offers), None)
    if best is None:
        return ""
    count = math.ceil((view.desired - total(view.planned)) / best.delivered_per_hour - EPSILON)
    passed = list(room.shortfalls(*(each * count for each in cost_of(best)))) if count > 1 else []
    if not passed:
        return ""
    return f" For all {view.desired:,} proofs/h at today's offers, raise {_values(passed)}."


def _values(passed: Iterable[Shortfall]) -> str:
    return " and ".join(f"{each.name} to {_rounded_up(each.enough):.10g}" for each in passed)


def _rounded_up(dollars: float) -> float:
    """To two digits, so that the message does not change with every minute and every search."""
    step = 10.0 ** (math.floor(math.log10(max(dollars, 0.1))) - 1)
    return math.ceil(dollars / step - EPSILON) * step
