"""Demand's states, and the capacity that FollowDemand asks for."""

from datetime import timedelta

import pytest

from provingfleet.api.curio import Cohort, Stage, Work
from provingfleet.policy.demand.desired import DesiredCapacity
from provingfleet.policy.demand.state import classify
from provingfleet.sandbox.curio import steady, waves
from tests.support.curio import NOW, decide, fleet, prover, remember, run_policy, snapshot, source

HOUR = timedelta(hours=1)


def holding(proofs_per_hour, subject=None):
    return remember(subject or fleet(), DesiredCapacity(proofs_per_hour, "", None))


@pytest.mark.parametrize(
    ("seen", "state"),
    [
        (None, "Unknown"),
        (snapshot(prover(live=False)), "Idle"),
        (snapshot(prover(), PoRep=Work(running=1)), "Active"),
        (snapshot(prover(live=False), PoRep=Work(queued=59)), "WorkersDead"),
        (snapshot(prover(tasks=("SDR",)), UpdateProve=Work(unposted=1)), "WorkersDead"),
        (snapshot(pipeline=[Cohort(Stage.SEED, 100, 600)]), "Idle"),
    ],
)
def test_states(seen, state):
    demand = classify(seen, source())
    assert demand.state == state
    assert (demand.queued is None) == (state == "Unknown")


def test_only_the_fleets_task_types_count():
    seen = snapshot(prover(tasks=("PoRep",)), PoRep=Work(queued=9), UpdateProve=Work(queued=2))
    demand = classify(seen, source(tasks=["UpdateProve"]))
    assert (demand.state, demand.queued, demand.live_provers) == ("WorkersDead", 2, 0)
    assert decide(fleet(tasks=["PSProve"]), seen).proofs_per_hour == 0


def test_a_worker_must_run_all_the_named_types_or_else_any():
    only_porep = prover(tasks=("PoRep", "SendMessage"))
    assert only_porep.takes(source().tasks)
    assert not only_porep.takes(source(tasks=["PoRep", "PSProve"]).tasks)
    assert not prover(tasks=("SendMessage",)).takes(source().tasks)


@pytest.mark.parametrize("seen", [None, snapshot(), snapshot(PoRep=Work(queued=9999))])
def test_fixed_holds_the_target_and_a_target_of_0_is_0(seen):
    assert decide(fleet(mode="Fixed"), seen, covered=400).proofs_per_hour == 500
    assert decide(holding(500, fleet(0, min_proofs_per_hour=50)), seen).proofs_per_hour == 0


def test_it_stays_between_the_floor_and_the_target():
    assert decide(fleet(min_proofs_per_hour=70), snapshot()).proofs_per_hour == 70
    assert decide(fleet(50, min_proofs_per_hour=70), snapshot()).proofs_per_hour == 50
    capped = decide(fleet(), snapshot(PoRep=Work(queued=9999)))
    assert capped.proofs_per_hour == 500
    assert "9999" in capped.reason and "target" in capped.reason


@pytest.mark.parametrize(
    "seen",
    [
        snapshot(UpdateProve=Work(unposted=1)),
        snapshot(PoRep=Work(unposted=1)),
        snapshot(pipeline=[Cohort(Stage.ENCODE, 1)]),
        snapshot(pipeline=[Cohort(Stage.SDR, 1, 3 * 3600)]),
        snapshot(market_enabled=True),
    ],
)
def test_it_scales_from_zero_with_no_task_in_the_table(seen):
    assert decide(fleet(), seen).proofs_per_hour == 25


def test_it_rents_ahead_of_a_wave_but_not_hours_ahead():
    def wanted(stage, seconds=0):
        return decide(fleet(), snapshot(pipeline=[Cohort(stage, 200, seconds)])).proofs_per_hour

    assert wanted(Stage.SDR, 3600) == 0
    assert wanted(Stage.SDR, 3 * 3600) == wanted(Stage.SEED, 1800) == 300
    assert 0 < wanted(Stage.SDR, 20 * 3600) < 100


def test_a_burst_that_will_be_over_before_a_machine_starts_rents_none():
    subject = holding(100)
    seen = snapshot(prover(), PoRep=Work(queued=90))
    assert decide(subject, seen, ready=100, own=[1]).proofs_per_hour == 100
    seen = snapshot(prover(), PoRep=Work(queued=300))
    assert decide(subject, seen, ready=100, own=[1]).proofs_per_hour > 250


def test_it_goes_down_only_after_less_was_needed_all_along():
    idle, busy = snapshot(prover()), snapshot(prover(), PoRep=Work(queued=200))
    subject = holding(300)
    for minutes, seen, wanted in [
        (0, idle, 300),
        (50, busy, 300),
        (55, idle, 300),
        (114, idle, 300),
        (115, idle, 0),
    ]:
        wish = decide(subject, seen, NOW + timedelta(minutes=minutes), ready=300, own=[1])
        assert wish.proofs_per_hour == wanted
        subject = remember(subject, wish)


