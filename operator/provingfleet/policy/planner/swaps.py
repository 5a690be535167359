"""Replaces a working machine with a cheaper one, successor first."""

from dataclasses import replace
from datetime import timedelta
from itertools import takewhile

from provingfleet.api.grant import Priority, Quote
from provingfleet.api.instance import VastInstance
from provingfleet.policy.admission import check_launch
from provingfleet.policy.admission.offer_choice import affordable
from provingfleet.policy.admission.removals import budget
from provingfleet.policy.cost import costs
from provingfleet.policy.fleet.blockers import SEARCHING, Blocker
from provingfleet.policy.fleet.view import EPSILON, FleetView, total
from provingfleet.policy.instance.capacity import on_hold
from provingfleet.policy.market.offers import Ranking
from provingfleet.policy.planner.rolls import may_roll, needed_of, under_way
from provingfleet.policy.planner.spares import Spares, running_dollars_per_proof
from provingfleet.policy.planner.steps import Launch

# An offer must beat a known cost by this much, which is the size of a usual change of price.
_MARGIN = 0.1


def saving(view: FleetView, ranking: Ranking | None) -> Launch | Blocker | None:
    """The swap that saves most, once its own download and startup are paid for."""
    calm = view.covered_by(view.ready) and not (view.emergency or view.launch_blocker)
    wanted = view.spec.scaling.replace_for_savings and calm and under_way(view) < budget(view)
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
    if not ranking.is_fresh(view.now):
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
        if old and saved > most and needed_of(view, old) > EPSILON:
            best, most = (saved, old, offer), saved
    return best
