"""`kubectl proving unhalt`."""

from provingfleet.cli.plugin.halt import set_halt
from provingfleet.cli.plugin.session import FleetName, Session


async def command(session: Session, fleet: FleetName = None) -> None:
    """Lift a halt, so that the fleet returns to its target."""
    found = await session.fleet(fleet)
    await set_halt(session, found, None)
    result = "is no longer halted" if found.halt else "was not halted"
    data = {"fleet": found.name, "halt": None, "was": found.halt}
    session.emit(data, [f"Fleet {found.name} {result}."])
