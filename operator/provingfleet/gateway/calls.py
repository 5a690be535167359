"""A call of Curio's, and the jobs that are sent to backends for it."""

import asyncio
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from provingfleet.api.text import one_line
from provingfleet.clients.cuzk.protocol import (
    ProofRequest,
    ProofResult,
)
from provingfleet.policy.dispatch.attempts import Attempts
from provingfleet.policy.dispatch.history import Answer

if TYPE_CHECKING:
    from provingfleet.gateway.link import Link


def now() -> float:
    """The loop's time, which no step of the wall clock moves."""
    return asyncio.get_running_loop().time()


def words(text: object) -> str:
    """A host's text, fit for a log, a status or Curio."""
    return one_line(str(text)[:2000], 300)


@dataclass(slots=True, eq=False)
class Call:
    place: int
    request: ProofRequest
    attempts: Attempts
    result: asyncio.Future[ProofResult]
    jobs: list["Job"] = field(default_factory=list)
    held: bool = False
    ever_sent: bool = False
    answer: Answer | None = None


@dataclass(slots=True, eq=False)
class Job:
    """One attempt at a call. cuzk cannot cancel it, so it may outlast the call."""

    id: str
    call: Call
    link: "Link"
    sent_at: float
    patience: float
    spacing: float
    """What it uses of its backend's pace. A job that fails gives that back."""
    relied_on: bool = True
    """The call has not been moved off it."""
    distrusted: bool = False
    """Its proof will not be taken."""
    uploading: bool = True
    late: bool = False
    task: asyncio.Task[None] | None = None
    wait: asyncio.Timeout | None = None

    def interrupt(self) -> None:
        """End the upload or the wait that is under way, so that the daemon is asked anew."""
        if self.wait and not self.wait.expired():
            self.wait.reschedule(now())
