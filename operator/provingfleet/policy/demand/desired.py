"""What state Curio's demand is in, and how much capacity it calls for."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

from provingfleet.api.curio import (
    MARKET,
    NAMED_SECTORS,
    POREP,
    RECENT_SECONDS,
    SNAP,
    SNARK_TASKS,
    Cohort,
    CurioSnapshot,
    Prover,
    Stage,
)
from provingfleet.api.fleet import DemandState, DemandStatus, ProvingFleet
from provingfleet.api.fleet_spec import CurioSource, ScalingMode
from provingfleet.policy.demand import forecast

_STEPS = 20
"""The desired capacity moves in steps of this part of the target."""
_SPARE_BELOW, _NEEDED_ABOVE = 0.75, 0.9
"""The wait to scale down begins and ends at different shares, so that noise does neither."""
_BUSY = 0.85
"""The share of its time that a fleet should work on what cannot be forecast."""
_MARKET_GROWTH = 1.5
_SIZED = "Sized when "
_CAPPED = "; the target allows no more."


@dataclass(frozen=True, slots=True)
class DesiredCapacity:
    proofs_per_hour: int
    reason: str
    needed_at: datetime | None
    """Since when less has been needed."""


def classify(snapshot: CurioSnapshot | None, source: CurioSource) -> DemandStatus:
    if snapshot is None:
        return DemandStatus(state=DemandState.UNKNOWN)
    tasks = _tasks(source)
    work = [snapshot.of(task) for task in tasks]
    queued, running = sum(each.queued for each in work), sum(each.running for each in work)
    unposted = sum(each.unposted for each in work)
    live = sum(each.live and _runs_any(each, tasks) for each in snapshot.provers)
    if queued + unposted and not live:
        state = DemandState.WORKERS_DEAD
    else:
        state = DemandState.ACTIVE if queued + unposted + running else DemandState.IDLE
    sealing = sum(forecast.sealing_forecast(snapshot.pipeline)) if POREP in tasks else 0
    named = sorted(sector for each in work for sector in each.dropped_sectors)[:NAMED_SECTORS]
    return DemandStatus(
        state=state,
        queued=queued,
        running=running,
        oldest_wait_seconds=int(max(each.oldest_wait_seconds for each in work)),
        live_provers=live,
        upcoming=unposted + round(sealing) + (_encoding(snapshot) if SNAP in tasks else 0),
        dropped=sum(each.dropped for each in work),
        dropped_sectors=[str(each) for each in named] or None,
    )


def desire(
    fleet: ProvingFleet,
    snapshot: CurioSnapshot | None,
    *,
    ready_proofs_per_hour: float,
    own_addresses: Collection[str],
    covered_by_other_fleets: float,
    other_fleets_addresses: Collection[str],
    now: datetime,
) -> DesiredCapacity:
    spec, status, source = fleet.spec, fleet.status, fleet.spec.demand.curio
    target = spec.target_proofs_per_hour
    if spec.scaling.mode == ScalingMode.FIXED or source is None:
        return DesiredCapacity(target, "Fixed mode holds the target.", None)
    if target == 0:
        return DesiredCapacity(0, "The target is 0.", None)
    floor = min(spec.scaling.min_proofs_per_hour, target)
    held = max(floor, min(status.desired_proofs_per_hour or 0, target))
    if snapshot is None:
        # Time unseen is not time spare, so the wait to scale down begins again.
        return DesiredCapacity(held, "Demand is unknown, so the desired capacity is frozen.", None)

    tasks, ready = _tasks(source), ready_proofs_per_hour
    with_work = [task for task in tasks if _has_work(snapshot, task)]
    others = covered_by_other_fleets + sum(
        each.busy_proofs_per_hour or 0
        for each in snapshot.provers
        if each.live
        and not each.cordoned
        and each.address not in own_addresses
        and each.address not in other_fleets_addresses
        and _runs_any(each, with_work)
    )
    pipeline: Sequence[Cohort] = snapshot.pipeline if POREP in tasks else ()
    if spec.scaling.keep_stopped_for:
        pipeline = forecast.without_last_batch(pipeline)
    need = _need(snapshot, tasks, pipeline, present=ready + others, held=held + others) - others
    if MARKET in tasks and _market_outruns(snapshot, own_addresses, ready):
        need = max(need, ready * _MARKET_GROWTH)
    step = math.ceil(target / _STEPS)
    wanted = max(floor, min(math.ceil(round(need / step, 6)) * step, target))

    demand = classify(snapshot, source)
    if wanted < held and demand.state != DemandState.WORKERS_DEAD:
        since = status.desired_needed_at
        if wanted == floor or wanted <= held * _SPARE_BELOW:
            since = since or now
        elif wanted >= held * _NEEDED_ABOVE:
            since = None
        if since and now < (until := since + spec.scaling.scale_down_after):
            reason = f"Less is needed now; held until {until:%H:%M} UTC by scaling.scaleDownAfter."
            return DesiredCapacity(held, reason, since)
        if since is None:
            wanted = held
    else:
        wanted = max(wanted, held)

    if wanted == floor < target:
        return DesiredCapacity(floor, _at_floor(floor, shared=others > 0), None)
    capped, said = wanted == target, status.desired_reason or ""
    same = wanted == status.desired_proofs_per_hour and said.endswith(_CAPPED) == capped
    if same and said.startswith(_SIZED):
        return DesiredCapacity(
            wanted, said, None
        )  # Fresh figures at each poll would each be a write.
    return DesiredCapacity(wanted, _sized(demand, snapshot, tasks, others, capped=capped), None)


def _need(
    snapshot: CurioSnapshot,
    tasks: Sequence[str],
    pipeline: Sequence[Cohort],
    *,
    present: float,
    held: float,
) -> float:
    """Proofs per hour for the whole queue. `present` is at work now, and `held` was desired."""
    slots = forecast.sealing_forecast(pipeline)
    flow = 0.0
    if POREP in tasks:
        slots[0] += _in_hand(snapshot, POREP)
    if SNAP in tasks:
        # Its pipeline sees only minutes ahead, so the recent rate stands in for a forecast.
        flow += (rate := snapshot.of(SNAP).done_per_hour)
        slots[0] += forecast.beyond(rate, _in_hand(snapshot, SNAP) + _encoding(snapshot))
    if MARKET in tasks and _has_work(snapshot, MARKET):
        # Only a live prover asks the market for work, so one is kept even when none comes.
        flow += max(snapshot.of(MARKET).done_per_hour, 1)
    # A burst that will be over before a new machine is up keeps capacity, but adds none.
    keep = min(flow / _BUSY + forecast.rate_for(slots), held)
    later = forecast.rate_for(forecast.left_for_new_machines(slots, max(0, present - flow)))
    # The margin on the flow is there to absorb its noise, so using it up is no reason to grow.
    return keep if flow + later <= held else max(keep, flow / _BUSY + later)


def _market_outruns(snapshot: CurioSnapshot, own: Collection[str], ready: float) -> bool:
    """Curio asks only for what it can take, so a busy fleet is the one sign of more to have."""
    market = snapshot.of(MARKET)
    done = sum(each.recent_successes for each in snapshot.provers if each.address in own)
    return market.queued + market.unposted > 0 and done * 3600 / RECENT_SECONDS >= ready * _BUSY


def _at_floor(floor: int, *, shared: bool) -> str:
    if floor:
        return "Demand needs no more than scaling.minProofsPerHour."
    if shared:
        return "Other fleets and provers cover the work in sight."
    return "No proof waits, and none is due within the time that a machine takes to start."


def _sized(
    demand: DemandStatus,
    snapshot: CurioSnapshot,
    tasks: Sequence[str],
    others: float,
    *,
    capped: bool,
) -> str:
    in_hand = (demand.queued or 0) + (demand.running or 0)
    text = f"{_SIZED}{in_hand} proofs were queued or running and {demand.upcoming} more were near"
    if SNAP in tasks and (rate := snapshot.of(SNAP).done_per_hour):
        text += f", with Snap at {rate:.0f} proofs/h"
    if MARKET in tasks and _has_work(snapshot, MARKET):
        text += f", with market work at {snapshot.of(MARKET).done_per_hour:.0f} proofs/h"
    if others:
        text += f", less {others:.0f} proofs/h from other fleets and provers"
    return text + (_CAPPED if capped else ".")


def _tasks(source: CurioSource) -> Sequence[str]:
    return [task for task in SNARK_TASKS if task in source.tasks] or SNARK_TASKS


def _runs_any(prover: Prover, tasks: Sequence[str]) -> bool:
    return any(task in prover.tasks for task in tasks)


def _in_hand(snapshot: CurioSnapshot, task: str) -> int:
    work = snapshot.of(task)
    return work.queued + work.running + work.unposted


def _encoding(snapshot: CurioSnapshot) -> int:
    return sum(each.sectors for each in snapshot.pipeline if each.stage is Stage.ENCODE)


def _has_work(snapshot: CurioSnapshot, task: str) -> bool:
    if _in_hand(snapshot, task) or snapshot.of(task).done_per_hour:
        return True
    if task == MARKET:
        return snapshot.market_enabled
    return any((each.stage is Stage.ENCODE) == (task == SNAP) for each in snapshot.pipeline)
