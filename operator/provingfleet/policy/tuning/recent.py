"""Works out what the operator publishes of a fleet's recent demand and offers."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from provingfleet.api.curio import CurioSnapshot
from provingfleet.api.fleet_spec import CapacityType, FleetSpec, OfferFilters
from provingfleet.api.recent import MAX_HOURS, MAX_OFFERS, NOT_KNOWN, Recent, SampledOffer
from provingfleet.api.vast import Listed, Offer
from provingfleet.policy.demand.state import due
from provingfleet.policy.market import offers
from provingfleet.policy.market.rates import MachineStats

HOUR = timedelta(hours=1)
_LONGEST_STEP = timedelta(minutes=20)
_BEST = 24


def hour_of(time: datetime) -> datetime:
    return time.replace(minute=0, second=0, microsecond=0)


@dataclass(frozen=True, slots=True)
class Level:
    """One reading of demand."""

    at: datetime
    due: int
    done_per_hour: float


def level(
    snapshot: CurioSnapshot, tasks: Collection[str], own: Collection[str], at: datetime
) -> Level:
    """What provers other than the `own` addresses have done is no demand on this fleet."""
    done = sum(snapshot.of(task).done_per_hour for task in tasks)
    provers = [each for each in snapshot.provers if set(each.tasks) & set(tasks)]
    if total := sum(each.recent_successes for each in provers):
        done *= sum(each.recent_successes for each in provers if each.address in own) / total
    return Level(at, sum(due(snapshot, task) for task in tasks), done)


@dataclass
class Tally:
    """What fell due in each hour: what was done, and what the backlog grew by."""

    last: Level | None = None
    proofs: dict[datetime, float] = field(default_factory=dict)
    watched: dict[datetime, timedelta] = field(default_factory=dict)

    def add(self, new: Level | None) -> None:
        """None is a reading that failed."""
        old, self.last = self.last, new
        if old and new and timedelta(0) < (step := new.at - old.at) <= _LONGEST_STEP:
            hour, done = hour_of(old.at), (old.done_per_hour + new.done_per_hour) / 2
            self.proofs[hour] = self.proofs.get(hour, 0) + done * (step / HOUR) + new.due - old.due
            self.watched[hour] = self.watched.get(hour, timedelta(0)) + step

    def hours(self) -> dict[datetime, int]:
        """The hours that were watched for the most part."""
        found, owed = {}, 0.0
        for hour, proofs in sorted(self.proofs.items()):
            if self.watched[hour] >= HOUR * 0.75:
                found[hour] = max(0, round(proofs + owed))
            # The rate of finished proofs lags the backlog, so it makes up for a fall an hour later.
            owed = min(0, proofs)
        return found

    def forget_before(self, time: datetime) -> None:
        for hour in [each for each in self.proofs if each < time]:
            del self.proofs[hour], self.watched[hour]


def demand(shown: Recent | None, counted: Mapping[datetime, int], now: datetime) -> list[int]:
    """The published hours with the newly counted ones, from the first that is known."""
    known = dict(counted)
    if shown:
        for age, proofs in enumerate(reversed(shown.demand), 1):
            if proofs != NOT_KNOWN:
                known[hour_of(shown.at) - HOUR * age] = proofs
    ages = [age for age in range(1, MAX_HOURS + 1) if hour_of(now) - HOUR * age in known]
    hours = (hour_of(now) - HOUR * age for age in range(max(ages, default=0), 0, -1))
    return [known.get(hour, NOT_KNOWN) for hour in hours]


def unfiltered(spec: FleetSpec) -> FleetSpec:
    """The spec with bids and the default filters, which shows what its own filters keep out."""
    return with_bids(spec.but(offers=OfferFilters(min_cuda=spec.offers.min_cuda)))


def with_bids(spec: FleetSpec) -> FleetSpec:
    return spec.but(offers=spec.offers.but(capacity_types=list(CapacityType)))


def sample(
    spec: FleetSpec,
    rented: Iterable[Listed],
    listed: Iterable[Offer],
    stats: MachineStats,
    now: datetime,
) -> list[SampledOffer]:
    """vast.ai does not list what the fleet has rented, so its own machines are put back."""
    by_key = {each.key: each for each in listed}

    def ranked(by: FleetSpec, *, bids: bool) -> list[Offer]:
        of_type = (each for each in by_key.values() if each.interruptible == bids)
        return [by_key[each.key] for each in offers.rank(of_type, by, stats, now).quotes]

    passing = ranked(spec, bids=False)
    passed = {each.key for each in passing}
    hidden = [each for each in ranked(unfiltered(spec), bids=False) if each.key not in passed]
    best = (*passing[:_BEST], *hidden[:_BEST], *ranked(with_bids(spec), bids=True)[:_BEST])
    own = list(rented)[: MAX_OFFERS - 3 * _BEST]
    chosen = sorted((*best, *own), key=lambda each: (each.id, each.interruptible))
    return [SampledOffer.of(each) for each in chosen]
