"""What may be launched and removed while the circuit breaker is open.

A canary is a machine that was launched since it opened. There is one at a time, with growing
pauses. Admission enforces these rules, and the planner follows them.
"""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta

from provingfleet.api.diagnosis import FaultDomain
from provingfleet.api.fleet import CircuitBreaker
from provingfleet.api.grant import Action, Grant, Reason, State
from provingfleet.api.instance import Drift, Suspicion, VastInstance
from provingfleet.policy.demand import sources
from provingfleet.policy.fleet import cut_off
from provingfleet.policy.fleet.circuit_breaker import (
    WAITING_DOMAINS,
    has_lasted,
    launched_at,
    revision_proven,
    stored,
)
from provingfleet.policy.fleet.fault_domain import is_waiting, well_since
from provingfleet.policy.fleet.view import FleetView, View
from provingfleet.policy.instance.capacity import is_ready

# Each pause doubles, from the first time to the second.
_LAUNCH_PAUSE = (timedelta(minutes=15), timedelta(hours=6))
_REMOVAL_PAUSE = (timedelta(minutes=5), timedelta(minutes=30))
_CANARY_STAY = (timedelta(hours=2), timedelta(hours=24))
# Most outages end sooner than a canary could start.
_FIRST_WAIT = timedelta(hours=2)
_UNDECIDED = timedelta(hours=5)
_BETWEEN_MAKING_ROOM = timedelta(hours=23)


def breaker_of(view: View) -> CircuitBreaker | None:
    return stored(view.fleet.status, view.now) if isinstance(view, FleetView) else None


def next_launch_at(breaker: CircuitBreaker) -> datetime | None:
    return _after(breaker.last_canary_at, breaker.canaries, *_LAUNCH_PAUSE)


def next_removal_at(breaker: CircuitBreaker) -> datetime | None:
    return _after(breaker.last_removal_at, breaker.removals, *_REMOVAL_PAUSE)


def on_trial(view: FleetView, breaker: CircuitBreaker) -> list[VastInstance]:
    """The canaries that have neither failed nor lasted."""
    working = (each for each in _canaries(view, breaker) if each.status.proofs_per_hour)
    return [each for each in working if not has_lasted(each, breaker, view.now)]


def extra_canaries(view: FleetView) -> list[VastInstance]:
    """Machines that are there to test something, and so make no other machine spare."""
    breaker = _waiting_breaker(view)
    testing = _canaries(view, breaker) if breaker else []
    drifted = [each for each in view.staying if each.status.drift == Drift.WORKER_CHANGED]
    if drifted and not revision_proven(view):
        testing += [new for each in drifted if (new := view.successors.get(each.name))]
    return testing


def is_due(view: FleetView) -> bool:
    """Whether only one more machine can tell if those that wait are at fault."""
    breaker = _waiting_breaker(view)
    if breaker is None or view.demand_unknown or not (view.desired or view.min_instances):
        return False
    # Failures that have only not been disproved, for want of work, are not worth a download.
    failing = [each for each in view.staying if is_waiting(each) and not _looks_well(each)]
    if not failing or _canaries(view, breaker):
        return False
    # One canary has been tried. From then on, the machines that stopped themselves take its part.
    if breaker.canaries and any(cut_off.stop_of(each.status) for each in view.staying):
        return False
    if slot := next_launch_at(breaker):
        return view.now >= slot
    return view.now - breaker.since >= _FIRST_WAIT or any(_outdated(view, e) for e in failing)


def is_spent(view: FleetView, instance: VastInstance) -> bool:
    """A machine that waits, and has nothing more to tell or to lose."""
    return next(spent(view, [instance]), None) is not None


