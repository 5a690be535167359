"""Passes a rental's output on as it comes, and as text only: no escape reaches the terminal."""

import asyncio
import codecs
import re
from collections.abc import Callable

import typer

from provingfleet.api.text import clean, redact

Sink = Callable[[str], None]
"""Takes each piece of text, and an empty one at the end."""

_BLOCK_BYTES = 1 << 16
_LONGEST_LINE = 1 << 14
_BETWEEN_MOVES = re.compile(r"[^\r\b]+")


async def relay(stream: asyncio.StreamReader, sink: Sink) -> None:
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    while block := await stream.read(_BLOCK_BYTES):
        if text := decoder.decode(block):
            sink(text)
    sink("")


def plain(*, err: bool = False) -> Sink:
    return lambda text: typer.echo(clean(text), nl=False, err=err)


def typed(*, err: bool = False) -> Sink:
    """For a shell. Its editing needs the two moves that stay within a line: back, and return."""
    return lambda text: typer.echo(
        _BETWEEN_MOVES.sub(lambda found: clean(found[0]), text), nl=False, err=err
    )


def log_lines() -> Sink:
    """Whole lines, without what is shaped like a secret. A progress bar's steps are lines too."""
    rest = ""

    def write(text: str) -> None:
        nonlocal rest
        whole, end, rest = re.sub(r"\r\n?", "\n", rest + text).rpartition("\n")
        if rest and (not text or len(rest) > _LONGEST_LINE):
            whole, end, rest = whole + end + rest, "\n", ""
        typer.echo(redact(whole) + end, nl=False)

    return write
