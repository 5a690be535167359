"""What is on offer."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from random import Random
from typing import Any, Protocol

from provingfleet.api.vast import LEAST_BID, Offer

# Invented, in the range of real listings: name, MB of VRAM, USD an hour for one GPU, and its
# compute capability.
_GPUS = (
    ("RTX 3090", 24_576, 0.20, 860),
    ("RTX 4080", 16_376, 0.26, 890),
    ("RTX 4090", 24_564, 0.38, 890),
    ("RTX 5070 Ti", 16_303, 0.24, 1200),
    ("RTX 5090", 32_607, 0.52, 1200),
    ("RTX A6000", 49_140, 0.45, 860),
    ("A100 PCIE", 40_960, 0.70, 800),
)
_COUNTRIES = ("US", "US", "US", "CA", "DE", "NL", "SE", "JP", "TW")
_FLAWS: tuple[dict[str, Any], ...] = (
    {"ram_mb": 64_200},
    {"gpu_name": "RTX 3070", "gpu_ram_mb": 8_192, "compute_cap": 860},
    {"disk_gb": 120},
)


class Market(Protocol):
    def offers(self, at: datetime) -> Sequence[Offer]:
        """All that hosts list at that time. The simulator hides those that are rented."""


class FixedMarket:
    def __init__(self, offers: Iterable[Offer] = ()) -> None:
        self.listed = list(offers)
        """Edit it to change the market."""

    def offers(self, at: datetime) -> Sequence[Offer]:
        return self.listed


class WithBids:
    """A market in which every offer on demand can also be bid for."""

    def __init__(self, market: Market, share: Callable[[Offer], float] = lambda offer: 0.7) -> None:
        """`share` gives the least bid over the price on demand."""
        self.market, self._share = market, share
        self._bids: dict[Offer, Offer] = {}

    def offers(self, at: datetime) -> Sequence[Offer]:
        listed = self.market.offers(at)
        self._bids = {each: self._bids.get(each) or self._as_bid(each) for each in listed}
        return [*listed, *self._bids.values()]

    def _as_bid(self, offer: Offer) -> Offer:
        return as_bid(offer, self._share(offer))


def as_bid(offer: Offer, share: float) -> Offer:
    least = max(LEAST_BID, round(offer.gpu_dollars_per_hour * share, 4))
    return replace(offer, gpu_dollars_per_hour=least, interruptible=True)


def make_offer(id: int = 1, **fields: Any) -> Offer:
    """An offer on a machine of its own, which passes a fleet's default filters."""
    usual = Offer(
        id=id,
        machine_id=100_000 + id,
        gpu_name="RTX 4090",
        num_gpus=1,
        gpu_ram_mb=24_564,
        ram_mb=257_600,
        cores=32,
        disk_gb=1_000,
        gpu_dollars_per_hour=0.5,
        storage_dollars_per_gb_month=0.2,
        download_mbps=1_000,
        download_dollars_per_gb=0.003,
        reliability=0.99,
        cuda=12.8,
        country="US",
        verified=True,
        compute_cap=890,
        cpu_arch="amd64",
        gpu_arch="nvidia",
        direct_ports=64,
    )
    return replace(usual, **fields)


def demo_market(size: int = 60, seed: int = 0) -> FixedMarket:
    """Varied offers. Every sixth lacks the RAM, VRAM or disk that a fleet asks for by default."""
    chance = Random(seed)
    offers = []
    for index in range(size):
        name, vram, price, compute_cap = chance.choice(_GPUS)
        ram_gib, gpus = chance.choice(((128, 1), (192, 1), (256, 1), (256, 2), (384, 2), (512, 2)))
        offer = make_offer(
            5_001 + index,
            gpu_name=name,
            num_gpus=gpus,
            gpu_ram_mb=vram,
            compute_cap=compute_cap,
            ram_mb=round(ram_gib * 1024 * chance.uniform(0.97, 0.99)),
            cores=ram_gib // chance.choice((4, 8)),
            disk_gb=chance.randrange(400, 2_000),
            gpu_dollars_per_hour=round(
                (price * gpus + ram_gib / 1500) * chance.uniform(0.8, 1.4), 3
            ),
            storage_dollars_per_gb_month=chance.choice((0.13, 0.2, 0.2, 0.33)),
            download_mbps=chance.choice((600, 800, 950, 1_800, 6_000)),
            download_dollars_per_gb=chance.choice((0.001, 0.0026, 0.0026, 0.005, 0.02)),
            reliability=round(chance.uniform(0.95, 0.999), 3),
            cuda=chance.choice((12.8, 13.0, 13.2)),
            country=chance.choice(_COUNTRIES),
            verified=chance.random() < 0.8,
        )
        offers.append(replace(offer, **chance.choice(_FLAWS)) if index % 6 == 5 else offer)
    return FixedMarket(offers)
