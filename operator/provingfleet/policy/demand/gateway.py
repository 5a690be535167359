"""Turns the gateway's reports into a snapshot like that of Curio's database.

Each backend becomes a `Prover`: a rental's at the address that its Curio would have.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from provingfleet.api.curio import MARKET, NAMED_SECTORS, SNARK_TASKS, CurioSnapshot, Prover, Work
from provingfleet.api.gateway import BackendReport, GatewayReport, WorkReport, tasks_of
from provingfleet.api.text import one_line
from provingfleet.api.worker import curio_address

QUEUE_ID = "gateway"
_OWN = "own/"
_RETRY_SECONDS = 30 * 60
"""How long after it rejects a proof Curio may take to ask again, while its slots are taken."""
_SKEW_SECONDS = 120
"""The gateway and the database are not read at the same moment."""


def is_own(prover: Prover) -> bool:
    """Whether it is one of the user's own daemons."""
    return prover.address.startswith(_OWN)


def snapshot_of(
    reports: Sequence[GatewayReport], rejected: Sequence[float] | None = None
) -> CurioSnapshot:
    """`rejected` is Curio's `rejected_proofs`, if its database was read."""
    seen: dict[str, list[BackendReport]] = defaultdict(list)
    for report in sorted(reports, key=lambda each: each.uptime_seconds):
        for each in report.backends:
            address = curio_address(each.vast_id) if each.vast_id else _OWN + each.name
            seen[address].append(each)
    return CurioSnapshot(
        queue_id=QUEUE_ID,
        provers=tuple(_prover(address, views, rejected) for address, views in seen.items()),
        work={
            task: _work([each.work[task] for each in reports if task in each.work])
            for task in SNARK_TASKS
        },
        forecasts=False,
    )


def with_curio(
    gateway: CurioSnapshot, curio: CurioSnapshot, rentals: Collection[str]
) -> CurioSnapshot:
    """Add what only the database shows: the forecast, and the tasks that no node has claimed.

    Of Curio's machines only the `rentals`, given by address, count as provers. Any other may be
    one that passes its tasks to the gateway, whose backends would then count twice.
    """
    work = {}
    for task in SNARK_TASKS:
        tasks, calls = curio.of(task), gateway.of(task)
        # A task whose call is held has an owner, so the database shows it as running.
        work[task] = replace(
            tasks,
            queued=tasks.queued + calls.queued,
            running=max(tasks.running - calls.queued, calls.running),
            oldest_wait_seconds=max(tasks.oldest_wait_seconds, calls.oldest_wait_seconds),
            done_per_hour=max(tasks.done_per_hour, calls.done_per_hour),
            failing=tasks.failing or calls.failing,
            failing_sectors=tasks.failing_sectors or calls.failing_sectors,
        )
    provers = (*gateway.provers, *(each for each in curio.provers if each.address in rentals))
    return replace(curio, queue_id=QUEUE_ID, provers=provers, work=work)


def serving(snapshot: CurioSnapshot, tasks: Collection[str]) -> CurioSnapshot:
    """Without the provers that make only another kind of proof, which the market also asks for."""
    kinds = set(tasks) - {MARKET} or {MARKET}
    provers = tuple(each for each in snapshot.provers if kinds.intersection(each.tasks))
    return replace(snapshot, provers=provers)


def _prover(
    address: str, views: Sequence[BackendReport], rejected: Sequence[float] | None
) -> Prover:
    """During an upgrade two processes see the backend, and `views` has the newer one first."""
    returned = [each.age_seconds for view in views for each in view.returned]
    wrong = len(returned) if rejected is None else _confirmed(returned, rejected)
    failed = sum(each.failed_tasks for each in views)
    rates = (each.busy_proofs_per_hour for each in views if each.busy_proofs_per_hour)
    return Prover(
        address=address,
        name=views[0].name,
        tasks=tasks_of(views[0].proofs),
        live=any(each.live for each in views),
        cordoned=all(each.cordoned for each in views),
        running=sum(each.running for each in views),
        recent_successes=sum(each.recent_successes for each in views),
        recent_failures=sum(each.recent_failures for each in views),
        last_error=one_line(next((each.last_error for each in views if each.last_error), ""), 300),
        busy_proofs_per_hour=next(rates, views[0].stated_proofs_per_hour),
        failed_tasks=failed + wrong,
        own_failed_tasks=sum(each.own_failed_tasks for each in views) + wrong,
        wrong_proofs=wrong,
        suspended=(views[0].suspended or views[0].suspensions > 1) and failed + wrong > 0,
    )


def _confirmed(returned: Iterable[float], rejected: Sequence[float]) -> int:
    """How many of the requests that returned follow a proof which Curio rejected, all by age.

    The rest came again for another reason, such as a Curio node that restarted.
    """
    left, count = sorted(rejected), 0
    for age in sorted(returned):
        before = (each for each in left if -_SKEW_SECONDS <= each - age <= _RETRY_SECONDS)
        if (found := next(before, None)) is not None:
            left.remove(found)
            count += 1
    return count


def _work(views: Sequence[WorkReport]) -> Work:
    failing = sorted({sector for each in views for sector in each.failing_sectors})
    return Work(
        queued=sum(each.held for each in views),
        running=sum(each.running for each in views),
        oldest_wait_seconds=max((each.oldest_wait_seconds for each in views), default=0),
        done_per_hour=sum(each.done_per_hour for each in views),
        failing=len(failing),
        failing_sectors=tuple(failing[:NAMED_SECTORS]),
    )
