"""`kubectl proving ask`."""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated

import typer

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.units import format_duration
from provingfleet.api.vast import Charge
from provingfleet.cli.access import has_vast_key, open_vast
from provingfleet.cli.output import CommandError, Format, duration, note
from provingfleet.cli.plugin.names import bare
from provingfleet.cli.plugin.session import Session, names_of
from provingfleet.policy.cost.bill import Period

if TYPE_CHECKING:
    from provingfleet.advisor.asking import Answer, Call

_NEEDS = "Set OPENAI_BASE_URL, PROVINGFLEET_MODEL and, if the server needs one, OPENAI_API_KEY."


async def command(
    session: Session,
    words: Annotated[list[str], typer.Argument(metavar="QUESTION", help="In your own words.")],
    fleet: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Only this one.", autocompletion=names_of(ProvingFleet)),
    ] = None,
    timeout: Annotated[
        timedelta,
        typer.Option(
            parser=duration, metavar="DURATION", help="How long it may take.", show_default="5m"
        ),
    ] = timedelta(minutes=5),
) -> None:
    """Have your own model answer a question about the fleets. Nothing is changed.

    It reads the status, history, Diagnoses, bill, spec and plan with your rights, and sends what
    it reads to OPENAI_BASE_URL. A quote or figure that it did not read is marked as unverified.
    """
    from provingfleet.advisor import AdvisorSettings
    from provingfleet.advisor.asking import MAX_QUESTION, Inquiry
    from provingfleet.advisor.lookups import Sources
    from provingfleet.clients.llm import LlmError, LlmSettings
    from provingfleet.runtime.settings import SetupError, from_environment

    question = " ".join(words).strip()
    if not 0 < len(question) <= MAX_QUESTION:
        raise CommandError(f"give a question of 1 to {MAX_QUESTION:,} characters.")
    try:
        endpoint, settings = from_environment(LlmSettings), from_environment(AdvisorSettings)
    except SetupError as error:
        raise CommandError(f"{error}\n{_NEEDS}") from None
    sources = Sources(
        cluster=await session.cluster(),
        clock=session,
        only=(await session.fleet(bare(ProvingFleet, fleet))).name if fleet else None,
        history_pages=True,
        logs=True,
        charges=_charges if has_vast_key() else None,
    )

    def write(text: str) -> None:
        if session.output == Format.TEXT:
            typer.echo(text, nl=False)

    async with aclosing(endpoint.client()) as llm:
        note(f"Asking {llm.model}.")
        try:
            async with asyncio.timeout(timeout.total_seconds()):
                answer = await Inquiry(llm, sources, settings, write, _tell).ask(question)
        except TimeoutError:
            took = format_duration(timeout)
            raise CommandError(f"there was no whole answer in {took}. Raise --timeout.") from None
        except LlmError as error:
            raise CommandError(f"the model did not answer: {error}") from None
    _conclude(session, llm.model, answer)


def _tell(call: "Call") -> None:
    failed = f" (failed: {call.error})" if call.error else ""
    note(f"Called {call.tool} {call.arguments}".rstrip() + failed)


def _conclude(session: Session, model: str, answer: "Answer") -> None:
    from provingfleet.advisor.grounding import MARK

    if session.output == Format.JSON:
        data = {
            "model": model,
            "answer": answer.text.rstrip(),
            "complete": bool(answer.finished and answer.text and not answer.cut_off),
            "calls": answer.calls,
            "unverified": answer.unverified,
        }
        session.emit(data, ())
    if answer.text and all(each.error for each in answer.calls):
        note("warning: the model read nothing of your fleets for this answer.")
    if count := len(answer.unverified):
        note(f"warning: {count} marked {MARK}: no tool's result holds that quote or figure.")
    if answer.cut_off:
        raise CommandError("the answer was cut off. Raise PROVINGFLEET_ADVISOR_REPLY_TOKENS.")
    if not (answer.finished and answer.text):
        raise CommandError("the model gave no answer. Ask a narrower question, or another model.")


async def _charges(period: Period) -> Sequence[Charge]:
    from provingfleet.advisor.actions import ActionError

    try:
        async with open_vast("the scope billing_read") as vast:
            return await vast.charges(period.start, period.end - timedelta(seconds=1))
    except CommandError as error:
        note(f"warning: the bill is only estimated, since {error}")
        raise ActionError("vast.ai did not give them.") from None
