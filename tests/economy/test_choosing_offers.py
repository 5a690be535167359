from datetime import timedelta

import pytest

from provingfleet.policy.market import offers
from provingfleet.policy.market.rates import MachineStats
from provingfleet.sandbox.vast import FixedMarket
from provingfleet.sandbox.virtual_time import EPOCH
from tests.support.economy import COARSE, ever_rented, held, measured, offer, priced, rates, record
from tests.support.fleets import CURIO, make_fleet
from tests.support.rig import scenario

FOLLOWING = {"scaling": {"mode": "FollowDemand"}, "demand": CURIO}


def order(listed, **spec):
    ranking = offers.rank(listed, make_fleet(**spec).spec, MachineStats([], EPOCH), EPOCH)
    return [each.offer_id for each in ranking.quotes]


@pytest.mark.parametrize(
    ("reported_mb", "filters", "taken"),
    [
        (12_288, {}, False),
        (15_360, {}, True),
        (24_000, {"minVram": "24G"}, True),
        (23_028, {"minVram": "24Gi"}, True),
        (20_480, {"minVram": "24G"}, False),
    ],
)
def test_a_card_may_report_a_little_less_than_its_size(reported_mb, filters, taken):
    assert bool(order([offer(1, 0.5, gpu_ram_mb=reported_mb)], offers=filters)) == taken


@pytest.mark.parametrize(
    "catch",
    [
        {"download_dollars_per_gb": 0.04},
        {"download_mbps": 30},
        {"storage_dollars_per_gb_month": 0.6},
        {"ram_mb": 128_800},
        {"gpu_name": "RTX 3090"},
    ],
)
def test_a_cheaper_hour_loses_when_its_proofs_cost_more_in_all(catch):
    assert order([offer(1, 0.45), offer(2, 0.5)]) == [1, 2]
    assert order([offer(1, 0.45, **catch), offer(2, 0.5)]) == [2, 1]


def test_a_dear_download_pays_over_a_long_stay_and_not_over_a_short_one():
    listed = [offer(1, 0.42, download_dollars_per_gb=0.012), offer(2, 0.5)]
    assert order(listed) == [1, 2]
    assert order(listed, **FOLLOWING) == [2, 1]


def test_measurements_correct_similar_hardware_most_and_other_hardware_little():
    slow = MachineStats([measured(each, 22.5) for each in range(1, 7)], EPOCH)
    same, same_ram = slow.estimate(99, "RTX 5090", 256), slow.estimate(99, "RTX 4080", 256)
    assert 22.5 < same < 25
    assert same / 45 < same_ram / 35 < 0.7
    assert 0.7 < slow.estimate(99, "RTX 4090", 128) / 24 < 1


def test_one_odd_machine_is_believed_about_itself_more_than_about_its_class():
    stats = MachineStats([measured(1, 90)], EPOCH)
    assert stats.estimate(1, "RTX 4090", 256) == pytest.approx(90)
    assert 45 < stats.estimate(2, "RTX 4090", 256) < 70


def test_a_measurement_counts_for_thirty_days():
    for days, rate in ((29, 90), (31, 45)):
        stats = MachineStats([measured(1, 90)], EPOCH + timedelta(days=days))
        assert stats.estimate(1, "RTX 4090", 256) == pytest.approx(rate)


@scenario(priced(0.5, 0.51), nature=rates({1: 30}), options={"poll": timedelta(minutes=30)})
async def test_a_rate_outlives_its_rental_and_a_restart_and_then_expires(scene):
    await scene.working(25, scaling={"replaceForSavings": False})
    await scene.edit(scene.fleet, targetProofsPerHour=0)
    await scene.until(lambda: not held(scene))
    await scene.restart()
    assert record(scene, 1).status.measurement.proofs_per_hour == 30
    await scene.edit(scene.fleet, targetProofsPerHour=40)
    await scene.until(lambda: held(scene))
    assert ever_rented(scene)[:2] == [1, 2]
    await scene.cluster.delete(scene.fleet)
    await scene.until(lambda: record(scene, 1) is None, "750h", step=3600)
    assert timedelta(days=30) < scene.now() - EPOCH < timedelta(days=30, hours=6)


