"""Replacing machines that work, successor first: drifted ones, and ones that cost too much."""

from dataclasses import replace
from datetime import timedelta
from itertools import takewhile

from provingfleet.api.grant import Priority, Quote
from provingfleet.api.instance import VastInstance
from provingfleet.policy.admission import check_launch
from provingfleet.policy.admission.removals import budget
from provingfleet.policy.cost import costs
from provingfleet.policy.fleet.view import EPSILON, Blocker, FleetView, total
from provingfleet.policy.instance.capacity import dollars_per_proof, is_leaving, on_hold
from provingfleet.policy.market.offers import FRESH_FOR, Ranking
from provingfleet.policy.planner.choice import affordable
from provingfleet.policy.planner.grow import SEARCHING, launch
from provingfleet.policy.planner.shrink import may_roll
from provingfleet.policy.planner.spares import Spares, running_dollars_per_proof
from provingfleet.policy.planner.steps import Launch

# An offer must beat a known cost by this much, which is the size of a usual change of price.
_MARGIN = 0.1


def roll(view: FleetView, ranking: Ranking | None) -> Launch | Blocker | None:
    """A successor for the dearest drifted machine. A new `worker` gets one canary first."""
    revision = view.spec.worker.revision
    drifted = [
        each
        for each in view.planned
        if each.status.drift and not on_hold(each, view.now) and may_roll(view, each)
    ]
    if not drifted:
        return None
    if view.launch_blocker:
        return view.launch_blocker
    proven = any(each.status.worker_revision == revision for each in view.ready)
    if _under_way(view) >= (budget(view) if proven else 1):
        return None
    old = max(drifted, key=dollars_per_proof)
    why = f"{old.name} has drifted: {old.status.drift}"
    return launch(view, ranking, _needed_of(view, old), why, old.name)


def saving(view: FleetView, ranking: Ranking | None) -> Launch | Blocker | None:
    """The swap that saves most, once its own download and startup are paid for."""
    calm = view.covered_by(view.ready) and not (view.emergency or view.launch_blocker)
    wanted = view.spec.scaling.replace_for_savings and calm and _under_way(view) < budget(view)
    if ranking is None or not wanted or view.desired == 0:
        return None
    taking_over = {each.name for each in view.successors.values()}
    olds = [
        each
        for each in view.ready
        if not (each.name in view.successors or each.name in taking_over or each.status.drift)
        and not on_hold(each, view.now)
        and may_roll(view, each)
    ]
    best = _best_swap(view, ranking, olds) if olds else None
    if best is None:
        return None
    saved, old, offer = best
    if check_launch(view, Priority.NORMAL, old.name, offer):
        return None
    if view.now - ranking.searched_at > FRESH_FOR:
        return SEARCHING
    why = f"replacing {old.name} should save ${saved:.2f} or more"
    return Launch(offer, Priority.NORMAL, why, old.name)


def _best_swap(
    view: FleetView, ranking: Ranking, olds: list[VastInstance]
) -> tuple[float, VastInstance, Quote] | None:
    """What it saves over the expected stay, the largest machine to go, and the offer."""
    dearest = max(map(running_dollars_per_proof, olds))
    cheaper = takewhile(lambda each: each.dollars_per_proof < dearest, ranking.quotes)
    offers = affordable(view, replace(ranking, quotes=tuple(cheaper)))
    if not offers:
        return None
    hours = costs.expected_stay(view.spec) / timedelta(hours=1)
    spares = Spares(view, olds, len(view.planned) + 1 - view.min_instances)
    slack = total(view.planned) - view.desired
    as_it_is, _ = spares.best(slack)
    best, most = None, 0.0
    for offer in offers:
        worth, release = spares.best(slack + offer.proofs_per_hour)
        price = offer.dollars_per_proof * offer.proofs_per_hour * (1 + _MARGIN)
        saved = (worth - as_it_is - price) * hours
        old = max(release.instances, key=lambda each: each.status.proofs_per_hour, default=None)
        if old and saved > most and _needed_of(view, old) > EPSILON:
            best, most = (saved, old, offer), saved
    return best


def _under_way(view: FleetView) -> int:
    return len(view.successors) + sum(map(is_leaving, view.rentals))


def _needed_of(view: FleetView, old: VastInstance) -> float:
    """The capacity that the fleet would lack without it."""
    return view.desired - total(view.planned) + old.status.proofs_per_hour
