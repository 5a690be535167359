"""Adding capacity: resume what is stopped, and else launch."""

from collections.abc import Iterator

from provingfleet.api.base import CREATED_BY_LABEL
from provingfleet.api.grant import Action, Priority, Reason, State
from provingfleet.api.instance import Phase, VastInstance
from provingfleet.policy.admission import Refusal, check_launch, check_resume
from provingfleet.policy.admission.launches import spend_limit
from provingfleet.policy.fleet.view import EPSILON, Blocker, FleetView, total
from provingfleet.policy.instance.capacity import is_unhealthy, never_rented, on_hold, rate
from provingfleet.policy.instance.edits import Edit, pending_edit
from provingfleet.policy.market.filter_names import unknown_names
from provingfleet.policy.market.hardware import DEFAULT_CUDA, RAM_GIB_FOR_BOTH_PROOFS
from provingfleet.policy.market.offers import FRESH_FOR, Ranking, ram_raised_by_tasks
from provingfleet.policy.planner import warm
from provingfleet.policy.planner.choice import best_offer, failed_swaps, untaken
from provingfleet.policy.planner.repair import under_repair
from provingfleet.policy.planner.steps import Change, Launch

# vast.ai takes one create every few seconds, and an offer that waits its turn goes stale.
_MOST_UNSENT = 10
_MOST_DOUBTS = 3

SEARCHING = Blocker("Searching", "Searching vast.ai for offers.")
_LAUNCHING = Blocker("Launching", "Waiting for vast.ai to take the launches under way.")
_REPAIRING = Blocker("Repairing", "Waiting for a repair before renting a successor.")
_PASSING = ("RateLimited", "StaleView")


def grow(view: FleetView, ranking: Ranking | None) -> Launch | Change | Blocker | None:
    """None if nothing is missing."""
    if view.covered_by(view.planned) or failed_swaps(view):
        return None
    coming_back = under_repair(view)
    missing = view.desired - total(view.planned) - sum(coming_back)
    if missing <= EPSILON and len(view.planned) + len(coming_back) >= view.min_instances:
        return _REPAIRING
    if view.launch_blocker:
        return view.launch_blocker
    why = f"{total(view.planned):.0f} of {view.desired} proofs/h are ready or starting"
    pool = _resumable(view)
    if pool and warm.may_wait(view):
        missing -= sum(rate(each.status) for each in pool)
        return launch(view, ranking, missing, why) if missing > EPSILON else warm.WAITING
    for each in sorted(pool, key=_running_dollars_per_proof):
        if check_resume(view, each) is None:
            return Change(Edit(Action.RESUME, each), why)
    return launch(view, ranking, max(missing, 1), why)


def launch(
    view: FleetView, ranking: Ranking | None, wanted: float, why: str, replaces: str | None = None
) -> Launch | Blocker:
    priority = Priority.EMERGENCY if view.emergency else Priority.NORMAL
    refusal = check_launch(view, priority, replaces, None)
    if refusal and view.emergency and not check_launch(view, Priority.NORMAL, replaces, None):
        priority, refusal = Priority.NORMAL, None
    if refusal:
        return blocker(refusal)
    if sum(map(never_rented, view.rentals)) >= _MOST_UNSENT or any(map(_ungranted, view.instances)):
        return _LAUNCHING
    if ranking is None:
        return SEARCHING
    offer = best_offer(view, ranking, wanted)
    if offer is None:
        return no_offer(view, ranking)
    if view.now - ranking.searched_at > FRESH_FOR:
        return SEARCHING
    return Launch(offer, priority, why, replaces)


def _ungranted(instance: VastInstance) -> bool:
    """A launch of the planner's that counts for nothing yet, and so must not be made again."""
    ours = instance.metadata.labels.get(CREATED_BY_LABEL) == "planner"
    return ours and instance.status.grant is None and pending_edit(instance) is not None


def blocker(refusal: Refusal) -> Blocker:
    return Blocker(refusal.rule, str(refusal), stalls=refusal.rule not in _PASSING)


def no_offer(view: FleetView, ranking: Ranking) -> Blocker:
    """Why a search gave nothing to rent."""
    cheapest = min(untaken(view, ranking), key=lambda each: each.dollars_per_hour, default=None)
    if cheapest and (refusal := spend_limit(view, cheapest)):
        return blocker(refusal)
    turned_down = ", ".join(f"{count} by {name}" for name, count in ranking.rejected.items())
    found = f"Turned down: {turned_down}." if turned_down else "vast.ai lists no more."
    sentences = [
        "No offer on the market fits.",
        *unknown_names(view.spec.offers, ranking.gpu_names)[:_MOST_DOUBTS],
        found,
        *_unwritten_filters(view, ranking),
        "Loosen spec.offers or lower spec.worker.disk; the search is repeated.",
    ]
    return Blocker("NoOffers", " ".join(sentences), stalls=True)


def _unwritten_filters(view: FleetView, ranking: Ranking) -> Iterator[str]:
    """What turned offers down, though the manifest does not show it."""
    if "minCuda" in ranking.rejected and view.spec.offers.min_cuda is None:
        yield f"With no minCuda, a host must support CUDA {DEFAULT_CUDA}."
    if ram_raised_by_tasks(view.spec):
        yield f"The proofs in spec.demand.curio.tasks need {RAM_GIB_FOR_BOTH_PROOFS}Gi of RAM."


def _resumable(view: FleetView) -> list[VastInstance]:
    """Those that were stopped for want of work or money, and not because of a fault."""
    return [
        each
        for each in view.staying
        if each.status.phase in (Phase.STOPPED, Phase.DRAINING)
        and each.spec.state == each.status.granted_state == State.STOPPED
        and each.spec.reason in (Reason.SURPLUS, Reason.OVER_LIMIT)
        and not (each.status.drift or is_unhealthy(each.status) or on_hold(each, view.now))
    ]


def _running_dollars_per_proof(instance: VastInstance) -> float:
    machine = instance.status.machine
    return machine.dollars_per_hour / rate(instance.status) if machine else 0
