"""Says when a machine may be removed before a Ready successor has taken over.

The planner and admission both ask here, so that they agree on these exceptions.
"""

from collections.abc import Iterable, Iterator

from provingfleet.api.grant import Priority
from provingfleet.api.instance import VastInstance
from provingfleet.policy.admission.grants import next_slot
from provingfleet.policy.cost.costs import cost_of
from provingfleet.policy.cost.lessons import paused_until
from provingfleet.policy.cost.spend import SpendRoom
from provingfleet.policy.fleet import canaries
from provingfleet.policy.fleet.circuit_breaker import revision_proven
from provingfleet.policy.fleet.view import FleetView
from provingfleet.policy.instance.capacity import is_leaving, is_ready


def is_dead_end(view: FleetView, instance: VastInstance) -> bool:
    """Whether the machine waits on a fault that only another launch can tell more about."""
    if canaries.is_spent(view, instance):
        return True
    chosen = canaries.to_make_room(view)
    if chosen is None or chosen.name != instance.name:
        return False
    return _lacks_room(view) and _fits(view, instance.status.dollars_per_hour)


def must_go_first(view: FleetView, instance: VastInstance) -> bool:
    """Whether a drifted machine's successor fits under the caps only once the machine is gone."""
    return next(going_first(view, [instance]), None) is not None


def going_first(view: FleetView, instances: Iterable[VastInstance]) -> Iterator[VastInstance]:
    """Those of them that `must_go_first`."""
    drifted = [each for each in instances if each.status.drift]
    # A machine that is still starting may be the successor of one that went first. Without this
    # wait, the whole fleet could go before any successor is Ready.
    if not (drifted and all(map(is_ready, view.staying)) and _lacks_room(view)):
        return
    revision = view.spec.worker.revision
    on_trial = any(each.status.worker_revision == revision for each in view.staying)
    if on_trial and not revision_proven(view):
        drifted = [each for each in drifted if each.status.worker_revision == revision]
    yield from (each for each in drifted if _fits(view, each.status.dollars_per_hour))


def _lacks_room(view: FleetView) -> bool:
    """Whether only the caps keep a successor from being launched now."""
    if view.fleet.halt or not _may_launch(view) or any(map(is_leaving, view.rentals)):
        return False
    return len(view.rentals) >= view.spec.limits.max_instances or not _fits(view, 0)


def _fits(view: FleetView, freed: float) -> bool:
    room = SpendRoom(view, freed)
    return any(room.cap_passed(*cost_of(offer)) is None for offer in view.fleet.status.offers)


def _may_launch(view: FleetView) -> bool:
    breaker = canaries.breaker_of(view)
    slot = canaries.next_launch_at(breaker) if breaker and breaker.shared else None
    if view.launch_blocker or (slot and view.now < slot) or paused_until(view):
        return False
    return bool(view.spec.limits.launches.count) and not next_slot(view, Priority.NORMAL)
