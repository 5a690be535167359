"""Reconciles one VastInstance, in a fixed order: finalizer, launch, status, grant, label.

The instance queue calls `reconcile`, which returns how long to wait before the next pass.
"""

import logging
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.grant import State
from provingfleet.api.instance import InstanceStatus, Phase, VastInstance
from provingfleet.clients.clock import Clock
from provingfleet.clients.vast import Vast, VastError
from provingfleet.controllers.account.credit import Credit
from provingfleet.controllers.account.machines import MachineHistory
from provingfleet.controllers.account.rentals import RentalCache
from provingfleet.controllers.framework.events import Recorder
from provingfleet.controllers.framework.store import Store
from provingfleet.controllers.history.proofs import ProofCounter
from provingfleet.controllers.instance.actions import Actions
from provingfleet.controllers.instance.labels import Labels
from provingfleet.controllers.instance.launcher import Launcher
from provingfleet.controllers.instance.observer import Observer
from provingfleet.controllers.options import Options
from provingfleet.policy.instance import lifecycle, self_stop
from provingfleet.policy.instance.drift import being_reconfigured
from provingfleet.policy.instance.labels import mirror_name, own_label
from provingfleet.policy.instance.observation import Observation

log = logging.getLogger(__name__)

_UNLISTED_FOR = timedelta(minutes=30)
_IDLE_RESYNC = timedelta(minutes=10)


