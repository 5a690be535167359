"""A few seeds of `make soak`."""

import pytest

from tests.soak.run import first_catch
from tests.soak.seeds import day
from tests.soak.storm import storm

LONE_WORKER_CUT_OFF = (211, 243, 376, 430, 704)
STOP_OVERTAKEN_BY_A_GRANT = (394, 541, 623)


@pytest.mark.parametrize("seed", [*LONE_WORKER_CUT_OFF, *STOP_OVERTAKEN_BY_A_GRANT])
def test_a_storm_of_short_faults_breaches_nothing(seed):
    assert storm(seed, shared_faults=False) == []


@pytest.mark.parametrize("seed", [0, 2, 7, 8])
def test_a_day_breaches_nothing(seed):
    assert day(seed) == []


@pytest.mark.parametrize(("seed", "fault"), [(36, "crash"), (4, "bad_image")])
def test_a_seed_always_tells_the_same_story(seed, fault):
    stories = []
    for _ in range(2):
        day(seed, stories.append)
    assert f"FAULT {fault}" in stories[0]
    assert stories[0] == stories[1]


@pytest.mark.parametrize("guard", ["RateLimited", "DiagnosisRequired", "redaction"])
def test_the_soak_fails_without_a_guard(guard):
    assert first_catch(guard) is not None
