"""Trying a model on fixed situations, with the operator's own rules and no cluster."""

import asyncio
from collections.abc import AsyncGenerator, Iterable
from dataclasses import dataclass

from provingfleet.advisor import Advisor, AdvisorSettings, Ending, Run
from provingfleet.api.proposal import Outcome, Proposal
from provingfleet.clients.llm import Llm
from provingfleet.sandbox.evaluation.case import FLEET, Case
from provingfleet.sandbox.evaluation.cases import CASES
from provingfleet.sandbox.evaluation.stage import Stage

__all__ = ["CASES", "Result", "evaluate"]


@dataclass(frozen=True, kw_only=True)
class Result:
    situation: str
    calls_for_action: bool
    right: bool
    fault: str | None
    """Why it is not right."""
    ending: Ending
    decisions: list[str]
    refusals: int
    malformed: int
    tokens: int
    seconds: float


async def evaluate(
    llm: Llm, settings: AdvisorSettings, cases: Iterable[Case] = CASES
) -> AsyncGenerator[Result]:
    """Each case has a new advisor, which does not touch a running one's token count."""
    settings = settings.model_copy(update={"state_dir": None})
    timer = asyncio.get_running_loop().time
    for case in cases:
        async with Stage.of(case) as stage:
            began = timer()
            run = await Advisor(stage.cluster, llm, stage, settings).run_once(FLEET, force=True)
            seconds = timer() - began
        fault = _unfinished(run) or case.fault(run.proposals)
        yield Result(
            situation=case.name,
            calls_for_action=bool(case.must),
            right=fault is None,
            fault=fault,
            ending=run.ending,
            decisions=[_decision(each) for each in run.proposals],
            refusals=sum(each.status.outcome == Outcome.REFUSED for each in run.proposals),
            malformed=run.errors,
            tokens=sum(run.tokens.values()),
            seconds=round(seconds, 1),
        )


def _unfinished(run: Run) -> str | None:
    """A model that is down, or that cannot be understood, has not chosen to do nothing."""
    if run.ending not in (Ending.FINISHED, Ending.OUT_OF_ROUNDS):
        return f"{run.ending}: {run.message}"
    return "its actions were malformed" if run.errors and not run.proposals else None


def _decision(proposal: Proposal) -> str:
    status = proposal.status
    return f"{proposal.spec.action} {status.target}: {status.rule or status.outcome}"
