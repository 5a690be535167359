"""What the planner would do, as `kubectl proving plan` tells it."""

from collections.abc import Mapping
from typing import Any

from provingfleet.advisor.actions import ActionError
from provingfleet.advisor.briefing import Row, row
from provingfleet.advisor.lookups.sources import Reading
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.instance import VastInstance
from provingfleet.api.ledger import LEDGER_NAME, Ledger, LedgerStatus
from provingfleet.api.machine import VastMachine
from provingfleet.api.manifest import ManifestError, fleet_from
from provingfleet.api.text import one_line
from provingfleet.api.units import roughly
from provingfleet.api.vast import Offer
from provingfleet.policy.budget import ledger
from provingfleet.policy.fleet.blockers import BlockerReason
from provingfleet.policy.market.rates import MachineStats
from provingfleet.policy.planner.preview import Move, Standing, preview
from provingfleet.policy.planner.shortlist import ranking_for

_SECTIONS = ("limits", "offers", "scaling", "disruption")
_MOST_STEPS = 15
_SHORT = "Only the operator's shortlist of offers was used, and it ran out. There may be more."


async def plan(reading: Reading, changes: Mapping[str, Any]) -> Row:
    live, now, cluster = reading.fleet, reading.now, reading.sources.cluster
    stats = MachineStats(await cluster.list(VastMachine), now)
    stored = await cluster.get(Ledger, LEDGER_NAME)
    books = stored.status if stored else LedgerStatus()
    fleets = {each.name: each for each in reading.every_fleet}
    caps = books.limits
    whole = ledger.installation(live.name, caps, books.fleets, fleets, now) if caps.any else None
    fleet = ledger.inheriting(_changed(live, changes), books.fleets)
    own = [each for each in reading.every_instance if each.spec.fleet == fleet.name]
    ranking = ranking_for(fleet.spec, live, _wider_market(live, fleet, own), stats, now)
    result = preview(fleet, own, ranking, stats, now, whole)
    blocker = result.blocker
    ran_out = blocker and blocker.reason == BlockerReason.NO_OFFERS
    return row(
        summary=result.summary,
        desired_proofs_per_hour=result.desired,
        now=_standing(result.before),
        then=_standing(result.after),
        more_dollars_per_hour=result.more_dollars_per_hour,
        download_dollars_once=round(result.download_dollars, 2),
        settles_after=roughly(result.settles_after),
        blocked=blocker and reading.data(_SHORT if ran_out else blocker.message),
        step_count=len(result.moves),
        steps=[_step(reading, each) for each in result.moves[:_MOST_STEPS]],
    )


def _wider_market(
    live: ProvingFleet, fleet: ProvingFleet, own: list[VastInstance]
) -> list[Offer] | None:
    """The shortlist holds no offer that only other filters let in, and the recent offers do."""
    if live.status.recent is None or fleet.spec.offers == live.spec.offers:
        return None
    rented = {each.vast_id for each in own}
    return [each.as_offer() for each in live.status.recent.offers if each.id not in rented]


def _changed(fleet: ProvingFleet, changes: Mapping[str, Any]) -> ProvingFleet:
    spec = fleet.spec.to_json()
    for field, value in changes.items():
        section, _, name = field.removeprefix("spec.").partition(".")
        if section == "targetProofsPerHour" and not name:
            spec[section] = value
        elif section in _SECTIONS and name:
            spec[section][name] = value
        else:
            raise ActionError(f"Suppose targetProofsPerHour, or a field of {', '.join(_SECTIONS)}.")
    try:
        return fleet.but(spec=fleet_from(fleet.name, spec).spec)
    except ManifestError as error:
        raise ActionError(one_line("; ".join(error.args), 400)) from None


def _standing(standing: Standing) -> Row:
    return row(
        rentals=standing.instances,
        proofs_per_hour=standing.proofs_per_hour,
        dollars_per_hour=standing.dollars_per_hour,
        dollars_per_30_days=round(standing.dollars_per_hour * 24 * 30, 2),
    )


def _step(reading: Reading, move: Move) -> Row:
    machine = move.machine
    return row(
        after=roughly(move.after),
        action=move.action,
        instance=move.instance,
        gpu=machine and reading.data(f"{machine.num_gpus}x {machine.gpu_name}", 40),
        more_dollars_per_hour=move.more_dollars_per_hour,
        why=reading.data(move.why, 200),
    )
