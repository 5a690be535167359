"""The one shared listing of the account, and an object for every rental in it."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta

from provingfleet.api.base import CREATED_BY_LABEL, FINALIZER, FLEET_LABEL, Metadata
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.instance import InstanceSpec, VastInstance
from provingfleet.api.vast import Rental
from provingfleet.clients.cluster import ClusterError
from provingfleet.clients.vast import VastError
from provingfleet.controllers.account.launch_backoff import explain
from provingfleet.controllers.context import UNTRACKED, Context
from provingfleet.controllers.fleet.views import listing_is_recent
from provingfleet.controllers.memory import Listing
from provingfleet.policy.fleet.view import Blocker
from provingfleet.policy.instance.labels import mirror_name, own_label

log = logging.getLogger(__name__)

_AT_ONCE = 8
_OTHER_ACCOUNT = Blocker(
    "OtherAccount",
    "The API key belongs to another vast.ai account than the one that holds our rentals. Put back"
    " a key of that account, and delete the fleets before you change accounts.",
    stalls=True,
)


async def reconcile_mirror(ctx: Context, _: str) -> timedelta:
    memory, began = ctx.memory, ctx.now()
    was = memory.listing_trouble
    try:
        rentals = await ctx.vast.list_rentals()
        trouble = await _other_account(ctx, rentals)
    except VastError as error:
        # The last listing stays: an error is never an empty account.
        log.warning("the listing failed: %s", error)
        trouble = explain(error)
    if trouble is None:
        await _take_in(ctx, began, rentals)
    elif was and was.reason == trouble.reason and not trouble.stalls:
        trouble = was  # The words of an outage vary, and each change would be a write.
    # One failed poll among good ones is no news.
    if trouble is None or trouble.stalls or not listing_is_recent(ctx):
        memory.listing_trouble = trouble
    if was != memory.listing_trouble:
        for name in (UNTRACKED, *(fleet.name for fleet in ctx.store.all(ProvingFleet))):
            ctx.queues.fleets.enqueue(name)
    return ctx.poll


async def _other_account(ctx: Context, rentals: Iterable[Rental]) -> Blocker | None:
    """Another account's key would show each of our rentals as gone, while they bill on."""
    listed = {each.id for each in rentals}
    held = [each for each in ctx.store.all(VastInstance) if each.spec.fleet and not each.finished]
    accounts = {each.status.account_id for each in held if each.vast_id} - {None}
    if not accounts or any(each.vast_id in listed for each in held):
        return None
    return None if await ctx.vast.account_id() in accounts else _OTHER_ACCOUNT


async def _take_in(ctx: Context, began: datetime, rentals: Iterable[Rental]) -> None:
    memory, last = ctx.memory, ctx.memory.listing
    memory.gone = {id_: at for id_, at in memory.gone.items() if began - at < timedelta(hours=1)}
    listing = memory.listing = _index(ctx, began, rentals, last)
    unclaimed = dict(listing.rentals)
    for instance in ctx.store.all(VastInstance):
        if instance.finished:
            continue
        rental = unclaimed.pop(instance.vast_id or 0, None)
        if rental is None or last is None or _differs(rental, last.rentals.get(rental.id)):
            ctx.queues.instances.enqueue(instance.name)
    for vast_id in memory.probes.keys() - listing.rentals.keys():
        del memory.probes[vast_id]
    expected: set[str] = set()
    waiting = iter(unclaimed.values())

    async def give_objects() -> None:
        for rental in waiting:
            try:
                await _give_object(ctx, rental, expected)
            except (ClusterError, VastError) as error:
                log.warning("rental %d has no VastInstance yet: %s", rental.id, error)

    if unclaimed:
        await asyncio.gather(*(give_objects() for _ in range(min(len(unclaimed), _AT_ONCE))))


def _index(
    ctx: Context, began: datetime, rentals: Iterable[Rental], last: Listing | None
) -> Listing:
    by_id = {each.id: each for each in sorted(rentals, key=lambda each: each.id)}
    since: dict[int, datetime] = {}
    ours: dict[str, dict[int, str]] = defaultdict(dict)
    for rental in by_id.values():
        old = last.rentals.get(rental.id) if last else None
        same = old is rental or (old and _state(old) == _state(rental))
        since[rental.id] = last.unchanged_since[rental.id] if last and same else began
        if label := own_label(rental.label, ctx.options.installation):
            ours[label.fleet][rental.id] = label.instance
    return Listing(began, ctx.now(), by_id, since, dict(ours))


def _differs(rental: Rental, old: Rental | None) -> bool:
    return rental is not old and rental != old


def _state(rental: Rental) -> tuple[str | None, str]:
    return rental.actual_status, rental.status_message


async def _give_object(ctx: Context, rental: Rental, expected: set[str]) -> None:
    """Adopt a rental with our label whose fleet exists; mirror any other."""
    store = ctx.store
    if rental.id in ctx.memory.gone:
        if await ctx.vast.show(rental.id) is None:
            return  # The listing lags. If this call fails, `gone` lapses within the hour.
        ctx.memory.gone.pop(rental.id, None)
    name, fleet = mirror_name(rental.id), None
    if label := own_label(rental.label, ctx.options.installation):
        named = await store.refresh(VastInstance, label.instance)
        if named and not named.finished and named.vast_id == rental.id:
            return
        if named and _awaits_rental(named, label.fleet) and named.name not in expected:
            expected.add(named.name)  # It takes the first with its label; a second is adopted.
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
        await ctx.record_event(
            made, "Adopted", f"Rental {rental.id} has our label and had no object."
        )


def _awaits_rental(instance: VastInstance, fleet: str) -> bool:
    return instance.spec.fleet == fleet and instance.vast_id is None and not instance.finished
