"""The time limits and counts that the rules, the health checks and the planner share.

A wait counts from the last sign of progress, and never hides a failure that is already certain.
"""

from datetime import timedelta

from provingfleet.api.curio import RECENT_SECONDS, Prover
from provingfleet.api.evidence import Evidence
from provingfleet.api.worker import WorkerPhase
from provingfleet.policy.cost.costs import download_gb

LOADING_STALL = timedelta(minutes=30)
"""A load that progresses changes vast.ai's status message with each layer of the image."""
LOADING_LIMIT = timedelta(hours=3)
EXITED_WAIT = timedelta(minutes=5)
"""vast.ai restarts a container that ended, and gets this long to do so."""
OFFLINE_WAIT = timedelta(minutes=10)
FIRST_CONTACT_WAIT = timedelta(minutes=15)
"""vast.ai may install sshd after the container first starts."""
NEXT_CONTACT_WAIT = timedelta(minutes=5)
SSH_FAILURES = 3
REGISTRATION_WAIT = timedelta(minutes=5)
TASK_MEMORY = timedelta(seconds=RECENT_SECONDS)
"""Failures in Curio's history may date from before a restart that is newer than this."""
REPAIR_WAIT = timedelta(minutes=30)
"""How long a worker that is overdue gets after each repair."""
HOLDING_LIMIT = timedelta(minutes=40)
"""The slowest machine finishes a proof in a fraction of this, and Curio gives up after 30 min."""
CRASH_LOOP = 3
TASK_FAILURES = 3
FAILED_TASKS = 2
"""Curio tries one task up to ten times, so failures count only if they are of several tasks."""
SLOW_SHARE = 0.5

_STARTUP_LIMIT = timedelta(hours=12)
_RESTART_LIMIT = timedelta(hours=1)
_STALLS = {
    WorkerPhase.WAITING: timedelta(minutes=10),
    WorkerPhase.CONNECTING: timedelta(minutes=10),
    # Hashing a 57 GiB file moves no byte count.
    WorkerPhase.FETCHING: timedelta(minutes=30),
    # A whole batch takes up to 30 min on a usual machine, and may print nothing meanwhile.
    WorkerPhase.BENCHMARKING: timedelta(minutes=45),
    # Warming loads 44 GiB, and may then wait 15 min for the precomputation with nothing to show.
    WorkerPhase.STARTING: timedelta(minutes=30),
}


def stall_after(phase: WorkerPhase) -> timedelta:
    """How long a phase may show no progress. Running and Failed have no limit."""
    return _STALLS.get(phase, timedelta.max)


def failing(successes: int, failures: int) -> bool:
    return failures >= TASK_FAILURES and failures > successes


def failing_tasks(prover: Prover) -> bool:
    if prover.suspended:
        return True
    several = prover.failed_tasks is None or prover.failed_tasks >= FAILED_TASKS
    return several and failing(prover.recent_successes, prover.recent_failures)


def failing_here_alone(prover: Prover) -> bool:
    """Whether the worker fails tasks that do not fail on other machines too."""
    # Between suspensions it gets one task at a time, so its failures may never add up to several.
    if prover.suspended and prover.own_failed_tasks == prover.failed_tasks:
        return True
    return prover.own_failed_tasks is None or prover.own_failed_tasks >= FAILED_TASKS


def start_overdue(evidence: Evidence) -> bool:
    """Whether the start has taken too long by the operator's clock, which a host cannot fake.

    A worker that has been Ready already has its parameters, so its limit is shorter.
    """
    prepared = evidence.was_ready or evidence.benchmarked
    limit = _RESTART_LIMIT if prepared else startup_limit(evidence)
    return evidence.starting_for > limit and since_start(evidence) > REPAIR_WAIT


def since_start(evidence: Evidence) -> timedelta:
    return evidence.now - evidence.started_at


def just_started(evidence: Evidence) -> bool:
    """Whether sshd and the start script may still be on their way."""
    return since_start(evidence) < (NEXT_CONTACT_WAIT if evidence.was_ready else FIRST_CONTACT_WAIT)


def startup_limit(evidence: Evidence) -> timedelta:
    """The longest that a start may take, even with progress. A link sold as slow gets longer."""
    mbps = max(evidence.rental.download_mbps or 100, 10)
    download = timedelta(seconds=download_gb(evidence.ordered) * 8000 / mbps)
    return max(_STARTUP_LIMIT, download * 3)
