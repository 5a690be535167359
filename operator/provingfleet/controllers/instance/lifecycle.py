"""One instance: show its rental, and carry out its grant. Nothing else changes a rental."""

import logging
from collections import defaultdict
from datetime import datetime, timedelta

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.grant import State
from provingfleet.api.instance import InstanceStatus, Phase, VastInstance
from provingfleet.clients.vast import VastError
from provingfleet.controllers.context import Context
from provingfleet.controllers.fleet.views import (
    NO_FLEET,
    fleet_of,
    listing_is_recent,
    observation_of,
)
from provingfleet.controllers.instance.actions import Power
from provingfleet.controllers.instance.editing import write_spec
from provingfleet.controllers.instance.launcher import Launcher
from provingfleet.policy.instance.capacity import was_released, with_totals
from provingfleet.policy.instance.health_checks import drift, suspicion
from provingfleet.policy.instance.labels import Label, mirror_name, own_label
from provingfleet.policy.instance.observation import Observation, observe
from provingfleet.policy.instance.specs import in_fleet

log = logging.getLogger(__name__)

_UNLISTED_FOR = timedelta(minutes=30)
_AT_REST = timedelta(minutes=10)
_OTHER_IMAGE = "other"


class Lifecycle:
    def __init__(self, ctx: Context, launcher: Launcher) -> None:
        self._ctx = ctx
        self._launcher = launcher
        self._power = Power(ctx)
        self._labelled_at: dict[int, datetime] = {}
        self._unlisted: dict[int, set[datetime]] = defaultdict(set)

    async def reconcile(self, name: str) -> timedelta | None:
        ctx = self._ctx
        instance = ctx.store.get(VastInstance, name)
        if instance is None:
            return None
        if instance.finished or instance.spec.fleet is None:
            if self._ledger_is_open(instance):
                return min(ctx.poll, timedelta(seconds=1))
            instance = await ctx.store.set_finalizer(instance, False)
            if instance.finished or instance.deleting:
                return None
        elif not instance.deleting:
            instance = await ctx.store.set_finalizer(instance, True)
        if instance.vast_id is None:
            return await self._launcher.advance(instance)
        observation = observation_of(ctx, instance)
        if observation is None:
            return await self._missing(instance, instance.vast_id)
        self._unlisted.pop(instance.vast_id, None)
        if instance.status.vast_id is None and (why := self._impostor(instance, observation)):
            await self._finish(instance, Phase.FAILED, why)
            return None
        fleet = fleet_of(ctx, instance)
        before = instance.status
        instance = await ctx.store.set_status(instance, self._status(instance, fleet, observation))
        if instance.status.phase == Phase.READY != before.phase and observation.tracked:
            rate = instance.status.proofs_per_hour
            await ctx.record_event(instance, "Ready", f"It gives {rate:g} proofs/h.")
        if fleet or not observation.tracked:
            await self._power.carry_out(instance, fleet or NO_FLEET, observation)
            await self._keep_label(instance, fleet, observation)
        relabelling = observation.rental.id in self._labelled_at
        return _AT_REST if _at_rest(instance.status) and not relabelling else ctx.poll

    def _status(
        self, instance: VastInstance, fleet: ProvingFleet | None, observation: Observation
    ) -> InstanceStatus:
        ctx = self._ctx
        status = observe(instance.status, observation, ctx.stats)
        if status.account_id is None and ctx.memory.account:
            status = status.but(account_id=ctx.memory.account.id)
        if fleet is None:
            ours = own_label(observation.rental.label, ctx.options.installation) is not None
            orphaned = ours and (status.orphaned or not was_released(instance))
            return status.but(orphaned=orphaned, drift=None, suspicion=None)
        if status.worker_revision is None:
            # Adopted. The image is all that vast.ai can tell us of the `worker` that it was given.
            same = observation.rental.image in (None, fleet.spec.worker.image)
            status = status.but(
                worker_revision=fleet.spec.worker.revision if same else _OTHER_IMAGE
            )
        suspect = suspicion(status, observation)
        if suspect != status.suspicion:
            status = status.but(suspicion=suspect, suspicion_changed_at=observation.now)
        return status.but(
            orphaned=status.orphaned and fleet.deleting,
            drift=drift(instance.but(status=status), fleet.spec, ctx.stats, observation.now),
            observed_generation=instance.metadata.generation or 0,
        )

    async def _keep_label(
        self, instance: VastInstance, fleet: ProvingFleet | None, observation: Observation
    ) -> None:
        """The label says whose a rental is when the objects are lost, so it follows spec.fleet."""
        ctx, rental = self._ctx, observation.rental
        label = own_label(rental.label, ctx.options.installation)
        last = self._labelled_at.pop(rental.id, None)
        if fleet:
            wanted = str(Label(ctx.options.installation, fleet.name, instance.name))
            if fleet.spec.suspend or instance.status.granted_state == State.DESTROYED:
                return
        elif label and instance.status.orphaned:
            home = ctx.store.get(ProvingFleet, label.fleet)
            if home and not home.deleting and instance.status.granted_state != State.DESTROYED:
                latest = ctx.store.get(VastInstance, instance.name) or instance
                await write_spec(ctx, latest, in_fleet(latest, home.name))
                await ctx.record_event(instance, "Adopted", f"Its fleet {home.name} is back.")
            return
        elif label:
            wanted = ""
        else:
            return
        if rental.label != wanted:
            due = last is None or observation.listed_at - last > ctx.poll
            self._labelled_at[rental.id] = last if last and not due else ctx.now()
            if due:
                await ctx.vast.set_label(rental.id, wanted)

    async def _missing(self, instance: VastInstance, vast_id: int) -> timedelta | None:
        """Not in the listing, which may lag or skip a row: gone needs a second word."""
        ctx, status, listing = self._ctx, instance.status, self._ctx.memory.listing
        if listing is None or not listing_is_recent(ctx):
            return ctx.poll
        if not self._power.destroyed_before(vast_id, listing.began_at):
            born = status.sent_at or instance.metadata.creation_timestamp or ctx.now()
            new = status.rented_at is None and listing.began_at - born < ctx.options.listing_lag
            if new or not await self._confirmed_gone(vast_id, listing.began_at):
                return ctx.poll
        ctx.memory.gone[vast_id] = ctx.now()
        await self._power.release(vast_id, fleet_of(ctx, instance))
        asked = status.granted_state == State.DESTROYED
        message = "vast.ai confirms that it is gone." if asked else "It vanished from vast.ai."
        await self._finish(instance, Phase.DESTROYED, message)
        return None

    async def _confirmed_gone(self, vast_id: int, listed_at: datetime) -> bool:
        """By `show`; or, while that call fails, by many complete listings in a row."""
        try:
            gone = await self._ctx.vast.show(vast_id) is None
        except VastError as error:
            log.warning("rental %d is not listed, and cannot be looked up: %s", vast_id, error)
            self._unlisted[vast_id].add(listed_at)
            gone = len(self._unlisted[vast_id]) * self._ctx.poll >= _UNLISTED_FOR
            if not gone:
                return False
        self._unlisted.pop(vast_id, None)
        return gone

    async def _finish(self, instance: VastInstance, phase: Phase, message: str) -> None:
        now = self._ctx.now()
        status = instance.status.without_condition("Admitted").but(
            phase=phase, message=message, finished_at=now, progress=None, suspicion=None, drift=None
        )
        await self._ctx.store.set_status(instance, with_totals(status))
        unasked = instance.spec.fleet is not None and status.granted_state != State.DESTROYED
        await self._ctx.record_event(instance, phase, message, warning=unasked)

    def _impostor(self, instance: VastInstance, observation: Observation) -> str | None:
        """Without the chart's policies, anyone may write spec.vastId."""
        rental = observation.rental
        label = own_label(rental.label, self._ctx.options.installation)
        named = instance.name in (mirror_name(rental.id), label and label.instance)
        held = any(
            each.status.vast_id == rental.id and not each.finished
            for each in self._ctx.store.all(VastInstance)
        )
        if named and not held:
            return None
        return (
            f"Only the operator sets spec.vastId. Edit the instance that shows rental {rental.id}."
        )

    def _ledger_is_open(self, instance: VastInstance) -> bool:
        """The fleet reads from this object whether a launch gets its slot back."""
        fleet = fleet_of(self._ctx, instance)
        return fleet is not None and any(
            grant.uid == instance.metadata.uid and grant.done_at is None
            for grant in fleet.status.grants
        )


def _at_rest(status: InstanceStatus) -> bool:
    """Nothing is due but by a change, which wakes it."""
    if status.phase == Phase.STOPPED:
        return status.suspicion is None
    return status.phase == Phase.READY and not (status.suspicion or status.cordoned_at)
