"""What the look-ups may read, and how its text is made fit for a prompt."""

from collections.abc import Awaitable, Callable, Iterator, Sequence, Sized
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Self

from provingfleet.advisor.actions import ActionError
from provingfleet.advisor.briefing import Row
from provingfleet.api.diagnosis import Diagnosis
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.history import Record
from provingfleet.api.instance import VastInstance
from provingfleet.api.proposal import Proposal
from provingfleet.api.text import one_line, redact
from provingfleet.api.vast import Charge
from provingfleet.clients.clock import Clock
from provingfleet.clients.cluster import Cluster
from provingfleet.clients.history import read_history
from provingfleet.policy.cost.bill import Period
from provingfleet.policy.history.events import shown_by
from provingfleet.policy.history.record import utc_day


@dataclass(frozen=True, kw_only=True)
class Sources:
    """The defaults are the advisor's rights."""

    cluster: Cluster
    clock: Clock
    only: str | None = None
    """The one fleet that may be looked at."""
    history_pages: bool = False
    """Without them, the history is what the objects of today still show."""
    logs: bool = False
    """Whether the model may see whole logs. One that can act may not, since a host writes them."""
    charges: Callable[[Period], Awaitable[Sequence[Charge]]] | None = None
    """vast.ai's own. It may raise `ActionError`."""


@dataclass(frozen=True)
class Reading:
    """The fleets and their instances at one moment."""

    sources: Sources
    now: datetime
    every_fleet: Sequence[ProvingFleet]
    every_instance: Sequence[VastInstance]
    named: str | None

    @classmethod
    async def take(cls, sources: Sources, fleet: str | None = None) -> Self:
        if sources.only and fleet not in (None, sources.only):
            raise ActionError(f"Only fleet {sources.only} may be looked at.")
        fleets = sorted(await sources.cluster.list(ProvingFleet), key=lambda each: each.name)
        instances = await sources.cluster.list(VastInstance)
        return cls(sources, sources.clock.now(), fleets, instances, fleet or sources.only)

    def covers(self, fleet: str | None) -> bool:
        return self.named in (None, fleet)

    @property
    def fleet(self) -> ProvingFleet:
        found = [each for each in self.every_fleet if self.covers(each.name)]
        if len(found) != 1:
            names = ", ".join(each.name for each in self.every_fleet)
            raise ActionError(f"Give fleet as one of: {names}." if names else "There is no fleet.")
        return found[0]

    def check_name(self, found: Sized) -> None:
        """A deleted fleet still has a past. A misspelt one must not pass for one with none."""
        if self.named and not (found or any(self.covers(each.name) for each in self.every_fleet)):
            raise ActionError("There is no such fleet, and nothing of these days bears its name.")

    async def records(self, first: date, last: date = date.max) -> list[Record]:
        """The oldest first."""
        cluster = self.sources.cluster
        if self.sources.history_pages:
            return await read_history(cluster, first, last)
        objects = [*self.every_fleet, *self.every_instance]
        rest = [*await cluster.list(Diagnosis), *await cluster.list(Proposal)]
        shown = (each for obj in (*objects, *rest) for each in shown_by(obj))
        return sorted((e for e in shown if first <= utc_day(e.at) <= last), key=lambda e: e.at)

    def hide(self, text: str) -> str:
        """Without any fleet's `worker.env` values or `preStart`, or what looks like a secret."""
        return redact(text, self._secrets())

    def data(self, text: str | None, limit: int = 400) -> Row | None:
        """Text that a host, a person or a model wrote, or that may quote one."""
        return {"data": one_line(self.hide(text), limit)} if text else None

    def _secrets(self) -> Iterator[str]:
        for worker in (each.spec.worker for each in self.every_fleet):
            yield from filter(None, (worker.pre_start, *(each.value for each in worker.env)))


def when(time: datetime | None) -> str | None:
    """With the weekday, which models work out badly."""
    return f"{time.astimezone(UTC):%a %Y-%m-%d %H:%M}" if time else None


def rounded(value: float | None, places: int) -> float | None:
    return None if value is None else round(value, places)
