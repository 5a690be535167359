"""`kubectl proving halt`."""

from typing import Annotated

import typer

from provingfleet.api.fleet import HALT_ANNOTATION, Halt, ProvingFleet
from provingfleet.api.units import format_duration
from provingfleet.cli.output import Yes, confirm
from provingfleet.cli.plugin.session import FleetName, Session

EFFECTS = {
    Halt.LAUNCHES: "nothing is launched or resumed, and what runs keeps running",
    Halt.ALL: "nothing is launched or resumed, and every machine is drained and stopped",
}


async def command(
    session: Session,
    fleet: FleetName = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Also drain and stop every machine.")
    ] = False,
    yes: Yes = False,
) -> None:
    """Stop launching, or with --all stop everything, until `unhalt`.

    The halt is an annotation that Git does not hold, so a GitOps sync leaves it in place.
    """
    found = await session.fleet(fleet)
    if everything:
        confirm(f"Drain and stop every machine of fleet {found.name}? {_disks(found)}", yes)
    halt = Halt.ALL if everything else Halt.LAUNCHES
    await set_halt(session, found, halt)
    lines = [f"Fleet {found.name} is halted: {EFFECTS[halt]}."]
    if found.spec.suspend and everything:
        lines.append("But spec.suspend is true, so nothing is stopped until it is false.")
    lines.append(f"Lift it with `kubectl proving unhalt {found.name}`.")
    session.emit({"fleet": found.name, "halt": halt, "was": found.halt}, lines)


def _disks(fleet: ProvingFleet) -> str:
    kept = fleet.spec.scaling.keep_stopped_for or fleet.spec.disruption.inactive_timeout
    return f"Their disks bill until they are destroyed, {format_duration(kept)} later."


async def set_halt(session: Session, fleet: ProvingFleet, halt: Halt | None) -> None:
    await session.patch(fleet, {"metadata": {"annotations": {HALT_ANNOTATION: halt}}})
