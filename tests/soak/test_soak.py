"""A few seeds of `make soak`."""

import pytest

from tests.soak.guards import GUARDS, NEEDS
from tests.soak.run import SEEDS_A_GUARD, first_catch
from tests.soak.seeds import day
from tests.soak.storm import StormSetting, storm

LONE_WORKER_CUT_OFF = (211, 243, 376, 430, 704)
STOP_OVERTAKEN_BY_A_GRANT = (394, 541, 623)
DAYS = {
    "tasks_fail_everywhere": 146,
    "curio_exits_everywhere": 200,
    "bad_sectors": 5,
    "blips": 50,
    "new_offers": 94,
    "boaster": 61,
    "pretender": 25,
    "idle_sibling": 1,
    "unfit market": 19,
    "slow_host market": 20,
    "bad_image": 185,
    "interruptions": 128,
}


@pytest.mark.parametrize("seed", [*LONE_WORKER_CUT_OFF, *STOP_OVERTAKEN_BY_A_GRANT])
def test_a_storm_of_short_faults_breaches_nothing(seed):
    assert storm(seed, shared_faults=False) == []


def test_bad_daemons_that_share_the_last_calls_do_not_outlast_a_change_of_mode():
    assert day(798) == []


@pytest.mark.parametrize("fault", DAYS)
def test_a_day_with_one_lasting_fault_breaches_nothing(fault):
    stories = []
    assert day(DAYS[fault], stories.append) == []
    assert fault in stories[0]


@pytest.mark.parametrize(("seed", "fault"), [(36, "crash"), (5, "bad_sectors"), (7, "cuzk_fault")])
def test_a_seed_always_tells_the_same_story(seed, fault):
    stories = []
    for _ in range(2):
        day(seed, stories.append)
    assert f"FAULT {fault}" in stories[0]
    assert stories[0] == stories[1]


@pytest.mark.parametrize(
    "guard", ["RateLimited", "DiagnosisRequired", "redaction", "SpendLimit, by the day"]
)
def test_the_soak_fails_without_a_guard(guard):
    assert first_catch(guard) is not None


@pytest.mark.parametrize("guard", NEEDS)
def test_enough_storms_begin_with_what_a_rare_guard_needs(guard):
    assert guard in GUARDS
    assert sum(bool(NEEDS[guard](StormSetting(seed))) for seed in range(SEEDS_A_GUARD)) >= 10
