"""The offers that `--offers` names."""

import asyncio
from collections.abc import Callable, Iterable
from functools import partial

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.recent import Recent
from provingfleet.api.vast import Offer, OfferKey
from provingfleet.cli.access import open_vast, search_market
from provingfleet.cli.output import CommandError, note
from provingfleet.sandbox.market import Timeline, synthetic
from provingfleet.sandbox.market.recorded import read_offers, standing


def open_market(
    offers: str | None, fleets: Iterable[ProvingFleet], days: float, recent: Recent | None = None
) -> tuple[str, Callable[[int], Timeline]]:
    """The kind of market, and what gives it for a seed."""
    if offers is None and recent:
        if not recent.offers:
            raise CommandError("the record to replay holds no offers. Add --offers.")
        return "recorded", partial(standing, [each.as_offer() for each in recent.offers])
    if offers is None:
        return "synthetic", lambda seed: synthetic(seed, days)
    if offers != "live":
        return "recorded", read_offers(offers)
    found = asyncio.run(_search(fleets))
    if not found:
        raise CommandError("vast.ai lists no offer for these filters now. Loosen spec.offers.")
    note(f"Found {len(found):,} offers on vast.ai. They stand still for the whole run.")
    return "live", partial(standing, found)


async def _search(fleets: Iterable[ProvingFleet]) -> list[Offer]:
    """Every file sees what any file's search found."""
    found: dict[OfferKey, Offer] = {}
    async with open_vast("the scope misc") as vast:
        for fleet in fleets:
            found |= {each.key: each for each in await search_market(vast, fleet.spec)}
    return list(found.values())
