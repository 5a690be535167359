"""`kubectl proving halt`."""

from typing import Annotated

import typer

from provingfleet.api.fleet import HALT_ANNOTATION, Halt, ProvingFleet
from provingfleet.cli.output import Yes, confirm
from provingfleet.cli.plugin.session import FleetName, Session

EFFECTS = {
    Halt.LAUNCHES: "nothing is launched or resumed, and what runs keeps running",
    Halt.ALL: "nothing is launched or resumed, and every machine is drained and removed",
}


async def command(
    session: Session,
    fleet: FleetName = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Also drain and remove every machine.")
    ] = False,
    yes: Yes = False,
) -> None:
    """Stop launching, or with --all stop everything, until `unhalt`.

    The halt is an annotation that Git does not hold, so a GitOps sync leaves it in place.
    """
    found = await session.fleet(fleet)
    if everything:
        confirm(f"Drain and remove every machine of fleet {found.name}?", yes)
    halt = Halt.ALL if everything else Halt.LAUNCHES
    await set_halt(session, found, halt)
    lines = [f"Fleet {found.name} is halted: {EFFECTS[halt]}."]
    if found.spec.suspend and everything:
        lines.append("But spec.suspend is true, so nothing is removed until it is false.")
    lines.append(f"Lift it with `kubectl proving unhalt {found.name}`.")
    session.emit({"fleet": found.name, "halt": halt, "was": found.halt}, lines)


async def set_halt(session: Session, fleet: ProvingFleet, halt: Halt | None) -> None:
    await session.patch(fleet, {"metadata": {"annotations": {HALT_ANNOTATION: halt}}})
