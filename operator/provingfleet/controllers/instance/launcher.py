"""Turning a granted launch into exactly one rental, or into none."""

from datetime import timedelta

from provingfleet.api.base import CREATED_BY_LABEL
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.grant import Action, Quote, State
from provingfleet.api.instance import InstanceStatus, Phase, VastInstance
from provingfleet.api.vast import RentalRequest
from provingfleet.clients.vast import (
    OfferGoneError,
    RejectedError,
    SpendCapError,
    UnclearError,
    VastError,
)
from provingfleet.clients.workers import onstart
from provingfleet.controllers.account.launch_backoff import set_back
from provingfleet.controllers.account.market import Market
from provingfleet.controllers.context import Context
from provingfleet.controllers.fleet.views import fleet_of
from provingfleet.controllers.fleet.worker_config import Resolved, WorkerConfigs
from provingfleet.policy.instance.capacity import with_totals
from provingfleet.policy.instance.edits import wanted_state
from provingfleet.policy.instance.labels import Label
from provingfleet.policy.market.offers import FRESH_FOR


class Launcher:
    def __init__(self, ctx: Context, market: Market, configs: WorkerConfigs) -> None:
        self._ctx = ctx
        self._market = market
        self._configs = configs

    async def advance(self, instance: VastInstance) -> timedelta | None:
        """For an instance with no rental."""
        ctx, status, grant = self._ctx, instance.status, instance.status.grant
        listing, fleet = ctx.memory.listing, fleet_of(ctx, instance)
        ours = listing.ours.get(instance.spec.fleet or "", {}) if listing else {}
        for vast_id, name in ours.items():
            if name == instance.name and self._unclaimed(vast_id):
                await self._bind(instance, vast_id, "Found by its label")
                return None
        if status.sent_at:
            if listing and listing.began_at - status.sent_at > ctx.options.listing_lag:
                await self._fail(instance, "No rental with its label ever appeared.")
                return None
            return ctx.poll
        if wanted_state(instance) == State.DESTROYED:
            await self._fail(instance, "It was withdrawn before it rented.", void=True)
            return None
        if grant is None or grant.void or grant.quote is None:
            if wanted_state(instance) == State.STOPPED:
                message = "Nothing is rented until spec.state is Running."
                await ctx.store.set_status(instance, status.but(message=message))
            return None
        config = await self._configs.of(fleet) if fleet and not fleet.deleting else None
        braked = fleet is None or fleet.spec.suspend or fleet.halt or fleet.deleting
        stale = ctx.now() - grant.at > FRESH_FOR or wanted_state(instance) != State.RUNNING
        if fleet is None or not isinstance(config, Resolved) or braked or stale:
            await self._void(instance, "The launch was not sent.")
            return None
        return await self._rent(instance, fleet, grant.quote, config)

    async def _rent(
        self, instance: VastInstance, fleet: ProvingFleet, offer: Quote, config: Resolved
    ) -> timedelta | None:
        ctx = self._ctx
        label = str(Label(ctx.options.installation, fleet.name, instance.name))
        for rental in await ctx.vast.list_rentals(label):
            if rental.label == label and self._unclaimed(rental.id):
                await self._bind(instance, rental.id, "Found by its label")
                return None

        async def mark_sent() -> None:
            # A compare-and-swap: of two replicas, or two lives of one, only one gets to send.
            sending = instance.status.but(
                sent_at=ctx.now(),
                label=label,
                worker_revision=fleet.spec.worker.revision,
                account_id=ctx.memory.account and ctx.memory.account.id,
                message="The create was sent. Waiting for a rental with its label.",
            )
            await ctx.store.set_status(instance, sending)

        request = RentalRequest(
            offer_id=offer.offer_id or 0,
            label=label,
            image=fleet.spec.worker.image,
            disk_gb=offer.disk_gb,
            onstart=onstart(ctx.clients.ssh_public_key),
            image_login=config.image_login,
        )
        try:
            vast_id = await ctx.vast.create(request, mark_sent)
        except UnclearError as error:
            self._market.withdraw(request.offer_id)
            await ctx.record_event(instance, "LaunchUnclear", str(error), warning=True)
            if error.vast_id:
                await self._bind(instance, error.vast_id, "Made despite an error")
                return None
            ctx.queues.mirror.enqueue()
            return ctx.poll
        except VastError as error:
            await self._refused(instance, fleet, request.offer_id, error)
            return None
        ctx.memory.setbacks.pop(fleet.name, None)
        self._market.rented(fleet.name)
        await self._bind(instance, vast_id, f"Offer {request.offer_id}")
        return None

    async def _refused(
        self, instance: VastInstance, fleet: ProvingFleet, offer_id: int, error: VastError
    ) -> None:
        gone = isinstance(error, OfferGoneError)
        if gone or (isinstance(error, RejectedError) and not isinstance(error, SpendCapError)):
            self._market.withdraw(offer_id)
        if not gone:
            set_back(self._ctx, fleet.name, error)
        message = f"Offer {offer_id} was not rented: {error}"
        if gone and instance.spec.offer_id:
            await self._fail(instance, message, void=True)
        else:
            await self._void(instance, message)

    def _unclaimed(self, vast_id: int) -> bool:
        return vast_id not in self._ctx.memory.gone and not any(
            each.vast_id == vast_id for each in self._ctx.store.all(VastInstance)
        )

    async def _bind(self, instance: VastInstance, vast_id: int, how: str) -> None:
        ctx = self._ctx

        def bound(latest: VastInstance) -> InstanceStatus:
            status = latest.status.without_condition("Admitted")
            if status.vast_id:
                return status
            return status.but(
                vast_id=vast_id,
                phase=Phase.LOADING,
                message="vast.ai is starting the container.",
                sent_at=status.sent_at or ctx.now(),
            )

        instance = await ctx.store.amend(instance, bound)
        ctx.queues.mirror.enqueue()
        await ctx.record_event(instance, "Rented", f"{how}: rental {vast_id}.")

    async def _void(self, instance: VastInstance, message: str) -> None:
        """It surely rented nothing: it gets its slot back, and goes to the gate again."""
        if CREATED_BY_LABEL in instance.metadata.labels:
            await self._fail(instance, message, void=True)  # The planner decides anew.
        else:
            await self._ctx.store.amend(instance, lambda latest: _voided(latest, message))
            await self._ctx.record_event(instance, "NotRented", message, warning=True)

    async def _fail(self, instance: VastInstance, message: str, *, void: bool = False) -> None:
        def failed(latest: VastInstance) -> InstanceStatus:
            status = _voided(latest, message) if void else latest.status
            now = self._ctx.now()
            return with_totals(status.but(phase=Phase.FAILED, message=message, finished_at=now))

        instance = await self._ctx.store.amend(instance, failed)
        await self._ctx.record_event(instance, "NotRented", message, warning=True)
        if void and CREATED_BY_LABEL in instance.metadata.labels:
            await self._ctx.store.delete(instance)


def _voided(instance: VastInstance, message: str) -> InstanceStatus:
    status, grant = instance.status, instance.status.grant
    if grant and grant.action == Action.LAUNCH:
        grant = grant.but(void=True)
    return with_totals(
        status.but(grant=grant, machine=None, sent_at=None, worker_revision=None, message=message)
    )
