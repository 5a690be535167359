"""What the planner will do after an edit, for the commands that say so before they ask."""

import sys
from collections.abc import Sequence
from typing import Annotated, Any

import typer

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.instance import VastInstance
from provingfleet.api.units import roughly
from provingfleet.cli.output import table
from provingfleet.cli.plugin.budget import Budgets
from provingfleet.cli.plugin.session import Session
from provingfleet.policy.market.offers import Ranking
from provingfleet.policy.market.rates import MachineStats
from provingfleet.policy.planner.preview import Preview, preview

DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Only say what the planner would do. Nothing is written.")
]


async def foresee(
    session: Session, fleet: ProvingFleet, stats: MachineStats, joining: Sequence[VastInstance] = ()
) -> Preview:
    """The planner's course with the operator's shortlist of offers, as `plan` works it out."""
    own = [each for each in await session.all(VastInstance) if each.spec.fleet == fleet.name]
    offers = tuple(each for each in fleet.status.offers if each.machine_id not in stats.avoided)
    whole, now = (await Budgets.read(session)).installation(fleet.name), session.now()
    ranking = Ranking(now, offers, fleet.status.rejected_offers)
    return preview(fleet, [*own, *joining], ranking, stats, now, whole)


def outlook_lines(fleet: ProvingFleet, result: Preview) -> list[str]:
    lines = [f"Fleet {fleet.name} then {result.summary}."]
    rows = [(roughly(each.after), each.action, each.instance, each.why) for each in result.moves]
    if rows:
        lines += table(("AFTER", "ACTION", "INSTANCE", "WHY"), rows)
    if result.blocker:
        lines.append(f"It gets no further than that: {result.blocker.message}")
    return lines


def outlook_data(fleet: ProvingFleet, result: Preview) -> dict[str, Any]:
    return {
        "fleet": fleet.name,
        "summary": result.summary,
        "obstacle": result.blocker and result.blocker.message,
        "steps": [
            {
                "afterSeconds": round(each.after.total_seconds()),
                "action": each.action,
                "instance": each.instance,
                "why": each.why,
            }
            for each in result.moves
        ],
    }


def at_a_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()
