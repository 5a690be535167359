"""Keeps each machine's rate and failures in a VastMachine, beyond the life of its rental."""

import logging
from dataclasses import dataclass

from provingfleet.api.base import CREATED_BY_LABEL, Metadata
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.instance import VastInstance
from provingfleet.api.machine import MachineSpec, VastMachine
from provingfleet.clients.clock import Clock
from provingfleet.clients.cluster import ClusterError
from provingfleet.controllers.framework.store import Store
from provingfleet.policy.market import machine_notes
from provingfleet.policy.market.machine_history import learn, reconsider, shared_causes
from provingfleet.policy.market.rates import MachineStats

log = logging.getLogger(__name__)


@dataclass(kw_only=True)
class MachineHistory:
    clock: Clock
    store: Store

    def __post_init__(self) -> None:
        self._stats: MachineStats | None = None
        self._notes: dict[int, list[str]] | None = None
        self._reviewed: dict[str, object] = {}

    @property
    def stats(self) -> MachineStats:
        if self._stats is None:
            self._stats = MachineStats(self.store.all(VastMachine), self.clock.now())
        return self._stats

    @property
    def notes(self) -> dict[int, list[str]]:
        """What people have written, by machine."""
        if self._notes is None:
            self._notes = machine_notes.by_people(self.store.all(VastMachine))
        return self._notes

    def invalidate(self) -> None:
        self._stats = self._notes = None

    def own_record(self, machine_id: int) -> VastMachine:
        """The operator's object for a machine, stored or not. One from Git may stand beside it."""
        name = f"machine-{machine_id}"
        return self.store.get(VastMachine, name) or VastMachine(
            metadata=Metadata(name=name, labels={CREATED_BY_LABEL: "operator"}),
            spec=MachineSpec(machine_id=machine_id),
        )

    async def reconcile(self, instance_name: str) -> None:
        instance = self.store.get(VastInstance, instance_name)
        fleet = self.store.fleet_of(instance) if instance else None
        if instance is None or fleet is None or instance.status.machine is None:
            return
        record = self.own_record(instance.status.machine.machine_id)
        peers = self.store.of(VastInstance, fleet.name) if instance.status.failure else []
        known = learn(record.status, instance, fleet.status, self.clock.now(), peers)
        if known != record.status and not fleet.deleting:
            if record.metadata.uid is None:
                record = await self.store.create(record)
            await self.store.set_status(record, known)
            if known.failures != record.status.failures:
                self._reviewed.pop(fleet.name, None)

    async def review_bans(self, fleet: ProvingFleet) -> None:
        """Shorten or lift bans when machines begin to fail alike, or `worker` changes."""
        alike = fleet.status.failing_alike
        basis = fleet.spec.worker.revision, alike and alike.since
        if self._reviewed.get(fleet.name) == basis:
            return
        self._reviewed[fleet.name] = basis
        banned = [each for each in self.store.all(VastMachine) if each.status.failures]
        shared, now = shared_causes((each.status for each in banned), fleet), self.clock.now()
        try:
            for each in banned:
                await self.store.amend(each, lambda it: reconsider(it.status, fleet, shared, now))
        except ClusterError as error:  # The fleet's pass must go on, and the next one tries again.
            log.warning("the bans of fleet %s were not reviewed: %s", fleet.name, error)
            self._reviewed.pop(fleet.name, None)
