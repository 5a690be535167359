"""`kubectl proving release`."""

from provingfleet.cli.output import CommandError, dollars
from provingfleet.cli.plugin.editing import editable, move
from provingfleet.cli.plugin.session import InstanceName, Session


async def command(session: Session, name: InstanceName) -> None:
    """Take a rental out of its fleet, and leave it as it is.

    It goes on billing, outside every cap, and the planner may rent another in its place.
    """
    instance = await editable(session, name)
    if instance.spec.fleet is None:
        raise CommandError(f"{instance.name} is in no fleet.")
    if instance.status.rented_at is None:
        raise CommandError(f"{instance.name} has no rental yet. Wait for it, or destroy it.")
    await move(session, instance, None)
    price = dollars(instance.status.dollars_per_hour)
    message = f"{instance.name} has left fleet {instance.spec.fleet}. It still bills {price}/h."
    session.emit({"instance": instance.name, "fleet": None}, [message])
