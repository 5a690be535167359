"""When a failing proof is the sector's fault, and the alert that names the sector."""

from collections.abc import Collection

from provingfleet.api.curio import FLOW_SECONDS, CurioSnapshot
from provingfleet.api.fleet import DemandState, DemandStatus

_ALERT = "SectorsFailing"
_FEW = 5
"""This many sectors may be blamed even in a cluster that has finished fewer proofs of late."""


def to_blame(snapshot: CurioSnapshot, task: str) -> bool:
    """Whether the failing sectors of this task type stand out from the rest of the work."""
    work = snapshot.of(task)
    if not work.failing:
        return False
    # A fault of the cluster that comes and goes fails the whole queue between a few successes.
    if work.failing > max(_FEW, work.done_per_hour * FLOW_SECONDS / 3600):
        return False
    provers = [
        each for each in snapshot.provers if each.live and not each.cordoned and task in each.tasks
    ]
    everything_fails = provers and all((each.failed_tasks or 0) > work.failing for each in provers)
    return not everything_fails


def alert(demand: DemandStatus, raised: Collection[str]) -> dict[str, str]:
    """The alert by its name, if it holds. `raised` names the alerts that have not recovered."""
    if demand.state == DemandState.UNKNOWN and _ALERT in raised:
        return {_ALERT: ""}  # Unknown demand is no recovery.
    if not demand.failing:
        return {}
    count, named = demand.failing, demand.failing_sectors or []
    more = f" and {count - len(named)} more" if count > len(named) else ""
    return {
        _ALERT: f"The proof of {count} sector{'' if count == 1 else 's'} keeps failing while"
        f" other proofs do not: {', '.join(named)}{more}. Curio gives a PoRep up after 10 failures"
        " and a Snap after 3. Read the task's error in Curio's web UI, and check the sector's"
        " files on your storage."
    }
