"""A synthetic market, fitted to figures from vast.ai's offers with 12.5 GB of VRAM or more."""

import math
from bisect import bisect_right
from dataclasses import replace
from datetime import datetime, timedelta
from random import Random

from provingfleet.api.vast import Offer
from provingfleet.sandbox.market.timeline import Timeline
from provingfleet.sandbox.market.truth import Truth
from provingfleet.sandbox.vast.market import as_bid
from provingfleet.sandbox.virtual_time import EPOCH

MAX_DAYS = 60
"""A longer run starts over."""

_MACHINES = 1070
# Of the machines listed today, 44% are listed tomorrow and 32% in a week.
_LISTED = 0.32
_STAYS = 0.44
_RETURNS = _LISTED * (1 - _STAYS) / (1 - _LISTED)
_PRICE_CHANGES = 0.1
_CUTS = 0.72
_PRICE_SIGMA = 0.45

# Name, MB of VRAM, median USD an hour for one GPU and compute capability, each with its weight.
_GPUS = {
    ("RTX 4090", 24_564, 0.41, 890): 47,
    ("RTX 5090", 32_607, 0.53, 1200): 39,
    ("RTX 3090", 24_576, 0.22, 860): 32,
    ("A100 SXM4", 40_960, 0.91, 800): 34,
    ("RTX PRO 6000 WS", 97_887, 1.3, 1200): 26,
    ("RTX 4080", 16_376, 0.21, 890): 22,
    ("RTX 5080", 16_303, 0.17, 1200): 17,
    ("RTX 5060 Ti", 16_311, 0.11, 1200): 16,
    ("H100 SXM", 81_559, 2.2, 900): 16,
    ("H200", 143_771, 3.6, 900): 14,
    ("B200", 183_359, 6.5, 1000): 13,
    ("RTX A6000", 46_068, 0.4, 860): 9,
    ("RTX 6000Ada", 49_140, 0.68, 890): 6,
    ("L40S", 46_068, 0.67, 890): 30,
    ("Tesla V100", 32_768, 0.14, 700): 22,
    ("RTX PRO 4000", 24_467, 0.25, 1200): 15,
}
_SIZES = {
    (1,): 29, (2,): 18, (4,): 13, (8,): 10, (3,): 2, (6,): 2,
    (1, 2): 12, (2, 4): 4, (4, 8): 4, (1, 2, 4): 5, (1, 2, 4, 8): 1,
}  # fmt: skip
_COUNTRIES = {"US": 38, "CA": 8, "CZ": 6, "CN": 5, "JP": 4, "DE": 3, "GB": 3, "TW": 3, "RO": 2}
_CUDA = {12.2: 5, 12.6: 4, 12.8: 11, 13.0: 47, 13.2: 33}
_VERIFIED = 0.47
_ONE_WITHOUT_PORTS_IN = 12

# Values at these quantiles.
_QUANTILES = (0, 0.05, 0.25, 0.5, 0.75, 0.9, 1)
_DOWNLOAD_MBPS = (50, 220, 806, 1123, 6321, 8850, 20_000)
_DOWNLOAD_PRICE = (0, 0, 0.0026, 0.0026, 0.0053, 0.026, 0.05)
_DISK_PRICE = (0.03, 0.12, 0.2, 0.2, 0.31, 0.47, 0.94)
_RELIABILITY = (0.84, 0.944, 0.98, 0.993, 0.997, 0.9985, 0.9996)
_PRICE_STEP = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5)
# The least bid over the price on demand.
_BID_SHARE = (0.05, 0.15, 0.5, 0.73, 0.86, 0.94, 1)


def synthetic(seed: int, days: float, start: datetime = EPOCH) -> Timeline:
    """One snapshot a day. A longer market begins with the days of a shorter one."""
    chance, truth = Random(f"market {seed}"), Truth(seed)
    machines = [_machine(chance, truth, index) for index in range(_MACHINES)]
    listed = [each if chance.random() < _LISTED else () for each in machines]
    bidding = Random(f"least bids {seed}")
    shares = {each[0].machine_id: _draw(bidding, _BID_SHARE) for each in machines}
    snapshots = []
    for _ in range(max(1, math.ceil(min(days, MAX_DAYS)))):
        on_demand = [offer for offers in listed for offer in offers]
        bids = (as_bid(each, shares[each.machine_id]) for each in on_demand)
        snapshots.append((*on_demand, *bids))
        listed = [_next_day(chance, *pair) for pair in zip(machines, listed, strict=True)]
    return Timeline(
        start=start,
        offsets=tuple(timedelta(days=day) for day in range(len(snapshots))),
        snapshots=tuple(snapshots),
        period=timedelta(days=len(snapshots)),
    )


def _machine(chance: Random, truth: Truth, index: int) -> tuple[Offer, ...]:
    [(name, vram, median, compute_cap)] = chance.choices(list(_GPUS), list(_GPUS.values()))
    [sizes] = chance.choices(list(_SIZES), list(_SIZES.values()))
    one_gpu = Offer(
        id=0,
        machine_id=10_000 + index,
        gpu_name=name,
        num_gpus=1,
        gpu_ram_mb=vram,
        ram_mb=0,
        cores=0,
        disk_gb=0,
        gpu_dollars_per_hour=median * chance.lognormvariate(0, _PRICE_SIGMA),
        storage_dollars_per_gb_month=round(_draw(chance, _DISK_PRICE), 3),
        download_mbps=round(_draw(chance, _DOWNLOAD_MBPS)),
        download_dollars_per_gb=round(_draw(chance, _DOWNLOAD_PRICE), 5),
        reliability=round(_draw(chance, _RELIABILITY), 4),
        cuda=chance.choices(list(_CUDA), list(_CUDA.values()))[0],
        country=chance.choices(list(_COUNTRIES), list(_COUNTRIES.values()))[0],
        verified=chance.random() < _VERIFIED,
        compute_cap=compute_cap,
        cpu_arch="amd64",
        gpu_arch="nvidia",
        direct_ports=64 if index % _ONE_WITHOUT_PORTS_IN else 0,
    )
    return tuple(
        truth.complete(
            _priced(replace(one_gpu, id=one_gpu.machine_id * 100 + gpus, num_gpus=gpus), gpus)
        )
        for gpus in sizes
    )


def _next_day(
    chance: Random, usual: tuple[Offer, ...], today: tuple[Offer, ...]
) -> tuple[Offer, ...]:
    if not today:
        # It comes back at its usual price. Most changes are cuts, so prices would sink for ever.
        return usual if chance.random() < _RETURNS else ()
    if chance.random() >= _STAYS:
        return ()
    if chance.random() >= _PRICE_CHANGES:
        return today
    step = _draw(chance, _PRICE_STEP)
    factor = 1 - step if chance.random() < _CUTS else 1 + step
    return tuple(_priced(offer, factor) for offer in today)


def _priced(offer: Offer, factor: float) -> Offer:
    return replace(offer, gpu_dollars_per_hour=round(offer.gpu_dollars_per_hour * factor, 4))


def _draw(chance: Random, values: tuple[float, ...]) -> float:
    quantile = chance.random()
    high = bisect_right(_QUANTILES, quantile)
    share = (quantile - _QUANTILES[high - 1]) / (_QUANTILES[high] - _QUANTILES[high - 1])
    return values[high - 1] + share * (values[high] - values[high - 1])
