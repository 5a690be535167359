"""`provingfleet`. Each command is imported when it is asked for, so the operator stays small."""

import importlib
from typing import Any

import typer
from typer.core import TyperGroup

_COMMANDS = ("run", "advise", "demo", "simulate", "doctor", "rentals")


class _LazyGroup(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in _COMMANDS:
            return None
        single = typer.Typer(add_completion=False)
        single.command(cmd_name)(importlib.import_module(f"provingfleet.cli.{cmd_name}").command)
        return typer.main.get_command(single)


app = typer.Typer(cls=_LazyGroup, no_args_is_help=True, pretty_exceptions_enable=False)


@app.callback()
def _main() -> None:
    """Hold a Filecoin proving fleet on rented vast.ai GPUs."""
