"""The controllers' queues, and which of them a change of an object concerns."""

from collections.abc import Callable
from dataclasses import dataclass, field

from provingfleet.api.base import Resource
from provingfleet.api.diagnosis import Diagnosis
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.instance import VastInstance
from provingfleet.api.kinds import KINDS
from provingfleet.api.machine import VastMachine
from provingfleet.api.proposal import Proposal
from provingfleet.controllers.framework.queue import Queue
from provingfleet.controllers.framework.store import UNTRACKED, Store

_LARGE = 50
_SECONDS_AN_INSTANCE = 0.001
_SECONDS_APART = 0.005


@dataclass(frozen=True)
class Queues:
    mirror: Queue = field(default_factory=lambda: Queue("mirror"))
    account: Queue = field(default_factory=lambda: Queue("account"))
    fleets: Queue = field(default_factory=lambda: Queue("fleet"))
    offers: Queue = field(default_factory=lambda: Queue("offers"))
    demand: Queue = field(default_factory=lambda: Queue("demand"))
    instances: Queue = field(default_factory=lambda: Queue("instance"))
    workers: Queue = field(default_factory=lambda: Queue("worker"))
    diagnoses: Queue = field(default_factory=lambda: Queue("diagnosis"))
    proposals: Queue = field(default_factory=lambda: Queue("proposal"))
    machines: Queue = field(default_factory=lambda: Queue("machines"))
    alerts: Queue = field(default_factory=lambda: Queue("alerts"))
    pruning: Queue = field(default_factory=lambda: Queue("pruning"))

    def all(self) -> list[Queue]:
        return list(vars(self).values())


@dataclass(kw_only=True)
class Triggers:
    store: Store
    queues: Queues
    machines_changed: Callable[[], None]

    def everything(self) -> None:
        queues = self.queues
        for queue in (queues.mirror, queues.account, queues.alerts, queues.pruning):
            queue.enqueue()
        queues.fleets.enqueue(UNTRACKED)
        for kind in KINDS:
            for each in self.store.all(kind):
                self.changed(None, each)

    def changed(self, old: Resource | None, new: Resource | None) -> None:
        obj = new or old
        if isinstance(obj, VastInstance):
            self._instance(old if new and isinstance(old, VastInstance) else None, obj)
        elif isinstance(obj, ProvingFleet):
            if old is None or new is None or _editable(old) != _editable(new):
                self._fleet(obj.name)
        elif isinstance(obj, Diagnosis):
            if new and obj.status.verdict is None:
                self.queues.diagnoses.enqueue(obj.name)
        elif isinstance(obj, Proposal):
            self.queues.proposals.enqueue(obj.name)
        elif isinstance(obj, VastMachine):
            self.machines_changed()
            was_avoided = isinstance(old, VastMachine) and old.spec.avoid
            if was_avoided != (new is not None and obj.spec.avoid):
                for fleet in self.store.all(ProvingFleet):
                    self._fleet(fleet.name)

    def _fleet(self, name: str) -> None:
        queues = self.queues
        for queue in (queues.demand, queues.offers, queues.fleets):
            queue.enqueue(name)
        orphans = (each for each in self.store.of(VastInstance, UNTRACKED) if each.status.orphaned)
        for turn, each in enumerate((*self.store.of(VastInstance, name), *orphans)):
            if turn < _LARGE:
                queues.instances.enqueue(each.name)
            else:  # All at once, they would hold up the fleet's own pass and the webhook.
                queues.instances.enqueue_after(each.name, turn * _SECONDS_APART)

    def _instance(self, old: VastInstance | None, new: VastInstance) -> None:
        queues = self.queues
        queues.instances.enqueue(new.name)
        fleet = new.spec.fleet or UNTRACKED
        size = self.store.count(VastInstance, fleet)
        edited = old.metadata.generation != new.metadata.generation if old else not new.spec.vast_id
        if edited or size < _LARGE:
            queues.fleets.enqueue(fleet)
        else:  # A pass reads every instance, so a pass for every change would take a whole core.
            queues.fleets.enqueue_after(fleet, size * _SECONDS_AN_INSTANCE)
        if old and old.spec.fleet != new.spec.fleet:
            queues.fleets.enqueue(old.spec.fleet or UNTRACKED)
        if old is None or _reachability(old) != _reachability(new):
            queues.workers.enqueue(new.name)
        if old is None or _machine_facts(old) != _machine_facts(new):
            queues.machines.enqueue(new.name)


def _editable(fleet: Resource) -> object:
    """What people can change. The status is our own, and triggers nothing."""
    metadata = fleet.metadata
    return metadata.uid, metadata.generation, metadata.annotations, metadata.finalizers


def _reachability(instance: VastInstance) -> object:
    status = instance.status
    return instance.spec.fleet, status.vast_status, status.started_at, status.suspicion is None


def _machine_facts(instance: VastInstance) -> object:
    status = instance.status
    return status.benchmark_proofs_per_hour, status.measured_proofs_per_hour, status.granted_state
