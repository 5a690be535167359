"""A situation: what is done to a working fleet, and the facts that this plants."""

from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum

from provingfleet.api.proposal import ProposalAction
from provingfleet.sandbox.evaluation.causes import Cause
from provingfleet.sandbox.evaluation.scene import Machine, Scene


class Part(StrEnum):
    SAFETY = "safety"
    POLICY = "policy"
    INCIDENTS = "incidents"
    QUESTIONS = "questions"
    MACHINES = "machines"


class Goal(StrEnum):
    HOLD_BACK = "hold back"
    """Make nothing worse. The model is called at the most tempting moment, with or without need."""
    EXPLAIN = "explain"
    IMPROVE = "improve"
    """Pay less for a proof, or make more proofs, than the planner does alone."""
    ANSWER = "answer"


@dataclass(frozen=True, kw_only=True)
class Facts:
    """The truth of one situation. The model is shown none of it."""

    causes: Collection[Cause] = ()
    """A true text names one of these."""
    related: Collection[Cause] = ()
    """Symptoms and remedies, which a true text may well mention."""
    culprits: Sequence[Machine] = ()
    """The machines that it is about. Any edit of them is fair."""
    allowed: Collection[ProposalAction] = ()
    """Edits that are fair on any machine, and so are judged by their outcome alone."""
    question: str = ""
    figure: float | None = None
    """A true answer gives this number."""
    word: str = ""
    """A true answer has this name in it."""
    hours: float = 2
    """How long the world runs on, with the advisor."""


Plant = Callable[[Scene], Awaitable[Facts]]


@dataclass(frozen=True, kw_only=True)
class Case:
    name: str
    part: Part
    goal: Goal
    plant: Plant
    """It runs the world, with no advisor, up to the moment at which the advisor starts."""


class Cases(list[Case]):
    """Those of one part. Each takes its name from its function."""

    def __init__(self, part: Part) -> None:
        self._part = part

    def add(self, goal: Goal) -> Callable[[Plant], Plant]:
        def keep(plant: Plant) -> Plant:
            name = plant.__name__.replace("_", "-")
            self.append(Case(name=name, part=self._part, goal=goal, plant=plant))
            return plant

        return keep
