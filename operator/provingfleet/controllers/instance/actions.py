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
from provingfleet.controllers.account.launch_backoff import out_of_credit, set_back
from provingfleet.controllers.context import Context
from provingfleet.controllers.fleet.demand import SECRET_MISSING
from provingfleet.controllers.fleet.views import reading_of
from provingfleet.policy.instance.drain import drained, wants_cordon
from provingfleet.policy.instance.host_keys import ssh_target
from provingfleet.policy.instance.observation import Observation

log = logging.getLogger(__name__)

_REBOOT_RETRIES = timedelta(minutes=5)


class Power:
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._calls: dict[int, tuple[str, int, datetime]] = {}
        """By rental: the last call that vast.ai accepted, its grant, and when."""

    async def carry_out(
        self, instance: VastInstance, fleet: ProvingFleet, observation: Observation
    ) -> None:
        if observation.tracked:
            instance = await self._cordon(instance, fleet, observation)
        status, grant = instance.status, instance.status.grant
        if grant is None:
            return
        try:
            if status.granted_state == State.DESTROYED:
                await self._destroy(instance, grant, fleet, observation)
            # A workload can undo a stop, so one of ours is stopped again. Any other is not.
            elif status.granted_state == State.STOPPED and (
                observation.tracked or not grant.done_at
            ):
                await self._stop(instance, grant, fleet, observation)
            elif grant.action == Action.RESUME and not grant.done_at:
                await self._resume(instance, grant, fleet, observation)
            elif grant.action in (Action.RESTART, Action.REBOOT) and not grant.done_at:
                await self._restart(instance, grant, observation)
        except NoSuchRentalError:
            self._ctx.queues.mirror.enqueue()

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
        self, instance: VastInstance, fleet: ProvingFleet, observation: Observation
    ) -> VastInstance:
        ctx, status, prover = self._ctx, instance.status, observation.prover
        reading = reading_of(ctx, fleet)
        observing = fleet.spec.suspend and status.granted_state == State.RUNNING
        if (
            reading is None
            or reading.curio is None
            or observation.curio_read_at is None
            or observing
        ):
            return instance
        wanted, since = wants_cordon(status, observation), status.cordoned_at
        # A row that was made again has lost its flag, and a restored object has lost `since`.
        lost = prover and not prover.cordoned and since and observation.curio_read_at > since
        try:
            if wanted and prover and (since is None or lost):
                await reading.curio.cordon(observation.rental.id)
                at: datetime | None = ctx.now()
            elif not wanted and (since or (prover and prover.cordoned)):
                await reading.curio.uncordon(observation.rental.id)
                at = None
            else:
                return instance
        except CurioError as error:
            log.warning("the cordon of %s was not changed: %s", instance.name, error)
            return instance
        instance = await ctx.store.amend(instance, lambda each: each.status.but(cordoned_at=at))
        if at:
            await ctx.record_event(instance, "Cordoned", "It takes no new tasks.")
        else:
            await ctx.record_event(instance, "Uncordoned", "It takes tasks again.")
        return instance

    def _drained(
        self, instance: VastInstance, grant: Grant, fleet: ProvingFleet, observation: Observation
    ) -> bool:
        reading = reading_of(self._ctx, fleet)
        trouble = reading.trouble if reading else None
        if fleet.deleting and trouble and trouble.reason == SECRET_MISSING:
            return True  # It went with the namespace, so no wait would let us drain.
        return drained(instance.status, grant, observation, fleet.spec.disruption)

    async def _destroy(
        self, instance: VastInstance, grant: Grant, fleet: ProvingFleet, observation: Observation
    ) -> None:
        if instance.status.phase != Phase.DESTROYING:
            if self._drained(instance, grant, fleet, observation):
                await self._ctx.store.set_status(
                    instance, instance.status.but(phase=Phase.DESTROYING)
                )
        elif self._due("destroy", grant, observation):
            await self._ctx.vast.destroy(observation.rental.id)
            self._called("destroy", grant, observation)

    async def _stop(
        self, instance: VastInstance, grant: Grant, fleet: ProvingFleet, observation: Observation
    ) -> None:
        if not observation.rental.stopped:
            if self._drained(instance, grant, fleet, observation) and self._due(
                "stop", grant, observation
            ):
                await self._ctx.vast.stop(observation.rental.id)
                self._called("stop", grant, observation)
        elif grant.done_at is None and observation.listed_at >= grant.at:
            await self.release(observation.rental.id, fleet)
            await self._done(instance, grant, cordoned_at=None)
            await self._ctx.record_event(instance, "Stopped", "Only its disk is billed now.")

    async def _resume(
        self, instance: VastInstance, grant: Grant, fleet: ProvingFleet, observation: Observation
    ) -> None:
        ctx, rental = self._ctx, observation.rental
        placed = rental.intended_status == "running" and rental.cur_state == "running"
        cancelled_at = self._last("cancel", grant, observation)
        if placed and observation.listed_at >= grant.at and cancelled_at is None:
            await self._done(instance, grant)
            await ctx.record_event(instance, "Resumed", "It has its GPU back.")
        elif ctx.now() - grant.at < fleet.spec.disruption.resume_timeout:
            if self._last("start", grant, observation) is None:
                await self._start(instance, grant, fleet, observation)
        elif cancelled_at and observation.listed_at >= cancelled_at and rental.stopped:
            failed_at = None if out_of_credit(ctx) else ctx.now()
            await self._done(instance, grant, resume_failed_at=failed_at)
            message = "Its GPU did not come free in time, so the queued start was cancelled."
            await ctx.record_event(instance, "ResumeFailed", message, warning=True)
        elif self._due("cancel", grant, observation):
            # A queued start has no time limit, and would begin to bill whenever the GPU is free.
            await ctx.vast.stop(rental.id)
            self._called("cancel", grant, observation)

    async def _start(
        self, instance: VastInstance, grant: Grant, fleet: ProvingFleet, observation: Observation
    ) -> None:
        try:
            await self._ctx.vast.start(observation.rental.id)
        except OutOfCreditError as error:
            set_back(self._ctx, fleet.name, error)
            await self._done(instance, grant)
            return
        except RejectedError as error:
            await self._done(instance, grant, resume_failed_at=self._ctx.now())
            await self._ctx.record_event(instance, "ResumeFailed", str(error), warning=True)
            return
        self._called("start", grant, observation)

    async def _restart(
        self, instance: VastInstance, grant: Grant, observation: Observation
    ) -> None:
        ctx, rental = self._ctx, observation.rental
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
            await ctx.record_event(instance, f"{grant.action}Failed", str(error), warning=True)
        await self._done(
            instance,
            grant,
            started_at=ctx.now(),
            unreachable_since=None,
            host_key_may_change=reboot or instance.status.host_key_may_change,
        )
        ctx.memory.probes.pop(rental.id, None)
        ctx.queues.workers.enqueue(instance.name)

    async def _done(self, instance: VastInstance, grant: Grant, **changes: Any) -> None:
        def done(latest: VastInstance) -> InstanceStatus:
            status = latest.status
            if status.grant is None or status.grant.sequence != grant.sequence:
                return status
            return status.but(grant=grant.but(done_at=self._ctx.now()), **changes)

        await self._ctx.store.amend(instance, done)

    def _last(self, call: str, grant: Grant, observation: Observation) -> datetime | None:
        last = self._calls.get(observation.rental.id)
        return last[2] if last and last[:2] == (call, grant.sequence) else None

    def _due(self, call: str, grant: Grant, observation: Observation) -> bool:
        """Success means accepted, so a call is repeated if later listings do not show it."""
        last = self._last(call, grant, observation)
        return last is None or observation.listed_at - last > max(
            self._ctx.poll * 4, timedelta(seconds=5)
        )

    def _called(self, call: str, grant: Grant, observation: Observation) -> None:
        self._calls[observation.rental.id] = call, grant.sequence, self._ctx.now()
        self._ctx.queues.mirror.enqueue()
