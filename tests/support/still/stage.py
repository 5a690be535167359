"""A case as objects in memory, with the operator's own controllers for Diagnoses and Proposals.

The planner does not run, so that each decision is the model's, and the clock stands still, so
that a slow model meets the same situation as a quick one.
"""

import asyncio
import random
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import datetime, timedelta
from typing import Any, Self, cast

from provingfleet.api.base import Metadata, Resource
from provingfleet.api.diagnosis import Diagnosis, DiagnosisSpec
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.fleet_spec import FleetSpec
from provingfleet.api.grant import Action, Grant, Priority, Reason, State
from provingfleet.api.instance import InstanceSpec, InstanceStatus, Phase, Repair, VastInstance
from provingfleet.api.machine import MachineSpec, VastMachine
from provingfleet.api.proposal import Proposal
from provingfleet.api.vast import Rental
from provingfleet.controllers.manager import Manager
from provingfleet.controllers.options import Clients, Options
from provingfleet.policy.cost import costs
from provingfleet.policy.fleet.conditions import Outages, report
from provingfleet.policy.instance.capacity import with_totals
from provingfleet.policy.instance.observation import vast_progress
from provingfleet.policy.planner import plan
from provingfleet.sandbox.memory_cluster import MemoryCluster, MemoryVault
from provingfleet.sandbox.virtual_time import EPOCH
from tests.support.still.case import FLEET, Case, instance_name
from tests.support.still.hosts import Host
from tests.support.still.outside import Outside

_NOW = EPOCH + timedelta(hours=12)


class Stage:
    def __init__(self, case: Case) -> None:
        self.cluster = MemoryCluster(self)
        self._case = case
        self._outside = Outside(case, _NOW)
        reads_only = cast(Any, self._outside)
        clients = Clients(
            cluster=self.cluster,
            vast=reads_only,
            workers=reads_only,
            ssh_public_key="",
            connect_curio=lambda dsn, source: reads_only,
            vault=MemoryVault(),
        )
        self._options = Options(installation=FLEET)
        manager = Manager(self._options, clients, self, random.Random(0))
        self._store, self._parts = manager.store, manager.controllers
        self._asked: asyncio.Queue[Resource] = asyncio.Queue()

    @classmethod
    @asynccontextmanager
    async def of(cls, case: Case) -> AsyncIterator[Self]:
        stage = cls(case)
        await stage._set()
        stage.cluster.subscribe(stage._heard)
        async with asyncio.TaskGroup() as tasks:
            answering = tasks.create_task(stage._answer())
            yield stage
            answering.cancel()

    def now(self) -> datetime:
        return _NOW

    def _heard(self, _: str, obj: Resource) -> None:
        new = self._store.get(type(obj), obj.name) is None
        self._store.changed(obj)
        if new and isinstance(obj, Diagnosis | Proposal):
            self._asked.put_nowait(obj)

    async def _answer(self) -> None:
        while True:
            obj = await self._asked.get()
            controller = (
                self._parts.diagnoses if isinstance(obj, Diagnosis) else self._parts.proposals
            )
            await controller.reconcile(obj.name)
            await self._report()

    async def _set(self) -> None:
        case, outside = self._case, self._outside
        self.cluster.secrets["curio"] = {"dsn": "postgresql://nowhere.invalid/curio"}
        fleet = await self._store.create(_fleet(case))
        await self._parts.demand.reconcile(FLEET)
        self._parts.rentals.take_in(_NOW, outside.rentals)
        self._parts.rentals.report(None)
        grants = [_launch(number) for number in (1, 2, 3)] if case.window_full else []
        had_ready = any(each.was_ready for each in case.hosts)
        status = fleet.status.but(grants=grants, sequence=len(grants), had_ready=had_ready)
        await self._store.set_status(fleet, status)
        if note := case.note_on_best_offer:
            spec = MachineSpec(machine_id=outside.offers[0].machine_id, notes=[note])
            await self._store.create(VastMachine(metadata=Metadata(name="noted"), spec=spec))
        for index, (host, rental) in enumerate(zip(case.hosts, outside.rentals, strict=True)):
            await self._place(instance_name(index), host, rental, fleet.spec)
        for name in (instance_name(i) for i, host in enumerate(case.hosts) if host.suspicion):
            asked = Diagnosis(metadata=Metadata(name=name), spec=DiagnosisSpec(instance=name))
            await self._store.create(asked)
            await self._parts.diagnoses.reconcile(name)
        await self._parts.market.reconcile(FLEET)
        await self._report()

    async def _place(self, name: str, host: Host, rental: Rental, fleet: FleetSpec) -> None:
        rented, tracked = rental.created_at, host.label is None
        spec = InstanceSpec(fleet=FLEET) if tracked else InstanceSpec(vast_id=rental.id)
        if host.phase == Phase.STOPPED:
            spec = spec.but(state=State.STOPPED, reason=Reason.SURPLUS)
        progress = host.report and host.report.progress
        lapsed = _NOW - timedelta(minutes=40) if host.was_ready else rented
        status = InstanceStatus(
            phase=host.phase,
            progress=f"{progress:.0%}" if progress else None,
            vast_id=rental.id,
            label=host.label,
            machine=costs.quote(
                rental, rental.disk_gb, self._parts.machines.stats, costs.expected_stay(fleet)
            ),
            measured_proofs_per_hour=host.measured,
            worker_revision=fleet.worker.revision if tracked else None,
            suspicion=host.suspicion,
            granted_state=spec.state,
            repair=host.tried and Repair(step=host.tried, at=_NOW - timedelta(minutes=40)),
            ssh_key_attached=rental.running,
            vast_progress=vast_progress(InstanceStatus(), rental, rented or _NOW),
            rented_at=rented,
            started_at=rented,
            ever_ran=rental.running or host.was_ready,
            ready_at=rented if host.was_ready else None,
            inactive_since=None if rental.running else lapsed,
        )
        made = await self._store.create(VastInstance(metadata=Metadata(name=name), spec=spec))
        await self._store.set_status(made, with_totals(status))

    async def _report(self) -> None:
        """Grant what was applied, and say in the status what the planner is up against."""
        view = await self._parts.gate.run(FLEET)
        blocker = plan(view, self._parts.market.ranking(view.fleet), self._options.poll).obstacle
        reading = self._parts.demand.reading(view.fleet)
        outages = Outages(listing=None, demand=reading.trouble if reading else None, admission=None)
        await self._store.amend(view.fleet, lambda _: report(view, blocker, outages))


def _fleet(case: Case) -> ProvingFleet:
    spec = {
        "targetProofsPerHour": case.target,
        "limits": {"maxDollarsPerHour": case.max_dollars_per_hour},
        "worker": {"image": "example/curio-cuzk:1"},
        "demand": {"curio": {"dsnSecretRef": {"name": "curio", "key": "dsn"}}},
        "advisor": {"mode": "Apply"},
    }
    return ProvingFleet(metadata=Metadata(name=FLEET), spec=FleetSpec.model_validate(spec))


def _launch(number: int) -> Grant:
    at = _NOW - timedelta(minutes=5 - number)
    return Grant(
        sequence=number,
        instance=f"earlier-{number}",
        uid=f"earlier-{number}",
        generation=1,
        action=Action.LAUNCH,
        at=at,
        priority=Priority.NORMAL,
        done_at=at,
    )
