"""Which machines to give back, when there is capacity to spare."""

from collections.abc import Iterable
from typing import NamedTuple

from provingfleet.api.instance import VastInstance
from provingfleet.policy.admission.offer_choice import useful_slack
from provingfleet.policy.cost.costs import running_dollars
from provingfleet.policy.fleet.view import EPSILON, FleetView, total

_CONSIDERED = 5


def running_dollars_per_proof(instance: VastInstance) -> float:
    return running_dollars(instance.status) / instance.status.proofs_per_hour


class Release(NamedTuple):
    proofs_per_hour: float
    dollars_per_hour: float
    instances: tuple[VastInstance, ...]
    """Dearest first."""


class Spares:
    """Every set of the few dearest machines. Two small ones may save more than one large one."""

    def __init__(self, view: FleetView, candidates: Iterable[VastInstance], most: int) -> None:
        self._slack_cap = useful_slack(view)
        dollars = sum(running_dollars(each.status) for each in view.planned)
        self._usual = dollars / (total(view.planned) or 1)
        self._releases = [Release(0, 0, ())]
        dearest = sorted(candidates, key=lambda each: (-running_dollars_per_proof(each), each.name))
        for each in dearest[:_CONSIDERED]:
            proofs, dollars = each.status.proofs_per_hour, running_dollars(each.status)
            self._releases += [
                Release(before + proofs, saved + dollars, (*instances, each))
                for before, saved, instances in self._releases
                if len(instances) < most
            ]

    def best(self, slack: float) -> tuple[float, Release]:
        """The best use of this much spare capacity, and its worth in dollars an hour."""

        def worth(release: Release) -> float:
            kept = min(slack - release.proofs_per_hour, self._slack_cap)
            return release.dollars_per_hour + kept * self._usual

        possible = (r for r in self._releases if r.proofs_per_hour <= max(slack, 0) + EPSILON)
        # On a tie, money saved beats capacity kept.
        chosen = max(possible, key=lambda each: worth(each) + each.dollars_per_hour * EPSILON)
        return worth(chosen), chosen
