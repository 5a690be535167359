"""`kubectl proving adopt`."""

from provingfleet.cli.output import CommandError
from provingfleet.cli.plugin.editing import editable, move
from provingfleet.cli.plugin.session import FleetName, InstanceName, Session


async def command(session: Session, name: InstanceName, fleet: FleetName = None) -> None:
    """Put an untracked rental of the account into a fleet.

    From then on it counts toward the fleet's capacity and caps, and the planner may destroy it:
    when it is spare, fails its Diagnosis, or runs another image than the fleet's.
    """
    instance = await editable(session, name)
    if instance.spec.fleet:
        raise CommandError(
            f"{instance.name} is in fleet {instance.spec.fleet}. To move it, first run"
            f" `kubectl proving release {instance.name}`."
        )
    home = await session.fleet(fleet)
    if home.deleting:
        raise CommandError(f"fleet {home.name} is being deleted. Name another.")
    await move(session, instance, home.name)
    line = f"{instance.name} is now in fleet {home.name}, whose planner may replace or destroy it."
    session.emit({"instance": instance.name, "fleet": home.name}, [line])
