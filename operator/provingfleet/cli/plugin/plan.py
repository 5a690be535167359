"""`kubectl proving plan`."""

from collections.abc import Iterator
from typing import Any

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.fleet_spec import ScalingMode
from provingfleet.api.grant import Quote
from provingfleet.api.instance import VastInstance
from provingfleet.api.units import format_duration, roughly
from provingfleet.api.vast import Offer
from provingfleet.cli.access import (
    FleetInFile,
    ManifestArgument,
    ManifestOption,
    either_file,
    has_vast_key,
    open_vast,
    read_manifests,
    search_market,
)
from provingfleet.cli.output import CommandError, dollars, table
from provingfleet.cli.plugin.budget import Budgets
from provingfleet.cli.plugin.session import Session
from provingfleet.cli.plugin.standing import title_of
from provingfleet.policy.budget.ledger import inheriting
from provingfleet.policy.fleet.blockers import BlockerReason
from provingfleet.policy.instance.capacity import is_leaving
from provingfleet.policy.planner.preview import Preview, Standing, applied, preview
from provingfleet.policy.planner.shortlist import filters_of, ranking_for

_WITH_KEY = "Set VAST_API_KEY to search the market."


async def command(
    session: Session,
    path: ManifestArgument = None,
    file: ManifestOption = None,
    only: FleetInFile = None,
) -> None:
    """Say what applying a manifest would do to the live fleet. Nothing is written.

    The operator's own planner and admission are run forward on a copy. Offers come from the
    fleet's shortlist; with VAST_API_KEY set, from a search if the filters change or it runs out.
    """
    manifests = read_manifests(either_file(path, file), only)
    for each in manifests:
        session.prefer_namespace(each.metadata.namespace)
    plans = [await _plan(session, each) for each in manifests]
    if len(plans) == 1:
        return session.emit(*plans[0])
    lines = [line for _, own in plans for line in (*own, "")]
    lines.append("Each fleet is planned as if the others stayed as they are now.")
    return session.emit({"fleets": [data for data, _ in plans]}, lines)


async def _plan(session: Session, manifest: ProvingFleet) -> tuple[dict[str, Any], list[str]]:
    live = await (await session.cluster()).get(ProvingFleet, manifest.name)
    if live and live.deleting:
        raise CommandError(f"fleet {live.name} is being deleted. Plan again when it is gone.")
    fleet, now, stats = applied(live, manifest), session.now(), await session.stats()
    instances = [each for each in await session.all(VastInstance) if each.spec.fleet == fleet.name]
    budgets = await Budgets.read(session)
    fleet, whole = inheriting(fleet, budgets.books.fleets), budgets.installation(fleet.name)
    refiltered = live is None or filters_of(live.spec) != filters_of(fleet.spec)
    market: list[Offer] | None = None

    def run(tried: ProvingFleet) -> Preview:
        ranking = ranking_for(tried.spec, live, market, stats, now)
        return preview(tried, instances, ranking, stats, now, whole)

    result = run(fleet)
    if has_vast_key() and (refiltered or _wants_offers(result)):
        async with open_vast("the scope misc") as vast:
            market = await search_market(vast, fleet.spec, stats)
        result = run(fleet)
    anyway = run(live) if live and live.spec != fleet.spec else None
    unsure = market is None and _wants_offers(result)
    notes = list(_notes(fleet, live, anyway, unsure, refiltered and market is None))
    if leaving := [each.name for each in instances if not each.finished and is_leaving(each)]:
        notes.append(f"Already being stopped or destroyed, with no step: {', '.join(leaving)}.")
    if result.stopped:
        kept = fleet.spec.scaling.keep_stopped_for or fleet.spec.disruption.inactive_timeout
        notes.append(
            f"Stopped rentals at the end: {result.stopped}. Each bills for its disk, and may be"
            f" destroyed once it has stood for {format_duration(kept)}."
        )
    data = {
        "fleet": fleet.name,
        "summary": result.summary,
        "complete": not unsure,
        "offersFrom": "shortlist" if market is None else "search",
        **_data(result),
        "notes": notes,
    }
    headline = f"{fleet.name}: {result.summary}" + (", as far as can be told" if unsure else "")
    return data, [headline, *_lines(result, unsure), *(f"Note: {each}" for each in notes)]


