"""Puts a fleet's machines and offers before the cost function, and names what it chooses."""

from collections.abc import Iterable, Sequence

from provingfleet.api.grant import Quote
from provingfleet.api.instance import VastInstance
from provingfleet.policy.cost import fleet_cost, on_demand
from provingfleet.policy.cost.costs import running_dollars
from provingfleet.policy.cost.fleet_cost import NOTHING, Cost, Group
from provingfleet.policy.fleet.view import FleetView, total
from provingfleet.policy.instance.capacity import capacity, is_ready, on_hold

# The search stays quick in a fleet or a market of any size.
_MOST_MACHINES = 12
_BEST_OFFERS = 6
MOST_AT_ONCE = 3
"""How many launches are planned together."""


def running_dollars_per_proof(instance: VastInstance) -> float:
    return running_dollars(instance) / capacity(instance)


def planned_fleet(view: FleetView) -> Group:
    return Group(total(view.planned), sum(map(running_dollars, view.planned)))


def replaceable(view: FleetView) -> list[VastInstance]:
    """Machines in service that nothing else has plans for."""
    taking_over = {each.name for each in view.successors.values()}
    return [
        each
        for each in view.in_service
        if not (each.name in view.successors or each.name in taking_over or each.status.drift)
        and not on_hold(each, view.now)
    ]


class Removals:
    """Which of some planned machines are best given back, with or without new ones."""

    def __init__(self, view: FleetView, candidates: Iterable[VastInstance], added: int = 0) -> None:
        self._desired = view.desired
        self._fleet = planned_fleet(view)
        kept = on_demand.kept(view)
        # Of two equal machines, the one that is still starting goes.
        self._machines = sorted(
            (each for each in candidates if each.name not in kept),
            key=lambda each: (-running_dollars_per_proof(each), is_ready(each), each.name),
        )[:_MOST_MACHINES]
        parts = tuple(
            Group(capacity(each), running_dollars(each), (index,))
            for index, each in enumerate(self._machines)
        )
        self._groups = fleet_cost.removals(parts, len(view.planned) + added - view.min_instances)

    def best(self, added: Group = NOTHING) -> tuple[Cost, list[VastInstance]]:
        """The fleet's cost without them, and the machines, dearest first."""
        after, group = fleet_cost.best_removal(self._desired, self._fleet, self._groups, added)
        return after, [self._machines[index] for index in group.members]


def single_offers(offers: Sequence[Quote], margin: float = 0) -> list[Group]:
    """Those that may be best to rent alone, each dearer by `margin`."""
    return list(fleet_cost.unbeaten(_groups(offers, margin)))


def several_offers(offers: Sequence[Quote], most: int, margin: float = 0) -> list[Group]:
    """Groups of up to `most` that may be best to rent together. `offers` has the best first."""
    parts = _groups(offers, margin)
    shortlist = sorted(
        {*parts[:_BEST_OFFERS], *fleet_cost.unbeaten(parts)}, key=lambda g: g.members
    )
    return fleet_cost.additions(tuple(shortlist), min(most, MOST_AT_ONCE))


def _groups(offers: Sequence[Quote], margin: float) -> list[Group]:
    return [
        Group(
            each.delivered_per_hour,
            each.dollars_per_proof * each.delivered_per_hour * (1 + margin),
            (index,),
        )
        for index, each in enumerate(offers)
    ]
