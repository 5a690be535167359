"""Visits workers over SSH: it attaches our key, reads the phase, and sends the configuration."""

import logging
from dataclasses import dataclass
from datetime import datetime, timedelta

from provingfleet.api.evidence import SshFault
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.instance import Phase, VastInstance
from provingfleet.api.vast import Rental
from provingfleet.api.worker import SshTarget, WorkerPhase, WorkerReport
from provingfleet.clients.clock import Clock
from provingfleet.clients.ssh import SshError
from provingfleet.clients.vast import Vast, VastError
from provingfleet.clients.workers import Workers, config_digest
from provingfleet.controllers.fleet.redactions import Redactions
from provingfleet.controllers.fleet.worker_config import Resolved, WorkerConfigs
from provingfleet.controllers.framework.store import Store
from provingfleet.controllers.instance.observer import Observer
from provingfleet.controllers.instance.probes import ProbeCache
from provingfleet.controllers.options import Options
from provingfleet.policy.instance.drift import may_be_configured
from provingfleet.policy.instance.host_keys import pinned, ssh_target

log = logging.getLogger(__name__)

# A handshake costs CPU, so a large fleet's Ready workers are each visited less often.
_SECONDS_A_RENTAL = 0.5
_GOLDEN = 0.6180339887
_VISITS_BEFORE_A_STOP = 4
_REATTACH_AFTER = timedelta(minutes=10)


@dataclass(kw_only=True)
class Prober:
    options: Options
    clock: Clock
    store: Store
    vast: Vast
    workers: Workers
    ssh_public_key: str
    configs: WorkerConfigs
    redactions: Redactions
    probes: ProbeCache
    observer: Observer

    def __post_init__(self) -> None:
        self._attached_at: dict[str, datetime] = {}

    async def reconcile(self, name: str) -> timedelta | None:
        instance = self.store.get(VastInstance, name)
        fleet = self.store.fleet_of(instance) if instance and not instance.finished else None
        observation = self.observer.of(instance) if instance and fleet else None
        if instance is None or fleet is None or instance.status.phase == Phase.DESTROYING:
            self._attached_at.pop(name, None)
            return None
        if observation is None or not observation.rental.running or not instance.status.rented_at:
            return self.options.poll
        rental = observation.rental
        refused = observation.probe and observation.probe.fault == SshFault.LOGIN_REFUSED
        if refused or not instance.status.ssh_key_attached:
            instance = await self._attach_key(instance, rental.id)
        began = self.clock.now()
        # Each visit carries it, so it also reaches workers that are sent no configuration.
        stop_after = fleet.spec.disruption.stop_without_operator_after or timedelta(0)
        try:
            contact = await self.workers.probe(ssh_target(instance.status, rental), stop_after)
        except SshError as error:
            self.probes.failed(instance, began, error.fault)
            return self.options.poll
        self.probes.answered(instance, began, contact.host_key, contact.report)
        # The host key is stored before any secret is sent.
        instance = await self.store.amend(
            instance, lambda each: pinned(each.status, contact.host_key, began)
        )
        if contact.report:
            await self._configure(instance, fleet, rental, contact.report)
        working = contact.report and contact.report.phase == WorkerPhase.RUNNING
        unregistered = observation.source and instance.status.phase != Phase.READY
        if not working or unregistered or instance.status.suspicion:
            return self.options.poll
        if instance.status.host_key_may_change:
            return self.options.poll
        # Each rental has an interval of its own, so that the visits spread out over time.
        share = 0.5 + rental.id * _GOLDEN % 1
        spread = timedelta(seconds=len(self.probes) * _SECONDS_A_RENTAL * share)
        # If Curio or the gateway is read, that shows a dead worker, so visits can be rarer.
        usual = max(self.options.poll * (10 if observation.curio_read_at else 4), spread)
        return min(usual, stop_after / _VISITS_BEFORE_A_STOP) if stop_after else usual

    async def _attach_key(self, instance: VastInstance, vast_id: int) -> VastInstance:
        """Attach it to the rental itself, since vast.ai drops keys that were added by hand.

        An SSH key on the account would not do: a team's API key cannot add one.
        """
        last = self._attached_at.get(instance.name)
        if last and self.clock.now() - last < min(_REATTACH_AFTER, self.options.poll * 20):
            return instance
        self._attached_at[instance.name] = self.clock.now()
        try:
            await self.vast.attach_ssh_key(vast_id, self.ssh_public_key)
        except VastError as error:
            # The probe goes ahead: `onstart` adds the key too, and the call may have worked.
            log.warning("our key was not attached to %s: %s", instance.name, error)
            return instance
        return await self.store.amend(instance, lambda each: each.status.but(ssh_key_attached=True))

    async def _configure(
        self, instance: VastInstance, fleet: ProvingFleet, rental: Rental, report: WorkerReport
    ) -> None:
        """A rotated Secret reaches running workers. A changed `worker` waits for its grant.

        A machine that the fleet's filters rule out is sent nothing, nor is one of another mode.
        """
        current = instance.status.worker_revision == fleet.spec.worker.revision
        if fleet.deleting or (report.config_digest and not current):
            return
        try:
            await self.send_config(instance, fleet, rental, report.config_digest)
        except SshError as error:
            log.warning("%s did not take its configuration: %s", instance.name, error)

    async def send_config(
        self, instance: VastInstance, fleet: ProvingFleet, rental: Rental, held: str = ""
    ) -> bool:
        """Whether the worker now has the fleet's configuration. `held` is the digest of its own."""
        resolved = await self.configs.of(fleet)
        if not isinstance(resolved, Resolved) or self._ruled_out(instance):
            return False
        config = resolved.for_rental(fleet, rental, instance.status.machine)
        await self.redactions.handed_to(rental.id, resolved.spec.revision, resolved.secrets)
        if config_digest(config) != held:
            await self.workers.configure(SshTarget(rental.ssh, instance.status.host_key), config)
        return True

    def _ruled_out(self, instance: VastInstance) -> bool:
        """The fleet is read again, since it may have been edited during the visit."""
        fleet = self.store.fleet_of(instance)
        return fleet is None or not may_be_configured(instance.status, fleet.spec)
