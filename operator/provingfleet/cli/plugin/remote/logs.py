"""`kubectl proving logs`."""

from collections.abc import Sequence
from typing import Annotated

import typer

from provingfleet.api.evidence import LOGS
from provingfleet.api.fleet_spec import WorkerMode
from provingfleet.cli.output import CommandError
from provingfleet.cli.plugin.remote import login, relay
from provingfleet.cli.plugin.remote.login import Identity
from provingfleet.cli.plugin.session import InstanceName, Session
from provingfleet.clients.worker_wire import LOG_DIRECTORY


async def command(
    session: Session,
    name: InstanceName,
    logs: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[LOG]...",
            help=f"Any of {', '.join(LOGS)}. By default, all.",
            autocompletion=lambda: list(LOGS),
            show_default=False,
        ),
    ] = None,
    tail: Annotated[
        int, typer.Option(min=-1, help="How many last lines of each log, or -1 for all.")
    ] = 50,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on until Ctrl-C.")] = False,
    previous: Annotated[
        bool, typer.Option("--previous", "-p", help="Those from before the worker's last start.")
    ] = False,
    identity: Identity = None,
) -> None:
    """Print a worker's logs, over SSH and under its pinned host key.

    They may hold secrets that the worker was given. `diagnose --full` shows their last lines with
    those taken out, and needs no key.
    """
    if unknown := [each for each in logs or () if each not in LOGS]:
        raise typer.BadParameter(f"{unknown[0]!r} is not one of {', '.join(LOGS)}")
    instance = await login.reachable(session, name)
    if follow and not logs:
        # A log that does not exist yet can be followed only by its name.
        logs = [
            each for each in LOGS if each != "curio" or instance.status.mode == WorkerMode.CURIO
        ]
    words = tail_command(logs or ["*"], tail, follow=follow, previous=previous)
    sinks = relay.log_lines(), relay.plain(err=True)
    if await login.run(session, instance, identity, words, sinks, ["-T", "-n"]):
        raise CommandError(f"the logs of {instance.name} were not all read.")


def tail_command(logs: Sequence[str], lines: int, *, follow: bool, previous: bool) -> list[str]:
    files = [f"{LOG_DIRECTORY}/{each}.log{'.1' * previous}" for each in logs]
    return ["tail", "-n", "+1" if lines < 0 else str(lines), *["-F"] * follow, *files]
