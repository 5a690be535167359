"""`provingfleet demo`."""

import asyncio
import signal
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from provingfleet.api.fleet_spec import WorkerMode
from provingfleet.cli import output
from provingfleet.clients.cluster import ClusterError
from provingfleet.sandbox.processes import SandboxError

_ENDINGS = (signal.SIGINT, signal.SIGTERM)


def command(
    directory: Annotated[
        Path, typer.Option("--dir", file_okay=False, help="Holds its state, logs and kubeconfig.")
    ] = Path(".demo"),
    empty: Annotated[bool, typer.Option("--empty", help="Apply no fleet.")] = False,
    mode: Annotated[
        WorkerMode,
        typer.Option(case_sensitive=False, help="The fleet's worker.mode. Both are served."),
    ] = WorkerMode.CUZK,
) -> None:
    """Run the whole system on loopback, against a simulated vast.ai. It spends nothing."""
    for number in _ENDINGS:
        signal.signal(number, _interrupt)
    try:
        with suppress(KeyboardInterrupt):
            _run(directory, empty, mode)
    except (SandboxError, ClusterError, OSError) as error:
        output.note(f"error: {error}")
        raise typer.Exit(1) from None
    output.say("The demo has ended, and left no process.")


def _interrupt(*_: object) -> None:
    """End the demo. A second signal must not cut its clean-up short."""
    for number in _ENDINGS:
        signal.signal(number, lambda *_: None)
    try:
        loop = asyncio.get_running_loop()
    except RuntimeError:
        raise KeyboardInterrupt from None
    loop.call_soon_threadsafe(_cancel_the_show)


def _cancel_the_show() -> None:
    for task in asyncio.all_tasks():
        if task.get_name() == __name__:
            task.cancel()


def _run(directory: Path, empty: bool, mode: WorkerMode) -> None:
    output.say(
        "Starting etcd, kube-apiserver, PostgreSQL, the Helm chart, the operator and the gateway..."
    )
    from provingfleet.cli.demo_screen import show
    from provingfleet.sandbox.demo import Home

    with Home.open(directory) as home, asyncio.Runner() as runner:
        loop = runner.get_loop()
        with suppress(asyncio.CancelledError):
            loop.run_until_complete(loop.create_task(show(home, empty, mode), name=__name__))
