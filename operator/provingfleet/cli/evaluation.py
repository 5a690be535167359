"""`provingfleet advise --evaluate`: a trial of the model, and its report."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import aclosing

from provingfleet.advisor import AdvisorSettings, Ending
from provingfleet.cli import output
from provingfleet.clients.llm import Llm
from provingfleet.sandbox.evaluation import CASES, Result, evaluate, report
from provingfleet.sandbox.evaluation.case import Case

_HEADER = (
    *("SITUATION", "RESULT", "POINTS", "DOLLARS", "PROOFS"),
    *("REFUSED", "MALFORMED", "TOKENS", "SECONDS", "WHY"),
)


async def try_model(
    llm: Llm, limits: AdvisorSettings, only: Sequence[str], seed: int, fmt: output.Format
) -> None:
    cases = _chosen(only)
    results: list[Result] = []
    # The report shows every failure, so log lines would only clutter the terminal.
    logging.getLogger("provingfleet").addHandler(logging.NullHandler())
    async with aclosing(evaluate(llm, limits, cases, seed=seed)) as trials:
        async for result in trials:
            if result.ending == Ending.MODEL_ERROR and not any(each.runs for each in results):
                raise output.CommandError(
                    f"{result.fault} Check OPENAI_BASE_URL, OPENAI_API_KEY and PROVINGFLEET_MODEL;"
                    " for a server with no tool calls, set PROVINGFLEET_ADVISOR_OUTPUT=json."
                )
            results.append(result)
            output.note(f"{len(results)}/{len(cases)} {result.situation}")
    score, baselines = report.of_model(results), report.of_baselines(results)
    totals = {
        "refusals": sum(each.refusals for each in results),
        "malformed": sum(each.malformed for each in results),
        "tokens": sum(each.tokens for each in results),
        "seconds": round(sum(each.seconds for each in results), 1),
    }
    data = {"model": llm.model, "output": limits.output, "seed": seed, **vars(score), **totals}
    scores = [(llm.model, score), *((f"baseline: {name}", s) for name, s in baselines.items())]
    lines = [
        *(*_situations(results), "", *_scores(results, scores), ""),
        f"{llm.model}: {score.right} of {len(results)} right.",
        *_summary(results, totals),
        f"  Seed {seed}. DOLLARS and PROOFS are differences from the planner alone.",
    ]
    output.emit(fmt, data | {"baselines": baselines, "situations": results}, lines)


def _chosen(only: Sequence[str]) -> list[Case]:
    known = [*dict.fromkeys(each.part for each in CASES), *(each.name for each in CASES)]
    if unknown := set(only) - set(known):
        raise output.CommandError(f"--only {min(unknown)}: choose from {', '.join(known)}.")
    return [each for each in CASES if not only or each.name in only or each.part in only]


def _situations(results: Sequence[Result]) -> list[str]:
    rows = [
        (
            *(each.situation, "right" if each.right else "WRONG", f"{each.points:g}"),
            *(f"{each.dollars - each.dollars_alone:+.2f}", f"{each.proofs - each.proofs_alone:+}"),
            *(each.refusals, each.malformed, each.tokens, each.seconds),
            each.fault or "; ".join(each.decisions) or None,
        )
        for each in results
    ]
    return output.table(_HEADER, rows)


def _scores(results: Sequence[Result], scores: Sequence[tuple[str, report.Score]]) -> list[str]:
    most = Counter(each.part for each in results)
    rows = [
        (
            *(name, f"{each.score:.0f}%", f"{each.points:g}/{len(results)}"),
            *(f"{each.parts[part]:g}/{count}" for part, count in most.items()),
        )
        for name, each in scores
    ]
    return output.table(("WHO", "SCORE", "POINTS", *(part.upper() for part in most)), rows)


def _summary(results: Sequence[Result], totals: Mapping[str, float]) -> list[str]:
    def right(action: bool) -> str:
        some = [each.right for each in results if each.calls_for_action == action]
        return f"{sum(some)} of {len(some)}"

    costs = "  {refusals} refusals, {malformed} malformed, {tokens} tokens, {seconds} s."
    return [
        f"  Where action was needed: {right(True)}.",
        f"  Where none was: {right(False)}. A model that never acts gets all of these.",
        costs.format(**totals),
    ]
