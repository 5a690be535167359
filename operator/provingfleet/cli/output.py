"""Printing, tables and prompts for every command.

Hosts write some of what is shown, so all of it goes out as plain text, with no terminal escapes.
"""

import asyncio
import csv
import io
import json
from collections.abc import Coroutine, Iterable, Mapping, Sequence
from datetime import timedelta
from enum import StrEnum
from typing import Annotated, Any

import typer
from pydantic_core import to_jsonable_python

from provingfleet.api.heartbeat import own_version
from provingfleet.api.text import clean, one_line
from provingfleet.api.units import parse_duration
from provingfleet.clients.cluster import ClusterError

NO_OPERATOR = "Check that the operator runs and watches this namespace."
_WIDEST_CELL = 160
_WIDEST_CSV_CELL = 1024


class CommandError(Exception):
    """Ends a command with status 1. Its message says what to do next."""


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"


Output = Annotated[Format, typer.Option("--output", "-o", help="How to print the result.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")]


class ReportFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    CSV = "csv"


ReportOutput = Annotated[
    ReportFormat, typer.Option("--output", "-o", help="How to print the result.")
]


def _print_version(asked: bool) -> None:
    if asked:
        say(f"provingfleet {own_version()}")
        raise typer.Exit


Version = Annotated[
    bool,
    typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version."),
]


def duration(text: object) -> timedelta:
    try:
        return parse_duration(text)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


def run(command: Coroutine[Any, Any, None]) -> None:
    try:
        asyncio.run(command)
    except (CommandError, ClusterError) as error:
        note(f"error: {error}")
        raise typer.Exit(1) from None


def say(*lines: str) -> None:
    typer.echo(clean("\n".join(lines)))


def note(*lines: str) -> None:
    """Print to standard error, so that standard output holds only the result."""
    typer.echo(clean("\n".join(lines)), err=True)


def emit(output: str, data: object, lines: Iterable[str]) -> None:
    """A command's result, as JSON or as text."""
    if output == Format.JSON:
        typer.echo(json.dumps(to_jsonable_python(data, exclude_none=True), indent=2))
    else:
        say(*lines)


def confirm(question: str, yes: bool) -> None:
    try:
        agreed = yes or typer.confirm(clean(question), err=True)
    except typer.Abort:
        note("")
        agreed = False
    if not agreed:
        raise CommandError("not confirmed, so nothing was changed. Answer y, or pass --yes.")


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    """Columns as kubectl prints them. With no header, only the rows."""
    cells = [[_cell(each) for each in row] for row in (header, *rows) if row]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["   ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def as_csv(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> str:
    def inert(value: object) -> object:
        """Escape a cell that begins like a formula, or a spreadsheet would run it."""
        if not isinstance(value, str):
            return value
        text = one_line(value, _WIDEST_CSV_CELL)
        return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text

    text = io.StringIO()
    writer = csv.DictWriter(text, columns, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writeheader()
    writer.writerows({key: inert(row.get(key)) for key in columns} for row in rows)
    return text.getvalue()


def dollars(amount: float | None, places: int = 2) -> str | None:
    return None if amount is None else f"{'-' if amount < 0 else ''}${abs(amount):,.{places}f}"


def _cell(value: object) -> str:
    return "-" if value is None else one_line(str(value), _WIDEST_CELL)
