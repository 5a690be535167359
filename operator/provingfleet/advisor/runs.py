"""The result of a run, and its record in the log and the metrics."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from prometheus_client import CollectorRegistry, Counter

from provingfleet.api.proposal import Proposal

log = logging.getLogger("provingfleet.advisor")


class Ending(StrEnum):
    DISABLED = "disabled"
    SKIPPED = "skipped"
    FINISHED = "finished"
    OUT_OF_ROUNDS = "out_of_rounds"
    OUT_OF_TIME = "out_of_time"
    OUT_OF_TOKENS = "out_of_tokens"
    MODEL_ERROR = "model_error"
    CLUSTER_ERROR = "cluster_error"
    NO_ANSWER = "no_answer"


@dataclass(frozen=True)
class Run:
    ending: Ending
    message: str = ""
    """The model's closing summary, or what went wrong."""
    rounds: int = 0
    errors: int = 0
    tokens: Mapping[str, int] = field(default_factory=dict)
    diagnosed: Sequence[str] = ()
    proposals: Sequence[Proposal] = ()
    unusable_readings: Sequence[str] = ()
    """For each second reading that failed, its Diagnosis and the reason."""


class RunLog:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        self._runs = Counter(
            "provingfleet_advisor_runs", "Runs, by ending.", ["outcome"], registry=self.registry
        )
        self._tokens = Counter(
            "provingfleet_advisor_tokens", "Tokens used.", ["kind"], registry=self.registry
        )
        self._unusable = Counter(
            "provingfleet_advisor_unusable_readings",
            "Second readings that the model failed to give.",
            registry=self.registry,
        )
        # Each series starts at zero, so that Prometheus's rate() sees its first increase.
        for ending in Ending:
            self._runs.labels(ending)
        for kind in ("prompt", "completion", "estimated"):
            self._tokens.labels(kind)

    def add(self, fleet: str, run: Run) -> None:
        self._runs.labels(run.ending).inc()
        for kind, count in run.tokens.items():
            self._tokens.labels(kind).inc(count)
        self._unusable.inc(len(run.unusable_readings))
        for fault in run.unusable_readings:
            log.warning("Fleet %s: no usable second reading of %s", fleet, fault)
        for each in run.proposals:
            outcome = each.status.outcome or "Pending"
            log.info("Proposal %s: %s: %s", each.name, each.spec.action, outcome)
        if run.ending not in (Ending.DISABLED, Ending.SKIPPED):
            level = logging.INFO if run.ending == Ending.FINISHED else logging.WARNING
            spent = f"{run.rounds} rounds, {sum(run.tokens.values())} tokens"
            log.log(level, "Fleet %s: %s (%s): %s", fleet, run.ending, spent, run.message)
