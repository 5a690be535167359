"""Finds concerns: the states of a fleet that are worth a call to the model.

A fleet with no concern costs no tokens.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from provingfleet.advisor.situation import Situation
from provingfleet.api.conditions import ConditionType
from provingfleet.api.diagnosis import Verdict
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.grant import State
from provingfleet.api.instance import VastInstance

_NO_CONCERN = (None, Verdict.HEALTHY, Verdict.STARTING)
_LONGEST_WAIT = 12
"""In intervals."""


@dataclass(frozen=True, slots=True)
class Concern:
    """Two concerns are equal if they describe the same problem."""

    kind: str
    detail: str


def of_fleet(fleet: ProvingFleet) -> list[Concern]:
    found = []
    for name in (ConditionType.EMERGENCY, ConditionType.STALLED, ConditionType.FAILING_ALIKE):
        if (condition := fleet.status.condition(name)) and condition.status == "True":
            # The start time makes each emergency a new concern, even right after another.
            emergency = name == ConditionType.EMERGENCY
            since = f" since {condition.last_transition_time:%H:%M:%S}" * emergency
            found.append(Concern(name.value, condition.reason + since))
    return found


def of_instance(instance: VastInstance) -> list[Concern]:
    status, seen = instance.status, instance.status.diagnosis_since_start
    wanted = instance.spec.fleet and status.granted_state == State.RUNNING and not instance.finished
    if not wanted or seen is None or seen.verdict in _NO_CONCERN:
        return []
    return [Concern("Verdict", f"{instance.name} is {seen.verdict} ({seen.cause})")]


def of_situation(situation: Situation) -> list[Concern]:
    """All concerns, including those that no watch reports and only the timer finds."""
    fleet, status = situation.fleet, situation.fleet.status
    found = of_fleet(fleet) + [each for one in situation.instances for each in of_instance(one)]
    if status.ready_proofs_per_hour < (status.desired_proofs_per_hour or 0):
        phases = ", ".join(sorted({each.status.phase for each in situation.instances})) or "absent"
        found.append(Concern("Short", f"ready is below desired; machines are {phases}"))
    for each in situation.untracked:
        since = each.status.inactive_since
        if since and situation.now - since >= fleet.spec.disruption.inactive_timeout:
            found.append(Concern("Untracked", f"{each.name} is billed and does not run"))
    return found


class ConcernHistory:
    """When the model last saw each of a fleet's concerns. The wait doubles with each repeat."""

    def __init__(self, interval: timedelta) -> None:
        self._interval = interval
        self._seen: dict[Concern, tuple[datetime, int]] = {}

    def due(self, concern: Concern, now: datetime) -> bool:
        if concern not in self._seen:
            return True
        at, wait = self._seen[concern]
        # Half an interval early, so that the timer's jitter skips no turn.
        return now - at >= self._interval * (wait - 0.5)

    def note(self, concerns: Iterable[Concern], now: datetime) -> None:
        # A resolved concern is kept until it is due, so that a flapping one is not new each time.
        kept = {each: seen for each, seen in self._seen.items() if not self.due(each, now)}
        for each in concerns:
            if each not in kept:
                again = each in self._seen and each.kind != ConditionType.EMERGENCY
                kept[each] = now, min(self._seen[each][1] * 2, _LONGEST_WAIT) if again else 1
        self._seen = kept
