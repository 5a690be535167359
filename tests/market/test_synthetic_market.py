from datetime import timedelta
from itertools import pairwise
from statistics import mean, median, quantiles

import pytest

from provingfleet.sandbox.market import synthetic
from provingfleet.sandbox.vast import Market
from provingfleet.sandbox.virtual_time import EPOCH

DAYS = synthetic(0, 40).snapshots
FIRST_DAYS = [offer for seed in range(8) for offer in synthetic(seed, 1).snapshots[0]]


@pytest.mark.parametrize(
    ("field", "quartiles"),
    [
        ("gpu_dollars_per_hour", [0.43, 1.0, 2.62]),
        ("download_mbps", [806, 1123, 6321]),
        ("download_dollars_per_gb", [0.0026, 0.0026, 0.0053]),
        ("storage_dollars_per_gb_month", [0.2, 0.2, 0.31]),
    ],
)
def test_its_quartiles_are_those_observed(field: str, quartiles: list[float]) -> None:
    offers = [offer for offer in FIRST_DAYS if not offer.interruptible]
    assert quantiles(getattr(each, field) for each in offers) == pytest.approx(quartiles, rel=0.15)


@pytest.mark.parametrize(("gap", "share"), [(1, 0.44), (7, 0.32)])
def test_machines_come_and_go_as_observed(gap: int, share: float) -> None:
    listed = [{offer.machine_id for offer in day} for day in DAYS]
    again = mean(len(a & b) / len(a) for a, b in zip(listed, listed[gap:], strict=False))
    assert again == pytest.approx(share, abs=0.02)


def test_prices_move_as_observed() -> None:
    prices = [
        {offer.id: offer.gpu_dollars_per_hour for offer in day if not offer.interruptible}
        for day in DAYS
    ]
    moves = [b[id] / a[id] - 1 for a, b in pairwise(prices) for id in a.keys() & b.keys()]
    changes = [move for move in moves if move]
    assert len(changes) / len(moves) == pytest.approx(0.1, abs=0.02)
    assert mean(change < 0 for change in changes) == pytest.approx(0.72, abs=0.06)
    assert median(map(abs, changes)) == pytest.approx(0.1, abs=0.02)


def test_least_bids_are_the_observed_share_of_the_price() -> None:
    firm = [offer.gpu_dollars_per_hour for offer in FIRST_DAYS if not offer.interruptible]
    bids = [offer.gpu_dollars_per_hour for offer in FIRST_DAYS if offer.interruptible]
    shares = [bid / price for bid, price in zip(bids, firm, strict=True)]
    assert quantiles(shares) == pytest.approx([0.5, 0.73, 0.86], abs=0.03)


def test_a_seed_fixes_it_and_a_long_run_repeats_it() -> None:
    market: Market = synthetic(0, 2)
    assert market.offers(EPOCH + timedelta(days=1)) == DAYS[1]
    assert market.offers(EPOCH + timedelta(days=2)) is market.offers(EPOCH)
    assert synthetic(1, 2).offers(EPOCH) != DAYS[0]
