"""What a simulation shows that a change saves, and whether that counts."""

from dataclasses import dataclass
from datetime import timedelta
from statistics import fmean

from provingfleet.api.simulation import DAYS_A_MONTH, within_noise
from provingfleet.api.tuning import DemandFrom, Figures, Simulated
from provingfleet.api.units import format_duration

_LEAST_SAVING = 0.01
_FEWER_PROOFS = 0.01
_LONGER_WAIT_MINUTES = 15


@dataclass(frozen=True, slots=True)
class Mean:
    """One spec, over the seeds."""

    dollars_per_proof: float
    dollars_per_month: float
    proofs_per_month: float
    p95_wait_minutes: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Saving:
    simulated: Simulated
    before: Mean
    after: Mean
    shares: tuple[float, ...]
    """For each seed, the share of a proof's cost that is saved."""

    @property
    def share(self) -> float:
        return fmean(self.shares)

    @property
    def counts(self) -> bool:
        return self.share >= _LEAST_SAVING and not within_noise(self.shares)

    @property
    def proofs_lost(self) -> float:
        return 1 - self.after.proofs_per_month / self.before.proofs_per_month

    @property
    def proves_less(self) -> bool:
        return self.proofs_lost > _FEWER_PROOFS

    @property
    def waits_longer(self) -> bool:
        return self.after.p95_wait_minutes - self.before.p95_wait_minutes > _LONGER_WAIT_MINUTES

    @property
    def headline(self) -> str:
        spread = f"{min(self.shares):.1%} to {max(self.shares):.1%} over {len(self.shares)} seeds"
        return f"saves {self.share:.1%} a proof ({spread})"

    @property
    def method(self) -> str:
        recorded = self.simulated.demand_from == DemandFrom.RECORD
        demand = "the fleet's recorded demand" if recorded else "full load"
        span, offers = format_duration(self.simulated.span), self.simulated.offers
        return f"{span} of {demand} on {offers} recent offers, each run from an empty fleet"


def saving(simulated: Simulated) -> Saving | None:
    """None if a run proved or paid nothing, so that no cost of a proof can be compared."""
    before = [each.before for each in simulated.seeds]
    after = [each.after for each in simulated.seeds]
    if not (simulated.span and all(each.proofs and each.dollars for each in (*before, *after))):
        return None
    runs_a_month = timedelta(days=DAYS_A_MONTH) / simulated.span

    def mean(runs: list[Figures]) -> Mean:
        return Mean(
            fmean(map(_price, runs)),
            fmean(each.dollars for each in runs) * runs_a_month,
            fmean(each.proofs for each in runs) * runs_a_month,
            fmean(each.p95_wait_minutes for each in runs),
        )

    usual = mean(before)
    shares = (
        (_price(old) - _price(new)) / usual.dollars_per_proof
        for old, new in zip(before, after, strict=True)
    )
    return Saving(simulated=simulated, before=usual, after=mean(after), shares=tuple(shares))


def _price(run: Figures) -> float:
    return run.dollars / run.proofs
