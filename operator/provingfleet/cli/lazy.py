"""A group whose commands are each imported when asked for, so that a process stays small."""

import importlib
from collections.abc import Callable, Sequence
from typing import Any

import typer
from typer.core import TyperGroup


def lazy_group(
    package: str,
    names: Sequence[str],
    wrap: Callable[[Any], Any] = lambda command: command,
    **options: Any,
) -> type[TyperGroup]:
    """Each name is a module of `package` with a function `command`. `options` go to Typer."""

    class Group(TyperGroup):
        def list_commands(self, ctx: Any) -> list[str]:
            return list(names)

        def get_command(self, ctx: Any, cmd_name: str) -> Any:
            if cmd_name not in names:
                return None
            single = typer.Typer(add_completion=False, **options)
            module = importlib.import_module(f"{package}.{cmd_name.replace('-', '_')}")
            single.command(cmd_name)(wrap(module.command))
            return typer.main.get_command(single)

    return Group
