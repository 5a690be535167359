"""Brings a fleet that is over a cap back under it, and keeps the best machines that fit."""

from collections.abc import Iterator, Sequence
from operator import add, ge

from provingfleet.api.grant import Action, Reason
from provingfleet.api.instance import VastInstance
from provingfleet.policy.cost import excess as over
from provingfleet.policy.cost import fleet_cost
from provingfleet.policy.cost.costs import running_dollars
from provingfleet.policy.cost.excess import Excess
from provingfleet.policy.cost.fleet_cost import NOTHING, Group
from provingfleet.policy.fleet.view import FleetView
from provingfleet.policy.instance.capacity import capacity, dollars_per_proof, is_ready
from provingfleet.policy.planner.steps import Change, Diagnose, removal

# A machine that is yet to prove, or is soon to be replaced, is worth less than its capacity.
_WORTH_STARTING, _WORTH_DRIFTED = 0.9, 0.5
# Every set of this many machines is tried.
_MOST_TRIED = 12


def shedding(view: FleetView) -> Iterator[Change | Diagnose | None]:
    """One machine at a time, until the caps hold."""
    candidates = [each for each in view.staying if each.status.rented_at]
    if excess := over.excess(view):
        action, why = Action.DESTROY, "the fleet is over a cap"
        relief = [over.freed_by_destroying(each) for each in candidates]
    elif excess := over.excess_today(view):
        # Tomorrow's budget can pay for it again, so its disk is kept.
        action, why = Action.STOP, "today's budget is running out"
        candidates = [each for each in candidates if capacity(each)]
        relief = [over.freed_by_stopping(each) for each in candidates]
    else:
        return
    if candidates:
        first = _first_to_go(view, candidates, relief, excess)
        yield removal(view, first, action, Reason.OVER_LIMIT, why)


def _first_to_go(
    view: FleetView, machines: Sequence[VastInstance], relief: Sequence[Excess], excess: Excess
) -> VastInstance:
    """One of the group whose removal ends the excess and leaves the best fleet."""
    parts = [Group(_worth(each), running_dollars(each), (i,)) for i, each in enumerate(machines)]
    fleet = Group(
        sum(each.proofs_per_hour for each in parts), sum(each.dollars_per_hour for each in parts)
    )
    tried = _likeliest(machines, excess)
    groups: list[tuple[Group, tuple[float, ...]]] = [(NOTHING, Excess())]
    enough = []
    for index in tried:
        for group, freed in groups[:]:
            more = group.plus(parts[index]), tuple(map(add, freed, relief[index]))
            # No machine goes beyond those that must. What is merely spare is left to scale-in.
            if all(map(ge, more[1], excess)):
                enough.append(more[0])
            else:
                groups.append(more)
    if not enough:
        return machines[tried[0]]

    def outcome(group: Group) -> tuple[int, fleet_cost.Cost]:
        too_few = max(0, view.min_instances - len(machines) + len(group.members))
        return too_few, fleet_cost.cost(view.desired, fleet, removed=group)

    # The costliest goes first, since the rest may then not have to.
    going = (machines[index] for index in min(enough, key=outcome).members)
    return max(going, key=running_dollars)


def _likeliest(machines: Sequence[VastInstance], excess: Excess) -> list[int]:
    """Where the machines stand that are most likely to go, the likeliest first."""
    order = sorted(range(len(machines)), key=lambda i: machines[i].name)
    dearest = sorted(
        order, key=lambda i: (not machines[i].status.drift, -dollars_per_proof(machines[i]))
    )
    smallest = sorted(dearest, key=lambda i: _worth(machines[i]))
    costliest = sorted(dearest, key=lambda i: -running_dollars(machines[i]))
    first = smallest if excess.instances > 0 else dearest
    mixed = [*first[: _MOST_TRIED // 2], *smallest[:3], *costliest[:2], *dearest]
    return list(dict.fromkeys(mixed))[:_MOST_TRIED]


def _worth(instance: VastInstance) -> float:
    if instance.status.drift:
        return capacity(instance) * _WORTH_DRIFTED
    return capacity(instance) * (1 if is_ready(instance) else _WORTH_STARTING)
