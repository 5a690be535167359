"""Sets up the simulation of a change, within the bounds on its size."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from statistics import fmean

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.fleet_spec import FleetSpec, ScalingMode
from provingfleet.api.recent import NOT_KNOWN, Recent
from provingfleet.api.tuning import DemandFrom

MOST_PROOFS = 25_000
"""In one run of one spec. The time that a run takes grows with its proofs."""
MOST_RENTALS = 40
"""The published offers are too few for a larger fleet."""
GPU_TAKEN = 0.5
"""The chance that a stopped rental loses its GPU. It is unmeasured, and 0 flatters a warm pool."""
_DAY = 24


@dataclass(frozen=True, slots=True, kw_only=True)
class Study:
    """Two specs to run on one record. Each run lasts as many hours as `recent.demand` has."""

    before: FleetSpec
    after: FleetSpec
    recent: Recent
    demand_from: DemandFrom
    seeds: int

    @property
    def span(self) -> timedelta:
        return timedelta(hours=len(self.recent.demand))


def has_record(recent: Recent) -> bool:
    """Whether enough of the demand is known to replay it: a day, with some work in it."""
    known = [each for each in recent.demand if each != NOT_KNOWN]
    return len(known) >= _DAY and any(known)


def without_gaps(demand: Sequence[int]) -> list[int]:
    """An hour that is not known gets the mean of that hour on the other days, or else of all."""

    def guess(hour: int) -> int:
        known = [each for each in demand[hour % _DAY :: _DAY] if each != NOT_KNOWN]
        return round(fmean(known or [each for each in demand if each != NOT_KNOWN] or [0]))

    return [guess(hour) if each == NOT_KNOWN else each for hour, each in enumerate(demand)]


def design(fleet: ProvingFleet, after: FleetSpec, longest: timedelta, seeds: int) -> Study | str:
    """The study, or why there can be none."""
    recent, spec = fleet.status.recent, fleet.spec
    if recent is None or not recent.offers:
        return "The operator has not published the fleet's recent offers yet."
    if fleet.status.instances > MOST_RENTALS:
        return f"A fleet of over {MOST_RENTALS} rentals is too large to simulate."
    hours = max(1, longest // timedelta(hours=1))
    if has_record(recent):
        source, demand = DemandFrom.RECORD, without_gaps(recent.demand)[-hours:]
    elif ScalingMode.FOLLOW_DEMAND in (spec.scaling.mode, after.scaling.mode):
        return "FollowDemand can be simulated once a day of demand with work in it is recorded."
    else:
        source, demand = DemandFrom.TARGET, [spec.target_proofs_per_hour] * min(hours, 2 * _DAY)
    # Whole days go, the oldest first, so that what is left keeps its share of nights.
    while sum(demand) > MOST_PROOFS and len(demand) > _DAY:
        demand = demand[len(demand) % _DAY or _DAY :]
    if sum(demand) > MOST_PROOFS:
        return f"Over {MOST_PROOFS:,} proofs a day are too many to simulate."
    if not any(demand):
        return "There was no work in the time that can be simulated."
    return Study(
        before=spec, after=after, recent=recent.but(demand=demand), demand_from=source, seeds=seeds
    )
