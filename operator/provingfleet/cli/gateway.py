"""`provingfleet gateway`."""

import asyncio

import typer

from provingfleet.runtime.gateway.process import run_gateway
from provingfleet.runtime.settings import SetupError


def command() -> None:
    """Run the gateway, which takes Curio's calls for proofs and has cuzk daemons make them.

    It needs KUBECONFIG (or a pod's ServiceAccount), and serves the fleets in mode Cuzk of
    PROVINGFLEET_NAMESPACE. At SIGTERM it finishes its calls first, and at Ctrl-C it does not.
    The other variables are in docs/reference/settings.md.
    """
    try:
        asyncio.run(run_gateway())
    except SetupError as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from None
