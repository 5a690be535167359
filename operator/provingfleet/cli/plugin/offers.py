"""`kubectl proving offers`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import typer

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.fleet_spec import CapacityType
from provingfleet.api.grant import Quote
from provingfleet.api.instance import VastInstance
from provingfleet.cli.access import ManifestOption, open_vast, read_manifest, search_market
from provingfleet.cli.output import dollars, note, table
from provingfleet.cli.plugin.session import FleetName, Session
from provingfleet.clients.cluster import ClusterError, NoKubeconfigError, NotServedError
from provingfleet.policy.cost.costs import download_dollars
from provingfleet.policy.market.offers import Rejection, appraise, rank
from provingfleet.policy.market.rates import MachineStats

_COLUMNS = ("OFFER", "MACHINE", "GPU", "RAM", "COUNTRY", "PROOFS/H", "$/H", "DOWNLOAD", "$/PROOF")
# Every other cause of rejection is named after the field of spec.offers that an offer fails.
_OTHER_CAUSES = {
    "avoid": "a VastMachine says to avoid the machine",
    "failedRecently": "a rental failed on the machine of late",
    "bidsKeepLosing": "one bid after another has lost, so none is chosen for a while",
    "contractEndsSoon": "the contract ends too soon",
    "disk": "no room for spec.worker.disk",
}
_BIDS = "A bid's $/PROOF is that of a delivered proof, with the interruptions expected of it."
_NO_FLEET = ProvingFleet.model_validate(
    {
        "metadata": {"name": "none"},
        "spec": {
            "targetProofsPerHour": 1,
            "limits": {"maxDollarsPerHour": 1000},
            "worker": {"image": "none", "mode": "Cuzk"},
        },
    }
)


async def command(
    session: Session,
    fleet: FleetName = None,
    live: Annotated[
        bool,
        typer.Option("--live", help="Search vast.ai now, with VAST_API_KEY, on its search quota."),
    ] = False,
    file: ManifestOption = None,
    limit: Annotated[int, typer.Option(min=1, help="How many offers to print.")] = 20,
) -> None:
    """Rank offers by all-in $/proof, and say why others were rejected.

    Without --live, this is the shortlist of the operator's last search, less what is rented since.
    With -f, or before any fleet exists, it searches vast.ai, and needs no cluster.
    """
    found, stats, held = await _asked(session, fleet, file)
    live = live or found.metadata.uid is None
    quotes, rejected = found.status.offers, found.status.rejected_offers
    details: list[tuple[int, Rejection]] = []
    if live:
        now = session.now()
        async with open_vast("the scope misc") as vast:
            market = await search_market(vast, found.spec, stats)
        ranking = rank(market, found.spec, stats, now)
        quotes, rejected = list(ranking.quotes), dict(ranking.rejected)
        appraised = ((each.id, appraise(each, found.spec, stats, now)) for each in market)
        details = [(id_, why) for id_, why in appraised if isinstance(why, Rejection)]
    rented = {each.status.machine.offer_id for each in held if each.status.machine}
    quotes = [each for each in quotes if each.offer_id not in rented]
    rows = [
        (
            each.offer_id,
            each.machine_id,
            f"{each.num_gpus}x {each.gpu_name}",
            f"{each.ram_gib}Gi",
            each.country,
            f"{each.proofs_per_hour:g}",
            dollars(each.dollars_per_hour, 3),
            dollars(download_dollars(each)),
            dollars(each.dollars_per_proof, 4),
        )
        for each in quotes[:limit]
    ]
    lines = table(_COLUMNS, rows) if rows else ["No offer fits."]
    if any(each.risk for each in quotes[:limit]):
        typed = [(*row, *_type(each)) for row, each in zip(rows, quotes, strict=False)]
        lines = [*table((*_COLUMNS, "TYPE", "AVAILABLE"), typed), "", _BIDS]
    if not (rows or live):
        lines = ["The operator's shortlist has no offer. Try --live."]
    if rejected:
        lines += ["", *_rejections(rejected, dict(details))]
    data = {
        "fleet": None if found is _NO_FLEET else found.name,
        "source": "live" if live else "shortlist",
        "offers": quotes[:limit],
        "rejected": rejected,
        "rejections": [
            {"offerId": id_, "filter": why.filter, "detail": why.detail} for id_, why in details
        ],
    }
    session.emit(data, lines)


def _type(offer: Quote) -> tuple[str, str | None]:
    if offer.bid is None:
        return CapacityType.ON_DEMAND, None
    return CapacityType.INTERRUPTIBLE, f"{offer.availability:.0%}"


async def _asked(
    session: Session, name: str | None, file: Path | None
) -> tuple[ProvingFleet, MachineStats, list[VastInstance]]:
    """The fleet to rank for, what is known of machines, and the present rentals."""
    found = read_manifest(file, name) if file else None
    if found:
        session.prefer_namespace(found.metadata.namespace)
    try:
        if found is None and (name or await session.all(ProvingFleet)):
            found = await session.fleet(name)
        stats, instances = await session.stats(), await session.all(VastInstance)
    except ClusterError as error:
        # A cluster that is set up and fails may well have a fleet, with other filters.
        if not (file or (name is None and isinstance(error, NoKubeconfigError | NotServedError))):
            raise
        note(f"warning: {error} Going on with no knowledge of avoided or failed machines.")
        stats, instances = MachineStats((), session.now()), []
    if found is None:
        note("There is no fleet, so this searches with the defaults of mode Cuzk. -f gives yours.")
    return found or _NO_FLEET, stats, [each for each in instances if not each.finished]


def _rejections(counts: Mapping[str, int], details: Mapping[int, Rejection]) -> list[str]:
    examples = {why.filter: f", such as offer {id_}: {why.detail}" for id_, why in details.items()}
    rows = [
        (count, _OTHER_CAUSES.get(name, f"spec.offers.{name}") + examples.get(name, ""))
        for name, count in sorted(counts.items(), key=lambda each: -each[1])
    ]
    return table(("REJECTED", "WHY"), rows)
