"""Carrying out what was granted to a rental: drain, stop, resume, restart, destroy."""

import logging
from datetime import datetime, timedelta
from typing import Any

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.grant import Action, Grant, State
from provingfleet.api.instance import InstanceStatus, Phase, VastInstance
from provingfleet.clients.curio import CurioError
from provingfleet.clients.ssh import SshError
from provingfleet.clients.vast import NoSuchRentalError, OutOfCreditError, RejectedError, VastError
from provingfleet.controllers.context import Context
from provingfleet.controllers.demand import SECRET_MISSING
from provingfleet.controllers.setbacks import out_of_credit, set_back
from provingfleet.controllers.views import reading_of
from provingfleet.policy.drain import drained, wants_cordon
from provingfleet.policy.host_keys import ssh_target
from provingfleet.policy.observation import Sight

log = logging.getLogger(__name__)

_REBOOT_RETRIES = timedelta(minutes=5)


class Power:
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._calls: dict[int, tuple[str, int, datetime]] = {}
        """By rental: the last call that vast.ai accepted, its grant, and when."""

    async def carry_out(self, instance: VastInstance, fleet: ProvingFleet, sight: Sight) -> None:
        if sight.tracked:
            instance = await self._cordon(instance, fleet, sight)
        status, grant = instance.status, instance.status.grant
        if grant is None:
            return
        try:
            if status.granted_state == State.DESTROYED:
                await self._destroy(instance, grant, fleet, sight)
            # A workload can undo a stop, so one of ours is stopped again. Any other is not.
            elif status.granted_state == State.STOPPED and (sight.tracked or not grant.done_at):
                await self._stop(instance, grant, fleet, sight)
            elif grant.action == Action.RESUME and not grant.done_at:
                await self._resume(instance, grant, fleet, sight)
            elif grant.action in (Action.RESTART, Action.REBOOT) and not grant.done_at:
                await self._restart(instance, grant, sight)
        except NoSuchRentalError:
            self._ctx.queues.mirror.wake()

    def destroyed_before(self, vast_id: int, time: datetime) -> bool:
        call = self._calls.get(vast_id)
        return call is not None and call[0] == "destroy" and call[2] <= time

    async def release(self, vast_id: int, fleet: ProvingFleet | None) -> None:
        """Delete the machine row of a worker that is off, so that Curio frees its tasks at once."""
        self._calls.pop(vast_id, None)
        reading = reading_of(self._ctx, fleet) if fleet else None
        if reading and reading.curio and reading.snapshot:
            try:
                await reading.curio.release(vast_id)
            except CurioError as error:
                log.warning("Curio will drop the row of rental %d by itself: %s", vast_id, error)

    async def _cordon(
        self, instance: VastInstance, fleet: ProvingFleet, sight: Sight
    ) -> VastInstance:
        ctx, status, prover = self._ctx, instance.status, sight.prover
        reading = reading_of(ctx, fleet)
        observing = fleet.spec.suspend and status.granted_state == State.RUNNING
        if reading is None or reading.curio is None or sight.curio_read_at is None or observing:
            return instance
        wanted, since = wants_cordon(status, sight), status.cordoned_at
        # A row that was made again has lost its flag, and a restored object has lost `since`.
        lost = prover and not prover.cordoned and since and sight.curio_read_at > since
        try:
            if wanted and prover and (since is None or lost):
                await reading.curio.cordon(sight.rental.id)
                at: datetime | None = ctx.now()
            elif not wanted and (since or (prover and prover.cordoned)):
                await reading.curio.uncordon(sight.rental.id)
                at = None
            else:
                return instance
        except CurioError as error:
            log.warning("the cordon of %s was not changed: %s", instance.name, error)
            return instance
        instance = await ctx.store.amend(instance, lambda each: each.status.but(cordoned_at=at))
        if at:
            await ctx.announce(instance, "Cordoned", "It takes no new tasks.")
        else:
            await ctx.announce(instance, "Uncordoned", "It takes tasks again.")
        return instance

    def _drained(
        self, instance: VastInstance, grant: Grant, fleet: ProvingFleet, sight: Sight
    ) -> bool:
        reading = reading_of(self._ctx, fleet)
        trouble = reading.trouble if reading else None
        if fleet.deleting and trouble and trouble.reason == SECRET_MISSING:
            return True  # It went with the namespace, so no wait would let us drain.
        return drained(instance.status, grant, sight, fleet.spec.disruption)

    async def _destroy(
        self, instance: VastInstance, grant: Grant, fleet: ProvingFleet, sight: Sight
    ) -> None:
        if instance.status.phase != Phase.DESTROYING:
            if self._drained(instance, grant, fleet, sight):
                await self._ctx.store.set_status(
                    instance, instance.status.but(phase=Phase.DESTROYING)
                )
        elif self._due("destroy", grant, sight):
            await self._ctx.vast.destroy(sight.rental.id)
            self._called("destroy", grant, sight)

    async def _stop(
        self, instance: VastInstance, grant: Grant, fleet: ProvingFleet, sight: Sight
    ) -> None:
        if not sight.rental.stopped:
            if self._drained(instance, grant, fleet, sight) and self._due("stop", grant, sight):
                await self._ctx.vast.stop(sight.rental.id)
                self._called("stop", grant, sight)
        elif grant.done_at is None and sight.listed_at >= grant.at:
            await self.release(sight.rental.id, fleet)
            await self._done(instance, grant, cordoned_at=None)
            await self._ctx.announce(instance, "Stopped", "Only its disk is billed now.")

    async def _resume(
        self, instance: VastInstance, grant: Grant, fleet: ProvingFleet, sight: Sight
    ) -> None:
        ctx, rental = self._ctx, sight.rental
        placed = rental.intended_status == "running" and rental.cur_state == "running"
        cancelled_at = self._last("cancel", grant, sight)
        if placed and sight.listed_at >= grant.at and cancelled_at is None:
            await self._done(instance, grant)
            await ctx.announce(instance, "Resumed", "It has its GPU back.")
        elif ctx.now() - grant.at < fleet.spec.disruption.resume_timeout:
            if self._last("start", grant, sight) is None:
                await self._start(instance, grant, fleet, sight)
        elif cancelled_at and sight.listed_at >= cancelled_at and rental.stopped:
            failed_at = None if out_of_credit(ctx) else ctx.now()
            await self._done(instance, grant, resume_failed_at=failed_at)
            message = "Its GPU did not come free in time, so the queued start was cancelled."
            await ctx.announce(instance, "ResumeFailed", message, warning=True)
        elif self._due("cancel", grant, sight):
            # A queued start has no time limit, and would begin to bill whenever the GPU is free.
            await ctx.vast.stop(rental.id)
            self._called("cancel", grant, sight)

    async def _start(
        self, instance: VastInstance, grant: Grant, fleet: ProvingFleet, sight: Sight
    ) -> None:
        try:
            await self._ctx.vast.start(sight.rental.id)
        except OutOfCreditError as error:
            set_back(self._ctx, fleet.name, error)
            await self._done(instance, grant)
            return
        except RejectedError as error:
            await self._done(instance, grant, resume_failed_at=self._ctx.now())
            await self._ctx.announce(instance, "ResumeFailed", str(error), warning=True)
            return
        self._called("start", grant, sight)

    async def _restart(self, instance: VastInstance, grant: Grant, sight: Sight) -> None:
        ctx, rental = self._ctx, sight.rental
        reboot = grant.action == Action.REBOOT
        try:
            if reboot:
                await ctx.vast.reboot(rental.id)
            else:
                await ctx.clients.workers.restart(ssh_target(instance.status, rental))
        except (SshError, VastError) as error:
            passing = not isinstance(error, SshError | RejectedError)
            if passing and ctx.now() - grant.at < _REBOOT_RETRIES:
                raise
            # The rung counts as tried, so that the ladder goes on.
            await ctx.announce(instance, f"{grant.action}Failed", str(error), warning=True)
        await self._done(
            instance,
            grant,
            started_at=ctx.now(),
            unreachable_since=None,
            host_key_may_change=reboot or instance.status.host_key_may_change,
        )
        ctx.memory.probes.pop(rental.id, None)
        ctx.queues.workers.wake(instance.name)

    async def _done(self, instance: VastInstance, grant: Grant, **changes: Any) -> None:
        def done(latest: VastInstance) -> InstanceStatus:
            status = latest.status
            if status.grant is None or status.grant.sequence != grant.sequence:
                return status
            return status.but(grant=grant.but(done_at=self._ctx.now()), **changes)

        await self._ctx.store.amend(instance, done)

    def _last(self, call: str, grant: Grant, sight: Sight) -> datetime | None:
        last = self._calls.get(sight.rental.id)
        return last[2] if last and last[:2] == (call, grant.sequence) else None

    def _due(self, call: str, grant: Grant, sight: Sight) -> bool:
        """Success means accepted, so a call is repeated if later listings do not show it."""
        last = self._last(call, grant, sight)
        return last is None or sight.listed_at - last > max(
            self._ctx.poll * 4, timedelta(seconds=5)
        )

    def _called(self, call: str, grant: Grant, sight: Sight) -> None:
        self._calls[sight.rental.id] = call, grant.sequence, self._ctx.now()
        self._ctx.queues.mirror.wake()
