"""The risks of a change that no simulation prices in. They follow from the two specs alone."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from provingfleet.api.fleet_spec import FleetSpec, OfferFilters
from provingfleet.api.tuning import Flag
from provingfleet.api.units import fraction, to_bytes
from provingfleet.policy.tuning.changes import value_in

_FLEET_CAPS = (
    "limits.maxDollarsPerHour",
    "limits.maxDollarsPerDay",
    "limits.maxDollarsPerMonth",
    "limits.maxInstances",
)
_OFFER_CAPS = (
    "offers.maxDollarsPerHour",
    "offers.maxDollarsPerProof",
    "offers.maxDownloadDollarsPerGb",
)
_STRANGERS = "lets in hosts that the fleet refuses now"
_UNTRIED = "lets in smaller machines, and no simulated machine runs out of memory or cores"


class Risk(NamedTuple):
    flag: Flag
    why: str


def of_specs(before: FleetSpec, after: FleetSpec) -> Iterator[Risk]:
    for field in (*_FLEET_CAPS, *_OFFER_CAPS):
        old, new = _cap(before, field), _cap(after, field)
        if new > old:
            yield Risk(Flag.RAISED_CAP, f"{field} allows more spending")
        elif new < old and field in _FLEET_CAPS:
            why = f"{field} may stop the fleet at a time that the simulation does not cover"
            yield Risk(Flag.LOWERED_CAP, why)
    for name in _looser_trust(before.offers, after.offers):
        yield Risk(Flag.LOOSER_TRUST, f"offers.{name} {_STRANGERS}")
    for name in _less_hardware(before.offers, after.offers):
        yield Risk(Flag.LESS_HARDWARE, f"offers.{name} {_UNTRIED}")
    if _on_demand(after.offers) < _on_demand(before.offers):
        yield Risk(Flag.MORE_BIDS, "more of the fleet can be stopped without warning")


def _cap(spec: FleetSpec, field: str) -> float:
    value = value_in(spec, field)
    return math.inf if value is None else float(value)


def _looser_trust(old: OfferFilters, new: OfferFilters) -> Iterator[str]:
    def codes(countries: list[str]) -> set[str]:
        return set(map(str.upper, countries))

    if old.verified and not new.verified:
        yield "verified"
    if new.min_reliability < old.min_reliability:
        yield "minReliability"
    if old.countries and (not new.countries or codes(new.countries) - codes(old.countries)):
        yield "countries"
    if codes(old.exclude_countries) - codes(new.exclude_countries):
        yield "excludeCountries"


def _less_hardware(old: OfferFilters, new: OfferFilters) -> Iterator[str]:
    if to_bytes(new.min_vram) < to_bytes(old.min_vram):
        yield "minVram"
    if to_bytes(new.min_ram) < to_bytes(old.min_ram):
        yield "minRam"
    if new.min_cores < old.min_cores:
        yield "minCores"


def _on_demand(filters: OfferFilters) -> float:
    """The share of the fleet that is sure to be on demand. With only bids allowed it is least."""
    if not filters.allows_bids:
        return 1
    return fraction(filters.on_demand_share) - (len(set(filters.capacity_types)) == 1) / 1000
