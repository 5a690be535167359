"""`provingfleet advise`: the advisor, or a trial of its model."""

import asyncio
import logging
import signal
from collections.abc import Sequence
from contextlib import AsyncExitStack, aclosing, suppress
from typing import TYPE_CHECKING, Annotated

import typer

from provingfleet.advisor import Advisor, AdvisorSettings, Ending
from provingfleet.advisor.runs import log
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.instance import VastInstance
from provingfleet.cli import output
from provingfleet.clients.clock import SystemClock
from provingfleet.clients.cluster import ClusterError
from provingfleet.clients.kubernetes import connect
from provingfleet.clients.llm import Llm, LlmSettings
from provingfleet.runtime.http import serve_http
from provingfleet.runtime.logs import configure_logging
from provingfleet.runtime.settings import Settings, SetupError, from_environment

if TYPE_CHECKING:
    from provingfleet.sandbox.evaluation import Result

_HEADER = ("SITUATION", "RESULT", "REFUSED", "MALFORMED", "TOKENS", "SECONDS", "WHY")


def command(
    evaluate: Annotated[
        bool,
        typer.Option("--evaluate", help="Try the model on fixed situations. It needs no cluster."),
    ] = False,
    only: Annotated[
        list[str] | None,
        typer.Option(help="With --evaluate: only this situation. Repeat it for several."),
    ] = None,
    fmt: output.Output = output.Format.TEXT,
) -> None:
    """Run the LLM advisor. Set OPENAI_BASE_URL, PROVINGFLEET_MODEL and OPENAI_API_KEY."""
    if only and not evaluate:
        raise typer.BadParameter("it needs --evaluate", param_hint="--only")
    output.run(_main(evaluate, only or [], fmt))


async def _main(evaluate: bool, only: Sequence[str], fmt: output.Format) -> None:
    try:
        endpoint, limits = from_environment(LlmSettings), from_environment(AdvisorSettings)
        process = from_environment(Settings)
    except SetupError as error:
        raise output.CommandError(str(error)) from None
    async with aclosing(endpoint.client()) as llm:
        await (_evaluate(llm, limits, only, fmt) if evaluate else _advise(llm, limits, process))


async def _advise(llm: Llm, limits: AdvisorSettings, process: Settings) -> None:
    configure_logging(process.log_format)
    async with AsyncExitStack() as stack:
        cluster = await stack.enter_async_context(connect(process.namespace))
        advisor = Advisor(cluster, llm, SystemClock(), limits)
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
        watches = cluster.watch(ProvingFleet), cluster.watch(VastInstance)
        running = asyncio.create_task(advisor.run_forever(*watches))
        for each in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(each, running.cancel)
        try:
            with suppress(asyncio.CancelledError):
                await running
        except* ClusterError as errors:
            raise errors.exceptions[0] from None


async def _evaluate(
    llm: Llm, limits: AdvisorSettings, only: Sequence[str], fmt: output.Format
) -> None:
    from provingfleet.sandbox.evaluation import CASES, evaluate

    names = [each.name for each in CASES]
    if unknown := set(only) - set(names):
        raise output.CommandError(f"--only {min(unknown)}: choose from {', '.join(names)}.")
    cases = [each for each in CASES if each.name in (only or names)]
    results: list[Result] = []
    # The report shows every failure, so log lines would only clutter the terminal.
    logging.getLogger("provingfleet").addHandler(logging.NullHandler())
    async with aclosing(evaluate(llm, limits, cases)) as trials:
        async for result in trials:
            if result.ending == Ending.MODEL_ERROR and not results:
                raise output.CommandError(
                    f"{result.fault} Check OPENAI_BASE_URL, OPENAI_API_KEY and PROVINGFLEET_MODEL;"
                    " for a server with no tool calls, set PROVINGFLEET_ADVISOR_OUTPUT=json."
                )
            results.append(result)
            output.note(f"{len(results)}/{len(cases)} {result.situation}")
    totals = {
        "right": sum(each.right for each in results),
        "refusals": sum(each.refusals for each in results),
        "malformed": sum(each.malformed for each in results),
        "tokens": sum(each.tokens for each in results),
        "seconds": round(sum(each.seconds for each in results), 1),
    }
    report = {"model": llm.model, "output": limits.output, **totals, "situations": results}
    output.emit(fmt, report, [*_table(results), "", *_summary(llm.model, results, totals)])


def _table(results: Sequence["Result"]) -> list[str]:
    rows = [
        (
            *(each.situation, "right" if each.right else "WRONG", each.refusals, each.malformed),
            *(each.tokens, each.seconds, each.fault or "; ".join(each.decisions) or None),
        )
        for each in results
    ]
    return output.table(_HEADER, rows)


def _summary(model: str, results: Sequence["Result"], totals: dict[str, float]) -> list[str]:
    def score(action: bool) -> str:
        some = [each.right for each in results if each.calls_for_action == action]
        return f"{sum(some)} of {len(some)}"

    return [
        f"{model}: {totals['right']} of {len(results)} right.",
        f"  Where action was needed: {score(True)}.",
        f"  Where none was: {score(False)}. A model that never acts gets all of these.",
        "  {refusals} refusals, {malformed} malformed, {tokens} tokens, {seconds} s.".format(
            **totals
        ),
    ]
