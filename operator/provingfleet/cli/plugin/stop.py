"""`kubectl proving stop`."""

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
    """Diagnose a rental, ask, then drain and stop it. Its disk is kept, and billed.

    Unless --hold is given, the planner may resume it, or destroy it as inactive.
    """
    await remove(session, name, Action.STOP, reason, hold, yes, timeout)
