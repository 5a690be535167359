"""Reads a worker's row in Curio's database, for the rules to test and to quote."""

from provingfleet.api.evidence import Evidence
from provingfleet.policy.verdicts.conclusion import Line
from provingfleet.policy.verdicts.thresholds import failing_tasks


def proving(evidence: Evidence) -> bool:
    """Whether the worker is live, takes the right tasks, and does not fail them."""
    prover = evidence.prover
    if prover is None or not prover.live:
        return False
    return prover.takes(evidence.wanted_tasks) and not failing_tasks(prover)


def prover_line(evidence: Evidence) -> Line:
    prover = evidence.prover
    if prover is None:
        return "database", "no row in harmony_machines" if evidence.curio_known else "not read"
    state = ("live" if prover.live else "not live") + (", cordoned" if prover.cordoned else "")
    history = f"{prover.recent_successes} recent successes, {prover.recent_failures} failures"
    return "database", f"{state}, {prover.running} running, {history}; {','.join(prover.tasks)}"
