"""Turns a granted launch into exactly one rental, or into none."""

from dataclasses import dataclass
from datetime import timedelta

from provingfleet.api.base import CREATED_BY_LABEL
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.grant import Quote, State
from provingfleet.api.instance import InstanceStatus, Phase, VastInstance
from provingfleet.api.vast import RentalRequest
from provingfleet.clients.clock import Clock
from provingfleet.clients.vast import (
    OfferGoneError,
    RejectedError,
    SpendCapError,
    UnclearError,
    Vast,
    VastError,
)
from provingfleet.clients.workers import onstart
from provingfleet.controllers.account.credit import Credit
from provingfleet.controllers.account.launch_backoff import LaunchBackoff
from provingfleet.controllers.account.market import Market
from provingfleet.controllers.account.rentals import RentalCache
from provingfleet.controllers.fleet.worker_config import Resolved, WorkerConfigs
from provingfleet.controllers.framework.events import Recorder
from provingfleet.controllers.framework.queues import Queues
from provingfleet.controllers.framework.store import UNTRACKED, Store
from provingfleet.controllers.instance.editing import Editor
from provingfleet.controllers.options import Options
from provingfleet.policy.instance import lifecycle
from provingfleet.policy.instance.edits import wanted_state
from provingfleet.policy.instance.labels import Label
from provingfleet.policy.market.exclusion import ruled_out_by
from provingfleet.policy.market.offers import is_fresh


@dataclass(kw_only=True)
class Launcher:
    options: Options
    clock: Clock
    store: Store
    queues: Queues
    events: Recorder
    vast: Vast
    ssh_public_key: str
    rentals: RentalCache
    credit: Credit
    backoff: LaunchBackoff
    market: Market
    configs: WorkerConfigs
    editor: Editor

    async def advance(self, instance: VastInstance) -> timedelta | None:
        """Take the next step for an instance that has no rental yet."""
        status, grant = instance.status, instance.status.grant
        listing, fleet = self.rentals.listing, self.store.fleet_of(instance)
        ours = self.rentals.labelled_for(instance.spec.fleet or UNTRACKED)
        for vast_id, name in ours.items():
            if name == instance.name and self._unclaimed(vast_id):
                await self._bind(instance, vast_id, "Found by its label")
                return None
        if status.sent_at:
            if listing and listing.began_at - status.sent_at > self.options.listing_lag:
                await self._fail(instance, "No rental with its label ever appeared.")
                return None
            return self.options.poll
        if wanted_state(instance) == State.DESTROYED:
            await self._fail(instance, "It was withdrawn before it rented.", void=True)
            return None
        if grant is None or grant.void or grant.quote is None:
            if wanted_state(instance) == State.STOPPED:
                message = "Nothing is rented until spec.state is Running."
                await self.store.set_status(instance, status.but(message=message))
            return None
        config = await self.configs.of(fleet) if fleet and not fleet.deleting else None
        braked = fleet is None or fleet.spec.suspend or fleet.halt or fleet.deleting
        stale = not is_fresh(grant.at, self.clock.now()) or wanted_state(instance) != State.RUNNING
        ruled_out = fleet is not None and ruled_out_by(status, fleet.spec.offers)
        if fleet is None or not isinstance(config, Resolved) or braked or stale or ruled_out:
            await self._void(instance, "The launch was not sent.")
            return None
        return await self._rent(instance, fleet, grant.quote, config)

    async def _rent(
        self, instance: VastInstance, fleet: ProvingFleet, offer: Quote, config: Resolved
    ) -> timedelta | None:
        label = str(Label(self.options.installation, fleet.name, instance.name))
        if not self.editor.first_attempt(instance):
            for rental in await self.vast.list_rentals(label):
                if rental.label == label and self._unclaimed(rental.id):
                    await self._bind(instance, rental.id, "Found by its label")
                    return None

        async def mark_sent() -> None:
            # This write is a compare-and-swap, so no other replica or restart can send it too.
            account = self.credit.account
            status = lifecycle.sent(instance, fleet, label, self.clock.now())
            await self.store.set_status(instance, status.but(account_id=account and account.id))

        request = RentalRequest(
            offer_id=offer.offer_id or 0,
            label=label,
            image=fleet.spec.worker.image,
            disk_gb=offer.disk_gb,
            onstart=onstart(self.ssh_public_key, fleet.spec.disruption.stop_without_operator_after),
            image_login=config.image_login,
            bid=offer.bid,
        )
        try:
            vast_id = await self.vast.create(request, mark_sent)
        except UnclearError as error:
            self._not_to_be_had(offer, unclear=True)
            await self.events.record(instance, "LaunchUnclear", str(error), warning=True)
            if error.vast_id:
                await self._bind(instance, error.vast_id, "Made despite an error")
                return None
            self.queues.mirror.enqueue()
            return self.options.poll
        except VastError as error:
            await self._refused(instance, fleet, offer, error)
            return None
        self.backoff.reset(fleet.name)
        self.market.rented(fleet.name)
        if offer.bid is not None:
            self.market.bid_won()
        await self._bind(instance, vast_id, f"Offer {request.offer_id}")
        return None

    async def _refused(
        self, instance: VastInstance, fleet: ProvingFleet, offer: Quote, error: VastError
    ) -> None:
        gone = isinstance(error, OfferGoneError)
        if gone or (isinstance(error, RejectedError) and not isinstance(error, SpendCapError)):
            self._not_to_be_had(offer)
        if not gone:
            self.backoff.refused(fleet.name, error)
        message = f"Offer {offer.offer_id} was not rented: {error}"
        if gone and instance.spec.offer_id:
            await self._fail(instance, message, void=True)
        else:
            await self._void(instance, message)

    def _not_to_be_had(self, offer: Quote, *, unclear: bool = False) -> None:
        self.market.withdraw(offer.offer_id or 0)
        if offer.bid is not None:
            self.market.bid_lost(offer.offer_id or 0, unclear=unclear)

    def _unclaimed(self, vast_id: int) -> bool:
        return vast_id not in self.rentals.gone and not any(
            each.vast_id == vast_id for each in self.store.all(VastInstance)
        )

    async def _bind(self, instance: VastInstance, vast_id: int, how: str) -> None:
        instance = await self.store.amend(
            instance, lambda latest: lifecycle.rented(latest, vast_id, self.clock.now())
        )
        self.queues.mirror.enqueue()
        await self.events.record(instance, "Rented", f"{how}: rental {vast_id}.")

    async def _void(self, instance: VastInstance, message: str) -> None:
        """Nothing was rented, so the launch does not count, and must pass the gate again."""
        if CREATED_BY_LABEL in instance.metadata.labels:
            await self._fail(instance, message, void=True)  # The planner decides anew.
        else:
            await self.store.amend(instance, lambda latest: lifecycle.not_rented(latest, message))
            await self.events.record(instance, "NotRented", message, warning=True)

    async def _fail(self, instance: VastInstance, message: str, *, void: bool = False) -> None:
        def failed(latest: VastInstance) -> InstanceStatus:
            if void:
                latest = latest.but(status=lifecycle.not_rented(latest, message))
            return lifecycle.ended(latest, Phase.FAILED, message, self.clock.now())

        instance = await self.store.amend(instance, failed)
        await self.events.record(instance, "NotRented", message, warning=True)
        if void and CREATED_BY_LABEL in instance.metadata.labels:
            await self.store.delete(instance)
