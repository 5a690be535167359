"""`kubectl proving unhalt`."""

from typing import Annotated

import typer

from provingfleet.cli.output import CommandError
from provingfleet.cli.plugin.halt import chosen, set_halts
from provingfleet.cli.plugin.session import FleetName, Session


async def command(
    session: Session,
    fleet: FleetName = None,
    all_fleets: Annotated[
        bool, typer.Option("--all-fleets", help="Lift the halt of every fleet of the namespace.")
    ] = False,
) -> None:
    """Lift a halt, so that the fleet returns to its target."""
    fleets = await chosen(session, fleet, all_fleets)
    if failures := await set_halts(session, fleets, None):
        raise CommandError("\n".join(f"fleet {name}: {why}" for name, why in failures.items()))
    reports = [{"fleet": each.name, "halt": None, "was": each.halt} for each in fleets]
    lines = [
        f"Fleet {each.name} {'is no longer halted' if each.halt else 'was not halted'}."
        for each in fleets
    ]
    session.emit({"fleets": reports} if all_fleets else reports[0], lines)
