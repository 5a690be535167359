"""Computes a fleet's status: its totals, and the state that one pass leaves for the next.

The fleet controller calls `assess` before it plans. `conditions` adds the conditions afterwards.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from provingfleet.api.conditions import ConditionReason, ConditionType
from provingfleet.api.fleet import DemandState, DemandStatus, FleetStatus, Halt
from provingfleet.api.grant import Priority, Quote
from provingfleet.api.instance import VastInstance
from provingfleet.policy.admission import grants
from provingfleet.policy.admission.offer_choice import untaken
from provingfleet.policy.cost import lessons, spend
from provingfleet.policy.demand.desired import DesiredCapacity
from provingfleet.policy.fleet import circuit_breaker
from provingfleet.policy.fleet.view import EPSILON, FleetView, shown_total
from provingfleet.policy.market.offers import Ranking
from provingfleet.policy.planner.rolls import without_canaries
from provingfleet.policy.planner.shrink import spare

_SHORTLIST = 10
_HALTED = DesiredCapacity(0, "The fleet is halted.", None)


def assess(
    view: FleetView,
    stored: Sequence[VastInstance],
    demand: DemandStatus | None,
    desire: DesiredCapacity,
    ranking: Ranking | None,
) -> FleetView:
    """The view with its fleet's status brought up to date. Of the conditions it sets Emergency."""
    before = view.fleet.status
    if view.fleet.halt == Halt.ALL:
        desire = _HALTED
    status = grants.settle(view, stored).but(
        demand=demand,
        desired_proofs_per_hour=desire.proofs_per_hour,
        desired_reason=desire.reason,
        desired_needed_at=desire.needed_at,
        margin=(desire.margin or before.margin) if view.spec.scaling.min_margin else None,
        own_proofs_per_hour=desire.own_proofs_per_hour,
    )
    # A fleet that stood empty on purpose starts cold, and a cold start is no emergency.
    stood_down = desire.proofs_per_hour == 0 and not view.counted
    status = status.but(had_ready=not stood_down and (status.had_ready or bool(view.ready)))
    view = _with(view, _emergency(view, status))
    status = circuit_breaker.assess(view, view.fleet.status)
    status = status.but(lessons=lessons.learn(view, before))
    projected = shown_total(view.counted)
    if ranking:
        status = status.but(
            offers=_shortlist(untaken(view, ranking)), rejected_offers=dict(ranking.rejected)
        )
    status = status.but(
        ready_proofs_per_hour=int(shown_total(view.ready) + EPSILON),
        projected_proofs_per_hour=int(projected + EPSILON),
        instances=len(view.rentals),
        ready_instances=len(view.ready),
        dollars_per_hour=round(view.dollars_per_hour, 3),
        dollars_per_proof=round(view.dollars_per_hour / projected, 4) if projected else None,
        yesterday=spend.yesterday(status, view.now),
        today=spend.accrue(view, status.today),
        month=spend.accrue_month(view, status),
        next_launch_at=grants.next_slot(view, Priority.NORMAL),
        scale_in_at=_scale_in_at(without_canaries(view), before),
    )
    return _with(view, status)


def _shortlist(quotes: list[Quote]) -> list[Quote]:
    """The best offers, plus the cheapest by the hour, which shows whether any fits under a cap."""
    best = quotes[:_SHORTLIST]
    cheapest = min(quotes, key=lambda each: each.dollars_per_hour, default=None)
    return best if cheapest is None or cheapest in best else [*best, cheapest]


def _with(view: FleetView, status: FleetStatus) -> FleetView:
    return replace(view, fleet=view.fleet.but(status=status))


def _emergency(view: FleetView, status: FleetStatus) -> FleetStatus:
    dead = status.demand is not None and status.demand.state == DemandState.WORKERS_DEAD
    wanted = bool(status.desired_proofs_per_hour) and not view.fleet.deleting
    holds = dead and status.had_ready and wanted
    reason, message = ConditionReason.NO_EMERGENCY, ""
    if holds:
        reason = ConditionReason.WORKERS_DEAD
        message = (
            "Work waits and no worker is live. Launches use limits.emergencyLaunches, and nothing"
            " is scaled in. See `kubectl get diagnoses`."
        )
    generation = view.fleet.metadata.generation
    return status.with_condition(
        ConditionType.EMERGENCY, holds, reason, message, view.now, generation
    )


def _scale_in_at(view: FleetView, before: FleetStatus) -> datetime | None:
    if not spare(view):
        return None
    if view.desired < (before.desired_proofs_per_hour or 0) or view.fleet.halt == Halt.ALL:
        return view.now  # Someone lowered the target, or demand has already waited out its delay.
    if before.scale_in_at and (before.scale_in_at <= view.now or not view.demand_unknown):
        return before.scale_in_at
    return None if view.demand_unknown else view.now + view.spec.scaling.scale_down_after
