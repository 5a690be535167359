"""Reads a worker's row in Curio's database or at the gateway, for the rules to use."""

from provingfleet.api.evidence import Evidence
from provingfleet.api.fleet_spec import WorkerMode
from provingfleet.policy.verdicts.conclusion import Line
from provingfleet.policy.verdicts.thresholds import failing_tasks

_WITNESS = {
    WorkerMode.CURIO: ("database", "no row in harmony_machines"),
    WorkerMode.CUZK: ("gateway", "not among its backends"),
}


def proving(evidence: Evidence) -> bool:
    """Whether the worker is live, takes the right tasks, and does not fail them."""
    prover = evidence.prover
    if prover is None or not prover.live:
        return False
    return prover.takes(evidence.wanted_tasks) and not failing_tasks(prover)


def prover_line(evidence: Evidence) -> Line:
    prover = evidence.prover
    source, absent = _WITNESS[evidence.mode]
    if prover is None:
        return source, absent if evidence.curio_known else "not read"
    state = ("live" if prover.live else "not live") + (", cordoned" if prover.cordoned else "")
    history = f"{prover.recent_successes} recent successes, {prover.recent_failures} failures"
    return source, f"{state}, {prover.running} running, {history}; {','.join(prover.tasks)}"
