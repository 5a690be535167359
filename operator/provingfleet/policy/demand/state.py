"""The state of Curio's demand, for the task types that one fleet serves."""

from collections.abc import Iterable, Sequence

from provingfleet.api.curio import (
    MARKET,
    NAMED_SECTORS,
    POREP,
    SNAP,
    SNARK_TASKS,
    CurioSnapshot,
    Sector,
    Stage,
)
from provingfleet.api.fleet import DemandState, DemandStatus
from provingfleet.policy.demand import bad_sectors, forecast
from provingfleet.policy.demand.sources import Source


def classify(snapshot: CurioSnapshot | None, source: Source) -> DemandStatus:
    if snapshot is None:
        return DemandStatus(state=DemandState.UNKNOWN)
    tasks = task_types(source)
    work = [snapshot.of(task) for task in tasks]
    queued, running = sum(each.queued for each in work), sum(each.running for each in work)
    unposted = sum(each.unposted for each in work)
    live = sum(each.live and any(task in each.tasks for task in tasks) for each in snapshot.provers)
    if queued + unposted and not live:
        state = DemandState.WORKERS_DEAD
    else:
        state = DemandState.ACTIVE if queued + unposted + running else DemandState.IDLE
    sealing = sum(forecast.sealing_forecast(snapshot.pipeline)) if POREP in tasks else 0
    failing = [snapshot.of(task) for task in tasks if bad_sectors.to_blame(snapshot, task)]
    return DemandStatus(
        state=state,
        queued=queued,
        running=running,
        oldest_wait_seconds=int(max(each.oldest_wait_seconds for each in work)),
        live_provers=live,
        upcoming=unposted + round(sealing) + (encoding(snapshot) if SNAP in tasks else 0),
        dropped=sum(each.dropped for each in work),
        dropped_sectors=_named(sector for each in work for sector in each.dropped_sectors),
        failing=sum(each.failing for each in failing),
        failing_sectors=_named(sector for each in failing for sector in each.failing_sectors),
    )


def task_types(source: Source) -> Sequence[str]:
    """The SNARK task types that a fleet serves. One that names none serves all."""
    return [task for task in SNARK_TASKS if task in source.tasks] or SNARK_TASKS


def due(snapshot: CurioSnapshot, task: str) -> int:
    """The proofs that are due and not finished."""
    work = snapshot.of(task)
    return work.queued + work.running + work.unposted


def encoding(snapshot: CurioSnapshot) -> int:
    """The sectors that will need an UpdateProve within minutes."""
    return sum(each.sectors for each in snapshot.pipeline if each.stage is Stage.ENCODE)


def has_work(snapshot: CurioSnapshot, task: str) -> bool:
    """Whether proofs of this type are due, were made of late, or are on their way."""
    if due(snapshot, task) or snapshot.of(task).done_per_hour:
        return True
    if task == MARKET:
        return snapshot.market_enabled
    return any((each.stage is Stage.ENCODE) == (task == SNAP) for each in snapshot.pipeline)


def _named(sectors: Iterable[Sector]) -> list[str] | None:
    return [str(each) for each in sorted(sectors)[:NAMED_SECTORS]] or None
