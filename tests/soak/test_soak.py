"""A few seeds of `make soak`."""

import pytest

from tests.soak.day import soak
from tests.soak.run import first_catch

LONE_WORKER_CUT_OFF = (211, 243, 376, 430, 704)
STOP_OVERTAKEN_BY_A_GRANT = (394, 541, 623)


@pytest.mark.parametrize("seed", [0, 1, *LONE_WORKER_CUT_OFF, *STOP_OVERTAKEN_BY_A_GRANT])
def test_a_day_of_faults_breaches_nothing(seed):
    assert soak(seed) == []


def test_a_seed_always_tells_the_same_story():
    stories = []
    for _ in range(2):
        soak(5, stories.append)
    assert "FAULT crash" in stories[0]
    assert stories[0] == stories[1]


@pytest.mark.parametrize("guard", ["RateLimited", "DiagnosisRequired", "redaction"])
def test_the_soak_fails_without_a_guard(guard):
    assert first_catch(guard) is not None
