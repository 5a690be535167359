"""`status --watch`: looks again and again, and prints what has changed."""

import asyncio
import shutil
import sys
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Annotated, Any

import typer

from provingfleet.cli.output import CommandError, Format
from provingfleet.cli.plugin.session import Session
from provingfleet.clients.cluster import ClusterError

Watch = Annotated[bool, typer.Option("--watch", "-w", help="Keep it up to date, until Ctrl-C.")]

_EVERY_SECONDS = 5
_CLEAR = "\x1b[H\x1b[2J"


@dataclass(frozen=True, slots=True)
class Screen:
    data: dict[str, Any]
    lines: list[str]
    """The first is on the operator, with an age that changes at every look."""
    state: str
    alive: bool


async def show(session: Session, look: Callable[[], Awaitable[Screen]], watch: bool) -> None:
    screen = await look()
    if not watch:
        session.emit(screen.data, screen.lines)
        raise typer.Exit(0 if screen.alive else 1)
    shown = None
    while True:
        if session.output == Format.TEXT and sys.stdout.isatty():
            typer.echo(_CLEAR, nl=False)
            session.emit(screen.data, _fitted([_stamp(session), *screen.lines]))
        elif shown != (shown := (screen.state, screen.lines[1:])):
            session.emit(screen.data, [_stamp(session), *screen.lines, ""])
        await asyncio.sleep(_EVERY_SECONDS)
        try:
            screen = await look()
        except (ClusterError, CommandError) as error:
            # The last picture must not stay up, or it would pass for the present.
            screen = Screen({"error": str(error)}, [f"error: {error}"], str(error), alive=False)


def _stamp(session: Session) -> str:
    return f"{'At':<10}{session.now():%Y-%m-%d %H:%M:%S} UTC"


def _fitted(lines: list[str]) -> list[str]:
    """As much as the terminal holds, so that the top does not scroll away."""
    width, height = shutil.get_terminal_size()
    room = height - 2
    for index, line in enumerate(lines):
        room -= max(1, -(-len(line) // width))
        if room < 0:
            return [*lines[:index], f"… and {len(lines) - index} more lines"]
    return lines
