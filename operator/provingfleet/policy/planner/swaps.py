"""Replacing machines that work, successor first: drifted ones, and ones that cost too much."""

from datetime import timedelta

from provingfleet.api.grant import Priority
from provingfleet.api.instance import VastInstance
from provingfleet.policy import costs
from provingfleet.policy.admission import judge_launch
from provingfleet.policy.admission.removals import budget
from provingfleet.policy.capacity import dollars_per_proof, is_leaving, on_hold
from provingfleet.policy.offers import FRESH_FOR, Ranking
from provingfleet.policy.planner.choice import affordable
from provingfleet.policy.planner.grow import launch
from provingfleet.policy.planner.shrink import may_roll
from provingfleet.policy.planner.steps import Launch
from provingfleet.policy.view import FleetView, Obstacle, total

# An estimate that has not been measured must beat a known cost by this much.
_MARGIN = 0.25


def roll(view: FleetView, ranking: Ranking | None) -> Launch | Obstacle | None:
    """A successor for the dearest drifted machine. A new `worker` gets one canary first."""
    revision = view.spec.worker.revision
    drifted = [
        each
        for each in view.planned
        if each.status.drift and not on_hold(each, view.now) and may_roll(view, each)
    ]
    if not drifted or view.setback:
        return None
    proven = any(each.status.worker_revision == revision for each in view.ready)
    if _under_way(view) >= (budget(view) if proven else 1):
        return None
    old = max(drifted, key=dollars_per_proof)
    why = f"{old.name} has drifted: {old.status.drift}"
    return launch(view, ranking, _needed_of(view, old), why, old.name)


def saving(view: FleetView, ranking: Ranking | None) -> Launch | None:
    """The swap that saves most, once its own download and startup are paid for."""
    if ranking is None or view.now - ranking.searched_at > FRESH_FOR:
        return None
    calm = view.covered_by(view.ready) and not (view.emergency or view.setback)
    if not (view.spec.scaling.replace_for_savings and calm and _under_way(view) < budget(view)):
        return None
    hours = costs.expected_stay(view.spec) / timedelta(hours=1)
    offers = affordable(view, ranking)
    best, most = None, 0.0
    for old in view.ready:
        machine, cost = old.status.machine, old.status.dollars_per_proof
        if machine is None or cost is None or old.name in view.successors:
            continue
        if on_hold(old, view.now) or not may_roll(view, old):
            continue
        cost += costs.traffic_dollars_per_hour(machine, 1)
        needed = _needed_of(view, old)
        for offer in offers:
            useful = min(offer.proofs_per_hour, old.status.proofs_per_hour)
            price = offer.dollars_per_proof * offer.proofs_per_hour * (1 + _MARGIN)
            saved = (cost * useful - price) * hours
            if offer.proofs_per_hour >= needed and saved > most:
                best, most = (old, offer), saved
    if best is None or judge_launch(view, Priority.NORMAL, best[0].name, best[1]):
        return None
    why = f"replacing {best[0].name} should save ${most:.2f} or more"
    return Launch(best[1], Priority.NORMAL, why, best[0].name)


def _under_way(view: FleetView) -> int:
    return len(view.successors) + sum(map(is_leaving, view.rentals))


def _needed_of(view: FleetView, old: VastInstance) -> float:
    """The capacity that the fleet would lack without it."""
    return view.desired - total(view.planned) + old.status.proofs_per_hour
