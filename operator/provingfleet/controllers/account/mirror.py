"""Polls vast.ai's listing of the whole account, and stores it in the rental cache.

It makes sure that every rental has a VastInstance, so that none is billed unseen. A rental with our
label is adopted into its fleet, and any other is only mirrored.
"""

import asyncio
import logging
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from provingfleet.api.base import CREATED_BY_LABEL, FINALIZER, FLEET_LABEL, Metadata
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.instance import InstanceSpec, VastInstance
from provingfleet.api.vast import Rental
from provingfleet.clients.clock import Clock
from provingfleet.clients.cluster import ClusterError
from provingfleet.clients.vast import Vast, VastError
from provingfleet.controllers.account.rentals import RentalCache
from provingfleet.controllers.account.vast_errors import explain
from provingfleet.controllers.framework.events import Recorder
from provingfleet.controllers.framework.queues import Queues
from provingfleet.controllers.framework.store import UNTRACKED, Store
from provingfleet.controllers.instance.probes import ProbeCache
from provingfleet.controllers.options import Options
from provingfleet.policy.fleet.blockers import Blocker, BlockerReason
from provingfleet.policy.instance.labels import mirror_name, own_label

log = logging.getLogger(__name__)

_AT_ONCE = 8
_OTHER_ACCOUNT = Blocker(
    BlockerReason.OTHER_ACCOUNT,
    "The API key belongs to another vast.ai account than the one that holds our rentals. Put back"
    " a key of that account, and delete the fleets before you change accounts.",
    stalls=True,
)


@dataclass(kw_only=True)
class Mirror:
    options: Options
    clock: Clock
    store: Store
    queues: Queues
    events: Recorder
    vast: Vast
    rentals: RentalCache
    probes: ProbeCache

    async def reconcile(self, _: str) -> timedelta:
        began = self.clock.now()
        try:
            rentals = await self.vast.list_rentals()
            trouble = await self._other_account(rentals)
        except VastError as error:
            # The last listing stays: an error is never an empty account.
            log.warning("the listing failed: %s", error)
            trouble = explain(error)
        if trouble is None:
            await self._take_in(began, rentals)
        if self.rentals.report(trouble):
            for name in (UNTRACKED, *(fleet.name for fleet in self.store.all(ProvingFleet))):
                self.queues.fleets.enqueue(name)
        return self.options.poll

    async def _other_account(self, rentals: Iterable[Rental]) -> Blocker | None:
        """Notice a key of another account, whose listing would show all our rentals as gone."""
        listed = {each.id for each in rentals}
        held = [
            each for each in self.store.all(VastInstance) if each.spec.fleet and not each.finished
        ]
        accounts = {each.status.account_id for each in held if each.vast_id} - {None}
        if not accounts or any(each.vast_id in listed for each in held):
            return None
        return None if await self.vast.account_id() in accounts else _OTHER_ACCOUNT

    async def _take_in(self, began: datetime, rentals: Iterable[Rental]) -> None:
        last = self.rentals.listing
        unclaimed = dict(self.rentals.take_in(began, rentals).rentals)
        self.probes.keep_only(unclaimed.keys())
        for instance in self.store.all(VastInstance):
            if instance.finished:
                continue
            rental = unclaimed.pop(instance.vast_id or 0, None)
            if rental is None or last is None or _differs(rental, last.rentals.get(rental.id)):
                self.queues.instances.enqueue(instance.name)
        expected: set[str] = set()
        waiting = iter(unclaimed.values())

        async def give_objects() -> None:
            for rental in waiting:
                try:
                    await self._give_object(rental, expected)
                except (ClusterError, VastError) as error:
                    log.warning("rental %d has no VastInstance yet: %s", rental.id, error)

        if unclaimed:
            await asyncio.gather(*(give_objects() for _ in range(min(len(unclaimed), _AT_ONCE))))

    async def _give_object(self, rental: Rental, expected: set[str]) -> None:
        """Adopt a rental with our label whose fleet exists; mirror any other."""
        store = self.store
        if rental.id in self.rentals.gone:
            # If this call keeps failing, the rental gets an object when `gone` forgets it.
            if await self.vast.show(rental.id) is None:
                return  # It is gone, and the listing lags.
            self.rentals.mark_back(rental.id)
        name, fleet = mirror_name(rental.id), None
        if label := own_label(rental.label, self.options.installation):
            named = await store.refresh(VastInstance, label.instance)
            if named and not named.finished and named.vast_id == rental.id:
                return
            if named and _awaits_rental(named, label.fleet) and named.name not in expected:
                # The instance finds this rental by itself. A second with its label is adopted.
                expected.add(named.name)
                return
            name = name if named else label.instance
            fleet = store.get(ProvingFleet, label.fleet)
        if (taken := store.get(VastInstance, name)) and taken.finished:
            await store.delete(taken)
        metadata = Metadata(
            name=name,
            labels={CREATED_BY_LABEL: "mirror", **({FLEET_LABEL: fleet.name} if fleet else {})},
            finalizers=[FINALIZER] if fleet else [],
        )
        spec = InstanceSpec(fleet=fleet.name if fleet else None, vast_id=rental.id)
        made = await store.create(VastInstance(metadata=metadata, spec=spec))
        if fleet:
            await self.events.record(
                made, "Adopted", f"Rental {rental.id} has our label and had no object."
            )


def _differs(rental: Rental, old: Rental | None) -> bool:
    return rental is not old and rental != old


def _awaits_rental(instance: VastInstance, fleet: str) -> bool:
    return instance.spec.fleet == fleet and instance.vast_id is None and not instance.finished
