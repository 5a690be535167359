"""Putting the store and memory together into what policy judges by."""

from datetime import timedelta

from provingfleet.api.base import Metadata
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.fleet_spec import FleetSpec, Limits, WorkerSpec
from provingfleet.api.instance import VastInstance
from provingfleet.api.worker import curio_address
from provingfleet.controllers.context import UNTRACKED, Context
from provingfleet.controllers.memory import Reading
from provingfleet.policy.admission import grants
from provingfleet.policy.fleet.instance_set import InstanceSet
from provingfleet.policy.fleet.view import Blocker, FleetView
from provingfleet.policy.instance.capacity import was_released
from provingfleet.policy.instance.observation import Observation

# Untracked rentals are judged as a fleet that needs none of them and has no cap.
NO_FLEET = ProvingFleet(
    metadata=Metadata(name=UNTRACKED),
    spec=FleetSpec(
        target_proofs_per_hour=0,
        limits=Limits(max_dollars_per_hour=1_000_000, max_instances=10_000),
        worker=WorkerSpec(image="none"),
    ),
)


def fleet_of(ctx: Context, instance: VastInstance) -> ProvingFleet | None:
    return ctx.store.get(ProvingFleet, instance.spec.fleet) if instance.spec.fleet else None


def _recent(ctx: Context) -> timedelta:
    return max(ctx.poll * 4, timedelta(seconds=15))


def listing_is_recent(ctx: Context) -> bool:
    listing = ctx.memory.listing
    if listing is None:
        return False
    # A large account takes long to walk, and the next walk takes as long.
    return ctx.now() - listing.ended_at <= _recent(ctx) + (listing.ended_at - listing.began_at)


def taken_in(ctx: Context, fleet: str, instances: InstanceSet) -> bool:
    """Whether the listing is recent, and each rental in it with this fleet's label is counted."""
    listing = ctx.memory.listing
    if listing is None or not listing_is_recent(ctx):
        return False
    unclaimed = listing.ours.get(fleet, {}).keys() - instances.priced_ids - ctx.memory.gone.keys()
    if not unclaimed:
        return True
    sent = {each.name for each in instances if each.status.sent_at and not each.finished}
    retaining = (home := ctx.store.get(ProvingFleet, fleet)) is not None and home.deleting
    released = {
        each.vast_id
        for each in ctx.store.of(VastInstance, UNTRACKED)
        if was_released(each) or (retaining and each.status.orphaned)
    }
    moved = (each for each in ctx.store.all(VastInstance) if each.spec.fleet not in (None, fleet))
    released |= {each.vast_id for each in moved}
    return all(listing.ours[fleet][id_] in sent or id_ in released for id_ in unclaimed)


def fleet_view(
    ctx: Context, fleet: ProvingFleet, launch_blocker: Blocker | None = None
) -> FleetView:
    now = ctx.now()
    instances = InstanceSet(grants.overlay(fleet, ctx.store.of(VastInstance, fleet.name), now))
    if (last := ctx.memory.rosters.get(fleet.name)) == instances:
        instances = last
    ctx.memory.rosters[fleet.name] = instances
    refused = ctx.memory.setbacks.get(fleet.name)
    if launch_blocker is None and refused and now < refused.until:
        launch_blocker = refused.blocker
    return FleetView(fleet, instances, now, taken_in(ctx, fleet.name, instances), launch_blocker)


def reading_of(ctx: Context, fleet: ProvingFleet) -> Reading | None:
    """The fleet's last look at Curio. One that has grown old says nothing."""
    reading = ctx.memory.readings.get(fleet.name) if fleet.spec.demand.curio else None
    if reading and reading.snapshot and ctx.now() - reading.began_at > _recent(ctx) * 2:
        stale = Blocker("Slow", "Curio's database has not been read of late. Check its load.")
        return Reading(reading.began_at, reading.curio, trouble=stale)
    return reading


def observation_of(ctx: Context, instance: VastInstance) -> Observation | None:
    """None if the last listing does not show its rental."""
    listing, vast_id = ctx.memory.listing, instance.vast_id
    if listing is None or vast_id not in listing.rentals or vast_id is None:
        return None
    fleet = fleet_of(ctx, instance)
    reading = reading_of(ctx, fleet) if fleet else None
    return Observation(
        now=ctx.now(),
        rental=listing.rentals[vast_id],
        listed_at=listing.began_at,
        unchanged_since=listing.unchanged_since[vast_id],
        tracked=instance.spec.fleet is not None,
        probe=ctx.memory.probes.get(vast_id),
        source=fleet.spec.demand.curio if fleet else None,
        curio_read_at=reading.began_at if reading and reading.snapshot else None,
        prover=reading.provers.get(curio_address(vast_id)) if reading else None,
    )
