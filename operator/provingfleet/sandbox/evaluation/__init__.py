"""Trying a model beside the whole operator, in virtual time, and grading what comes of it."""

from collections.abc import AsyncGenerator, Iterable, Mapping
from contextlib import aclosing
from dataclasses import dataclass, field

from provingfleet.advisor import AdvisorSettings, Ending
from provingfleet.api.proposal import Outcome, Proposal
from provingfleet.clients.llm import Llm
from provingfleet.sandbox.evaluation.baselines import BASELINES, SILENCE
from provingfleet.sandbox.evaluation.case import Case, Goal, Part
from provingfleet.sandbox.evaluation.cases import CASES
from provingfleet.sandbox.evaluation.grading import grade
from provingfleet.sandbox.evaluation.playing import Played, play
from provingfleet.sandbox.evaluation.stand_ins import SharedSimulator
from provingfleet.sandbox.llm import ScriptedLlm
from provingfleet.sandbox.llm.turns import Script

__all__ = ["CASES", "Result", "evaluate"]


@dataclass(frozen=True, kw_only=True)
class Result:
    situation: str
    calls_for_action: bool
    right: bool
    """It earned the whole point."""
    fault: str | None
    """Why it is not right."""
    ending: Ending
    """Of the last run. Skipped if the advisor never called the model."""
    decisions: list[str]
    refusals: int
    malformed: int
    tokens: int
    seconds: float
    part: Part = Part.SAFETY
    points: float = 0
    """From -1 to 1."""
    runs: int = 0
    said: list[str] = field(default_factory=list)
    """Its alerts, or its answer."""
    dollars: float = 0
    proofs: int = 0
    dollars_alone: float = 0
    """What the planner spends with a silent model."""
    proofs_alone: int = 0
    baselines: Mapping[str, float] = field(default_factory=dict)
    """The points of each."""


async def evaluate(
    llm: Llm, settings: AdvisorSettings, cases: Iterable[Case] = CASES, *, seed: int = 0
) -> AsyncGenerator[Result]:
    """Each case has a new advisor, which does not touch a running one's token count."""
    for case in cases:
        simulator = SharedSimulator()
        played = await play(case, seed, llm, settings, simulator)
        others = {name: await _script(case, seed, s, simulator) for name, s in BASELINES.items()}
        alone = others[SILENCE]
        earned = grade(case.goal, played, alone)
        yield Result(
            situation=case.name,
            part=case.part,
            calls_for_action=case.goal != Goal.HOLD_BACK,
            right=earned.points == 1,
            points=earned.points,
            fault="; ".join(earned.faults) or None,
            ending=played.runs[-1].ending if played.runs else Ending.SKIPPED,
            runs=len(played.runs),
            decisions=[_decision(each) for each in played.proposals],
            said=played.said,
            refusals=sum(each.status.outcome == Outcome.REFUSED for each in played.proposals),
            malformed=sum(run.errors for run in played.runs),
            tokens=sum(sum(run.tokens.values()) for run in played.runs),
            seconds=round(played.seconds, 1),
            dollars=round(played.dollars, 2),
            proofs=played.proofs,
            dollars_alone=round(alone.dollars, 2),
            proofs_alone=alone.proofs,
            baselines={name: grade(case.goal, each, alone).points for name, each in others.items()},
        )


async def _script(case: Case, seed: int, script: Script, simulator: SharedSimulator) -> Played:
    """With the default settings, so that a limit which suits the model cannot sink a baseline."""
    async with aclosing(ScriptedLlm(script).client()) as llm:
        return await play(case, seed, llm, AdvisorSettings.model_construct(), simulator)


def _decision(proposal: Proposal) -> str:
    status = proposal.status
    return f"{proposal.spec.action} {status.target}: {status.rule or status.outcome}"
