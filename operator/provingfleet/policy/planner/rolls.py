"""Replaces drifted machines, and removes any machine whose successor has taken over."""

from collections.abc import Iterator

from provingfleet.api.grant import Action, Reason
from provingfleet.api.instance import VastInstance
from provingfleet.policy.admission.removals import budget
from provingfleet.policy.admission.replacement import is_dead_end, must_go_first
from provingfleet.policy.fleet.blockers import Blocker
from provingfleet.policy.fleet.view import FleetView, total
from provingfleet.policy.instance.capacity import (
    dollars_per_proof,
    is_cut_off,
    is_leaving,
    is_ready,
    on_hold,
)
from provingfleet.policy.market.offers import Ranking
from provingfleet.policy.planner.grow import launch
from provingfleet.policy.planner.steps import Change, Diagnose, Launch, removal
from provingfleet.policy.planner.swap_results import failed_swaps


def replaced(view: FleetView) -> Iterator[Change | Diagnose | None]:
    """Machines whose successor is Ready, and those that need none."""
    dearer = failed_swaps(view)
    for each in dearer:
        why = f"it measured dearer than {each.spec.replaces}, which stays"
        yield removal(view, each, Action.DESTROY, Reason.SURPLUS, why)
    for each in view.staying:
        successor, drift = view.successors.get(each.name), each.status.drift
        if not (successor or drift) or (on_hold(each, view.now) and not each.deleting):
            continue
        if is_dead_end(view, each) and may_roll(view, each):
            why = f"it never reached the cluster, and has drifted: {drift}"
            yield removal(view, each, Action.DESTROY, Reason.REPLACED, why)
        elif successor is None:
            if each.deleting:
                yield removal(view, each, Action.DESTROY, Reason.REPLACED, f"drifted: {drift}")
        elif is_ready(successor) and successor not in dearer:
            why = f"{successor.name} has taken over"
            yield removal(view, each, Action.DESTROY, Reason.REPLACED, why)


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
    if under_way(view) >= (budget(view) if proven else 1):
        return None
    old = max(drifted, key=dollars_per_proof)
    why = f"{old.name} has drifted: {old.status.drift}"
    return launch(view, ranking, needed_of(view, old), why, old.name)


def making_room(view: FleetView) -> Iterator[Change | Diagnose | None]:
    """Drifted machines that leave no room under the caps for their successor."""
    for each in view.staying:
        drift = each.status.drift
        free = drift and each.name not in view.successors and not on_hold(each, view.now)
        if free and may_roll(view, each) and must_go_first(view, each):
            yield removal(view, each, Action.DESTROY, Reason.REPLACED, f"drifted: {drift}")


def may_roll(view: FleetView, instance: VastInstance) -> bool:
    """Nothing that works is rolled to a `worker` whose canary failed."""
    status, revision = view.fleet.status, view.spec.worker.revision
    stopped = status.failed_revision == revision and instance.status.worker_revision != revision
    paused = stopped or status.failing_alike is not None
    return (is_cut_off(instance) or not paused) and not view.demand_unknown


def under_way(view: FleetView) -> int:
    return len(view.successors) + sum(map(is_leaving, view.rentals))


def needed_of(view: FleetView, old: VastInstance) -> float:
    """The capacity that the fleet would lack without it."""
    return view.desired - total(view.planned) + old.status.proofs_per_hour
