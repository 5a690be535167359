"""What a fleet's caps pay for at today's offers, by the arithmetic that admits launches."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from provingfleet.api.base import Metadata
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.fleet_spec import FleetSpec, ScalingMode
from provingfleet.api.grant import Quote
from provingfleet.policy.checks.spec import Finding
from provingfleet.policy.cost.costs import cost_of
from provingfleet.policy.cost.spend import SpendRoom
from provingfleet.policy.fleet.instance_set import InstanceSet
from provingfleet.policy.fleet.view import FleetView

# Rates are estimates, so a small gap proves nothing.
_NEAR_ENOUGH = 0.9
_MONTH_DAYS = 31


class Budget:
    """The caps of a fleet that has rented and spent nothing. `quotes` must not be empty."""

    def __init__(self, spec: FleetSpec, quotes: Sequence[Quote]) -> None:
        self._spec = spec
        self._quotes = quotes
        fleet = ProvingFleet(metadata=Metadata(name="empty"), spec=spec)
        # The daily cap has more room for a download at some hours than at others.
        self._rooms = [
            SpendRoom(
                FleetView(
                    fleet=fleet,
                    instances=InstanceSet(),
                    now=datetime(2000, 1, 1, hour, tzinfo=UTC),
                    fresh=True,
                )
            )
            for hour in range(24)
        ]

    def affordable(self) -> list[Quote]:
        return [each for each in self._quotes if not self._cap_passed(each, 1)]

    def first_machine(self) -> Iterator[Finding]:
        """Why not even one machine would be rented."""
        midnight, limits = self._rooms[0], self._spec.limits
        if any(not midnight.cap_passed(*cost_of(each)) for each in self._quotes):
            return
        price = min(each.dollars_per_hour for each in self._quotes)
        hourly = [q for q in self._quotes if q.dollars_per_hour <= limits.max_dollars_per_hour]
        if not hourly:
            cheapest = f"The cheapest is ${price:,.3f}/h."
            yield Finding(f"{cheapest} Raise limits.maxDollarsPerHour.", fatal=True)
        day = min(map(_first_day, hourly or self._quotes))
        if limits.max_dollars_per_day is not None and day > limits.max_dollars_per_day:
            never = not self.affordable()
            yield Finding(
                f"The cheapest costs ${day:,.2f} for a day with its download and traffic, so a"
                f" daily cap of ${limits.max_dollars_per_day:g} admits"
                f" {'no machine' if never else 'a machine only later in the UTC day'}. Raise"
                " limits.maxDollarsPerDay.",
                fatal=never,
            )
        if limits.max_dollars_per_month is not None and day > limits.max_dollars_per_month:
            yield Finding(
                f"The cheapest costs ${day:,.2f} for a day with its download and traffic, and a"
                " machine is rented only if the month can pay for that. Raise"
                " limits.maxDollarsPerMonth.",
                fatal=True,
            )

    def most_proofs_per_hour(self) -> float:
        """If every machine could be had at the price of the offer that suits the caps best."""
        return max(self._most_of(each) * each.delivered_per_hour for each in self._quotes)

    def whole_fleet(self) -> Iterator[Finding]:
        """Why `minInstances` or the target would not be reached."""
        least, target = self._spec.limits.min_instances, self._spec.target_proofs_per_hour
        cheapest = max(self._quotes, key=self._most_of)
        if (most := self._most_of(cheapest)) < least:
            yield Finding(
                f"limits.minInstances is {least}, but {self._limit(cheapest)} pays for at most"
                f" {most} at today's offers. Raise the cap, or lower minInstances.",
                fatal=True,
            )
        best = max(self._quotes, key=lambda each: self._most_of(each) * each.delivered_per_hour)
        if (reach := self.most_proofs_per_hour()) < target * _NEAR_ENOUGH:
            yield Finding(
                f"The target is {target:,} proofs/h, but {self._limit(best)} allows about"
                f" {reach:,.0f} at today's offers. Raise that limit, or lower targetProofsPerHour."
            )
        yield from self._whole_month(min(target, reach))

    def _whole_month(self, proofs_per_hour: float) -> Iterator[Finding]:
        cap = self._spec.limits.max_dollars_per_month
        if cap is None or self._spec.scaling.mode != ScalingMode.FIXED:
            return
        per_proof = min(sum(cost_of(each)[:2]) / each.delivered_per_hour for each in self._quotes)
        day = per_proof * proofs_per_hour * 24
        if day * _MONTH_DAYS > cap:
            yield Finding(
                f"limits.maxDollarsPerMonth (${cap:,.10g}) lasts about {cap / day:.0f} days at"
                " today's offers, and then the fleet is given back. A whole month takes about"
                f" ${day * _MONTH_DAYS:,.0f}."
            )

    def _cap_passed(self, offer: Quote, count: int) -> str | None:
        """The cap that `count` such machines pass at every hour. They need not start on one day."""
        hourly, traffic, download = cost_of(offer)
        cap = None
        for room in self._rooms:
            if not (cap := room.cap_passed(hourly * count, traffic * count, download)):
                break
        return cap

    def _most_of(self, offer: Quote) -> int:
        counts = range(1, self._spec.limits.max_instances + 1)
        return bisect_left(counts, True, key=lambda count: bool(self._cap_passed(offer, count)))

    def _limit(self, offer: Quote) -> str:
        cap = self._cap_passed(offer, self._most_of(offer) + 1)
        return cap or f"limits.maxInstances ({self._spec.limits.max_instances})"


def _first_day(offer: Quote) -> float:
    hourly, traffic, download = cost_of(offer)
    return (hourly + traffic) * 24 + download
