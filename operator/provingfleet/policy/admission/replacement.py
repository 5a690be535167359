"""When a drifted machine may go without waiting for a Ready successor."""

from datetime import timedelta

from provingfleet.api.grant import Priority
from provingfleet.api.instance import VastInstance
from provingfleet.policy.admission.grants import next_slot
from provingfleet.policy.cost import spend
from provingfleet.policy.cost.costs import cost_of
from provingfleet.policy.fleet import circuit_breaker
from provingfleet.policy.fleet.view import FleetView
from provingfleet.policy.instance.capacity import blames_cluster, is_cut_off, is_leaving, is_ready

# By then a cut-off machine has cost more in rent than its download is worth.
_BETWEEN_SACRIFICES = timedelta(hours=23)


def is_dead_end(view: FleetView, instance: VastInstance) -> bool:
    """It never got through to the cluster, and only another launch can tell any more."""
    status = instance.status
    if status.ready_at or not blames_cluster(status):
        return False
    outdated = status.worker_revision != view.spec.worker.revision
    canary = any(each.name == instance.name for each in view.successors.values())
    return outdated or (canary and is_cut_off(instance))


def must_go_first(view: FleetView, instance: VastInstance) -> bool:
    """A drifted machine whose successor fits under the caps only once it is gone."""
    if not instance.status.drift or view.fleet.halt:
        return False
    # Not while another is starting, which may be the successor of one that went first.
    if not all(map(is_cut_off if is_cut_off(instance) else is_ready, view.staying)):
        return False
    if is_cut_off(instance) and not _makes_room_for_a_canary(view, instance):
        return False
    if not _may_launch(view) or any(map(is_leaving, view.rentals)):
        return False

    def fits(freed: float) -> bool:
        room = spend.SpendRoom(view, freed)
        return any(room.cap_passed(*cost_of(offer)) is None for offer in view.fleet.status.offers)

    full = len(view.rentals) >= view.spec.limits.max_instances
    return (full or not fits(0)) and fits(instance.status.dollars_per_hour)


def _makes_room_for_a_canary(view: FleetView, instance: VastInstance) -> bool:
    """A long outage uses up one canary after another, and of the fleet one machine a day."""
    newest = max(view.staying, key=lambda each: each.vast_id or 0, default=instance)
    if newest.name != instance.name:
        return False
    failure = instance.status.failure
    if failure is None or instance.status.ready_at is None:
        return True
    since = max(failure.since, view.now - _BETWEEN_SACRIFICES)
    return not any(
        status.ready_at and blames_cluster(status) and (status.finished_at or since) > since
        for status in (each.status for each in view.instances)
    )


def _may_launch(view: FleetView) -> bool:
    state = view.fleet.status.failing_alike
    canary_at = circuit_breaker.next_canary_at(state) if state else None
    if view.launch_blocker or (canary_at and view.now < canary_at):
        return False
    return bool(view.spec.limits.launches.count) and not next_slot(view, Priority.NORMAL)
