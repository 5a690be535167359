"""Markets and machines whose true costs a test knows."""

from datetime import timedelta

from provingfleet.api.base import Metadata
from provingfleet.api.machine import MachineSpec, MachineStatus, Measurement, VastMachine
from provingfleet.sandbox.vast import FixedMarket, make_offer
from provingfleet.sandbox.virtual_time import EPOCH
from provingfleet.sandbox.world import usual

COARSE = {"poll": timedelta(minutes=2)}
"""For scenarios that last for days."""


def priced(*dollars):
    """A market of usual offers at these GPU prices, with ids from 1."""
    return lambda: FixedMarket(offer(id_, each) for id_, each in enumerate(dollars, 1))


def offer(id_, dollars, **fields):
    return make_offer(id_, gpu_dollars_per_hour=dollars, **fields)


def rates(by_offer):
    """These offers give these rates, and the rest the 45 that is expected of them."""
    return lambda rental: usual(rental, proofs_per_hour=by_offer.get(rental.offer.id, 45))


def measured(machine_id, rate, gpu="RTX 4090", ram=256, **cpu):
    seen = Measurement(gpu_name=gpu, num_gpus=1, ram_gib=ram, proofs_per_hour=rate, at=EPOCH, **cpu)
    return VastMachine(
        metadata=Metadata(name=f"machine-{machine_id}"),
        spec=MachineSpec(machine_id=machine_id),
        status=MachineStatus(measurement=seen),
    )


def held(scene):
    """The offers that are rented now."""
    return sorted(each.offer.id for each in scene.vast.rentals.values())


def ever_rented(scene):
    return [each.offer.id for each in scene.vast.all_rentals.values()]


def record(scene, offer_id):
    return scene.stored.get(VastMachine, f"machine-{make_offer(offer_id).machine_id}")


async def lowest_capacity(scene, until, within="12h"):
    """Move the clock until `until()`, and give the least that the workers really gave meanwhile."""
    seen = []
    await scene.until(lambda: seen.append(scene.world.proofs_per_hour()) or until(), within)
    return min(seen)