def _wants_offers(result: Preview) -> bool:
    """Whether a new search for offers could take the preview further."""
    return result.blocker is not None and result.blocker.reason == BlockerReason.NO_OFFERS


def _notes(
    fleet: ProvingFleet,
    live: ProvingFleet | None,
    anyway: Preview | None,
    unsure: bool,
    stale_filters: bool,
) -> Iterator[str]:
    if live is None:
        yield f"There is no fleet {fleet.name} yet, so it would be created."
    elif live.spec == fleet.spec:
        yield "The manifest has the live spec, so applying it changes nothing."
    elif anyway and anyway.moves:
        yield f"This includes what is due anyway. Left as it is, the fleet {anyway.summary}."
    if unsure:
        count = len(fleet.status.offers)
        yield f"The shortlist of {count} offers is too short to tell the rest. {_WITH_KEY}"
    if stale_filters and live:
        yield (
            "The shortlist was found under the old filters, and is not checked for VRAM, cores,"
            f" CUDA, reliability, verification or room on disk. {_WITH_KEY}"
        )
    if fleet.spec.offers.allows_bids:
        yield "A bid counts for the proofs that it is expected to deliver, and at its full price."
    if fleet.halt:
        yield "The fleet is halted, and applying the manifest does not lift that."
    if fleet.spec.scaling.mode == ScalingMode.FOLLOW_DEMAND:
        yield "In FollowDemand, today's desired capacity is taken to last, within the new bounds."


def _data(result: Preview) -> dict[str, Any]:
    def standing(each: Standing) -> dict[str, float]:
        return {
            "instances": each.instances,
            "proofsPerHour": each.proofs_per_hour,
            "dollarsPerHour": each.dollars_per_hour,
        }

    blocker = result.blocker
    return {
        "desiredProofsPerHour": result.desired,
        "before": standing(result.before),
        "after": standing(result.after),
        "moreDollarsPerHour": result.more_dollars_per_hour,
        "downloadDollars": round(result.download_dollars, 2),
        "settlesAfterSeconds": round(result.settles_after.total_seconds()),
        "obstacle": blocker and {"reason": blocker.reason, "message": blocker.message},
        "steps": [
            {
                "afterSeconds": round(each.after.total_seconds()),
                "action": each.action,
                "instance": each.instance,
                "reason": each.reason,
                "machine": each.machine,
                "moreDollarsPerHour": each.more_dollars_per_hour,
                "why": each.why,
            }
            for each in result.moves
        ],
    }


def _gpus(machine: Quote) -> str:
    return f"{machine.num_gpus}x {machine.gpu_name}{'' if machine.bid is None else ' (bid)'}"


def _lines(result: Preview, unsure: bool) -> Iterator[str]:
    def standing(title: str, each: Standing) -> tuple[object, ...]:
        return title, each.instances, f"{each.proofs_per_hour:g}", dollars(each.dollars_per_hour)

    rows = [
        (
            roughly(each.after),
            each.action,
            each.instance,
            each.machine and _gpus(each.machine),
            f"{'+' * (each.more_dollars_per_hour >= 0)}{dollars(each.more_dollars_per_hour, 3)}",
            each.why,
        )
        for each in result.moves
    ]
    if rows:
        yield from ("", *table(("AFTER", "ACTION", "INSTANCE", "GPU", "$/H", "WHY"), rows))
    both = [standing("Now", result.before), standing("Then", result.after)]
    yield from ("", *table(("", "RENTALS", "PROOFS/H", "$/H"), both), "")
    yield f"The desired capacity is {result.desired} proofs/h."
    if rows:
        after, once = result.settles_after, result.download_dollars
        when = f"in about {roughly(after)}" if after else "at once"
        yield f"It settles {when}, not counting the time for drains and restarts."
        if once:
            yield f"Downloads cost {dollars(once)} once."
    if result.blocker and not unsure:
        yield f"{title_of(result.blocker.reason)}: {result.blocker.message}"
