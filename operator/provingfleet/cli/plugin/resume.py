"""`kubectl proving resume`."""

from datetime import timedelta

from provingfleet.api.grant import Action, State
from provingfleet.api.instance import Phase
from provingfleet.cli.output import CommandError
from provingfleet.cli.plugin.editing import Hold, ask_for, editable, report
from provingfleet.cli.plugin.session import TIMEOUT, InstanceName, Session, Timeout


async def command(
    session: Session, name: InstanceName, hold: Hold = None, timeout: Timeout = TIMEOUT
) -> None:
    """Start a stopped rental, or withdraw a stop or destroy that is held.

    Unless --hold is given, the planner may remove it again as spare.
    """
    instance = await editable(session, name)
    if instance.spec.state == State.RUNNING and hold is None:
        if instance.status.phase != Phase.STOPPED:
            raise CommandError(f"{instance.name} is {instance.status.phase}, and not stopped.")
        hold = timedelta(0)  # A start that failed is tried again only for a changed spec.
    decision = await ask_for(session, instance, Action.RESUME, None, hold, timeout)
    undo = f"It stays in the spec; withdraw it with `kubectl proving stop {instance.name}`."
    report(session, instance, Action.RESUME, decision, undo, {})
