"""A few seeds of `make soak`."""

import pytest

from tests.soak.day import soak
from tests.soak.run import first_catch


@pytest.mark.parametrize("seed", range(4))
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
