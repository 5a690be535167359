"""Keeps each machine's rate and failures in a VastMachine, beyond the life of its rental."""

from dataclasses import dataclass

from provingfleet.api.base import CREATED_BY_LABEL, Metadata
from provingfleet.api.instance import VastInstance
from provingfleet.api.machine import MachineSpec, VastMachine
from provingfleet.clients.clock import Clock
from provingfleet.controllers.framework.store import Store
from provingfleet.policy.market.machine_history import learn
from provingfleet.policy.market.rates import MachineStats


@dataclass(kw_only=True)
class MachineHistory:
    clock: Clock
    store: Store

    def __post_init__(self) -> None:
        self._stats: MachineStats | None = None

    @property
    def stats(self) -> MachineStats:
        if self._stats is None:
            self._stats = MachineStats(self.store.all(VastMachine), self.clock.now())
        return self._stats

    def invalidate(self) -> None:
        self._stats = None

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
        known = learn(record.status, instance, fleet.status, self.clock.now())
        if known != record.status and not fleet.deleting:
            if record.metadata.uid is None:
                record = await self.store.create(record)
            await self.store.set_status(record, known)
