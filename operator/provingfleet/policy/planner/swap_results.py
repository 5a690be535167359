"""How swaps turned out: which did not save money, and whether one has just ended."""

from provingfleet.api.base import CREATED_BY_LABEL
from provingfleet.api.instance import VastInstance
from provingfleet.policy.fleet.view import FleetView, without
from provingfleet.policy.planner.spares import running_dollars_per_proof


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
