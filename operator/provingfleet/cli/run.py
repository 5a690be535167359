"""`provingfleet run`."""

import asyncio

import kopf
import typer

import provingfleet.runtime.handlers  # noqa: F401 (importing registers the handlers with kopf)
from provingfleet.runtime.process import Process
from provingfleet.runtime.settings import SetupError


def command() -> None:
    """Run the operator.

    It needs the CRDs, KUBECONFIG (or a pod's ServiceAccount) and VAST_API_KEY, and watches
    PROVINGFLEET_NAMESPACE. The other variables are in docs/reference/settings.md.
    """
    try:
        asyncio.run(_host())
    except SetupError as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from None


async def _host() -> None:
    # kopf needs the namespace before it starts, and that may come from the kubeconfig.
    process = await Process.open()
    memo = kopf.Memo(process=process)
    await kopf.operator(standalone=True, namespaces=[process.namespace], memo=memo)
