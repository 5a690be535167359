"""The warm pool: stopped rentals that keep their parameters, and so start in minutes."""

from collections.abc import Iterator
from datetime import timedelta

from provingfleet.api.fleet import DemandState
from provingfleet.api.fleet_spec import ScalingMode
from provingfleet.api.grant import Action, Reason
from provingfleet.api.instance import VastInstance
from provingfleet.policy.cost.excess import disks_are_paid_for
from provingfleet.policy.fleet import cut_off
from provingfleet.policy.fleet.blockers import Blocker, BlockerReason
from provingfleet.policy.fleet.view import FleetView, total, without
from provingfleet.policy.instance.capacity import rate
from provingfleet.policy.planner import repair
from provingfleet.policy.planner.steps import Change, Diagnose
from provingfleet.policy.verdicts.thresholds import EXITED_WAIT

# A new day, with a new budget, begins within this time.
_LONGEST_BUDGET_WAIT = timedelta(hours=25)

WAITING = Blocker(
    BlockerReason.WARM, "Stopped machines will be resumed when the first proof is due."
)


def worth_keeping(view: FleetView, instance: VastInstance) -> bool:
    """Whether a spare machine has its parameters, and the fleet could come to need it."""
    scaling, status = view.spec.scaling, instance.status
    if not scaling.keep_stopped_for or status.ready_at is None or status.drift:
        return False
    if scaling.mode == ScalingMode.FIXED:
        return not view.just_swapped
    others = without(view.staying, instance.name)
    return sum(rate(each.status) for each in others) < view.spec.target_proofs_per_hour


def may_wait(view: FleetView) -> bool:
    """Whether resuming can wait for real work, because so far only the forecast asks for more."""
    scaling, demand = view.spec.scaling, view.fleet.status.demand
    return (
        scaling.resume_late
        and scaling.mode == ScalingMode.FOLLOW_DEMAND
        and demand is not None
        and demand.state == DemandState.IDLE
        and total(view.planned) >= min(scaling.min_proofs_per_hour, view.desired)
        and len(view.planned) >= view.min_instances
    )


def waking(view: FleetView, instance: VastInstance) -> bool:
    """It was just resumed and vast.ai still shows it stopped, which is not yet a fault."""
    status, grant = instance.status, instance.status.grant
    if grant is None or grant.action != Action.RESUME or status.inactive_since is None:
        return False
    failed = status.resume_failed_at is not None and status.resume_failed_at >= grant.at
    patience = view.spec.disruption.resume_timeout + EXITED_WAIT
    return status.inactive_since <= grant.at and view.now - grant.at < patience and not failed


def expiries(view: FleetView) -> Iterator[Change | Diagnose | None]:
    """Destroy what has stood still too long, unless it is about to run again."""
    for step in repair.expiries(view, view.spec.scaling.keep_stopped_for):
        if step is None:
            continue
        instance = step.edit.instance if isinstance(step, Change) else step.instance
        waits = _waits_for_budget(view, instance) or _waits_for_ssh(view, instance)
        if not (waking(view, instance) or waits):
            yield step


def _waits_for_ssh(view: FleetView, instance: VastInstance) -> bool:
    """It stopped itself for a fault on our side, and the fleet will want it back."""
    return cut_off.waits_for_ssh(view, instance) and not view.covered_by(view.ready)


def _waits_for_budget(view: FleetView, instance: VastInstance) -> bool:
    """It was stopped for a cap which can pay for its disk, and which starts afresh tomorrow.

    Destroying it would throw its download away, and the next one would use up the budget again.
    """
    status, grant = instance.status, instance.status.grant
    return (
        grant is not None
        and (grant.action, grant.reason) == (Action.STOP, Reason.OVER_LIMIT)
        and view.now - grant.at < _LONGEST_BUDGET_WAIT
        and not (status.drift or status.failure or view.covered_by(view.planned))
        and disks_are_paid_for(view)
    )