def test_unknown_freezes_it_and_is_not_time_spare():
    subject = remember(fleet(), DesiredCapacity(300, "", NOW))
    frozen = decide(subject, None, NOW + 24 * HOUR)
    assert (frozen.proofs_per_hour, frozen.needed_at) == (300, None)
    assert decide(remember(subject, frozen), snapshot(), NOW + 24 * HOUR).proofs_per_hour == 300
    assert decide(holding(300, fleet(100)), None).proofs_per_hour == 100


def test_it_does_not_go_down_while_the_workers_are_dead():
    subject = remember(fleet(), DesiredCapacity(500, "", NOW))
    seen = snapshot(prover(live=False), PoRep=Work(queued=59))
    assert decide(subject, seen, NOW + 5 * HOUR, own=[1]).proofs_per_hour == 500


def test_two_fleets_do_not_provide_for_one_queue():
    seen = snapshot(prover(2, busy_proofs_per_hour=50), pipeline=[Cohort(Stage.PRECOMMIT, 200)])
    assert decide(fleet(), seen, others=[2]).proofs_per_hour == 300
    assert decide(fleet(), seen, others=[2], covered=200).proofs_per_hour == 100
    covered = decide(fleet(), seen, others=[2], covered=300)
    assert covered.proofs_per_hour == 0
    assert "Other fleets" in covered.reason


@pytest.mark.parametrize(
    ("fields", "wanted"),
    [
        ({}, 200),
        ({"live": False}, 300),
        ({"cordoned": True}, 300),
        ({"tasks": ("PSProve",)}, 300),
        ({"recent_failures": 9, "failed_tasks": 3}, 300),
        ({"recent_failures": 9, "failed_tasks": 1}, 200),
    ],
)
def test_a_foreign_prover_counts_if_it_can_take_the_work(fields, wanted):
    foreign = prover(9, busy_proofs_per_hour=100, **fields)
    seen = snapshot(foreign, pipeline=[Cohort(Stage.PRECOMMIT, 200)])
    assert decide(fleet(), seen).proofs_per_hour == wanted


def test_a_foreign_prover_covers_only_the_task_types_that_it_runs():
    foreign = prover(9, busy_proofs_per_hour=1000, tasks=("PoRep",))
    seen = snapshot(foreign, PoRep=Work(queued=10), UpdateProve=Work(queued=100))
    assert decide(fleet(), seen).proofs_per_hour == 150


@pytest.mark.parametrize(("poreps", "wanted"), [(0, 0), (5000, 150)])
def test_a_foreign_prover_that_other_task_types_keep_busy_covers_nothing(poreps, wanted):
    foreign = prover(9, busy_proofs_per_hour=200)
    seen = snapshot(foreign, PoRep=Work(queued=poreps), UpdateProve=Work(queued=100))
    assert decide(fleet(tasks=["UpdateProve"]), seen).proofs_per_hour == wanted


@pytest.mark.parametrize(
    ("failing", "done_per_hour", "failed_tasks", "shown"),
    [(2, 0, 2, 2), (2, 100, 30, 0), (20, 100, 0, 20), (60, 100, 0, 0)],
    ids=["few", "every-prover-fails-more", "many-among-more", "most-of-the-work"],
)
def test_failing_sectors_show_only_if_they_stand_out(failing, done_per_hour, failed_tasks, shown):
    work = Work(failing=failing, done_per_hour=done_per_hour)
    seen = snapshot(prover(failed_tasks=failed_tasks), PoRep=work)
    assert classify(seen, source()).failing == shown
    assert classify(seen, source(tasks=["UpdateProve"])).failing == 0


def test_market_work_is_sized_by_how_busy_the_fleet_is():
    def wanted(done):
        market = Work(unposted=8, running=10, done_per_hour=done)
        seen = snapshot(prover(recent_successes=done // 4), PSProve=market, market_enabled=True)
        subject = remember(fleet(), DesiredCapacity(200, "", NOW))
        return decide(subject, seen, NOW + HOUR, ready=200, own=[1]).proofs_per_hour

    assert (wanted(200), wanted(60)) == (300, 75)


def test_under_waves_it_costs_under_six_tenths_of_fixed_and_proofs_wait_little():
    fixed = run_policy(fleet(mode="Fixed"), waves(450), days=3)
    following = run_policy(fleet(), waves(450), days=3)
    assert following.machine_hours <= 0.6 * fixed.machine_hours
    assert following.p95_wait_minutes < 45
    assert following.proofs >= 0.99 * fixed.proofs
    assert following.lost == 0


@pytest.mark.parametrize(
    "demand",
    [{"shape": steady(300)}, {"shape": steady(300), "snap": True}, {"shape": None, "market": 300}],
)
def test_steady_demand_settles(demand):
    outcome = run_policy(fleet(), days=2, **demand)
    assert outcome.proofs > 0.8 * 300 * 48
    assert outcome.launches <= 16
    assert outcome.changes < 2 * 48  # Of 2880 polls.
