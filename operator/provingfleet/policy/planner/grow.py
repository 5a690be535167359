"""Adds missing capacity: it resumes stopped machines first, and then launches."""

from datetime import datetime

from provingfleet.api.base import CREATED_BY_LABEL
from provingfleet.api.grant import Action, Priority, Quote, Reason, State
from provingfleet.api.instance import Phase, VastInstance
from provingfleet.policy.admission import Refusal, check_launch, check_resume
from provingfleet.policy.admission.offer_choice import choose_offer
from provingfleet.policy.admission.refusal import AdmissionRule, moment
from provingfleet.policy.budget import margin
from provingfleet.policy.cost import lessons
from provingfleet.policy.fleet import cut_off
from provingfleet.policy.fleet.blockers import Blocker, BlockerReason
from provingfleet.policy.fleet.view import EPSILON, FleetView, total
from provingfleet.policy.instance.capacity import is_unhealthy, never_rented, on_hold, rate
from provingfleet.policy.instance.edits import Edit, pending_edit
from provingfleet.policy.market.offers import Ranking
from provingfleet.policy.planner import warm
from provingfleet.policy.planner.repair import under_repair
from provingfleet.policy.planner.steps import Change, Launch

# vast.ai takes one create every few seconds, and an offer that waits its turn goes stale.
_MOST_UNSENT = 10

_LAUNCHING = Blocker(BlockerReason.LAUNCHING, "Waiting for vast.ai to take the launches under way.")
_REPAIRING = Blocker(BlockerReason.REPAIRING, "Waiting for a repair before renting a successor.")
_CUT_OFF = Blocker(
    BlockerReason.CUT_OFF,
    "Machines have stopped themselves, because the operator reaches no rental over SSH. Check its"
    " network. One is resumed at growing intervals, and the rest when it answers.",
    stalls=True,
)
_PASSING = (AdmissionRule.RATE_LIMITED, AdmissionRule.STALE_VIEW)


def grow(view: FleetView, ranking: Ranking | None) -> Launch | Change | Blocker | None:
    """The next step toward the desired capacity, or what stops it; None if nothing is missing."""
    if view.covered_by(view.planned):
        return None
    shortfall = sum(_below_estimate(view, each) for each in view.ready)
    if shortfall and total(view.planned) + shortfall + EPSILON >= view.desired:
        return None
    coming_back = under_repair(view)
    missing = view.desired - total(view.planned) - sum(coming_back)
    if missing <= EPSILON and len(view.planned) + len(coming_back) >= view.min_instances:
        return _REPAIRING
    if view.launch_blocker:
        return view.launch_blocker
    if any(cut_off.waits_for_ssh(view, each) for each in view.staying):
        return _CUT_OFF
    why = f"{total(view.planned):.0f} of {view.desired} proofs/h are ready or starting"
    pool = _resumable(view)
    if margin.is_for_the_market(view, missing):
        most = margin.most_for_another(view.fleet)
        pool = [each for each in pool if _running_dollars_per_proof(each) <= most]
    if pool and warm.may_wait(view):
        missing -= sum(rate(each.status) for each in pool)
        return launch(view, ranking, missing, why) if missing > EPSILON else warm.WAITING
    for each in sorted(pool, key=_running_dollars_per_proof):
        if check_resume(view, each) is None:
            return Change(Edit(Action.RESUME, each), why)
    return launch(view, ranking, max(missing, 1), why)


def _below_estimate(view: FleetView, old: VastInstance) -> float:
    """How far its successor in a swap has benchmarked below the estimate.

    Nothing is rented to make that up, since the old machine can stay.
    """
    new = view.successors.get(old.name)
    if new is None or new.status.machine is None or old.status.drift:
        return 0
    return max(0, new.status.machine.proofs_per_hour - rate(new.status))


def launch(
    view: FleetView, ranking: Ranking | None, wanted: float, why: str, replaces: str | None = None
) -> Launch | Blocker:
    priority = Priority.EMERGENCY if view.emergency else Priority.NORMAL
    refusal = check_launch(view, priority, replaces, None)
    if refusal and view.emergency and not check_launch(view, Priority.NORMAL, replaces, None):
        priority, refusal = Priority.NORMAL, None
    if refusal:
        return _blocked_by(refusal)
    if not view.emergency and (until := lessons.paused_until(view)):
        return _paused(until)
    if sum(map(never_rented, view.rentals)) >= _MOST_UNSENT or any(map(_ungranted, view.instances)):
        return _LAUNCHING
    offer = choose_offer(view, ranking, wanted)
    if isinstance(offer, Quote):
        return Launch(offer, priority, why, replaces)
    return _blocked_by(offer) if isinstance(offer, Refusal) else offer


def _paused(until: datetime) -> Blocker:
    return Blocker(
        BlockerReason.LAUNCHES_WASTED,
        "One new machine after another cost more than its offer promised, and was given back. The"
        f" next launch is at {moment(until)}, or when the spec changes. See status.lessons.",
        stalls=True,
    )


def _ungranted(instance: VastInstance) -> bool:
    """The planner asked for it and the gate has not granted it, so it is not counted yet."""
    ours = instance.metadata.labels.get(CREATED_BY_LABEL) == "planner"
    return ours and instance.status.grant is None and pending_edit(instance) is not None


def _blocked_by(refusal: Refusal) -> Blocker:
    return Blocker(refusal.rule, str(refusal), stalls=refusal.rule not in _PASSING)


def _resumable(view: FleetView) -> list[VastInstance]:
    """Those that were stopped for want of work or money, and not because of a fault."""
    return [
        each
        for each in view.staying
        if each.status.phase in (Phase.STOPPED, Phase.DRAINING)
        and each.spec.state == each.status.granted_state == State.STOPPED
        and each.spec.reason in (Reason.SURPLUS, Reason.OVER_LIMIT)
        and not (each.status.drift or is_unhealthy(each.status) or on_hold(each, view.now))
    ]


def _running_dollars_per_proof(instance: VastInstance) -> float:
    machine = instance.status.machine
    return machine.dollars_per_hour / rate(instance.status) if machine else 0
