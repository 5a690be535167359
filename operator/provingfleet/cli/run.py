"""`provingfleet run`."""

import asyncio

import typer

from provingfleet.clients.vast import VastSettings
from provingfleet.runtime.logs import configure_logging
from provingfleet.runtime.process import run_until_signalled
from provingfleet.runtime.settings import Settings, SetupError, from_environment


def command() -> None:
    """Run the operator.

    It needs the CRDs, KUBECONFIG (or a pod's ServiceAccount) and VAST_API_KEY, and watches
    PROVINGFLEET_NAMESPACE. The other variables are in docs/reference/settings.md.
    """
    try:
        settings, vast = from_environment(Settings), from_environment(VastSettings)
        configure_logging(settings.log_format)
        asyncio.run(run_until_signalled(settings, vast))
    except SetupError as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from None
