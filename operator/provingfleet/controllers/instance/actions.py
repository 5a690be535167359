"""Carries out what was granted to a rental: drain, stop, resume, reconfigure, restart or destroy.

The instance controller calls it on each pass, until a listing shows that the action took effect.
"""

import logging
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from provingfleet.api.evidence import SshFault
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.fleet_spec import Disruption
from provingfleet.api.grant import Action, Grant, State
from provingfleet.api.instance import InstanceStatus, Phase, VastInstance
from provingfleet.clients.clock import Clock
from provingfleet.clients.curio import CurioError
from provingfleet.clients.ssh import SshError
from provingfleet.clients.vast import (
    NoSuchRentalError,
    OutOfCreditError,
    RejectedError,
    Vast,
    VastError,
)
from provingfleet.clients.workers import Workers
from provingfleet.controllers.account.credit import Credit
from provingfleet.controllers.account.launch_backoff import LaunchBackoff
from provingfleet.controllers.fleet.demand import DemandReader
from provingfleet.controllers.framework.events import Recorder
from provingfleet.controllers.framework.queues import Queues
from provingfleet.controllers.framework.store import UNTRACKED, Store
from provingfleet.controllers.instance.prober import Prober
from provingfleet.controllers.instance.probes import ProbeCache
from provingfleet.controllers.options import Options
from provingfleet.policy.fleet.blockers import BlockerReason
from provingfleet.policy.instance.drain import drained, wants_cordon
from provingfleet.policy.instance.drift import awaits_reconfiguration
from provingfleet.policy.instance.host_keys import ssh_target
from provingfleet.policy.instance.lifecycle import reconfigured
from provingfleet.policy.instance.observation import Observation

log = logging.getLogger(__name__)

_RETRY_FOR = timedelta(minutes=5)
_ASK_BACK_EVERY = timedelta(minutes=10)


