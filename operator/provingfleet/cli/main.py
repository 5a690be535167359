"""The entry point of `provingfleet`."""

import typer

from provingfleet.cli.lazy import lazy_group
from provingfleet.cli.output import Version

_COMMANDS = ("run", "gateway", "advise", "demo", "simulate", "doctor", "trial", "rentals")


app = typer.Typer(
    cls=lazy_group("provingfleet.cli", _COMMANDS),
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)


@app.callback()
def _main(version: Version = False) -> None:
    """Hold a Filecoin proving fleet on rented vast.ai GPUs."""
