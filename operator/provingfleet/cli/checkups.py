"""The checks of `provingfleet doctor`. One that could not be made is never reported as passed."""

from collections.abc import Awaitable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from pathlib import Path

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.machine import VastMachine
from provingfleet.api.text import one_line
from provingfleet.api.vast import OfferQuery
from provingfleet.cli.access import open_vast, read_dsn, read_dsn_file, search_market
from provingfleet.cli.output import NO_OPERATOR, CommandError, dollars
from provingfleet.clients.clock import SystemClock
from provingfleet.clients.cluster import Cluster, ClusterError
from provingfleet.clients.curio import CurioError, PostgresCurio
from provingfleet.clients.vast import AuthError, NoSuchRentalError, RejectedError, Vast, VastError
from provingfleet.policy.offers import rank
from provingfleet.policy.rates import Knowledge

_SCOPES = "the scopes misc, user_read, instance_read and instance_write"
_NO_RENTAL = 0
"""An id that no rental has."""
_LOW_CREDIT_HOURS = 24
_LONGEST_DETAIL = 2000


class Result(StrEnum):
    OK = "ok"
    WARN = "warn"
    FAIL = "fail"
    SKIPPED = "skipped"


@dataclass(frozen=True, slots=True)
class Check:
    name: str
    result: Result
    detail: str
    fleet: str | None = None

    def __str__(self) -> str:
        detail = f"{self.fleet}: {self.detail}" if self.fleet else self.detail
        return f"{self.result.upper():<9}{self.name:<22}{one_line(detail, _LONGEST_DETAIL)}"


def fleets(namespace: str, live: Sequence[ProvingFleet], manifest: ProvingFleet | None) -> Check:
    names = ", ".join(each.name for each in live) or "none"
    found = f"The CRDs are installed. Fleets in namespace {namespace}: {names}."
    if live or manifest:
        return Check("cluster", Result.OK, found)
    advice = "To check offers, grants and layers, pass a manifest, or -n."
    return Check("cluster", Result.WARN, f"{found} {advice}")


def webhook(live: Sequence[ProvingFleet]) -> Check:
    said = [found for each in live if (found := each.status.condition("AdmissionActive"))]
    if not live:
        return Check("webhook", Result.SKIPPED, "The operator reports on it once a fleet exists.")
    if not said:
        return Check(
            "webhook", Result.FAIL, f"No fleet has the condition AdmissionActive. {NO_OPERATOR}"
        )
    if bad := next((each for each in said if each.status != "True"), None):
        return Check("webhook", Result.FAIL, f"{bad.reason}: {bad.message}")
    return Check("webhook", Result.OK, "It refused the operator's dry run, as it should.")


async def vast_ai(fleets: Sequence[ProvingFleet], machines: Sequence[VastMachine]) -> list[Check]:
    now = SystemClock().now()
    try:
        async with open_vast(_SCOPES) as vast:
            checks = await _scopes(vast, now)
            return [
                *checks,
                await _credit(vast, fleets),
                *[await _offers(vast, each, Knowledge(machines, now), now) for each in fleets],
            ]
    except CommandError as error:
        return [Check("key", Result.FAIL, str(error))]


async def curio(fleet: ProvingFleet, dsn_file: Path | None, cluster: Cluster | None) -> list[Check]:
    def check(name: str, result: Result, detail: str) -> Check:
        return Check(name, result, detail, fleet.name)

    source, layers = fleet.spec.demand.curio, fleet.spec.worker.layers
    if source is None:
        why = "There is no spec.demand.curio, so no demand is read and nothing is drained."
        blind = "Without the database, make sure yourself that they enable no WdPost or WinPost."
        return [check("grants", Result.SKIPPED, why), check("layers", Result.WARN, blind)]
    checks = []
    try:
        dsn = read_dsn_file(dsn_file) if dsn_file else await read_dsn(source, cluster)
        database = PostgresCurio(dsn, source)
        try:
            if missing := await database.missing_grants():
                checks.append(check("grants", Result.FAIL, f"Run: {' '.join(missing)}"))
            else:
                checks.append(check("grants", Result.OK, "The role has all that it needs."))
            problems = await database.layer_problems(layers)
        finally:
            await database.aclose()
    except (CommandError, ClusterError, CurioError) as error:
        checks = checks or [check("grants", Result.FAIL, str(error))]
        return [*checks, check("layers", Result.FAIL, f"They could not be read: {error}")]
    fine = f"With {', '.join(['base', *layers])}, rentals prove SNARKs, and no WdPost or WinPost."
    found = [check("layers", Result.FAIL, each) for each in problems]
    return checks + (found or [check("layers", Result.OK, fine)])


async def _scopes(vast: Vast, now: datetime) -> list[Check]:
    async def write_to_nothing() -> None:
        # vast.ai does not tell a key its scopes. To be told of the id is to have been let in.
        with suppress(NoSuchRentalError, RejectedError):
            await vast.set_label(_NO_RENTAL, "")

    search = OfferQuery(disk_gb=8, limit=1)
    return [
        await _scope("user_read", "reading the credit", vast.account()),
        await _scope("instance_read", "listing rentals", vast.list_rentals()),
        await _scope("instance_write", "changing rentals", write_to_nothing()),
        await _scope("misc", "searching offers", vast.search(search, for_launch=False)),
        await _scope(
            "billing_read",
            "`kubectl proving bill`",
            vast.charges(now - timedelta(days=1), now),
            needed=False,
        ),
    ]


async def _scope(scope: str, use: str, call: Awaitable[object], *, needed: bool = True) -> Check:
    name, bad = f"scope {scope}", Result.FAIL if needed else Result.WARN
    try:
        await call
    except AuthError as error:
        return Check(name, bad, f"For {use}, use a valid key with this scope. It got: {error}")
    except VastError as error:
        return Check(name, bad, f"It could not be checked: {error}")
    return Check(name, Result.OK, f"The key is good for {use}.")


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


async def _offers(vast: Vast, fleet: ProvingFleet, knowledge: Knowledge, now: datetime) -> Check:
    def check(result: Result, detail: str) -> Check:
        return Check("offers", result, detail, fleet.name)

    try:
        market = await search_market(vast, fleet.spec)
    except VastError as error:
        return check(Result.FAIL, f"The search failed: {error}")
    ranking, limits = rank(market, fleet.spec, knowledge, now), fleet.spec.limits
    if not ranking.quotes:
        counts = ", ".join(f"{count} by {name}" for name, count in ranking.rejected.items())
        return check(Result.FAIL, f"None fits. Turned down: {counts or 0}. Loosen spec.offers.")
    cheapest = min(each.dollars_per_hour for each in ranking.quotes)
    if cheapest > limits.max_dollars_per_hour:
        price = dollars(cheapest, 3)
        return check(Result.FAIL, f"The cheapest is {price}/h. Raise limits.maxDollarsPerHour.")
    best = ranking.quotes[0]
    return check(
        Result.OK,
        f"{len(ranking.quotes)} fit. The best is {best.num_gpus}x {best.gpu_name} at"
        f" {dollars(best.dollars_per_hour, 3)}/h, about {dollars(best.dollars_per_proof, 4)} a"
        " proof.",
    )