@dataclass(kw_only=True)
class Actions:
    options: Options
    clock: Clock
    store: Store
    queues: Queues
    events: Recorder
    vast: Vast
    workers: Workers
    credit: Credit
    backoff: LaunchBackoff
    demand: DemandReader
    probes: ProbeCache
    prober: Prober

    def __post_init__(self) -> None:
        self._calls: dict[int, tuple[str, int, datetime]] = {}
        """By rental: the last call that vast.ai accepted, its grant, and when."""
        self._asked_back: dict[int, datetime] = {}

    async def carry_out(
        self, instance: VastInstance, fleet: ProvingFleet | None, observation: Observation
    ) -> None:
        if fleet:
            instance = await self._cordon(instance, fleet, observation)
        status, grant = instance.status, instance.status.grant
        if fleet and status.phase == Phase.INTERRUPTED:
            await self._ask_back(instance, fleet, observation)
        if grant is None:
            return
        try:
            if status.granted_state == State.DESTROYED:
                await self._destroy(instance, grant, fleet, observation)
            # A workload can undo a stop. A tracked rental is then stopped again, and an untracked
            # one is left alone.
            elif status.granted_state == State.STOPPED and (
                observation.tracked or not grant.done_at
            ):
                await self._stop(instance, grant, fleet, observation)
            elif grant.action == Action.RESUME and not grant.done_at:
                await self._resume(instance, grant, fleet, observation)
            elif grant.action in (Action.RESTART, Action.REBOOT) and not grant.done_at:
                await self._restart(instance, grant, observation)
            elif grant.action == Action.RECONFIGURE and not grant.done_at:
                await self._reconfigure(instance, grant, fleet, observation)
            elif grant.action == Action.REBID and grant.bid and not grant.done_at:
                await self._rebid(instance, grant, grant.bid, observation)
        except NoSuchRentalError:
            self.queues.mirror.enqueue()

    def destroyed_before(self, vast_id: int, time: datetime) -> bool:
        call = self._calls.get(vast_id)
        return call is not None and call[0] == "destroy" and call[2] <= time

    async def release(self, instance: VastInstance, vast_id: int) -> None:
        """Delete the machine row of a worker that is off, so that Curio frees its tasks at once."""
        self._calls.pop(vast_id, None)
        self._asked_back.pop(vast_id, None)
        fleet = self.store.fleet_of(instance)
        reading = self.demand.of_rental(fleet, instance) if fleet else None
        if reading and reading.curio and reading.snapshot:
            try:
                await reading.curio.release(vast_id)
            except CurioError as error:
                log.warning("Curio will drop the row of rental %d by itself: %s", vast_id, error)

    async def _cordon(
        self, instance: VastInstance, fleet: ProvingFleet, observation: Observation
    ) -> VastInstance:
        status, prover = instance.status, observation.prover
        reading = self.demand.of_rental(fleet, instance)
        observing = fleet.spec.suspend and status.granted_state == State.RUNNING
        if reading is None or observation.curio_read_at is None or observing:
            return instance
        wanted, since = wants_cordon(status, observation), status.cordoned_at
        # Curio's row loses its cordon when it is made again, and a restored object loses `since`.
        lost = prover and not prover.cordoned and since and observation.curio_read_at > since
        stray = prover and prover.cordoned
        if reading.curio is None:
            lost = stray = False  # The gateway takes the cordon from the status, a moment later.
        if not (prover and (since is None or lost) if wanted else since or stray):
            return instance
        try:
            if curio := reading.curio:
                await (curio.cordon if wanted else curio.uncordon)(observation.rental.id)
        except CurioError as error:
            log.warning("the cordon of %s was not changed: %s", instance.name, error)
            return instance
        at = self.clock.now() if wanted else None
        instance = await self.store.amend(instance, lambda each: each.status.but(cordoned_at=at))
        if at:
            await self.events.record(instance, "Cordoned", "It takes no new tasks.")
        else:
            await self.events.record(instance, "Uncordoned", "It takes tasks again.")
        return instance

    def _drained(
        self,
        instance: VastInstance,
        grant: Grant,
        fleet: ProvingFleet | None,
        observation: Observation,
    ) -> bool:
        reading = self.demand.of_rental(fleet, instance) if fleet else None
        trouble = reading.trouble if reading else None
        if fleet and fleet.deleting and trouble and trouble.reason == BlockerReason.SECRET_MISSING:
            return True  # The Secret went with the namespace, so no wait would let us drain.
        return drained(instance.status, grant, observation, _disruption(fleet))

    async def _destroy(
        self,
        instance: VastInstance,
        grant: Grant,
        fleet: ProvingFleet | None,
        observation: Observation,
    ) -> None:
        if instance.status.phase != Phase.DESTROYING:
            if self._drained(instance, grant, fleet, observation):
                await self.store.set_status(instance, instance.status.but(phase=Phase.DESTROYING))
        elif self._due("destroy", grant, observation):
            await self.vast.destroy(observation.rental.id)
            self._called("destroy", grant, observation)

    async def _stop(
        self,
        instance: VastInstance,
        grant: Grant,
        fleet: ProvingFleet | None,
        observation: Observation,
    ) -> None:
        # A paused bid can look stopped, and would start again by itself unless it is told.
        untold = not (grant.done_at or self._last("stop", grant, observation))
        if not observation.rental.stopped or (instance.status.is_bid and untold):
            if self._drained(instance, grant, fleet, observation) and self._due(
                "stop", grant, observation
            ):
                await self.vast.stop(observation.rental.id)
                self._called("stop", grant, observation)
        elif grant.done_at is None and observation.listed_at >= grant.at:
            await self.release(instance, observation.rental.id)
            await self._done(instance, grant, cordoned_at=None)
            await self.events.record(instance, "Stopped", "Only its disk is billed now.")

    async def _resume(
        self,
        instance: VastInstance,
        grant: Grant,
        fleet: ProvingFleet | None,
        observation: Observation,
    ) -> None:
        rental = observation.rental
        cancelled_at = self._last("cancel", grant, observation)
        if rental.has_gpu and observation.listed_at >= grant.at and cancelled_at is None:
            await self._done(instance, grant)
            await self.events.record(instance, "Resumed", "It has its GPU back.")
        elif self.clock.now() - grant.at < _disruption(fleet).resume_timeout:
            if self._last("start", grant, observation) is None:
                await self._start(instance, grant, fleet, observation)
        elif instance.status.is_bid:
            await self._done(instance, grant)  # From here on it is Interrupted.
        elif cancelled_at and observation.listed_at >= cancelled_at and rental.stopped:
            failed_at = None if self.credit.exhausted() else self.clock.now()
            await self._done(instance, grant, resume_failed_at=failed_at)
            message = "Its GPU did not come free in time, so the queued start was cancelled."
            await self.events.record(instance, "ResumeFailed", message, warning=True)
        elif self._due("cancel", grant, observation):
            # A queued start has no time limit, and would begin to bill whenever the GPU is free.
            await self.vast.stop(rental.id)
            self._called("cancel", grant, observation)

    async def _start(
        self,
        instance: VastInstance,
        grant: Grant,
        fleet: ProvingFleet | None,
        observation: Observation,
    ) -> None:
        try:
            await self.vast.start(observation.rental.id)
        except OutOfCreditError as error:
            self.backoff.refused(fleet.name if fleet else UNTRACKED, error)
            await self._done(instance, grant)
            return
        except RejectedError as error:
            await self._done(instance, grant, resume_failed_at=self.clock.now())
            await self.events.record(instance, "ResumeFailed", str(error), warning=True)
            return
        self._called("start", grant, observation)

    async def _ask_back(
        self, instance: VastInstance, fleet: ProvingFleet, observation: Observation
    ) -> None:
        """Start a paused bid that looks stopped, in case it is, as after the credit ran out.

        This needs no grant, since the caps count it at its full price all along.
        """
        rental, now = observation.rental, self.clock.now()
        last = self._asked_back.get(rental.id)
        braked = fleet.spec.suspend or fleet.halt or fleet.deleting
        wanted = rental.stopped and instance.status.ever_ran and not braked
        if wanted and (last is None or abs(now - last) >= _ASK_BACK_EVERY):
            self._asked_back[rental.id] = now
            try:
                await self.vast.start(rental.id)
            except VastError as error:
                log.info("%s was not started: %s", instance.name, error)

    async def _rebid(
        self, instance: VastInstance, grant: Grant, bid: float, observation: Observation
    ) -> None:
        try:
            await self.vast.set_bid(observation.rental.id, bid)
        except VastError as error:
            transient = not isinstance(error, RejectedError | OutOfCreditError)
            if transient and self.clock.now() - grant.at < _RETRY_FOR:
                raise
            # The caps keep counting the higher price, which vast.ai may have taken.
            await self.events.record(instance, "RebidFailed", str(error), warning=True)
        await self._done(instance, grant)
        self.queues.mirror.enqueue()

    async def _restart(
        self, instance: VastInstance, grant: Grant, observation: Observation
    ) -> None:
        rental = observation.rental
        reboot = grant.action == Action.REBOOT
        try:
            if reboot:
                await self.vast.reboot(rental.id)
            else:
                await self.workers.restart(ssh_target(instance.status, rental))
        except (SshError, VastError) as error:
            transient = not isinstance(error, SshError | RejectedError)
            if transient and self.clock.now() - grant.at < _RETRY_FOR:
                raise
            # The step counts as tried, or the repair ladder would never reach the next one.
            await self.events.record(instance, f"{grant.action}Failed", str(error), warning=True)
        await self._done(
            instance,
            grant,
            started_at=self.clock.now(),
            unreachable_since=None,
            host_key_may_change=reboot or instance.status.host_key_may_change,
        )
        self.probes.forget(rental.id)
        self.queues.workers.enqueue(instance.name)

    async def _reconfigure(
        self,
        instance: VastInstance,
        grant: Grant,
        fleet: ProvingFleet | None,
        observation: Observation,
    ) -> None:
        if fleet is None or not awaits_reconfiguration(instance.status, fleet.spec):
            return await self._done(instance, grant)
        if not self._drained(instance, grant, fleet, observation):
            return None
        status, rental, revision = instance.status, observation.rental, fleet.spec.worker.revision
        try:
            if status.host_key is None or status.host_key_may_change:
                raise SshError(SshFault.NO_ANSWER, "its host key is not pinned yet")
            if not await self.prober.send_config(instance, fleet, rental):
                return await self._done(instance, grant)  # A Secret has gone since the grant.
            await self.workers.restart(ssh_target(status, rental))
        except SshError as error:
            log.warning("%s was not reconfigured: %s", instance.name, error)
            if self.clock.now() - grant.at > fleet.spec.disruption.drain_timeout + _RETRY_FOR:
                await self._done(instance, grant, refused_revision=revision)
                message = "It did not take the new worker, so it will be replaced."
                await self.events.record(instance, "ReconfigureFailed", message, warning=True)
            return None
        now = self.clock.now()
        await self.store.amend(instance, lambda each: reconfigured(each.status, revision, now))
        await self._done(instance, grant)
        await self.events.record(instance, "Reconfigured", "It restarts with the new worker.")
        self.probes.forget(rental.id)
        self.queues.workers.enqueue(instance.name)
        return None

    async def _done(self, instance: VastInstance, grant: Grant, **changes: Any) -> None:
        def done(latest: VastInstance) -> InstanceStatus:
            status = latest.status
            if status.grant is None or status.grant.sequence != grant.sequence:
                return status
            return status.but(grant=grant.but(done_at=self.clock.now()), **changes)

        await self.store.amend(instance, done)

    def _last(self, call: str, grant: Grant, observation: Observation) -> datetime | None:
        last = self._calls.get(observation.rental.id)
        return last[2] if last and last[:2] == (call, grant.sequence) else None

    def _due(self, call: str, grant: Grant, observation: Observation) -> bool:
        """Whether to send the call. vast.ai may accept one and not act, so it is repeated."""
        last = self._last(call, grant, observation)
        return last is None or observation.listed_at - last > max(
            self.options.poll * 4, timedelta(seconds=5)
        )

    def _called(self, call: str, grant: Grant, observation: Observation) -> None:
        self._calls[observation.rental.id] = call, grant.sequence, self.clock.now()
        self.queues.mirror.enqueue()


def _disruption(fleet: ProvingFleet | None) -> Disruption:
    return fleet.spec.disruption if fleet else Disruption()
