"""Deletes finished objects, and machine records that have nothing left to say.

It runs every ten minutes, by the times and counts in `policy.fleet.retention`. It deletes one
object at a time and in batches, so that clearing up after a flood holds up nothing else.
"""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from provingfleet.api.base import CREATED_BY_LABEL, Resource
from provingfleet.api.diagnosis import Diagnosis
from provingfleet.api.instance import VastInstance
from provingfleet.api.machine import MachineStatus, VastMachine
from provingfleet.api.proposal import Proposal
from provingfleet.clients.clock import Clock
from provingfleet.controllers.framework.store import Store
from provingfleet.policy import limits
from provingfleet.policy.fleet import retention
from provingfleet.policy.fleet.blockers import BlockerReason
from provingfleet.policy.market.rates import unexpired

_EVERY = timedelta(minutes=10)
_BATCH = 200
_PAUSE_SECONDS = 0.05
_NOT_CONSIDERED = (
    limits.TOO_MANY_PROPOSALS,
    limits.TOO_MANY_FLEETS.reason,
    BlockerReason.FLEET_NOT_FOUND,
)

_Group = tuple[int, str | None]
"""How many objects of a group are kept, and the fleet or instance that they belong to."""
_TURNED_AWAY: _Group = retention.TURNED_AWAY, None


@dataclass(kw_only=True)
class Pruner:
    clock: Clock
    store: Store

    async def reconcile(self, _: str) -> timedelta:
        expired = self._expired()
        for each in expired[:_BATCH]:
            await self.store.delete(each)
            await asyncio.sleep(_PAUSE_SECONDS)
        await self._prune_machines()
        return timedelta(0) if len(expired) > _BATCH else _EVERY

    def _expired(self) -> list[Resource]:
        groups: dict[tuple[str, _Group], list[tuple[datetime, Resource]]] = defaultdict(list)
        for group, at, obj in self._finished():
            if not obj.deleting:
                groups[obj.kind, group].append((at, obj))
        now = self.clock.now()
        return [
            each
            for (_, (keep, _owner)), finished in groups.items()
            for each in retention.expired(finished, keep, now)
        ]

    def _finished(self) -> Iterator[tuple[_Group, datetime, Resource]]:
        store = self.store
        for instance in store.all(VastInstance):
            if at := instance.status.finished_at:
                yield (retention.FINISHED_INSTANCES, instance.spec.fleet), at, instance
        for look in store.all(Diagnosis):
            if at := look.status.finished_at:
                group = retention.DIAGNOSES, look.spec.instance
                yield group if look.status.vast_id else _TURNED_AWAY, at, look
        for proposal in store.all(Proposal):
            if (at := proposal.status.decided_at) and not proposal.open:
                turned_away = proposal.status.rule in _NOT_CONSIDERED
                group = retention.PROPOSALS, proposal.spec.fleet
                yield _TURNED_AWAY if turned_away else group, at, proposal

    async def _prune_machines(self) -> None:
        store, now = self.store, self.clock.now()
        for machine in store.all(VastMachine):
            status, spec = unexpired(machine.status, now), machine.spec
            born = machine.metadata.creation_timestamp or now
            empty = status == MachineStatus() and not (spec.avoid or spec.notes)
            if empty and CREATED_BY_LABEL in machine.metadata.labels and now - born > _EVERY:
                await store.delete(machine)
            else:
                await store.set_status(machine, status)