@dataclass(kw_only=True)
class InstanceController:
    options: Options
    clock: Clock
    store: Store
    events: Recorder
    vast: Vast
    rentals: RentalCache
    credit: Credit
    machines: MachineHistory
    observer: Observer
    launcher: Launcher
    actions: Actions
    labels: Labels
    proofs: ProofCounter

    def __post_init__(self) -> None:
        self._unlisted: dict[int, set[datetime]] = defaultdict(set)

    async def reconcile(self, name: str) -> timedelta | None:
        instance = self.store.get(VastInstance, name)
        if instance is None:
            return None
        if instance.finished or instance.spec.fleet is None:
            if self._has_open_grant(instance):
                return min(self.options.poll, timedelta(seconds=1))
            instance = await self.store.set_finalizer(instance, False)
            if instance.finished or instance.deleting:
                return None
        elif not instance.deleting:
            instance = await self.store.set_finalizer(instance, True)
        if instance.vast_id is None:
            return await self.launcher.advance(instance)
        observation = self.observer.of(instance)
        if observation is None:
            return await self._missing(instance, instance.vast_id)
        self._unlisted.pop(instance.vast_id, None)
        if instance.status.vast_id is None and (why := self._false_claim(instance, observation)):
            await self._finish(instance, Phase.FAILED, why)
            return None
        fleet = self.store.fleet_of(instance)
        before = instance.status
        instance = await self.store.set_status(instance, self._status(instance, fleet, observation))
        if instance.status.phase == Phase.READY != before.phase and observation.tracked:
            rate = instance.status.proofs_per_hour
            await self.events.record(instance, "Ready", f"It gives {rate:g} proofs/h.")
        if instance.status.phase == Phase.INTERRUPTED != before.phase:
            await self.events.record(instance, "Interrupted", instance.status.message or "")
        if instance.status.stopped_itself not in (None, before.stopped_itself):
            await self._confirm_self_stop(instance, observation.rental.id)
            return timedelta(0)  # The log took a while, so the observation is old.
        if fleet or not observation.tracked:
            await self.actions.carry_out(instance, fleet, observation)
            await self.labels.keep(instance, fleet, observation)
        relabelling = self.labels.pending(observation.rental.id)
        return _IDLE_RESYNC if _is_idle(instance.status) and not relabelling else self.options.poll

    def _status(
        self, instance: VastInstance, fleet: ProvingFleet | None, observation: Observation
    ) -> InstanceStatus:
        stats = self.machines.stats
        if fleet:
            status = lifecycle.observed(instance, fleet, observation, stats)
        else:
            ours = own_label(observation.rental.label, self.options.installation) is not None
            status = lifecycle.mirrored(instance, observation, stats, our_label=ours)
        if status.account_id is None and self.credit.account:
            return status.but(account_id=self.credit.account.id)
        return status

    async def _confirm_self_stop(self, instance: VastInstance, vast_id: int) -> None:
        text = ""
        with suppress(VastError):
            text = await self.vast.logs(vast_id)
        instance = await self.store.amend(
            instance, lambda it: self_stop.by_the_log(it.status, text)
        )
        if instance.status.stopped_itself:
            await self.events.record(instance, "StoppedItself", self_stop.MESSAGE, warning=True)

    async def _missing(self, instance: VastInstance, vast_id: int) -> timedelta | None:
        """Handle an unlisted rental. A listing may lag or skip a row, so its end is confirmed."""
        status, listing = instance.status, self.rentals.listing
        if listing is None or not self.rentals.is_recent():
            return self.options.poll
        if not self.actions.destroyed_before(vast_id, listing.began_at):
            created_at = status.sent_at or instance.metadata.creation_timestamp or self.clock.now()
            new = (
                status.rented_at is None
                and listing.began_at - created_at < self.options.listing_lag
            )
            if new or not await self._confirmed_gone(vast_id, listing.began_at):
                return self.options.poll
        self.rentals.mark_gone(vast_id)
        await self.actions.release(instance, vast_id)
        asked = status.granted_state == State.DESTROYED
        message = "vast.ai confirms that it is gone." if asked else "It vanished from vast.ai."
        await self._finish(await self.proofs.close(instance), Phase.DESTROYED, message)
        return None

    async def _confirmed_gone(self, vast_id: int, listed_at: datetime) -> bool:
        """Confirm by `show` or, while that call fails, by many complete listings in a row."""
        try:
            gone = await self.vast.show(vast_id) is None
        except VastError as error:
            log.warning("rental %d is not listed, and cannot be looked up: %s", vast_id, error)
            self._unlisted[vast_id].add(listed_at)
            gone = len(self._unlisted[vast_id]) * self.options.poll >= _UNLISTED_FOR
            if not gone:
                return False
        self._unlisted.pop(vast_id, None)
        return gone

    async def _finish(self, instance: VastInstance, phase: Phase, message: str) -> None:
        status = lifecycle.ended(instance, phase, message, self.clock.now())
        await self.store.set_status(instance, status)
        unasked = instance.spec.fleet is not None and status.granted_state != State.DESTROYED
        await self.events.record(instance, phase, message, warning=unasked)

    def _false_claim(self, instance: VastInstance, observation: Observation) -> str | None:
        """Why spec.vastId is not accepted. Without the chart's policies, anyone may write it."""
        rental = observation.rental
        label = own_label(rental.label, self.options.installation)
        named = instance.name in (mirror_name(rental.id), label and label.instance)
        held = any(
            each.status.vast_id == rental.id and not each.finished
            for each in self.store.all(VastInstance)
        )
        if named and not held:
            return None
        return (
            f"Only the operator sets spec.vastId. Edit the instance that shows rental {rental.id}."
        )

    def _has_open_grant(self, instance: VastInstance) -> bool:
        """Whether the fleet still needs this object, to see if a launch gets its slot back."""
        fleet = self.store.fleet_of(instance)
        return fleet is not None and any(
            grant.uid == instance.metadata.uid and grant.done_at is None
            for grant in fleet.status.grants
        )


def _is_idle(status: InstanceStatus) -> bool:
    """Whether the instance needs no polling, because any change will enqueue it."""
    if status.phase == Phase.STOPPED:
        return status.suspicion is None
    busy = status.suspicion or status.cordoned_at or being_reconfigured(status)
    return status.phase == Phase.READY and not busy
