"""The offers that a preview of a spec chooses from."""

from datetime import datetime

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.fleet_spec import FleetSpec
from provingfleet.api.vast import Offer
from provingfleet.policy.market.offers import Ranking, rank
from provingfleet.policy.market.rates import MachineStats
from provingfleet.policy.planner.preview import as_offer


def filters_of(spec: FleetSpec) -> object:
    """The settings that decide which offers pass, and at what $/proof."""
    return spec.offers, spec.worker.disk, spec.scaling.mode


def ranking_for(
    spec: FleetSpec,
    live: ProvingFleet | None,
    market: list[Offer] | None,
    stats: MachineStats,
    now: datetime,
) -> Ranking:
    """With no `market`, they are the live fleet's shortlist."""
    if market is None and live:
        if filters_of(live.spec) == filters_of(spec):
            return Ranking(now, tuple(live.status.offers), live.status.rejected_offers)
        market = [as_offer(each) for each in live.status.offers]
    return rank(market or [], spec, stats, now)
