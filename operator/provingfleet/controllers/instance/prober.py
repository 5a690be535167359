"""Reaching workers over SSH: the key, the configuration, and the phase file."""

import logging
from datetime import datetime, timedelta

from provingfleet.api.evidence import SshFault
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.instance import Phase, VastInstance
from provingfleet.api.vast import Rental
from provingfleet.api.worker import SshTarget, WorkerPhase, WorkerReport
from provingfleet.clients.ssh import SshError
from provingfleet.clients.vast import VastError
from provingfleet.clients.workers import config_digest
from provingfleet.controllers.context import Context
from provingfleet.controllers.fleet.views import fleet_of, observation_of
from provingfleet.controllers.fleet.worker_config import Resolved, WorkerConfigs
from provingfleet.policy.instance.host_keys import pinned, ssh_target
from provingfleet.policy.instance.observation import Probe

log = logging.getLogger(__name__)

# A handshake costs CPU, so a large fleet's Ready workers are each visited less often.
_SECONDS_A_RENTAL = 0.5
_GOLDEN = 0.6180339887
_REATTACH_AFTER = timedelta(minutes=10)


class Prober:
    def __init__(self, ctx: Context, configs: WorkerConfigs) -> None:
        self._ctx = ctx
        self._configs = configs
        self._attached_at: dict[str, datetime] = {}

    async def reconcile(self, name: str) -> timedelta | None:
        ctx = self._ctx
        instance = ctx.store.get(VastInstance, name)
        fleet = fleet_of(ctx, instance) if instance and not instance.finished else None
        observation = observation_of(ctx, instance) if instance and fleet else None
        if instance is None or fleet is None or instance.status.phase == Phase.DESTROYING:
            self._attached_at.pop(name, None)
            return None
        if observation is None or not observation.rental.running or not instance.status.rented_at:
            return ctx.poll
        rental = observation.rental
        refused = observation.probe and observation.probe.fault == SshFault.LOGIN_REFUSED
        if refused or not instance.status.ssh_key_attached:
            instance = await self._attach_key(instance, rental.id)
        began = ctx.now()
        try:
            contact = await ctx.clients.workers.probe(ssh_target(instance.status, rental))
        except SshError as error:
            note_fault(ctx, instance, began, error.fault)
            return ctx.poll
        note_answer(ctx, instance, began, contact.host_key, contact.report)
        # Pinned before any secret is sent.
        instance = await ctx.store.amend(
            instance, lambda each: pinned(each.status, contact.host_key, began)
        )
        if contact.report:
            await self._configure(instance, fleet, rental, contact.report)
        working = contact.report and contact.report.phase == WorkerPhase.RUNNING
        unregistered = observation.source and instance.status.phase != Phase.READY
        if not working or unregistered or instance.status.suspicion:
            return ctx.poll
        if instance.status.host_key_may_change:
            return ctx.poll
        # Uneven, so that rentals which were visited together do not stay together.
        share = 0.5 + rental.id * _GOLDEN % 1
        spread = timedelta(seconds=len(ctx.memory.probes) * _SECONDS_A_RENTAL * share)
        # Curio's heartbeats tell sooner of a worker that stops, where they are read.
        return max(ctx.poll * (10 if observation.curio_read_at else 4), spread)

    async def _attach_key(self, instance: VastInstance, vast_id: int) -> VastInstance:
        """By vast.ai's API: keys that are added by hand vanish, and team keys cannot add any."""
        ctx, last = self._ctx, self._attached_at.get(instance.name)
        if last and ctx.now() - last < min(_REATTACH_AFTER, ctx.poll * 20):
            return instance
        self._attached_at[instance.name] = ctx.now()
        try:
            await ctx.vast.attach_ssh_key(vast_id, ctx.clients.ssh_public_key)
        except VastError as error:
            # The probe goes ahead: `onstart` adds the key too, and the call may have worked.
            log.warning("our key was not attached to %s: %s", instance.name, error)
            return instance
        return await ctx.store.amend(instance, lambda each: each.status.but(ssh_key_attached=True))

    async def _configure(
        self, instance: VastInstance, fleet: ProvingFleet, rental: Rental, report: WorkerReport
    ) -> None:
        """A rotated Secret reaches running workers. A changed `worker` reaches only successors."""
        current = instance.status.worker_revision == fleet.spec.worker.revision
        if fleet.deleting or (report.config_digest and not current):
            return
        resolved = await self._configs.of(fleet)
        if not isinstance(resolved, Resolved):
            return
        config = resolved.for_rental(fleet, rental, instance.status.machine)
        if config_digest(config) != report.config_digest:
            target = SshTarget(rental.ssh, instance.status.host_key)
            try:
                await self._ctx.clients.workers.configure(target, config)
            except SshError as error:
                log.warning("%s did not take its configuration: %s", instance.name, error)


def note_answer(
    ctx: Context, instance: VastInstance, at: datetime, host_key: str, report: WorkerReport | None
) -> None:
    ctx.memory.ssh_answered_at = ctx.now()
    _note(ctx, instance, Probe(at, report, host_key))


def note_fault(ctx: Context, instance: VastInstance, at: datetime, fault: SshFault) -> Probe:
    last = ctx.memory.probes.get(instance.vast_id or 0)
    started = instance.status.started_at
    in_a_row = last.failures if last and (started is None or last.at >= started) else 0
    return _note(ctx, instance, Probe(at, fault=fault, failures=in_a_row + 1))


def _note(ctx: Context, instance: VastInstance, probe: Probe) -> Probe:
    last = ctx.memory.probes.get(instance.vast_id or 0)
    ctx.memory.probes[instance.vast_id or 0] = probe
    if last is None or probe.fault or _gist(last) != _gist(probe):
        ctx.queues.instances.enqueue(instance.name)
    return probe


def _gist(probe: Probe) -> object:
    return probe.fault, probe.report and (probe.report.phase, probe.report.crashes)
