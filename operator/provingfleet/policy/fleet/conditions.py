"""Computes a fleet's conditions, in the form that kstatus reads.

A message changes only when the situation does, or every pass would write the status.
"""

from dataclasses import dataclass

from provingfleet.api.conditions import ConditionReason, ConditionType
from provingfleet.api.diagnosis import FaultDomain
from provingfleet.api.fleet import FleetStatus, Halt
from provingfleet.api.instance import Drift, Phase
from provingfleet.policy.admission.refusal import AdmissionRule
from provingfleet.policy.cost.excess import excess, excess_today
from provingfleet.policy.demand import sources
from provingfleet.policy.fleet import windows
from provingfleet.policy.fleet.blockers import Blocker, BlockerReason
from provingfleet.policy.fleet.view import FleetView
from provingfleet.policy.instance.drift import awaits_reconfiguration

_Condition = tuple[bool | None, str, str]
_CAPS = (AdmissionRule.SPEND_LIMIT, AdmissionRule.INSTANCE_LIMIT)
_OVER_LIMIT = Blocker(
    ConditionReason.OVER_LIMIT, "The fleet is over a cap, so it gives machines back."
)
_SUSPECTS = {
    FaultDomain.IMAGE: "spec.worker and your cluster",
    FaultDomain.CLUSTER: "your cluster and spec.worker",
    FaultDomain.WORK: "the sectors that fail",
    FaultDomain.OPERATOR: "the operator's own network, which must let SSH out",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Outages:
    """What is wrong outside the fleet; None where all is well."""

    listing: Blocker | None
    demand: Blocker | None
    admission: Blocker | None


def report(view: FleetView, blocker: Blocker | None, outages: Outages) -> FleetStatus:
    """The status with its conditions set. `blocker` is why the planner is not growing the fleet."""
    status, generation = view.fleet.status, view.fleet.metadata.generation
    if outages.listing and (outages.listing.stalls or not view.fresh):
        blocker = outages.listing
    if (blocker is None or blocker.reason in _CAPS) and _sheds(view):
        blocker = _OVER_LIMIT
    ready = _ready(view, blocker)
    stalled = blocker if blocker and blocker.stalls and not ready[0] else None
    working = not (ready[0] or stalled or view.spec.suspend)
    conditions: dict[ConditionType, _Condition | None] = {
        ConditionType.READY: ready,
        ConditionType.AT_CAPACITY: _at_capacity(view, ready),
        ConditionType.RECONCILING: (True, *ready[1:]) if working else None,
        ConditionType.STALLED: (True, stalled.reason, stalled.message) if stalled else None,
        ConditionType.SYNCED: _true_unless(outages.listing, ConditionReason.LISTED),
        ConditionType.DEMAND_KNOWN: _true_unless(outages.demand, ConditionReason.READ)
        if sources.of_fleet(view.spec)
        else None,
        ConditionType.ADMISSION_ACTIVE: _true_unless(
            outages.admission, ConditionReason.WEBHOOK_REFUSES
        ),
        ConditionType.FAILING_ALIKE: _shared_failure(status),
        ConditionType.DRIFTED: _drifted(view, blocker),
    }
    for name, condition in conditions.items():
        if condition is None:
            status = status.without_condition(name)
        else:
            status = status.with_condition(name, *condition, view.now, generation)
    return status.but(observed_generation=generation or 0)


def _sheds(view: FleetView) -> bool:
    """A fleet that has nothing left to give back is stalled by its cap."""
    return bool((view.staying and excess(view)) or (view.counted and excess_today(view)))


def _ready(view: FleetView, blocker: Blocker | None) -> _Condition:
    if view.fleet.deleting:
        return (
            False,
            ConditionReason.DELETING,
            f"Carrying out deletionPolicy {view.spec.deletion_policy}.",
        )
    unlisted = blocker is not None and blocker.stalls and not view.fresh
    if view.shown_as_covered_by(view.counted) and not unlisted:
        return (
            True,
            ConditionReason.CAPACITY_PROJECTED,
            "Ready and starting machines give the desired capacity.",
        )
    if blocker:
        return False, blocker.reason, blocker.message
    return False, BlockerReason.LAUNCHING, "Renting machines."


def _at_capacity(view: FleetView, ready: _Condition) -> _Condition:
    if not ready[0]:
        return ready
    if view.fleet.halt == Halt.ALL:
        return True, AdmissionRule.HALTED, "The fleet is halted, so no capacity is desired."
    if view.shown_as_covered_by(view.ready):
        return True, ConditionReason.AT_CAPACITY, "Ready machines give the desired capacity."
    fault = next((each.status for each in view.counted if each.status.failure), None)
    if fault and fault.failure:
        cause = fault.failure.cause
        return (
            False,
            ConditionReason.CLUSTER_FAULT,
            f"Workers wait on your cluster ({cause}). See the Diagnoses.",
        )
    if any(each.status.phase == Phase.INTERRUPTED for each in view.counted):
        return False, Phase.INTERRUPTED, "Bids have lost their GPUs, and are being waited for."
    if all(each.status.ready_at for each in view.counted):
        message = "Machines are starting again. They have their parameters, so that is quicker."
        return False, ConditionReason.STARTING, message
    return False, ConditionReason.STARTING, "Machines are starting, which takes 1 to 2 hours."


def _true_unless(outage: Blocker | None, reason: str) -> _Condition:
    return (False, outage.reason, outage.message) if outage else (True, reason, "")


def _shared_failure(status: FleetStatus) -> _Condition | None:
    breaker = status.circuit_breaker
    if breaker is None or not breaker.shared:
        return None
    return (
        True,
        breaker.cause,
        "Machines fail in the same way, so launches and removals go one at a time until one has"
        f" kept working for a while. Check {_SUSPECTS[breaker.domain]}; see `kubectl get"
        " diagnoses`.",
    )


def _drifted(view: FleetView, blocker: Blocker | None) -> _Condition | None:
    drifts = {each.status.drift for each in view.counted} - {None}
    in_place = any(awaits_reconfiguration(each.status, view.spec) for each in view.counted)
    if not (drifts or in_place):
        return None
    if (in_place or Drift.WORKER_CHANGED in drifts) and view.fleet.status.failed_revision:
        return (
            True,
            ConditionReason.CANARY_FAILED,
            "The new worker failed on its canary. Fix spec.worker.",
        )
    if blocker and drifts and blocker.reason == AdmissionRule.CAPACITY_MET:
        message = "The fleet has more than is desired, so a drifted machine needs no successor."
        return True, ConditionReason.ROLLING, message
    if blocker := (blocker if drifts else None) or windows.closed(view):
        return True, blocker.reason, blocker.message
    if not drifts:
        message = "Machines get the new worker in place, after one has kept working with it."
        return True, ConditionReason.RECONFIGURING, message
    return True, ConditionReason.ROLLING, "Drifted machines are being replaced, successor first."
