"""Plans changes in place, the replacement of drifted machines, and canaries.

It also removes any machine whose successor has taken over.
"""

from collections.abc import Iterator
from dataclasses import replace

from provingfleet.api.grant import Action, Reason
from provingfleet.api.instance import Drift, VastInstance
from provingfleet.policy.admission.reconfiguring import (
    check_reconfigure,
    disturbed,
    has_nothing_to_lose,
)
from provingfleet.policy.admission.removals import budget
from provingfleet.policy.admission.replacement import going_first, is_dead_end
from provingfleet.policy.fleet import windows
from provingfleet.policy.fleet.blockers import Blocker
from provingfleet.policy.fleet.canaries import (
    breaker_of,
    extra_canaries,
    is_due,
    is_superseded,
    spent,
    to_make_room,
)
from provingfleet.policy.fleet.circuit_breaker import WAITING_DOMAINS, revision_proven
from provingfleet.policy.fleet.fault_domain import is_waiting, slowed_with_others, well_since
from provingfleet.policy.fleet.instance_set import InstanceSet
from provingfleet.policy.fleet.view import FleetView, total
from provingfleet.policy.instance.capacity import (
    capacity,
    dollars_per_proof,
    is_ready,
    on_hold,
)
from provingfleet.policy.instance.drift import (
    awaits_reconfiguration,
    being_reconfigured,
    will_never_work,
)
from provingfleet.policy.instance.edits import Edit, pending_edit
from provingfleet.policy.market.offers import Ranking
from provingfleet.policy.planner.grow import launch
from provingfleet.policy.planner.steps import Change, Diagnose, Launch, removal

_CANNOT_WAIT = (Drift.CONTRACT_ENDS, Drift.DELETED, Drift.AVOIDED)
"""No maintenance window holds these back: the machine is going anyway, or a person has said so."""


def mending(view: FleetView) -> Iterator[Change]:
    """Give a new `worker` to the machines that the old one may have broken, before any repair."""
    for each in view.staying:
        due = each.status.failure and _outdated(view, each) and has_nothing_to_lose(view, each)
        if due and check_reconfigure(view, each) is None:
            yield Change(Edit(Action.RECONFIGURE, each), "it fails, and spec.worker has changed")


def reconfigurations(view: FleetView) -> Iterator[Change]:
    """Give a new `worker` to working machines in place, beginning with the smallest."""
    due = [each for each in view.ready if _outdated(view, each) and well_since(each)]
    first = min(due, key=lambda each: (capacity(each), each.name), default=None)
    if first and check_reconfigure(view, first) is None:
        yield Change(Edit(Action.RECONFIGURE, first), "spec.worker has changed")


def _outdated(view: FleetView, instance: VastInstance) -> bool:
    status = instance.status
    if not awaits_reconfiguration(status, view.spec) or being_reconfigured(status):
        return False
    going = status.drift or instance.name in view.successors
    return not (going or on_hold(instance, view.now) or pending_edit(instance))


def replaced(view: FleetView) -> Iterator[Change | Diagnose | None]:
    """Remove the machines whose successor is Ready, and deleted ones that need no successor."""
    for each in view.staying:
        successor, drift = view.successors.get(each.name), each.status.drift
        if not (successor or drift) or (on_hold(each, view.now) and not each.deleting):
            continue
        if will_never_work(each, view.spec):
            yield removal(view, each, Action.DESTROY, Reason.REPLACED, f"drifted: {drift}")
        elif successor is None:
            if each.deleting:
                yield removal(view, each, Action.DESTROY, Reason.REPLACED, f"drifted: {drift}")
        elif is_ready(successor) and successor not in extra_canaries(view):
            why = f"{successor.name} has taken over"
            yield removal(view, each, Action.DESTROY, Reason.REPLACED, why)


def roll(view: FleetView, ranking: Ranking | None) -> Launch | Blocker | None:
    """Launch a successor for the drifted machine with the highest cost per proof.

    A new `spec.worker` must first keep working on one canary, or a bad one would replace the fleet.
    """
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
    proven = all(each.status.worker_revision == revision for each in drifted) or revision_proven(
        view
    )
    if disturbed(view) >= (budget(view) if proven else 1):
        return None
    if disturbed(view) >= windows.allowed(view):
        drifted = [each for each in drifted if each.status.drift in _CANNOT_WAIT]
        if not drifted:
            return None
    old = max(drifted, key=dollars_per_proof)
    why = f"{old.name} has drifted: {old.status.drift}"
    return launch(view, ranking, needed_of(view, old), why, old.name)


def spent_canaries(view: FleetView) -> Iterator[Change | Diagnose | None]:
    for each in spent(view, view.staying):
        if not on_hold(each, view.now):
            why = "it has the same fault as the machines before it"
            if is_superseded(view, each):
                why = "it does not work, and spec.worker has changed"
            yield removal(view, each, Action.DESTROY, Reason.REPLACED, why)


def canary(view: FleetView, ranking: Ranking | None) -> Launch | Blocker | None:
    if not is_due(view):
        return None
    why = "a canary, to tell whether the machines that wait are at fault"
    return view.launch_blocker or launch(
        view, ranking, view.desired / max(len(view.planned), 1), why
    )


def without_canaries(view: FleetView) -> FleetView:
    """The view to scale in by, in which no machine is spare on account of an untested one.

    Canaries are left out. Of the machines that wait on a fault and those that do not, only the
    larger group is kept, so that neither covers for the other.
    """
    if not view.desired:
        return view
    untested = extra_canaries(view)
    if waiting := [each for each in view.counted if is_waiting(each)]:
        others = [each for each in view.counted if not is_waiting(each)]
        untested += min(others, waiting, key=total)
    extra = {each.name for each in untested}
    if not extra:
        return view
    return replace(view, instances=InstanceSet(e for e in view.instances if e.name not in extra))


def making_room(view: FleetView) -> Iterator[Change | Diagnose | None]:
    """Remove machines that leave no room under the caps for their successor or for a canary."""
    chosen = to_make_room(view)
    if chosen and is_dead_end(view, chosen) and not on_hold(chosen, view.now):
        why = "the caps leave no room for a canary, which alone can tell whose fault this is"
        yield removal(view, chosen, Action.DESTROY, Reason.REPLACED, why)
    drifted = (e for e in view.staying if e.status.drift and e.name not in view.successors)
    free = (each for each in drifted if not on_hold(each, view.now) and may_roll(view, each))
    for each in going_first(view, free):
        yield removal(view, each, Action.DESTROY, Reason.REPLACED, f"drifted: {each.status.drift}")


def may_roll(view: FleetView, instance: VastInstance) -> bool:
    """Whether the machine may be replaced while the circuit breaker is in its present state.

    A breaker that is open only for a new `spec.worker` holds back just the machines with an older
    one. Any other open breaker holds back all, and so does unknown demand.
    """
    if instance.status.drift not in _CANNOT_WAIT and not windows.allowed(view):
        return False
    breaker = breaker_of(view)
    if breaker and (breaker.shared or breaker.domain in WAITING_DOMAINS):
        return False
    if instance.status.drift == Drift.TOO_DEAR and slowed_with_others(instance, view.ready):
        return False
    outdated = instance.status.worker_revision != view.spec.worker.revision
    return not (breaker and outdated) and not view.demand_unknown


def needed_of(view: FleetView, old: VastInstance) -> float:
    """The capacity that the fleet would lack without `old`."""
    return view.desired - total(view.planned) + capacity(old)
