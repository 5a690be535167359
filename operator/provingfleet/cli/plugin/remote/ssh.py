"""`kubectl proving ssh`."""

import sys
from typing import Annotated

import typer

from provingfleet.cli.plugin.remote import login, relay
from provingfleet.cli.plugin.remote.login import Identity
from provingfleet.cli.plugin.session import InstanceName, Session


async def command(
    session: Session,
    name: InstanceName,
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="[-- COMMAND]", help="By default, a shell.", show_default=False),
    ] = None,
    identity: Identity = None,
    raw: Annotated[
        bool,
        typer.Option(
            "--raw",
            help="Pass the host's bytes on as they are, for top, an editor or a binary file. The"
            " host can then send any escape to your terminal.",
        ),
    ] = False,
) -> None:
    """Open a shell on a rental, or run a command there, under its pinned host key.

    The host sees all that you type. What it sends is shown as plain text. The exit status is the
    command's, or 255 if ssh failed.
    """
    instance = await login.reachable(session, name)
    terminal = sys.stdin.isatty() and (not words or (raw and sys.stdout.isatty()))
    sink = relay.typed if terminal else relay.plain
    sinks = None if raw else (sink(), sink(err=True))
    flags = ["-t" if terminal else "-T"]
    raise typer.Exit(await login.run(session, instance, identity, words or (), sinks, flags))
