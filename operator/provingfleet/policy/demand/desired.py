"""A fleet's desired capacity: what demand needs, within its bounds, and slow to go down."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from provingfleet.api.curio import MARKET, SNAP, SNARK_TASKS, CurioSnapshot, Prover
from provingfleet.api.fleet import DemandState, DemandStatus, ProvingFleet
from provingfleet.api.fleet_spec import ScalingMode, WorkerMode
from provingfleet.api.instance import VastInstance
from provingfleet.api.revenue import MarginStatus
from provingfleet.policy.budget import margin
from provingfleet.policy.demand import own_backends, sizing, sources
from provingfleet.policy.demand.state import classify, has_work, task_types
from provingfleet.policy.demand.supply import Supply, of_foreign_provers, serving

_STEPS = 20
_SPARE_BELOW, _NEEDED_ABOVE = 0.75, 0.9
"""The wait to scale down begins when the need falls below the first share of the desired capacity,
and is called off when it rises above the second. The gap keeps noise from doing either."""
_SIZED = "Sized when "
_CAPPED = "; the target allows no more."


@dataclass(frozen=True, slots=True)
class DesiredCapacity:
    proofs_per_hour: int
    reason: str
    needed_at: datetime | None
    """Since when less has been needed."""
    own_proofs_per_hour: int | None = None
    margin: MarginStatus | None = None


def fixed(
    fleet: ProvingFleet, now: datetime, daemons: Sequence[Prover] | None = None, taken: float = 0
) -> DesiredCapacity:
    """The target, less what the user's own daemons give. See `own_backends.counted`."""
    target = fleet.spec.target_proofs_per_hour
    own, since = 0, None
    if fleet.spec.worker.mode == WorkerMode.CUZK:
        own, since = own_backends.counted(fleet, daemons, taken, now)
    less = f", less {own} proofs/h from your own cuzk daemons" if own else ""
    return DesiredCapacity(target - own, f"Fixed mode holds the target{less}.", since, own or None)


def desire(
    fleet: ProvingFleet,
    snapshot: CurioSnapshot | None,
    *,
    ready_proofs_per_hour: float,
    own_addresses: Collection[str],
    covered_by_other_fleets: float | Sequence[Supply],
    other_fleets_addresses: Collection[str],
    now: datetime,
    held_by_later_fleets: Sequence[Supply] = (),
    machines: Sequence[VastInstance] = (),
) -> DesiredCapacity:
    """Fleets on one queue take their shares in turn.

    `covered_by_other_fleets` is what the fleets before this one supply; a number stands for
    capacity that runs every task type. This fleet gives way to them. It gives no machine up for
    `held_by_later_fleets`, but it does not rent for the work that those machines do.
    `machines` are its own that work or start, of which `scaling.minMargin` asks whether they pay.
    """
    spec, status, source = fleet.spec, fleet.status, sources.of_fleet(fleet.spec)
    target = spec.target_proofs_per_hour
    if spec.scaling.mode == ScalingMode.FIXED or source is None:
        return fixed(fleet, now)
    if target == 0:
        return DesiredCapacity(0, "The target is 0.", None)
    floor = min(spec.scaling.min_proofs_per_hour, target)
    held = max(floor, min(status.desired_proofs_per_hour or 0, target))
    if snapshot is None:
        # The machines may have been needed meanwhile, so the wait to scale down begins again.
        return DesiredCapacity(held, "Demand is unknown, so the desired capacity is frozen.", None)

    tasks, ready = task_types(source), ready_proofs_per_hour
    others = of_foreign_provers(snapshot, {*own_addresses, *other_fleets_addresses})
    if isinstance(covered_by_other_fleets, Sequence):
        others += covered_by_other_fleets
    else:
        others.append(Supply(SNARK_TASKS, covered_by_other_fleets))
    everyone, step = [*others, *held_by_later_fleets], step_size(target)

    def wanted_for(work: CurioSnapshot) -> int:
        load = sizing.Load(work, tasks, ready, held, bool(spec.scaling.keep_stopped_for))
        need = load.left_by(others)
        if held_by_later_fleets:
            need = max(min(need, held, status.projected_proofs_per_hour), load.left_by(everyone))
        need = max(need, load.for_unseen_work(own_addresses))
        return max(floor, min(math.ceil(round(need / step, 6)) * step, target))

    wanted = wanted_for(snapshot)
    if spec.scaling.min_margin is None:
        return _slow_to_fall(fleet, snapshot, source, everyone, wanted, held, now)
    sectors = margin.without_market(snapshot)
    own = wanted_for(sectors)
    work = sum(snapshot.of(task).done_per_hour for task in tasks)
    work -= serving((each for each in others if each.ready), tasks)
    bound = margin.bound(fleet, list(machines), own, max(0, work), now)
    most = wanted if bound.proofs_per_hour is None else max(own, bound.proofs_per_hour)
    if wanted <= most:
        found = _slow_to_fall(fleet, snapshot, source, everyone, max(own, wanted), held, now)
        return replace(found, margin=margin.recorded(fleet, own, None, found.proofs_per_hour, now))
    found = _slow_to_fall(fleet, sectors, source, everyone, most, held, now, bounded=True)
    return replace(
        found,
        reason=found.reason if found.needed_at or most == own > 0 else bound.why,
        margin=margin.recorded(fleet, own, bound, found.proofs_per_hour, now),
    )


def _slow_to_fall(
    fleet: ProvingFleet,
    snapshot: CurioSnapshot,
    source: sources.Source,
    others: Sequence[Supply],
    wanted: int,
    held: int,
    now: datetime,
    *,
    bounded: bool = False,
) -> DesiredCapacity:
    """`bounded` says that what is above `wanted` loses money, so even a small excess goes."""
    spec, status, tasks = fleet.spec, fleet.status, task_types(source)
    target = spec.target_proofs_per_hour
    floor = min(spec.scaling.min_proofs_per_hour, target)
    demand = classify(snapshot, source)
    if wanted < held and demand.state != DemandState.WORKERS_DEAD:
        since = status.desired_needed_at
        if bounded or wanted == floor or wanted <= held * _SPARE_BELOW:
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

    shared = serving(others, [task for task in tasks if has_work(snapshot, task)])
    if wanted == floor < target:
        return DesiredCapacity(floor, _at_floor(floor, shared=shared > 0), None)
    capped, said = wanted == target, status.desired_reason or ""
    same = wanted == status.desired_proofs_per_hour and said.endswith(_CAPPED) == capped
    if same and said.startswith(_SIZED):
        # The reason keeps its old figures, because fresh ones would cost a write at each poll.
        return DesiredCapacity(wanted, said, None)
    return DesiredCapacity(wanted, _sized(demand, snapshot, tasks, shared, capped=capped), None)


def step_size(target: int) -> int:
    """The desired capacity moves in steps of this many proofs per hour."""
    return max(1, math.ceil(target / _STEPS))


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
    if MARKET in tasks and has_work(snapshot, MARKET):
        text += f", with market work at {snapshot.of(MARKET).done_per_hour:.0f} proofs/h"
    if others:
        text += f", less {others:.0f} proofs/h from other fleets and provers"
    return text + (_CAPPED if capped else ".")
