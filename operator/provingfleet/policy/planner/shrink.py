"""Giving machines back: over a cap, or spare."""

import math
from collections.abc import Iterator, Sequence

from provingfleet.api.fleet import Halt
from provingfleet.api.grant import Action, Reason, State
from provingfleet.api.instance import Phase, VastInstance
from provingfleet.policy.cost import spend
from provingfleet.policy.fleet.view import EPSILON, FleetView, total
from provingfleet.policy.instance.capacity import dollars_per_proof, on_hold
from provingfleet.policy.planner.spares import Spares
from provingfleet.policy.planner.steps import Change, Diagnose, removal
from provingfleet.policy.planner.swap_results import just_swapped
from provingfleet.policy.planner.warm import worth_keeping


def shedding(view: FleetView) -> Iterator[Change | Diagnose | None]:
    """One at a time, worst $/proof first, until the caps hold."""
    candidates = [each for each in view.staying if each.status.rented_at]
    if spend.over_rate(view) or len(view.staying) > view.spec.limits.max_instances:
        action, why = Action.DESTROY, "the fleet is over a cap"
    elif spend.over_today(view):
        # Tomorrow's budget can pay for it again, so its disk is kept.
        action, why = Action.STOP, "today's budget is running out"
        candidates = [each for each in candidates if each.status.proofs_per_hour]
    else:
        return
    for worst in _worst_first(candidates)[:1]:
        yield removal(view, worst, action, Reason.OVER_LIMIT, why)


def spare(view: FleetView) -> list[VastInstance]:
    """Machines of which any one could go, with the desired capacity still planned."""
    slack = total(view.planned) - view.desired + EPSILON
    if slack < 0 or len(view.planned) <= view.min_instances:
        return [each for each in view.counted if view.desired == 0 and not view.min_instances]
    taking_over = {each.name for each in view.successors.values()}
    return [
        each
        for each in view.counted
        if each.name in view.successors
        or (each.status.proofs_per_hour <= slack and each.name not in taking_over)
    ]


def scale_in(view: FleetView) -> Iterator[Change | Diagnose | None]:
    from_time = view.fleet.status.scale_in_at
    if from_time is None or (
        view.now < from_time and (view.demand_unknown or not just_swapped(view))
    ):
        return
    halted = view.fleet.halt == Halt.ALL
    free = [each for each in spare(view) if halted or not on_hold(each, view.now)]
    most = len(view.planned) - view.min_instances
    _, release = Spares(view, free, most).best(total(view.planned) - view.desired)
    # The best set first. If none of it can go yet, any other that is as dear.
    cheapest = min(map(dollars_per_proof, release.instances), default=math.inf)
    going = [each for each in free if each.status.drift or each.name in view.successors]
    dear = [each for each in free if dollars_per_proof(each) >= cheapest or not view.desired]
    for each in (*_worst_first(going), *release.instances, *_worst_first(dear)):
        action = Action.STOP if halted or worth_keeping(view, each) else Action.DESTROY
        why = f"spare, with {view.desired} proofs/h desired"
        if step := removal(view, each, action, Reason.SURPLUS, why):
            yield step
            return


def idle_when_nothing_is_wanted(view: FleetView) -> Iterator[Change | Diagnose | None]:
    """At a desired capacity of 0, machines that give nothing need not wait for a verdict."""
    if view.desired or view.min_instances:
        return
    action = Action.STOP if view.fleet.halt == Halt.ALL else Action.DESTROY
    for each in view.staying:
        status = each.status
        billing = status.granted_state == State.RUNNING and status.phase != Phase.STOPPED
        if billing and not status.proofs_per_hour and not on_hold(each, view.now):
            yield removal(view, each, action, Reason.SURPLUS, "no capacity is desired")


def _worst_first(instances: Sequence[VastInstance]) -> list[VastInstance]:
    return sorted(
        instances,
        key=lambda each: (not each.status.drift, -dollars_per_proof(each), each.metadata.name),
    )
