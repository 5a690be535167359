from collections import Counter
from datetime import timedelta
from math import log
from statistics import correlation, mean, stdev

import pytest

from provingfleet.sandbox.market import Truth
from provingfleet.sandbox.vast import make_offer

TRUTH = Truth(1)
OFFERS = [make_offer(id, ram_mb=0, num_gpus=2) for id in range(1, 4001)]
MACHINES = [offer.machine_id for offer in OFFERS]


def test_ram_a_gpu_follows_the_stated_odds() -> None:
    counts = Counter(TRUTH.complete(offer).ram_mb / 2048 for offer in OFFERS)
    sevenths = {ram: count * 7 / len(OFFERS) for ram, count in counts.items()}
    assert sevenths == pytest.approx({32: 1, 64: 3, 128: 2, 256: 1}, abs=0.15)


@pytest.mark.parametrize(
    ("rate", "names"),
    [
        (45, "RTX 4090D,RTX 5060 Ti,RTX 5090,RTX PRO 6000 WS,RTX 6000Ada,H100 SXM,H200,B200"),
        (35, "RTX 4070S Ti,RTX 4080S,A100 PCIE,RTX A5000,RTX A6000"),
        (25, "RTX 3090 Ti,RTX 4060"),
        (15, "RTX 2080 Ti,Tesla V100,RTX 5000Ada,Q RTX 6000,RTX PRO 5000,RTX A1000,L40S"),
    ],
)
def test_the_gpu_class_sets_the_rate(rate: int, names: str) -> None:
    luck = TRUTH.rate(make_offer()) / 45
    for name in names.split(","):
        assert TRUTH.rate(make_offer(gpu_name=name)) == pytest.approx(rate * luck), name


@pytest.mark.parametrize(("gb", "factor"), [(128, 0.55), (224, 0.55), (256, 1), (384, 1.25)])
def test_ram_scales_the_rate_and_more_gpus_do_not(gb: int, factor: float) -> None:
    rate = TRUTH.rate(make_offer(ram_mb=gb * 1024, num_gpus=4))
    assert rate == pytest.approx(TRUTH.rate(make_offer()) * factor)


def test_machines_and_benchmarks_scatter_independently() -> None:
    luck = [log(TRUTH.rate(offer) / (45 * 0.55)) for offer in OFFERS]
    errors = [TRUTH.benchmark(offer) / TRUTH.rate(offer) - 1 for offer in OFFERS]
    assert (mean(luck), stdev(luck)) == pytest.approx((0, 0.25), abs=0.012)
    assert (mean(errors), stdev(errors)) == pytest.approx((0, 0.05), abs=0.003)
    assert abs(correlation(luck, errors)) < 0.05


def test_one_in_ten_never_boots_and_the_rest_last_a_week() -> None:
    assert mean(map(TRUTH.never_boots, MACHINES)) == pytest.approx(0.1, abs=0.015)
    days = [TRUTH.time_to_failure(each) / timedelta(days=1) for each in MACHINES]
    assert (mean(days), stdev(days)) == pytest.approx((7, 7), abs=0.5)
    assert TRUTH.time_to_failure(7, failures=1) != TRUTH.time_to_failure(7)


@pytest.mark.parametrize(("mbps", "minutes"), [(1000, 59.3), (300, 104.4), (0, 233.3)])
def test_startup_is_the_download_and_forty_minutes(mbps: int, minutes: float) -> None:
    span = TRUTH.startup_time(make_offer(download_mbps=mbps))
    assert span / timedelta(minutes=1) == pytest.approx(minutes, abs=0.1)


def test_it_depends_on_the_seed_and_the_machine_alone() -> None:
    relisted = make_offer(2, machine_id=make_offer(1).machine_id)
    assert Truth(1).rate(relisted) == TRUTH.rate(make_offer(1)) != Truth(2).rate(relisted)
