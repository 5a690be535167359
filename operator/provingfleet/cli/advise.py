"""`provingfleet advise`: the advisor, or a trial of its model."""

import asyncio
import signal
from collections.abc import Sequence
from contextlib import AsyncExitStack, aclosing, suppress
from typing import Annotated

import typer

from provingfleet.advisor import Advisor, AdvisorSettings
from provingfleet.advisor.runs import log
from provingfleet.advisor.tuning.child import ChildSimulator
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.instance import VastInstance
from provingfleet.api.machine import VastMachine
from provingfleet.cli import output
from provingfleet.clients.clock import SystemClock
from provingfleet.clients.cluster import ClusterError
from provingfleet.clients.kubernetes import connect
from provingfleet.clients.llm import Llm, LlmSettings
from provingfleet.runtime.http import serve_http
from provingfleet.runtime.logs import configure_logging
from provingfleet.runtime.settings import Settings, SetupError, from_environment


def command(
    evaluate: Annotated[
        bool,
        typer.Option("--evaluate", help="Try the model in simulation. It needs no cluster."),
    ] = False,
    only: Annotated[
        list[str] | None,
        typer.Option(help="With --evaluate: only this situation or part. Repeat it for several."),
    ] = None,
    seed: Annotated[
        int | None,
        typer.Option(help="With --evaluate: draws the names, numbers and wording; by default, 0."),
    ] = None,
    fmt: output.Output = output.Format.TEXT,
) -> None:
    """Run the LLM advisor. Set OPENAI_BASE_URL, PROVINGFLEET_MODEL and OPENAI_API_KEY."""
    if (only or seed is not None) and not evaluate:
        raise typer.BadParameter("it needs --evaluate", param_hint="--only" if only else "--seed")
    output.run(_main(evaluate, only or [], seed or 0, fmt))


async def _main(evaluate: bool, only: Sequence[str], seed: int, fmt: output.Format) -> None:
    try:
        endpoint, limits = from_environment(LlmSettings), from_environment(AdvisorSettings)
        process = from_environment(Settings)
    except SetupError as error:
        raise output.CommandError(str(error)) from None
    async with aclosing(endpoint.client()) as llm:
        if evaluate:
            from provingfleet.cli.evaluation import try_model

            await try_model(llm, limits, only, seed, fmt)
        else:
            await _advise(llm, limits, process)


async def _advise(llm: Llm, limits: AdvisorSettings, process: Settings) -> None:
    configure_logging(process.log_format)
    async with AsyncExitStack() as stack:
        cluster = await stack.enter_async_context(connect(process.namespace))
        simulator = ChildSimulator(limits.simulation_timeout.total_seconds())
        advisor = Advisor(cluster, llm, SystemClock(), limits, simulator=simulator)
        if process.http_port:
            probes = serve_http(
                process.bind_address,
                process.http_port,
                healthy=lambda: True,
                ready=lambda: advisor.ready,
                registry=advisor.runs.registry,
            )
            await stack.enter_async_context(probes)
        log.info("Advising on namespace %s with model %s.", cluster.namespace, llm.model)
        watches = [cluster.watch(kind) for kind in (ProvingFleet, VastInstance, VastMachine)]
        running = asyncio.create_task(advisor.run_forever(*watches))
        for each in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(each, running.cancel)
        try:
            with suppress(asyncio.CancelledError):
                await running
        except* ClusterError as errors:
            raise errors.exceptions[0] from None
