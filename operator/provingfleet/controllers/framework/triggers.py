"""Turns each change of an object into work for the controllers that it concerns.

The store calls `changed` for every change that it learns of. `everything` begins a term, by
treating each stored object as new.
"""

from collections.abc import Callable
from dataclasses import dataclass

from provingfleet.api.base import Resource
from provingfleet.api.diagnosis import Diagnosis
from provingfleet.api.fleet import TEST_ALERT_ANNOTATION, ProvingFleet
from provingfleet.api.instance import VastInstance
from provingfleet.api.kinds import KINDS
from provingfleet.api.machine import VastMachine
from provingfleet.api.proposal import Outcome, Proposal
from provingfleet.controllers.framework.intake import Intake
from provingfleet.controllers.framework.queues import Queues
from provingfleet.controllers.framework.store import UNTRACKED, Store

# In a fleet with this many instances, work is spread over time by the figures below.
_LARGE = 50
_SECONDS_AN_INSTANCE = 0.001
_SECONDS_APART = 0.005
_HEAD_START_SECONDS = 0.5
# The changes of this many seconds go into one write of the Ledger.
_LEDGER_SECONDS = 2
_SECONDS_TO_FIRST_COUNT = 5


@dataclass(kw_only=True)
class Triggers:
    store: Store
    queues: Queues
    intake: Intake
    machines_changed: Callable[[], None]

    def __post_init__(self) -> None:
        self._begun = False

    def everything(self) -> None:
        queues, self._begun = self.queues, True
        self.store.unserved.clear()
        for queue in (queues.mirror, queues.account, queues.alerts, queues.pruning):
            queue.enqueue()
        queues.fleets.enqueue(UNTRACKED)
        queues.ledger.enqueue()
        for kind in KINDS:
            for each in self.intake.in_turn(self.store.all(kind)):
                self.changed(None, each)

    def changed(self, old: Resource | None, new: Resource | None) -> None:
        obj = new or old
        if isinstance(obj, VastMachine):
            self._machine(old, new)
        elif not self._begun:
            return  # The intake must see the stored objects in turn, which `everything` ensures.
        elif isinstance(old, Diagnosis | Proposal) and new and old.metadata.uid != new.metadata.uid:
            self.changed(old, None)  # The watch missed its deletion, and its name was used again.
            self.changed(None, new)
        elif isinstance(obj, VastInstance):
            self._instance(old if new and isinstance(old, VastInstance) else None, obj)
        elif isinstance(obj, ProvingFleet):
            if old is None or new is None or _editable(old) != _editable(new):
                self._fleet(obj.name)
                if TEST_ALERT_ANNOTATION in obj.metadata.annotations:
                    self.queues.alerts.enqueue()
            self.queues.ledger.enqueue_after("", _LEDGER_SECONDS)
        elif isinstance(obj, Diagnosis):
            self.intake.diagnosis(obj, gone=new is None)
        elif isinstance(obj, Proposal):
            self.intake.proposal(obj, gone=new is None)

    def _machine(self, old: Resource | None, new: Resource | None) -> None:
        self.machines_changed()
        if self._begun and _said_of(old) != _said_of(new):
            for fleet in self.store.all(ProvingFleet):
                self._fleet(fleet.name)

    def _fleet(self, name: str) -> None:
        queues, fleet = self.queues, self.store.get(ProvingFleet, name)
        if fleet and not self.intake.serves(fleet):
            return
        if fleet is None and (successor := self.intake.fleet_gone(name)):
            self._fleet(successor.name)
        for queue in (queues.demand, queues.offers, queues.revenue, queues.fleets, queues.proofs):
            queue.enqueue(name)
        queues.recent.enqueue(name)
        for proposal in self.store.of(Proposal, name):
            if proposal.spec.tuning and proposal.status.outcome == Outcome.SUGGESTED:
                queues.proposals.enqueue(proposal.name)
        orphans = (each for each in self.store.of(VastInstance, UNTRACKED) if each.status.orphaned)
        # All at once, they would hold up the fleet's own pass, its launch and the webhook.
        wait = _HEAD_START_SECONDS if fleet and fleet.status.ready_instances >= _LARGE else 0
        for turn, each in enumerate((*self.store.of(VastInstance, name), *orphans)):
            if wait or turn >= _LARGE:
                queues.instances.enqueue_after(each.name, wait + turn * _SECONDS_APART)
            else:
                queues.instances.enqueue(each.name)

    def _instance(self, old: VastInstance | None, new: VastInstance) -> None:
        queues = self.queues
        queues.instances.enqueue(new.name)
        fleet = new.spec.fleet or UNTRACKED
        if new.vast_id and fleet in self.store.unserved:
            self._fleet(fleet)  # A fleet that has a rental is always served.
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
        if new.spec.fleet and new.status.rented_at and not (old and old.status.rented_at):
            queues.proofs.enqueue_after(fleet, _SECONDS_TO_FIRST_COUNT)
        if old is None or _machine_facts(old) != _machine_facts(new):
            queues.machines.enqueue(new.name)


def _said_of(machine: Resource | None) -> object:
    spec = machine.spec if isinstance(machine, VastMachine) else None
    return (spec.avoid, spec.notes) if spec else (False, [])


def _editable(fleet: Resource) -> object:
    """What people can change. The status is our own, and triggers nothing."""
    metadata = fleet.metadata
    return metadata.uid, metadata.generation, metadata.annotations, metadata.finalizers


def _reachability(instance: VastInstance) -> object:
    status = instance.status
    return instance.spec.fleet, status.vast_status, status.started_at, status.suspicion is None


def _machine_facts(instance: VastInstance) -> object:
    status = instance.status
    rates = status.benchmark_proofs_per_hour, status.measured_proofs_per_hour
    # While a bid proves, its count of proofs keeps its time without an interruption up to date.
    bid = (status.interruptions, status.proofs) if status.is_bid else None
    return rates, status.granted_state, instance.finished, bid
