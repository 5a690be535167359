"""The cost of a whole fleet, by which every launch, swap, shed and scale-in is chosen.

All four lower the same number, and a swap must lower it by a margin. So while prices and rates
are as expected, no series of moves leads back to a fleet that was left.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from provingfleet.policy.fleet.view import EPSILON

USEFUL_SPARE = 0.1
"""Up to this share above the desired capacity has a use: it covers the next failure or swap."""

# Past this many groups, the search keeps an even sample of them.
_MOST_GROUPS = 200


class Group(NamedTuple):
    """Some machines, taken together."""

    proofs_per_hour: float = 0
    dollars_per_hour: float = 0
    """Rent and traffic. For an offer, its start is spread over its expected stay as well."""
    members: tuple[int, ...] = ()
    """Where they stand in the caller's list."""

    def plus(self, other: "Group") -> "Group":
        return Group(
            self.proofs_per_hour + other.proofs_per_hour,
            self.dollars_per_hour + other.dollars_per_hour,
            self.members + other.members,
        )


class Cost(NamedTuple):
    """Lower is better. No saving makes up for missing capacity."""

    missing_proofs_per_hour: float
    dollars_per_hour: float
    """What the desired capacity costs, at the fleet's price for each proof that has a use."""


NOTHING = Group()


def cost(desired: float, fleet: Group, added: Group = NOTHING, removed: Group = NOTHING) -> Cost:
    proofs = fleet.proofs_per_hour + added.proofs_per_hour - removed.proofs_per_hour
    dollars = fleet.dollars_per_hour + added.dollars_per_hour - removed.dollars_per_hour
    if proofs + EPSILON < desired:
        return Cost(round(desired - proofs, 3), dollars)
    useful = min(proofs, desired * (1 + USEFUL_SPARE))
    # Rounded, so that equal fleets tie whatever the order of their sums.
    return Cost(0, round(dollars * desired / useful if useful > EPSILON else dollars, 9))


def best_removal(
    desired: float, fleet: Group, removals: Sequence[Group], added: Group = NOTHING
) -> tuple[Cost, Group]:
    """The best of `removals`, as that function lists them. On a tie, the most money is saved."""
    room = fleet.proofs_per_hour + added.proofs_per_hour - desired + EPSILON
    best, chosen = cost(desired, fleet, added), NOTHING
    for each in removals:
        if each.proofs_per_hour > room:
            break
        if (after := cost(desired, fleet, added, each)) <= best:
            best, chosen = after, each
    return best, chosen


@lru_cache(maxsize=256)
def removals(machines: tuple[Group, ...], most: int) -> list[Group]:
    """The groups of up to `most` that may be best to give back, by rising capacity.

    Two small machines may save more than one large one. A group is left out if another saves as
    much and takes less capacity away.
    """
    return _search(machines, most, -1)


@lru_cache(maxsize=256)
def additions(offers: tuple[Group, ...], most: int) -> list[Group]:
    """The groups of up to `most` that may be best to rent: no other gives more for less."""
    return _search(offers, most, 1)


def _search(parts: Iterable[Group], most: int, sign: int) -> list[Group]:
    groups = [NOTHING]
    for part in parts:
        larger = [each.plus(part) for each in groups if len(each.members) < most]
        groups = list(unbeaten([*groups, *larger], sign))
        if len(groups) > _MOST_GROUPS:
            groups = [*groups[:-1:2], groups[-1]]
    return [each for each in groups if each.members]


def unbeaten(groups: Iterable[Group], sign: int = 1) -> Iterator[Group]:
    """Those than which no other gives more for less; with a sign of -1, less for more."""
    least = float("inf")
    for each in sorted(
        groups, key=lambda g: (-sign * g.proofs_per_hour, round(sign * g.dollars_per_hour, 9))
    ):
        if sign * each.dollars_per_hour < least - EPSILON:
            least = sign * each.dollars_per_hour
            yield each
