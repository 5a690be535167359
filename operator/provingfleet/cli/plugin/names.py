"""An object's name as kubectl takes and prints it: `NAME`, `vi/NAME` or `kind.group/NAME`."""

import re

import typer

from provingfleet.api.base import GROUP, Resource

_NAME = re.compile(r"[\w.-]+")


def says_kind(kind: type[Resource], text: str) -> bool:
    prefix, slash, _ = text.partition("/")
    word, dot, group = prefix.lower().partition(".")
    known = word in (kind.kind.lower(), kind.plural, *kind.short_names)
    return bool(slash) and known and (not dot or group.endswith(GROUP))


def bare(kind: type[Resource], text: str) -> str:
    """The name alone. One of another kind is bad usage."""
    name = text.partition("/")[2] if says_kind(kind, text) else text
    if not _NAME.fullmatch(name):
        short = (*kind.short_names, kind.kind.lower())[0]
        raise typer.BadParameter(f"{text!r} names no {kind.kind}. Write NAME or {short}/NAME.")
    return name
