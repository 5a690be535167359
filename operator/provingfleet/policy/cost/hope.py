"""What it is worth to try a machine whose rate is in doubt.

A trial costs a start, whatever comes of it. A slow machine is then given back and a fast one is
kept, so the doubt can only gain. An offer's hoped cost of a proof is the cost of the machine that
it would replace, at which that gain just repays the start. With no doubt it is the quoted cost.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from datetime import timedelta
from functools import lru_cache
from statistics import NormalDist

from provingfleet.api.grant import Quote
from provingfleet.policy.cost import costs
from provingfleet.policy.market.rates import MachineStats

Hopes = Mapping[tuple[int | None, float | None], float]
"""By an offer's id and bid, the share of its quoted cost that is hoped for, where that is less."""

_HOURS_TO_MEASURE = 0.5
_HALVINGS = 12
_NORMAL = NormalDist()


def of_offers(offers: Iterable[Quote], stats: MachineStats, stay: timedelta) -> Hopes:
    hours = stay / timedelta(hours=1)
    shares = (
        ((each.offer_id, each.bid), _share(each, doubt, hours))
        for each in offers
        if (doubt := stats.doubt(each)) and each.dollars_per_hour
    )
    return {key: share for key, share in shares if share < 1}


def below(offers: Iterable[Quote], hopes: Hopes, most: float) -> Iterator[tuple[Quote, Quote]]:
    """The offers that are hoped to cost less than `most` a proof: as hoped, and as quoted."""
    for each in offers:
        share = hopes.get((each.offer_id, each.bid))
        if share and each.dollars_per_proof * share < most:
            yield each.but(dollars_per_proof=each.dollars_per_proof * share), each


def _share(offer: Quote, doubt: float, hours: float) -> float:
    start = costs.start_dollars(offer) / offer.dollars_per_hour / (hours * offer.availability)
    rent = _break_even(round(doubt, 2), round(start + _HOURS_TO_MEASURE / hours, 2)) / (1 + start)
    # A proof's traffic costs the same at any rate.
    traffic = costs.traffic_dollars_per_hour(offer, 1) / (offer.dollars_per_proof or 1)
    return traffic + (1 - traffic) * rent


@lru_cache(maxsize=4096)
def _break_even(doubt: float, trial: float) -> float:
    """The `price` at which the mean of max(0, price * luck - 1) is `trial`, for lognormal luck.

    Both are in the offer's own rent.
    """
    low, high = 0.0, 1 + trial
    for _ in range(_HALVINGS if doubt else 0):
        price = (low + high) / 2
        lead = math.log(price) / doubt
        gain = price * math.exp(doubt**2 / 2) * _NORMAL.cdf(lead + doubt) - _NORMAL.cdf(lead)
        low, high = (low, price) if gain > trial else (price, high)
    return high
