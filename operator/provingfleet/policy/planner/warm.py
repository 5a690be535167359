"""The warm pool: stopped rentals that keep their parameters, and so start in minutes."""

from collections.abc import Iterator

from provingfleet.api.fleet import DemandState
from provingfleet.api.fleet_spec import ScalingMode
from provingfleet.api.grant import Action
from provingfleet.api.instance import VastInstance
from provingfleet.policy.capacity import rate
from provingfleet.policy.planner import repair
from provingfleet.policy.planner.choice import just_swapped
from provingfleet.policy.planner.steps import Change, Diagnose
from provingfleet.policy.view import FleetView, Obstacle, total, without

WAITING = Obstacle("Warm", "Stopped machines will be resumed when the first proof is due.")


def worth_keeping(view: FleetView, instance: VastInstance) -> bool:
    """It has its parameters, and the fleet could come to need it."""
    scaling, status = view.spec.scaling, instance.status
    if not scaling.keep_stopped_for or status.ready_at is None or status.drift:
        return False
    if scaling.mode == ScalingMode.FIXED:
        return not just_swapped(view)
    others = without(view.staying, instance.name)
    return sum(rate(each.status) for each in others) < view.spec.target_proofs_per_hour


def may_wait(view: FleetView) -> bool:
    """Only a forecast asks for more, and a resume is quick enough to wait for the work itself."""
    scaling, demand = view.spec.scaling, view.fleet.status.demand
    return (
        scaling.resume_late
        and scaling.mode == ScalingMode.FOLLOW_DEMAND
        and demand is not None
        and demand.state == DemandState.IDLE
        and total(view.planned) >= min(scaling.min_proofs_per_hour, view.desired)
        and len(view.planned) >= view.min_instances
    )


def expiries(view: FleetView) -> Iterator[Change | Diagnose | None]:
    """Time in the pool is not held against a rental that has just been resumed."""
    for step in repair.expiries(view):
        instance = step.edit.instance if isinstance(step, Change) else step and step.instance
        grant = instance.status.grant if instance else None
        resumed = grant and grant.action == Action.RESUME
        if not (grant and resumed and view.now - grant.at < view.spec.disruption.inactive_timeout):
            yield step