def spent(view: FleetView, instances: Iterable[VastInstance]) -> Iterator[VastInstance]:
    """Those of them for which `is_spent` holds."""
    breaker = _waiting_breaker(view)
    if breaker is None:
        return
    lasted = _new_worker_has_lasted(view, breaker)
    for each in filter(is_waiting, instances):
        launched = launched_at(each, view.now)
        # Until then it is the first to notice when the fault ends. Afterwards its host is in doubt.
        stays_until = _after(launched, max(breaker.canaries, 1), *_CANARY_STAY) or view.now
        overstayed = launched >= breaker.since and view.now >= stays_until
        if overstayed or _superseded(view, each, lasted=lasted):
            yield each


def is_superseded(view: FleetView, instance: VastInstance) -> bool:
    """It has an old `worker`, and either never worked or has seen a canary last on the new one."""
    breaker = _waiting_breaker(view)
    if breaker is None:
        return False
    return _superseded(view, instance, lasted=_new_worker_has_lasted(view, breaker))


def _superseded(view: FleetView, instance: VastInstance, *, lasted: bool) -> bool:
    return _outdated(view, instance) and (lasted or instance.status.ready_at is None)


def _new_worker_has_lasted(view: FleetView, breaker: CircuitBreaker) -> bool:
    return any(
        has_lasted(each, breaker, view.now) and not _outdated(view, each)
        for each in _canaries(view, breaker)
    )


def to_make_room(view: FleetView) -> VastInstance | None:
    """The one machine a day that may go, if the caps leave no room for a canary."""
    breaker = _waiting_breaker(view)
    if breaker is None or not is_due(view):
        return None
    waiting = [each for each in view.staying if is_waiting(each)]
    # Several hosts seldom fall silent at once, and only a witness can show that they prove nothing.
    unseen = any(
        each.status.ready_at and sources.of_rental(view.spec, each.status) is None
        for each in waiting
    )
    ours = breaker.domain == FaultDomain.OPERATOR and len(waiting) > 1 and unseen
    last = breaker.made_room_at or (breaker.since if ours else None)
    newest = max(waiting, key=lambda each: each.vast_id or 0)
    return None if last and view.now - last < _BETWEEN_MAKING_ROOM else newest


def counting(breaker: CircuitBreaker, grant: Grant, instance: VastInstance) -> CircuitBreaker:
    """The breaker once this grant is made."""
    if grant.action == Action.LAUNCH:
        return breaker.but(canaries=breaker.canaries + 1, last_canary_at=grant.at)
    if grant.reason == Reason.UNHEALTHY and grant.action in (Action.STOP, Action.DESTROY):
        return breaker.but(removals=breaker.removals + 1, last_removal_at=grant.at)
    older = launched_at(instance, grant.at) < breaker.since
    if grant.reason == Reason.REPLACED and older and is_waiting(instance):
        return breaker.but(made_room_at=grant.at)
    return breaker


def _waiting_breaker(view: FleetView) -> CircuitBreaker | None:
    breaker = breaker_of(view)
    return breaker if breaker and breaker.domain in WAITING_DOMAINS else None


def _canaries(view: FleetView, breaker: CircuitBreaker) -> list[VastInstance]:
    running = (each for each in view.staying if each.status.granted_state == State.RUNNING)
    return [
        each
        for each in running
        if launched_at(each, view.now) >= breaker.since and not _tells_nothing(each, view.now)
    ]


def _tells_nothing(canary: VastInstance, now: datetime) -> bool:
    """It has long neither worked well nor failed, and must not keep the next one out."""
    undecided = well_since(canary) is None and not is_waiting(canary)
    return (
        undecided and now - (canary.status.starting_since or launched_at(canary, now)) > _UNDECIDED
    )


def _looks_well(instance: VastInstance) -> bool:
    return is_ready(instance) and instance.status.suspicion == Suspicion.NOT_HEALED


def _outdated(view: FleetView, instance: VastInstance) -> bool:
    return instance.status.worker_revision != view.spec.worker.revision


def _after(last: datetime | None, count: int, first: timedelta, most: timedelta) -> datetime | None:
    return last and last + min(most, first * 2 ** min(count - 1, 10))