@scenario(priced(0.2, 0.5), options=COARSE)
async def test_a_machine_that_never_boots_is_passed_over_for_a_week(scene):
    scene.vast.never_boot(offer(1, 0).machine_id)
    await scene.working(45)
    await scene.run("6h")
    (failure,) = record(scene, 1).status.failures
    assert failure.until - failure.at == timedelta(days=7)
    assert ever_rented(scene) == [1, 2]


@scenario(priced(0.2, 0.5, 0.5, 0.5), options=COARSE)
async def test_a_good_machine_is_forgiven_two_outages_in_a_week_and_not_a_third(scene):
    await scene.working(45)
    for _ in range(3):
        await scene.until(lambda: held(scene) == [1] and scene.at_capacity(), "8h")
        scene.vast.go_offline(*scene.vast.rentals)
        await scene.until(lambda: 1 not in held(scene))
    await scene.run("8h")
    assert ever_rented(scene).count(1) == 3
    assert len(record(scene, 1).status.failures) == 3


def large_and_small():
    return FixedMarket(
        [*(offer(id_, 0.5) for id_ in (1, 2, 3)), offer(4, 0.3, ram_mb=128_800)],
    )


@scenario(
    large_and_small, nature=rates({4: 24}), options=COARSE
)  # The small one is dearer for each proof.
async def test_the_last_gap_is_filled_by_a_machine_of_its_size(scene):
    await scene.working(100)
    await scene.run("6h")
    assert ever_rented(scene) == [1, 2, 4]


@scenario(large_and_small, nature=rates({4: 24}), options=COARSE)
async def test_a_small_fleet_is_not_swapped_for_capacity_that_it_cannot_use(scene):
    await scene.working(20)
    await scene.run("6h")
    assert ever_rented(scene) == [4]


@scenario(FixedMarket, daily_rows=20_000)
async def test_an_empty_market_is_not_reported_as_a_spent_quota(scene):
    search = scene.replicas[0].manager.clients.vast.search
    while scene.replicas[0].manager.clients.vast.search_rows_left > 1500:
        await search(offers.loose_query(make_fleet().spec), for_launch=True)
    await scene.apply(45)
    await scene.until(lambda: scene.reason("Stalled"), "10m")
    assert scene.reason("Stalled") == "NoOffers"


@pytest.mark.parametrize("rate", [1, 15, 500])
def test_one_extreme_machine_does_not_move_its_class(rate):
    assert MachineStats([measured(1, rate)], EPOCH).estimate(2, "RTX 4090", 256) == 45


@pytest.mark.parametrize("slow", [1, 4])
@scenario(options={"poll": timedelta(minutes=5)})
async def test_slow_hosts_do_not_lock_out_their_class(scene, slow):
    scene.world.nature = rates(dict.fromkeys(range(1, slow + 1), 15))
    await scene.apply(45, offers={"maxDollarsPerProof": 0.015})
    await scene.until(lambda: held(scene) and min(held(scene)) > slow, "20h", step=300)
    assert scene.world.proofs_per_hour() >= 45


@scenario(options={"poll": timedelta(minutes=15)})
async def test_a_class_that_really_is_slow_is_tried_less_and_less_often(scene):
    scene.world.nature = rates(dict.fromkeys(range(1, 41), 25))
    await scene.apply(20, offers={"maxDollarsPerProof": 0.015})
    await scene.run("48h")
    assert len(set(ever_rented(scene))) == len(ever_rented(scene)) <= 7
    assert scene.world.proofs_per_hour() >= 20


def test_a_trial_is_the_last_resort_and_never_passes_a_ceiling_that_the_prior_fails():
    def ranked(*listed):
        spec, now = make_fleet(offers={"maxDollarsPerProof": 0.015}).spec, EPOCH + timedelta(days=1)
        stats = MachineStats([measured(each, 15) for each in range(1, 4)], now)
        return [each.offer_id for each in offers.rank(listed, spec, stats, now).quotes]

    assert ranked(offer(1, 0.5), offer(2, 0.9)) == [1]
    assert ranked(offer(1, 0.5), offer(3, 0.2, ram_mb=515_000)) == [3]
