"""`kubectl proving version`."""

from typing import Annotated

import typer

from provingfleet.api.heartbeat import own_version
from provingfleet.api.text import one_line
from provingfleet.cli.liveness import OperatorState
from provingfleet.cli.output import note
from provingfleet.cli.plugin.session import Session
from provingfleet.clients.cluster import ClusterError


async def command(
    session: Session,
    client: Annotated[
        bool, typer.Option("--client", help="Only the plugin's. It needs no cluster.")
    ] = False,
) -> None:
    """Print the versions of this plugin and of the operator."""
    own = own_version()
    data, lines = {"plugin": own}, [f"Plugin    {own}"]
    if client:
        return session.emit(data, lines)
    try:
        operator = await session.operator()
    except ClusterError:
        session.emit(data, lines)
        raise
    theirs = operator.version and one_line(operator.version, 64)
    if operator.state == OperatorState.RUNNING:
        lines.append(f"Operator  unknown. {operator.message}")
    else:
        lines.append(f"Operator  {theirs or 'unknown'}")
    session.emit({**data, "operator": operator.to_json()}, lines)
    if theirs and theirs != own:
        note("warning: the versions differ. Install the plugin of the operator's release.")
    return None
