"""Scale-in: gives back the machines that the fleet is cheaper without."""

from collections.abc import Iterator

from provingfleet.api.fleet import Halt
from provingfleet.api.grant import Action, Reason, State
from provingfleet.api.instance import Phase, VastInstance
from provingfleet.policy.cost.choices import Removals
from provingfleet.policy.fleet.view import EPSILON, FleetView, total
from provingfleet.policy.instance.capacity import capacity, dollars_per_proof, on_hold
from provingfleet.policy.planner.steps import Change, Diagnose, removal
from provingfleet.policy.planner.swaps import awaits_measurement
from provingfleet.policy.planner.warm import worth_keeping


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
        or (capacity(each) <= slack and (each.name not in taking_over or not view.desired))
    ]


def scale_in(view: FleetView, with_canaries: FleetView) -> Iterator[Change | Diagnose | None]:
    """A machine must be spare whether or not the canaries last, or it would be rented again."""
    from_time = view.fleet.status.scale_in_at
    if from_time is None or (
        view.now < from_time and (view.demand_unknown or not view.just_swapped)
    ):
        return
    halted = view.fleet.halt == Halt.ALL
    either_way = {each.name for each in spare(with_canaries)}
    free = [
        each
        for each in spare(view)
        if each.name in either_way and (halted or not on_hold(each, view.now))
    ]
    going = [each for each in free if each.status.drift or each.name in view.successors]
    going.sort(key=lambda each: (not each.status.drift, -dollars_per_proof(each), each.name))
    _, best = Removals(view, (each for each in free if each.name not in view.successors)).best()
    # A successor may be faster than it counts for. No other machine goes in its place meanwhile.
    best = [each for each in best if not (each.spec.replaces and awaits_measurement(view, each))]
    for each in (*going, *best, *(() if view.desired else free)):
        if step := _give_back(view, each):
            yield step
            return


def _give_back(view: FleetView, instance: VastInstance) -> Change | Diagnose | None:
    action, reason = Action.DESTROY, Reason.SURPLUS
    why = f"spare, with {view.desired} proofs/h desired"
    if view.fleet.halt == Halt.ALL:
        why = "the fleet is halted"
    swaps = view.just_swapped if view.desired else []
    successor = next((each for each in swaps if each.spec.replaces == instance.name), None)
    old = instance.spec.replaces
    if successor:
        reason, why = Reason.REPLACED, f"{successor.name} has taken over"
    elif instance in swaps and any(each.name == old for each in view.staying):
        why = f"the fleet is cheaper with {old}, which stays"
    elif view.fleet.halt == Halt.ALL or worth_keeping(view, instance):
        action = Action.STOP
    return removal(view, instance, action, reason, why)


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
