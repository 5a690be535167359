from functools import reduce
from itertools import combinations
from random import Random

import pytest

from provingfleet.policy.cost.fleet_cost import NOTHING, Group, best_removal, cost, removals


def test_no_saving_makes_up_for_missing_capacity():
    assert cost(100, Group(100, 50)) < cost(100, Group(99, 1))


def test_spare_capacity_has_a_use_up_to_a_tenth():
    assert cost(100, Group(110, 1)) < cost(100, Group(100, 1))
    assert cost(100, Group(200, 1)) == cost(100, Group(110, 1))


@pytest.mark.parametrize("seed", range(20))
def test_the_search_finds_the_removal_that_trying_all_would(seed):
    chance = Random(seed)
    machines = tuple(Group(chance.uniform(10, 80), chance.uniform(0.2, 1), (i,)) for i in range(8))
    fleet = reduce(Group.plus, machines)
    desired = fleet.proofs_per_hour * chance.uniform(0.1, 1)
    every = (
        reduce(Group.plus, some, NOTHING)
        for count in range(9)
        for some in combinations(machines, count)
    )
    found, _ = best_removal(desired, fleet, removals(machines, 8))
    assert found == min(cost(desired, fleet, removed=each) for each in every)
