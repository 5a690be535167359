"""What a trial may cost, which offers its limit pays for, and when it must end."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from provingfleet.api.fleet_spec import FleetSpec
from provingfleet.api.vast import Listed, Offer
from provingfleet.api.worker import parameters_gb
from provingfleet.policy.cost import costs
from provingfleet.policy.market import offers
from provingfleet.policy.market.rates import MachineStats

HOUR = timedelta(hours=1)
RESERVE = timedelta(minutes=10)
"""Rent that is kept back, so that a slow destroy still ends under the limit."""

_CHECKS = timedelta(minutes=30)
_IMAGE_GB = 20
_REPEATED_DOWNLOADS = 1.1


class NoOfferError(Exception):
    """Nothing can be rented. The text says what to change."""


@dataclass(frozen=True, slots=True)
class Prices:
    hourly: float
    """GPU and disk."""
    per_gb: float

    @classmethod
    def of(cls, listed: Listed, disk_gb: float) -> "Prices":
        return cls(listed.dollars_per_hour(disk_gb), listed.download_dollars_per_gb)

    def at_least(self, other: "Prices") -> "Prices":
        return Prices(max(self.hourly, other.hourly), max(self.per_gb, other.per_gb))

    def most(self, span: timedelta, download_gb: float) -> float:
        """As if the GPU were billed throughout, and each download were paid for as it begins."""
        gb = _IMAGE_GB + download_gb * _REPEATED_DOWNLOADS
        return self.hourly * (span / HOUR) + self.per_gb * gb

    def time_left(self, limit: float, spent_for: timedelta, download_gb: float) -> float:
        """Seconds until the destroy must begin."""
        left = limit - self.most(spent_for + RESERVE, download_gb)
        return left / self.hourly * HOUR.total_seconds()


@dataclass(frozen=True, slots=True, kw_only=True)
class Choice:
    offer: Offer
    disk_gb: float
    proofs_per_hour: float
    """The estimate by which a fleet would rank it."""
    needs: float
    """The least limit that pays for a trial of it."""

    @property
    def prices(self) -> Prices:
        return Prices.of(self.offer, self.disk_gb)


def choose(
    found: Iterable[Offer], spec: FleetSpec, limit: float, now: datetime, *, benchmark: bool
) -> list[Choice]:
    """The offers that the limit pays for, in the order in which the fleet would rent them."""
    by_id = {each.id: each for each in found if not each.interruptible}
    ranking = offers.rank(by_id.values(), spec, MachineStats([], now), now)
    fitting = []
    for quote in ranking.quotes:
        if quote.dollars_per_hour > spec.limits.max_dollars_per_hour:
            continue
        offer = by_id[quote.offer_id or 0]
        span = _CHECKS + RESERVE + benchmark * costs.startup_hours(quote) * HOUR
        needs = Prices.of(offer, quote.disk_gb).most(span, benchmark * parameters_gb(spec.worker))
        rate = quote.proofs_per_hour
        fitting.append(
            Choice(offer=offer, disk_gb=quote.disk_gb, proofs_per_hour=rate, needs=needs)
        )
    if not fitting:
        rejected = {**ranking.rejected, "limits.maxDollarsPerHour": len(ranking.quotes)}
        why = ", ".join(f"{name} {count}" for name, count in rejected.items() if count)
        raise NoOfferError(
            f"no offer fits the fleet (turned down by: {why or 'an empty market'})."
            " Loosen spec.offers, or try later."
        )
    if not (affordable := [each for each in fitting if each.needs <= limit]):
        least = min(each.needs for each in fitting) + 0.005
        raise NoOfferError(
            f"--max-dollars {limit:g} cannot pay for this trial on any offer that fits."
            f" Pass --max-dollars {least:.2f} or more."
        )
    # Only a machine with a direct port can show that both ways in work.
    return sorted(affordable, key=lambda each: each.offer.direct_ports == 0)
