"""How a fleet stands, in `status`: what blocks it, and what is under way and needs nobody."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Self

from provingfleet.api.conditions import ConditionReason, ConditionType
from provingfleet.api.fleet import DemandState, ProvingFleet
from provingfleet.api.instance import VastInstance
from provingfleet.api.units import roughly
from provingfleet.cli.liveness import Liveness, OperatorState
from provingfleet.cli.output import NO_OPERATOR
from provingfleet.cli.plugin.halt import EFFECTS
from provingfleet.policy.admission.refusal import AdmissionRule
from provingfleet.policy.fleet.blockers import SUSPENDED, BlockerReason

# For each condition, the status that is worth a line. The most serious comes first.
_NOTABLE = {
    ConditionType.EMERGENCY: "True",
    ConditionType.SYNCED: "False",
    ConditionType.READY: "False",
    ConditionType.FAILING_ALIKE: "True",
    ConditionType.DEMAND_KNOWN: "False",
    ConditionType.AT_CAPACITY: "False",
    ConditionType.DRIFTED: "True",
}
_SCALING_IN, _NOT_OBSERVED = "ScalingIn", "NotObserved"
# With these the fleet does as its spec says, and goes on by itself.
_UNDER_WAY = {
    ConditionReason.STARTING,
    ConditionReason.ROLLING,
    ConditionReason.RECONFIGURING,
    ConditionReason.DELETING,
    BlockerReason.SEARCHING,
    BlockerReason.LAUNCHING,
    BlockerReason.REPAIRING,
    BlockerReason.WARM,
    BlockerReason.MAINTENANCE_WINDOW,
    BlockerReason.NOT_READ_YET,
    BlockerReason.READING_NOTES,
    AdmissionRule.CAPACITY_MET,
    _SCALING_IN,
}


def title_of(reason: str) -> str:
    return "Under way" if reason in _UNDER_WAY else "Blocked"


@dataclass(frozen=True)
class Standing:
    messages: dict[str, str]
    """By reason. Conditions may share one."""
    under_way: set[str]
    """The reasons that need nobody."""
    demand: str

    @classmethod
    def of(
        cls, fleet: ProvingFleet, own: Sequence[VastInstance], operator: Liveness, now: datetime
    ) -> Self:
        messages: dict[str, str] = {}
        for reason, message in _messages(fleet, own, operator, now):
            messages.setdefault(reason, message)
        # The launch limit blocks a fleet that is short. A roll merely goes at its pace.
        paced = fleet.status.holds(ConditionType.READY) and fleet.status.next_launch_at
        under_way = {*_UNDER_WAY, *([AdmissionRule.RATE_LIMITED] if paced else [])}
        if operator.state == OperatorState.WORKING:
            under_way.add(_NOT_OBSERVED)
        elif not operator.alive:
            under_way.clear()
        return cls(messages, under_way, _demand(fleet, own))

    def rows(self) -> list[tuple[str, str]]:
        blocked = [("Blocked", _line(*each)) for each in self._those(under_way=False)]
        going = [("Under way", _line(*each)) for each in self._those(under_way=True)]
        return [*(blocked or [("Blocked", "by nothing")]), *going]

    def data(self) -> dict[str, Any]:
        return {
            key: [{"reason": why, "message": text} for why, text in self._those(under_way)]
            for key, under_way in (("blockers", False), ("underWay", True))
        }

    def _those(self, under_way: bool) -> list[tuple[str, str]]:
        return [each for each in self.messages.items() if (each[0] in self.under_way) == under_way]


def demand_state(fleet: ProvingFleet) -> str | None:
    """The stored state, but that a fleet which has yet to have a worker has no dead ones."""
    status, demand = fleet.status, fleet.status.demand
    if demand and demand.state == DemandState.WORKERS_DEAD:
        if not status.desired_proofs_per_hour:
            return "No worker"
        return demand.state if status.had_ready else "No worker yet"
    return demand.state if demand else None


def _line(reason: str, message: str) -> str:
    """A refusal names its rule itself, after its code."""
    return message[4:] if message[4:].startswith(f"{reason}: ") else f"{reason}: {message}"


def _messages(
    fleet: ProvingFleet, own: Sequence[VastInstance], operator: Liveness, now: datetime
) -> Iterator[tuple[str, str]]:
    status = fleet.status
    if not operator.alive:
        yield f"Operator{operator.state}", "All of this is as the operator last reported it."
    if fleet.deleting:
        yield ConditionReason.DELETING, f"Its deletionPolicy is {fleet.spec.deletion_policy}."
    elif status.observed_generation < (fleet.metadata.generation or 0):
        advice = "" if operator.state == OperatorState.WORKING else f" {NO_OPERATOR}"
        yield _NOT_OBSERVED, f"The operator has not acted on this spec yet.{advice}"
    if fleet.halt:
        until = f"Until `kubectl proving unhalt {fleet.name}`"
        yield AdmissionRule.HALTED, f"{until}, {EFFECTS[fleet.halt]}."
    if fleet.spec.suspend:
        yield SUSPENDED.reason, SUSPENDED.message
    for name, notable in _NOTABLE.items():
        if (condition := status.condition(name)) and condition.status == notable:
            yield condition.reason, condition.message
    replacing = any(each.spec.replaces and each.status.starting for each in own)
    if (at := status.scale_in_at) and not (replacing or fleet.deleting or fleet.spec.suspend):
        when = f"in {roughly(at - now)}" if at > now else "once the others cover for it"
        yield _SCALING_IN, f"The fleet has more than is desired. What is spare may go {when}."


def _demand(fleet: ProvingFleet, own: Sequence[VastInstance]) -> str:
    demand = fleet.status.demand
    if demand is None:
        return "not read"
    if demand.state == DemandState.UNKNOWN:
        return demand.state
    text = f"{demand_state(fleet)}: {demand.queued or 0} queued, {demand.running or 0} running"
    if demand.upcoming:
        text += f", {demand.upcoming} upcoming"
    if demand.queued and demand.oldest_wait_seconds:
        text += f"; the oldest has waited {roughly(timedelta(seconds=demand.oldest_wait_seconds))}"
    if demand.state == DemandState.WORKERS_DEAD:
        coming = sum(each.status.starting for each in own)
        words = {0: "no machine is on its way", 1: "1 machine is on its way"}
        text += f"; {words.get(coming, f'{coming} machines are on their way')}"
    return text
