"""What each rental cost and what was asked of it: the truth that tests hold the operator to."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal

from provingfleet.clients.clock import Clock

Action = Literal["create", "stop", "start", "reboot", "destroy", "label", "bid"]

_HOUR = timedelta(hours=1)
_ALWAYS = datetime.min.replace(tzinfo=UTC)
_NEVER = datetime.max.replace(tzinfo=UTC)


@dataclass(frozen=True, slots=True)
class Entry:
    """A call of the API that was carried out, whether or not its reply arrived."""

    at: datetime
    action: Action
    vast_id: int
    label: str | None
    """The rental's label after the call."""


@dataclass(frozen=True, slots=True)
class Bill:
    gpu: float = 0
    disk: float = 0
    traffic: float = 0

    @property
    def total(self) -> float:
        return self.gpu + self.disk + self.traffic


class Books:
    def __init__(self, clock: Clock, credit: float) -> None:
        self._clock = clock
        self._rates: dict[int, list[tuple[datetime, float, float]]] = defaultdict(list)
        self._traffic: dict[int, list[tuple[datetime, float]]] = defaultdict(list)
        self._credit, self._settled_at = credit, _ALWAYS
        self.dollars_per_hour = 0.0

    @property
    def credit(self) -> float:
        """Below zero in debt."""
        return self._credit - self.dollars_per_hour * (
            (self._clock.now() - self._settled_at) / _HOUR
        )

    @credit.setter
    def credit(self, dollars: float) -> None:
        self._credit, self._settled_at = dollars, self._clock.now()

    def set_rates(self, vast_id: int, gpu: float, disk: float) -> None:
        history = self._rates[vast_id]
        old = history[-1][1:] if history else (0, 0)
        if old != (gpu, disk):
            self.credit = self.credit  # Settles the time so far at the old rate.
            history.append((self._settled_at, gpu, disk))
            self.dollars_per_hour = round(self.dollars_per_hour + gpu + disk - sum(old), 12)

    def charge_traffic(self, vast_id: int, dollars: float) -> None:
        self.credit -= dollars
        self._traffic[vast_id].append((self._settled_at, dollars))

    def bill(
        self, vast_id: int | None = None, since: datetime = _ALWAYS, until: datetime = _NEVER
    ) -> Bill:
        """Of one rental or of all, destroyed ones too, from `since` to just before `until`."""
        gpu = disk = traffic = 0.0
        last = min(until, self._clock.now())
        for each in self._rates.keys() | self._traffic.keys() if vast_id is None else (vast_id,):
            end = last
            for start, gpu_rate, disk_rate in reversed(self._rates.get(each, [])):
                hours = max((end - max(start, since)) / _HOUR, 0)
                gpu, disk, end = gpu + gpu_rate * hours, disk + disk_rate * hours, min(start, end)
            traffic += sum(cost for at, cost in self._traffic.get(each, []) if since <= at < until)
        return Bill(gpu, disk, traffic)
