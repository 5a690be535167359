"""`scaling.minMargin`: how much capacity market work may have, and which machines it may rent.

A machine is rented for the market if its offer pays with its start included, and kept for as long
as its running cost is paid. The start is the gap that keeps a price near the edge from causing a
loop. The capacity that the user's own sectors need is never asked to pay.
"""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from provingfleet.api.curio import MARKET, CurioSnapshot
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.grant import Quote
from provingfleet.api.instance import VastInstance
from provingfleet.api.revenue import MarginStatus, in_dollars
from provingfleet.api.units import fraction
from provingfleet.policy.cost.costs import running_dollars
from provingfleet.policy.demand.sizing import BUSY
from provingfleet.policy.fleet.blockers import Blocker, BlockerReason
from provingfleet.policy.fleet.view import EPSILON, FleetView
from provingfleet.policy.instance.capacity import capacity, is_ready

# By then a machine's work fills the window over which Curio's throughput is measured.
_SETTLED = timedelta(minutes=45)
_FIRST_WAIT, _LONGEST_WAIT = timedelta(days=1), timedelta(days=7)

_UNKNOWN = "What the market pays is not known."
_TOO_DEAR = "No machine would earn scaling.minMargin at what the market pays."
_TOO_LITTLE = "The market sends too little work to pay for another machine."
UNPROFITABLE = Blocker(
    BlockerReason.UNPROFITABLE,
    "Your own sectors are covered, and no offer would earn scaling.minMargin on market work.",
)


def most_dollars_per_proof(fleet: ProvingFleet) -> float | None:
    """What a market proof may cost and still leave the margin. None if its pay is not known."""
    revenue = fleet.status.revenue
    if not (revenue and revenue.atto_fil_per_proof and revenue.dollars_per_fil):
        return None
    earned = in_dollars(revenue.atto_fil_per_proof, revenue.dollars_per_fil)
    return float(earned) * (1 - fraction(fleet.spec.scaling.min_margin or "0%"))


def most_for_another(fleet: ProvingFleet) -> float:
    """The same for a machine that is yet to be rented, and so will not be busy all the time."""
    stale = fleet.status.revenue is None or fleet.status.revenue.trouble
    return 0 if stale else (most_dollars_per_proof(fleet) or 0) * BUSY


def is_for_the_market(view: FleetView, wanted: float) -> bool:
    """Whether the user's own sectors would be covered without `wanted` more proofs an hour."""
    margin = view.fleet.status.margin
    if margin is None or view.spec.scaling.min_margin is None:
        return False
    others = len(view.planned) - view.covered_by(view.planned)  # One is being replaced, if so.
    own = margin.sectors_proofs_per_hour
    covered = not own or view.desired - wanted + EPSILON >= own
    return covered and max(0, others) >= view.min_instances


def paying(fleet: ProvingFleet, offers: list[Quote]) -> list[Quote]:
    most = most_for_another(fleet)
    return [each for each in offers if most and each.dollars_per_proof <= most]


def without_market(snapshot: CurioSnapshot) -> CurioSnapshot:
    work = {task: each for task, each in snapshot.work.items() if task != MARKET}
    return replace(snapshot, work=work, market_enabled=False)


def worth_doing(fleet: ProvingFleet, snapshot: CurioSnapshot) -> CurioSnapshot:
    """Market requests that were left behind on purpose are no sign of dead workers."""
    margin = fleet.status.margin
    left = margin and margin.held_back and not fleet.status.desired_proofs_per_hour
    return without_market(snapshot) if left else snapshot


@dataclass(frozen=True, slots=True)
class Bound:
    """The most capacity that pays."""

    proofs_per_hour: int | None
    """None if the market may have more than the fleet holds."""
    why: str = ""
    idle: bool = False
    """A machine would pay if it had the work."""


def bound(
    fleet: ProvingFleet, machines: list[VastInstance], own: int, work: float, now: datetime
) -> Bound:
    """`own` is the capacity for the user's sectors, and `work` the proofs an hour that it gets."""
    most = most_dollars_per_proof(fleet)
    kept = settled = 0.0
    idle = dear = False
    cheapest_first = sorted(machines, key=lambda each: running_dollars(each) / capacity(each))
    for place, each in enumerate(cheapest_first):
        rate, cost, shown = capacity(each), running_dollars(each), _has_settled(each, now)
        needed = kept + EPSILON < own or place < fleet.spec.limits.min_instances
        if needed or fleet.status.revenue is None:  # The first reading is on its way.
            kept += rate
        elif most is None or rate * most < cost:
            dear = True
        elif shown and (work - settled) * most < cost:
            idle = True
        else:
            kept += rate
        settled += rate * shown
    offers, held = paying(fleet, fleet.status.offers), int(kept + EPSILON)
    if idle:
        return Bound(held, _TOO_LITTLE, idle=True)
    if most is None or (fleet.status.revenue and fleet.status.revenue.trouble):
        return Bound(held, _UNKNOWN)
    if dear or not offers:
        return Bound(held, _TOO_DEAR)
    if _waits(fleet, now) or work < settled * BUSY:
        return Bound(held, _TOO_LITTLE)
    if not settled:
        return Bound(max(held, int(offers[0].proofs_per_hour)), "One machine tries the market.")
    return Bound(None)


def recorded(
    fleet: ProvingFleet, own: int, binding: Bound | None, desired: int, now: datetime
) -> MarginStatus:
    """The status once `desired` is decided. `binding` is the bound, if it held the market back."""
    generation, last = fleet.metadata.generation, fleet.status.margin
    status = MarginStatus(sectors_proofs_per_hour=own, held_back=binding.why if binding else None)
    due = last.next_trial_at if last and last.generation == generation else None
    if last and due and now < due + _FIRST_WAIT:
        status = status.but(next_trial_at=due, trials=last.trials, generation=generation)
    gives_back = binding and binding.idle and desired <= max(own, binding.proofs_per_hour or 0)
    if gives_back and not _waits(fleet, now):
        wait = min(_FIRST_WAIT * 2 ** min(status.trials, 3), _LONGEST_WAIT)
        return status.but(next_trial_at=now + wait, trials=status.trials + 1, generation=generation)
    return status


def _waits(fleet: ProvingFleet, now: datetime) -> bool:
    margin = fleet.status.margin
    if margin is None or margin.generation != fleet.metadata.generation:
        return False
    return margin.next_trial_at is not None and now < margin.next_trial_at


def _has_settled(instance: VastInstance, now: datetime) -> bool:
    times = filter(None, (instance.status.ready_at, instance.status.started_at))
    return is_ready(instance) and now - max(times, default=now) >= _SETTLED
