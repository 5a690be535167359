"""Asks the model for a second opinion on the logs in a Diagnosis.

A host can write anything into its logs, so this is the only call that sees them, and it has no
tools. The result is stored as a Proposal's `reading`.
"""

from typing import Annotated, Literal

from pydantic import Field, ValidationError

from provingfleet.advisor import prompts
from provingfleet.advisor.actions import FreeText, ModelOutput, faults, schema_of
from provingfleet.advisor.briefing import Row, render
from provingfleet.advisor.meter import Meter
from provingfleet.api.diagnosis import Diagnosis, Verdict
from provingfleet.api.proposal import MAX_QUOTE, MAX_QUOTES, CheckedQuote, Reading
from provingfleet.api.text import clean, one_line
from provingfleet.clients.llm import LlmError, Question

MAX_EVIDENCE = 12_000
_MAX_SOURCES = 24


class UnusableReadingError(Exception):
    """The model gave no opinion that can be read. The message says why."""


class _LogReview(ModelOutput):
    verdict: Literal[
        Verdict.HEALTHY,
        Verdict.STARTING,
        Verdict.DEGRADED,
        Verdict.FAILED,
        Verdict.UNREACHABLE,
        Verdict.INCONCLUSIVE,
    ]
    summary: FreeText
    quotes: list[Annotated[str, Field(max_length=MAX_QUOTE)]] = Field(max_length=MAX_QUOTES)


async def review_logs(meter: Meter, diagnosis: Diagnosis, instance: Row) -> Reading | None:
    """None if there is no evidence to read."""
    evidence = _tails(diagnosis)
    if not evidence:
        return None
    # The model is not told the rules' verdict, because it would only agree with it.
    about: Row = {name: instance[name] for name in ("phase", "age", "gpu") if name in instance}
    shown: Row = {**about, "evidence": [{"source": name, "data": text} for name, text in evidence]}
    messages = [
        {"role": "system", "content": prompts.READER},
        {"role": "user", "content": render(shown)},
    ]
    question = Question(
        messages=messages, schema=schema_of(_LogReview), max_tokens=meter.reply_tokens
    )
    try:
        opinion = _LogReview.model_validate_json((await meter.ask(question)).text)
    except LlmError as error:
        raise UnusableReadingError(str(error)) from None
    except ValidationError as error:
        raise UnusableReadingError(f"the reply does not fit the schema. {faults(error)}") from None
    quotes = [found for each in opinion.quotes if (found := _find(each, evidence))]
    return Reading(
        diagnosis=diagnosis.name,
        verdict=opinion.verdict,
        summary=opinion.summary,
        quotes=quotes,
        dropped_quotes=len(opinion.quotes) - len(quotes),
    )


def _tails(diagnosis: Diagnosis) -> list[tuple[str, str]]:
    """The end of each source. Short ones leave their share to the long ones."""
    status = diagnosis.status
    gathered = [*(status.odd_lines or []), *status.evidence][:_MAX_SOURCES]
    sources = sorted(gathered, key=lambda each: len(each.text))
    left, tails = MAX_EVIDENCE, []
    for index, each in enumerate(sources):
        text = clean(each.text)[-(left // (len(sources) - index)) :]
        left -= len(text)
        tails.append((one_line(each.source, 64), text))
    return tails


def _find(quote: str, evidence: list[tuple[str, str]]) -> CheckedQuote | None:
    words = " ".join(quote.split())
    for source, text in evidence:
        if words and words in " ".join(text.split()):
            return CheckedQuote(source=source, text=words)
    return None
