"""A fleet's recent demand and offers. The operator publishes them, and simulations replay them."""

from dataclasses import fields
from typing import Annotated, Self

from pydantic import Field

from provingfleet.api.base import Model, Time
from provingfleet.api.vast import Listed, Offer

MAX_HOURS = 7 * 24
MAX_OFFERS = 112
NOT_KNOWN = -1


class SampledOffer(Model):
    """An offer, with all that a filter or a price depends on."""

    id: int
    """vast.ai's id of the offer, or of the fleet's own rental."""
    machine_id: int
    """vast.ai's id of the physical machine."""
    gpu_name: str = Field(max_length=64)
    """The GPU model."""
    num_gpus: int
    """How many GPUs."""
    gpu_ram_mb: float
    """The memory of one GPU."""
    ram_mb: float
    """The rental's share of RAM."""
    cores: float
    """Its share of vCPUs."""
    disk_gb: float
    """The most disk that may be rented."""
    gpu_dollars_per_hour: float
    """The price without the disk."""
    storage_dollars_per_gb_month: float
    """The price of the disk."""
    download_mbps: float = 0
    """Download bandwidth in Mbit/s."""
    download_dollars_per_gb: float = 0
    """The price of incoming traffic."""
    reliability: float = 0
    """vast.ai's reliability score."""
    cuda: float = 0
    """The newest CUDA that its driver supports."""
    country: str | None = Field(default=None, max_length=64)
    """The two-letter code of its country."""
    verified: bool = False
    """Whether vast.ai has verified it."""
    interruptible: bool = False
    """It is a bid, and its price is the least that may be bid."""

    @classmethod
    def of(cls, listed: Listed) -> Self:
        known = {each.name for each in fields(listed)} & cls.model_fields.keys()
        values = {name: getattr(listed, name) for name in known}
        return cls(**{k: v[:64] if isinstance(v, str) else v for k, v in values.items()})

    def as_offer(self) -> Offer:
        return Offer(**vars(self))


class Recent(Model):
    """What the fleet has met of late, for simulations of another spec."""

    at: Time
    """When it was written. `demand` ends with the last whole hour before then."""
    demand: list[Annotated[int, Field(ge=NOT_KNOWN, le=10**9)]] = Field(
        default=[], max_length=MAX_HOURS
    )
    """The proofs that fell due for this fleet in each hour of up to a week, oldest first. -1 is an
    hour in which demand was not known."""
    offers: list[SampledOffer] = Field(default=[], max_length=MAX_OFFERS)
    """The fleet's own machines, the best offers that its filters pass or hide, and bids."""
