"""A group whose commands are each imported when asked for, so that a process stays small."""

import importlib
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from typing import Any

import typer
from typer.core import TyperGroup


def lazy_group(
    package: str,
    names: Sequence[str],
    wrap: Callable[[Any], Any] = lambda command: command,
    **options: Any,
) -> type[TyperGroup]:
    """Each name is a module of `package` with a function `command`. `options` go to Typer.

    The name `folder.verb` is the command `verb`.
    """
    modules = {each.rpartition(".")[2]: each.replace("-", "_") for each in names}

    class Group(TyperGroup):
        def list_commands(self, ctx: Any) -> list[str]:
            return list(modules)

        def get_command(self, ctx: Any, cmd_name: str) -> Any:
            if cmd_name not in modules:
                return None
            single = typer.Typer(add_completion=False, **options)
            module = importlib.import_module(f"{package}.{modules[cmd_name]}")
            single.command(cmd_name)(wrap(module.command))
            return typer.main.get_command(single)

        def resolve_command(self, ctx: Any, args: list[str]) -> Any:
            # Typer suggests only among commands that are already loaded.
            unknown = args[0] not in modules and not ctx.resilient_parsing
            if unknown and (close := get_close_matches(args[0].lower(), modules, 1)):
                ctx.fail(f"No such command {args[0]!r}. Did you mean {close[0]}?")
            return super().resolve_command(ctx, args)

    return Group
