"""Deleting finished objects, and machine records that have nothing left to say."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta

from provingfleet.api.base import CREATED_BY_LABEL, Resource
from provingfleet.api.diagnosis import Diagnosis
from provingfleet.api.instance import VastInstance
from provingfleet.api.machine import MachineStatus, VastMachine
from provingfleet.api.proposal import Proposal
from provingfleet.clients.clock import Clock
from provingfleet.controllers.framework.store import Store
from provingfleet.policy.fleet import retention
from provingfleet.policy.market.rates import unexpired

_EVERY = timedelta(minutes=10)


@dataclass(kw_only=True)
class Pruner:
    clock: Clock
    store: Store

    async def reconcile(self, _: str) -> timedelta:
        store, now = self.store, self.clock.now()
        groups: dict[tuple[int, str, str | None], list[tuple[datetime, Resource]]] = defaultdict(
            list
        )
        for instance in store.all(VastInstance):
            if at := instance.status.finished_at:
                group = retention.FINISHED_INSTANCES, instance.kind, instance.spec.fleet
                groups[group].append((at, instance))
        for look in store.all(Diagnosis):
            if at := look.status.finished_at:
                groups[retention.DIAGNOSES, look.kind, look.spec.instance].append((at, look))
        for proposal in store.all(Proposal):
            if (at := proposal.status.decided_at) and not proposal.open:
                groups[retention.PROPOSALS, proposal.kind, proposal.spec.fleet].append(
                    (at, proposal)
                )
        for (keep, _kind, _owner), finished in groups.items():
            for each in retention.expired(finished, keep, now):
                await store.delete(each)
        for machine in store.all(VastMachine):
            status, spec = unexpired(machine.status, now), machine.spec
            born = machine.metadata.creation_timestamp or now
            empty = status == MachineStatus() and not (spec.avoid or spec.notes)
            if empty and CREATED_BY_LABEL in machine.metadata.labels and now - born > _EVERY:
                await store.delete(machine)
            else:
                await store.set_status(machine, status)
        return _EVERY
