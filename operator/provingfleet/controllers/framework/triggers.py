"""Which controllers a change of an object concerns."""

from provingfleet.api.base import Resource
from provingfleet.api.diagnosis import Diagnosis
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.instance import VastInstance
from provingfleet.api.kinds import KINDS
from provingfleet.api.machine import VastMachine
from provingfleet.api.proposal import Proposal
from provingfleet.controllers.context import UNTRACKED, Context

_LARGE = 50
_SECONDS_AN_INSTANCE = 0.001
_SECONDS_A_WAKE = 0.005


def wake_all(ctx: Context) -> None:
    queues = ctx.queues
    for queue in (queues.mirror, queues.account, queues.alerts, queues.pruning):
        queue.enqueue()
    queues.fleets.enqueue(UNTRACKED)
    for kind in KINDS:
        for each in ctx.store.all(kind):
            wake_for(ctx, None, each)


def wake_for(ctx: Context, old: Resource | None, new: Resource | None) -> None:
    obj = new or old
    if isinstance(obj, VastInstance):
        _instance(ctx, old if new and isinstance(old, VastInstance) else None, obj)
    elif isinstance(obj, ProvingFleet):
        if old is None or new is None or _wish(old) != _wish(new):
            _fleet(ctx, obj.name)
    elif isinstance(obj, Diagnosis):
        if new and obj.status.verdict is None:
            ctx.queues.diagnoses.enqueue(obj.name)
    elif isinstance(obj, Proposal):
        ctx.queues.proposals.enqueue(obj.name)
    elif isinstance(obj, VastMachine):
        ctx.forget_knowledge()
        was_avoided = isinstance(old, VastMachine) and old.spec.avoid
        if was_avoided != (new is not None and obj.spec.avoid):
            for fleet in ctx.store.all(ProvingFleet):
                _fleet(ctx, fleet.name)


def _wish(fleet: Resource) -> object:
    """What people can change. The status is our own, and is no news."""
    metadata = fleet.metadata
    return metadata.uid, metadata.generation, metadata.annotations, metadata.finalizers


def _fleet(ctx: Context, name: str) -> None:
    queues = ctx.queues
    for queue in (queues.demand, queues.offers, queues.fleets):
        queue.enqueue(name)
    orphans = (each for each in ctx.store.of(VastInstance, UNTRACKED) if each.status.orphaned)
    for turn, each in enumerate((*ctx.store.of(VastInstance, name), *orphans)):
        if turn < _LARGE:
            queues.instances.enqueue(each.name)
        else:  # All at once, they would hold up the fleet's own pass and the webhook.
            queues.instances.enqueue_after(each.name, turn * _SECONDS_A_WAKE)


def _instance(ctx: Context, old: VastInstance | None, new: VastInstance) -> None:
    queues = ctx.queues
    queues.instances.enqueue(new.name)
    fleet = new.spec.fleet or UNTRACKED
    size = ctx.store.count(VastInstance, fleet)
    edited = old.metadata.generation != new.metadata.generation if old else not new.spec.vast_id
    if edited or size < _LARGE:
        queues.fleets.enqueue(fleet)
    else:  # A pass reads every instance, so one for each change of each would take a whole core.
        queues.fleets.enqueue_after(fleet, size * _SECONDS_AN_INSTANCE)
    if old and old.spec.fleet != new.spec.fleet:
        queues.fleets.enqueue(old.spec.fleet or UNTRACKED)
    if old is None or _reachability(old) != _reachability(new):
        queues.workers.enqueue(new.name)
    if old is None or _lesson(old) != _lesson(new):
        queues.machines.enqueue(new.name)


def _reachability(instance: VastInstance) -> object:
    status = instance.status
    return instance.spec.fleet, status.vast_status, status.started_at, status.suspicion is None


def _lesson(instance: VastInstance) -> object:
    status = instance.status
    return status.benchmark_proofs_per_hour, status.measured_proofs_per_hour, status.granted_state
