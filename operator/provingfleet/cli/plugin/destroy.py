"""`kubectl proving destroy`."""

from provingfleet.api.grant import Action
from provingfleet.cli.output import Yes
from provingfleet.cli.plugin.editing import Hold, Why, remove
from provingfleet.cli.plugin.session import TIMEOUT, InstanceName, Session, Timeout


async def command(
    session: Session,
    name: InstanceName,
    reason: Why = None,
    hold: Hold = None,
    yes: Yes = False,
    timeout: Timeout = TIMEOUT,
) -> None:
    """Diagnose a rental, ask, then drain and destroy it. Once granted, this is final.

    If that leaves the fleet short of its target, the planner rents another.
    """
    await remove(session, name, Action.DESTROY, reason, hold, yes, timeout)
