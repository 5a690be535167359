"""Building the objects that users apply."""

from provingfleet.api.base import Metadata
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.instance import InstanceSpec, VastInstance
from provingfleet.sandbox.vast import FixedMarket, make_offer

CURIO = {"curio": {"dsnSecretRef": {"name": "curio", "key": "dsn"}}}
UNHURRIED = {"count": 100, "per": "15m"}


def make_fleet(target=90, name="mainnet", *, limits=(), worker=(), metadata=(), **spec):
    """Fields are spelt as in a manifest. With no `launches`, the rate limit is out of the way."""
    return ProvingFleet.model_validate(
        {
            "metadata": {"name": name, **dict(metadata)},
            "spec": {
                "targetProofsPerHour": target,
                "limits": {"maxDollarsPerHour": 12, "launches": UNHURRIED, **dict(limits)},
                "worker": {"image": "example/curio-cuzk:1", **dict(worker)},
                **spec,
            },
        }
    )


def make_instance(name, fleet="mainnet", **spec):
    wanted = InstanceSpec.model_validate({"fleet": fleet, **spec})
    return VastInstance(metadata=Metadata(name=name), spec=wanted)


def plain_market(size=40):
    """Offers of 45 proofs/h at about $0.58/h with the disk. A higher id costs a little more."""
    return FixedMarket(
        make_offer(id_, gpu_dollars_per_hour=0.5 + id_ / 10_000) for id_ in range(1, size + 1)
    )
