"""What the history and the instances tell of each rental, for the bill."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from provingfleet.api.history import Record, RecordKind
from provingfleet.api.instance import VastInstance
from provingfleet.policy.history import events
from provingfleet.policy.history.proofs import COMPLETE

_HOUR = timedelta(hours=1)


@dataclass(frozen=True, slots=True, kw_only=True)
class Life:
    """One rental, from its start to its end."""

    fleet: str | None = None
    instance: str | None = None
    machine_id: int | None = None
    gpu: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    ended: str | None = None
    """Why it ended, as one word."""
    why: str | None = None
    bid: float | None = None
    interruptions: int = 0
    counted: bool = False
    """Whether the operator has counted its proofs, so that a day with no count had none."""

    def hours(self, start: datetime, end: datetime) -> float | None:
        """How long it was held between these times, running or stopped."""
        if self.since is None:
            return None
        return max(0, (min(self.until or end, end) - max(self.since, start)) / _HOUR)


def lives(records: Iterable[Record], instances: Iterable[VastInstance]) -> dict[int, Life]:
    """By rental. `records` must reach to the present, since an End tells of the whole rental."""
    instances = list(instances)
    shown = [
        each for instance in instances if instance.finished for each in events.shown_by(instance)
    ]
    told = [*records, *shown]
    complete = {e.vast_id for e in told if e.kind == RecordKind.PROOFS and e.reason == COMPLETE}
    found = {
        each.vast_id: _ended(each, counted=each.proofs is not None or each.vast_id in complete)
        for each in told
        if each.kind == RecordKind.END and each.vast_id
    }
    return found | {i.vast_id: _held(i) for i in instances if i.vast_id and not i.finished}


def _ended(end: Record, *, counted: bool) -> Life:
    return Life(
        fleet=end.fleet,
        instance=end.instance,
        machine_id=end.machine_id,
        gpu=end.gpu,
        since=end.since,
        until=end.at,
        ended=end.reason,
        why=end.why,
        bid=end.bid,
        interruptions=end.interruptions or 0,
        counted=counted,
    )


def _held(instance: VastInstance) -> Life:
    status = instance.status
    return Life(
        fleet=instance.spec.fleet,
        instance=instance.name,
        machine_id=status.machine.machine_id if status.machine else None,
        gpu=status.gpu,
        since=status.rented_at,
        bid=status.machine.bid if status.machine else None,
        interruptions=status.interruptions.count if status.interruptions else 0,
        counted=status.proofs is not None and instance.spec.fleet is not None,
    )
