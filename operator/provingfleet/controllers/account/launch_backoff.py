"""Pauses a fleet's launches and resumes after a refusal that the next one would meet too."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from provingfleet.clients.clock import Clock
from provingfleet.clients.vast import (
    RateLimitedError,
    VastError,
)
from provingfleet.controllers.account.vast_errors import explain
from provingfleet.controllers.framework.queues import Queues
from provingfleet.controllers.options import Options
from provingfleet.policy.fleet.blockers import Blocker, BlockerReason

_LONGEST_PAUSE = timedelta(minutes=15)


@dataclass(frozen=True, slots=True)
class _Pause:
    blocker: Blocker
    until: datetime
    length: timedelta


@dataclass(kw_only=True)
class LaunchBackoff:
    options: Options
    clock: Clock
    queues: Queues

    def __post_init__(self) -> None:
        self._pauses: dict[str, _Pause] = {}

    def refused(self, fleet: str, error: VastError) -> None:
        """The pause doubles with each refusal in a row."""
        last = self._pauses.get(fleet)
        length = min(_LONGEST_PAUSE, last.length * 2 if last else self.options.poll)
        if isinstance(error, RateLimitedError):
            length = min(_LONGEST_PAUSE, max(length, timedelta(seconds=error.retry_after)))
        self._pauses[fleet] = _Pause(explain(error), self.clock.now() + length, length)
        self.queues.fleets.enqueue(fleet)

    def reset(self, fleet: str) -> None:
        self._pauses.pop(fleet, None)

    def blocker(self, fleet: str) -> Blocker | None:
        pause = self._pauses.get(fleet)
        return pause.blocker if pause and self.clock.now() < pause.until else None

    def waiting_for_credit(self) -> list[str]:
        reason = BlockerReason.OUT_OF_CREDIT
        return [fleet for fleet, pause in self._pauses.items() if pause.blocker.reason == reason]
