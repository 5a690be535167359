"""Where a call may go after a setback, and when its failures show that the work is bad."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from provingfleet.api.curio import RECENT_SECONDS
from provingfleet.policy.dispatch.history import History
from provingfleet.policy.dispatch.limits import DispatchLimits, doubled
from provingfleet.policy.dispatch.record import Record

SEVERAL = 3
_LONGEST_PAUSE = 600
# A call would rather go back to a machine that failed it than to one whose proof of it returned.
_RETURN_WEIGHT = 3
_LONGEST_WAIT_FOR_ANOTHER = 2 * 3600


class Machine(NamedTuple):
    """A backend that takes the call's kind of work, whether or not it has room."""

    name: str
    own: bool
    record: Record


@dataclass(slots=True)
class Failed:
    """How one machine has failed one call."""

    first_at: float
    own: bool
    times: int = 0
    witness: bool = False
    """It failed the call, proved other work, and failed the call again."""
    sound_before: bool = False
    """It had just proved other work, and has failed this call twice and nothing else."""


@dataclass(slots=True)
class Attempts:
    """What has become of one call so far."""

    history: History
    arrived_at: float
    deadline_seconds: float | None
    setbacks: Counter[str] = field(default_factory=Counter)
    """By backend, its jobs that failed, were lost or were late."""
    setback_at: float = -math.inf
    failed: dict[str, Failed] = field(default_factory=dict)
    error: str = ""
    """cuzk's latest words."""

    @property
    def untroubled(self) -> bool:
        return not self.setbacks and not self.history.answers

    def seconds_left(self, now: float) -> float:
        return self.arrived_at + (self.deadline_seconds or math.inf) - now

    def note_setback(self, backend: str, now: float) -> None:
        self.setbacks[backend] += 1
        self.setback_at = now

    def note_failure(self, machine: Machine, error: str, now: float) -> None:
        self.error = error
        failed = self.failed.setdefault(machine.name, Failed(now, machine.own))
        failed.times += 1
        proved_at = machine.record.proved_at.get(self.history.proof, -math.inf)
        others = [each for each in machine.record.failures if each.history is not self.history]
        # A machine that has failed work which then succeeded is no judge of work.
        reliable = not any((each.history.proved_at or -math.inf) >= each.at for each in others)
        failed.witness = reliable and failed.times > 1 and proved_at > failed.first_at
        failed.sound_before = failed.times > 1 and not others and now - proved_at < RECENT_SECONDS

    def work_is_bad(self, machines: Sequence[Machine], only_call: bool) -> bool:
        """Whether to give Curio the failure. One rental's word is never enough."""
        witnesses = [each for each in self.failed.values() if each.witness]
        if len(witnesses) >= SEVERAL:
            return True
        # With no other work to compare, the proofs from just before are the contrast.
        if only_call and sum(each.sound_before for each in self.failed.values()) >= SEVERAL:
            return True
        agreed = all(
            each.name in self.failed and self.failed[each.name].witness for each in machines
        )
        return agreed and (len(witnesses) > 1 or any(each.own for each in witnesses))

    def choices(
        self, machines: Sequence[Machine], now: float, limits: DispatchLimits
    ) -> dict[str, float]:
        """The backends that the call waits for, each with the time from which it may go there."""
        returned = Counter(each.backend for each in self.history.returns())

        def rank(machine: Machine) -> tuple[int, int]:
            distrust = 0
            if returned and not machine.own:
                standing = machine.record.standing(now)
                distrust = 2 if standing.doubted else 0 if standing.proven else 1
            return _RETURN_WEIGHT * returned[machine.name] + self._tried(machine), distrust

        def not_before(machine: Machine) -> float:
            if machine.own or not returned[machine.name]:
                return paused_until
            # Each wrong proof costs the sector an attempt, so another machine gets time to come.
            times = returned[machine.name] - 1
            wait = doubled(limits.retry_seconds, times, _LONGEST_WAIT_FOR_ANOTHER)
            wait = min(wait, (self.deadline_seconds or math.inf) / 2)
            return max(paused_until, self.arrived_at + wait)

        paused_until = self._paused_until(limits)
        ranks = [(each, rank(each)) for each in machines]
        best = min((found for _, found in ranks), default=None)
        return {each.name: not_before(each) for each, found in ranks if found == best}

    def _tried(self, machine: Machine) -> int:
        """Lowest is best. After several failures, one that could be a witness comes first."""
        failed = self.failed.get(machine.name)
        if failed and len(self.failed) >= SEVERAL and self.setbacks[machine.name] == 1:
            proved_at = machine.record.proved_at.get(self.history.proof, -math.inf)
            if proved_at > failed.first_at:
                return -1
        return self.setbacks[machine.name]

    def _paused_until(self, limits: DispatchLimits) -> float:
        """Each of the first few machines may try twice at once. Then the pauses grow."""
        over = self.setbacks.total() - 2 * min(len(self.setbacks), SEVERAL)
        if not self.setbacks or over < 0:
            return -math.inf
        return self.setback_at + doubled(limits.retry_seconds, over, _LONGEST_PAUSE)
