"""The checks that ask vast.ai: the key, the credit, and what the market offers each fleet."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from datetime import datetime, timedelta

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.machine import VastMachine
from provingfleet.api.vast import Offer, OfferQuery
from provingfleet.cli.access import TWO_FACTOR_ADVICE, open_vast, search_market
from provingfleet.cli.checkups.check import Check, Result, from_findings
from provingfleet.cli.output import CommandError, dollars
from provingfleet.clients.clock import SystemClock
from provingfleet.clients.vast import (
    AuthError,
    NoSuchRentalError,
    RejectedError,
    TwoFactorError,
    Vast,
    VastError,
)
from provingfleet.policy.checks.caps import Budget
from provingfleet.policy.checks.spec import Finding
from provingfleet.policy.market.filter_names import unknown_names
from provingfleet.policy.market.offers import Ranking, loose_query, rank
from provingfleet.policy.market.rates import MachineStats

_SCOPES = "the scopes misc, user_read, instance_read and instance_write"
_NO_RENTAL = 0
"""An id that no rental has."""
_LOW_CREDIT_HOURS = 24
_DAY = timedelta(days=1)


async def checks(fleets: Sequence[ProvingFleet], machines: Sequence[VastMachine]) -> list[Check]:
    now = SystemClock().now()
    try:
        async with open_vast(_SCOPES) as vast:
            found = [*await _scopes(vast, now), await _credit(vast, fleets)]
            for fleet in fleets:
                found += await _market(vast, fleet, MachineStats(machines, now), now)
            return found
    except CommandError as error:
        return [Check("key", Result.FAIL, str(error))]


async def _scopes(vast: Vast, now: datetime) -> list[Check]:
    async def write_to_nothing() -> None:
        # vast.ai does not list a key's scopes. An error about the id shows that the key passed.
        with suppress(NoSuchRentalError, RejectedError):
            await vast.set_label(_NO_RENTAL, "")

    search = OfferQuery(disk_gb=8, limit=1)
    probes: dict[str, tuple[str, Callable[[], Awaitable[object]]]] = {
        "user_read": ("reading the credit", vast.account),
        "instance_read": ("listing rentals", vast.list_rentals),
        "instance_write": ("changing rentals", write_to_nothing),
        "misc": ("searching offers", lambda: vast.search(search, for_launch=False)),
        "billing_read": ("`kubectl proving bill`", lambda: vast.charges(now - _DAY, now)),
    }
    key: list[Check] = []
    found = []
    for scope, (use, call) in probes.items():
        bad = Result.WARN if scope == "billing_read" else Result.FAIL
        try:
            await call()
        except TwoFactorError as error:
            key = key or [Check("key", bad, f"vast.ai refused it ({error}). {TWO_FACTOR_ADVICE}")]
            result, detail = bad, "It is checked once the key has passed two-factor login."
        except AuthError as error:
            result, detail = bad, f"For {use}, use a valid key with this scope. It got: {error}"
        except VastError as error:
            result, detail = bad, f"It could not be checked: {error}"
        else:
            result, detail = Result.OK, f"The key is good for {use}."
        found.append(Check(f"scope {scope}", result, detail))
    return key + found


async def _credit(vast: Vast, fleets: Sequence[ProvingFleet]) -> Check:
    try:
        credit = (await vast.account()).credit
    except VastError as error:
        return Check("credit", Result.SKIPPED, f"It could not be read: {error}")
    cap = sum(each.spec.limits.max_dollars_per_hour for each in fleets)
    advice = "Add credit: at $0, vast.ai stops every rental."
    if credit <= 0:
        return Check("credit", Result.FAIL, f"{dollars(credit)}. {advice}")
    if not cap:
        return Check("credit", Result.OK, f"{dollars(credit)}.")
    lasts = (
        f"{dollars(credit)}, which lasts {credit / cap:,.1f} hours at the cap of {dollars(cap)}/h."
    )
    if credit / cap < _LOW_CREDIT_HOURS:
        return Check("credit", Result.WARN, f"{lasts} {advice}")
    return Check("credit", Result.OK, lasts)


async def _market(
    vast: Vast, fleet: ProvingFleet, stats: MachineStats, now: datetime
) -> list[Check]:
    try:
        market = await search_market(vast, fleet.spec, stats)
    except VastError as error:
        return [Check("offers", Result.FAIL, f"The search failed: {error}", fleet.name)]
    ranking = rank(market, fleet.spec, stats, now)
    return [*await _names(vast, fleet, market), *_offers(fleet, ranking)]


async def _names(vast: Vast, fleet: ProvingFleet, market: Sequence[Offer]) -> list[Check]:
    filters, names = fleet.spec.offers, {each.gpu_name for each in market}
    if filters.gpu_names and unknown_names(filters, names):
        # The fleet's own searches show only the GPUs that pass its other filters.
        with suppress(VastError):
            others = await vast.search(loose_query(fleet.spec), for_launch=False)
            names |= {each.gpu_name for each in others}
    return from_findings("names", fleet, map(Finding, unknown_names(filters, names)))


def _offers(fleet: ProvingFleet, ranking: Ranking) -> list[Check]:
    if not ranking.quotes:
        counts = ", ".join(f"{count} by {name}" for name, count in ranking.rejected.items())
        none = f"None fits. Turned down: {counts or 0}. Loosen spec.offers."
        return [Check("offers", Result.FAIL, none, fleet.name)]
    budget = Budget(fleet.spec, ranking.quotes)
    if not (fitting := budget.affordable()):
        return from_findings("offers", fleet, budget.first_machine())
    best = fitting[0]
    how = "" if best.bid is None else ", as a bid,"
    found = (
        f"{len(fitting)} fit. The best is {best.num_gpus}x {best.gpu_name}{how} at"
        f" {dollars(best.dollars_per_hour, 3)}/h, about {dollars(best.dollars_per_proof, 4)} a"
        " proof."
    )
    enough = (
        f"The target is {fleet.spec.target_proofs_per_hour:,} proofs/h, and the limits allow about"
        f" {budget.most_proofs_per_hour():,.0f} at today's offers."
    )
    return [
        *from_findings("offers", fleet, budget.first_machine(), found),
        *from_findings("target", fleet, budget.whole_fleet(), enough),
    ]
