"""Has working machines diagnosed now and then, and keeps track of which odd lines are news.

The operator diagnoses a machine only when it suspects it, so nobody else reads the logs of one
that works. None of this calls the model.
"""

from collections import Counter, OrderedDict
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from random import Random

from provingfleet.advisor.concerns import Concern, is_kept, of_odd_lines
from provingfleet.advisor.situation import Situation
from provingfleet.api.base import CREATED_BY_LABEL, FLEET_LABEL, Metadata
from provingfleet.api.diagnosis import ROUTINE, Diagnosis, DiagnosisSpec, Verdict
from provingfleet.api.instance import Phase, VastInstance
from provingfleet.clients.cluster import Cluster
from provingfleet.policy.verdicts.odd_lines import is_about_hardware, shape

AT_ONCE = 20
_SETTLES = timedelta(minutes=10)
_REMEMBERED = 10_000
_AT_WORK = (Verdict.HEALTHY, Verdict.STARTING, Verdict.DEGRADED)
_ENOUGH_TO_COMPARE = 3
_BETWEEN_OTHER_LINES = timedelta(hours=12)


class Patrol:
    """Of one fleet."""

    def __init__(self, cluster: Cluster, every: timedelta, chance: Random) -> None:
        self._cluster = cluster
        self._every = every
        self._chance = chance
        self._asked: dict[str, datetime] = {}
        self._last: str | None = None

    async def look(self, situation: Situation) -> None:
        """Ask for the Diagnoses that are due. A later turn finds their verdicts."""
        now, live = situation.now, {each.name for each in situation.instances}
        self._asked = {name: at for name, at in self._asked.items() if name in live}
        due = [each for each in situation.instances if self._is_due(each, now)]
        if not due or await self._is_unanswered():
            return
        never = now - self._every * 2
        for each in sorted(due, key=lambda each: self._looked_at(each) or never)[:AT_ONCE]:
            metadata = Metadata(
                name=f"{each.name}-{self._chance.getrandbits(32):08x}",
                labels={CREATED_BY_LABEL: "advisor", FLEET_LABEL: situation.fleet.name},
            )
            spec = DiagnosisSpec(instance=each.name, trigger=ROUTINE)
            await self._cluster.create(Diagnosis(metadata=metadata, spec=spec))
            self._asked[each.name], self._last = now, metadata.name

    def _is_due(self, instance: VastInstance, now: datetime) -> bool:
        status, last = instance.status, self._looked_at(instance)
        works = is_kept(instance) and status.phase == Phase.READY and not status.suspicion
        settled = status.ready_at and now - status.ready_at >= min(_SETTLES, self._every)
        if not (self._every and works and settled):
            return False
        return last is None or abs(now - last) >= self._every

    def _looked_at(self, instance: VastInstance) -> datetime | None:
        seen = instance.status.diagnosis
        times = self._asked.get(instance.name), seen.observed_at if seen else None
        return max(filter(None, times), default=None)

    async def _is_unanswered(self) -> bool:
        """With no operator to answer them, Diagnoses would only pile up."""
        last = await self._cluster.get(Diagnosis, self._last) if self._last else None
        return last is not None and last.status.verdict is None


class ReadLines:
    """The shapes of the odd lines that the model has been shown for one fleet.

    A line about hardware is news on each machine, unless most machines print it. Any other line is
    news once, and since real logs have no end of them, they start a run only twice a day.
    """

    def __init__(self) -> None:
        self._read: OrderedDict[tuple[str | None, str], None] = OrderedDict()
        self._other_lines_at: datetime | None = None

    def unread(self, situation: Situation) -> Iterator[Concern]:
        """One for each working instance that has news."""
        last = self._other_lines_at
        rested = last is None or abs(situation.now - last) >= _BETWEEN_OTHER_LINES
        for name, look in situation.diagnoses.items():
            news = [
                line.text
                for line in look.status.odd_lines or []
                if not any((who, shape(line.text)) in self._read for who in (None, name))
            ]
            hardware = any(map(is_about_hardware, news))
            if news and (hardware or rested) and look.status.verdict in _AT_WORK:
                yield of_odd_lines(name, hardware=hardware)

    def note(
        self, situation: Situation, found: Iterable[Concern], shown: Iterable[Diagnosis]
    ) -> None:
        if any(each == of_odd_lines(each.subject, hardware=False) for each in found):
            self._other_lines_at = situation.now
        counts, machines = spread(situation), len(situation.diagnoses)
        for look in shown:
            for line in look.status.odd_lines or []:
                key = shape(line.text)
                usual = machines >= _ENOUGH_TO_COMPARE and counts[key] > machines / 2
                own = is_about_hardware(line.text) and not usual
                self._read[look.spec.instance if own else None, key] = None
        while len(self._read) > _REMEMBERED:
            self._read.popitem(last=False)


def spread(situation: Situation) -> Counter[str]:
    """How many machines print each shape of odd line."""
    return Counter(key for look in situation.diagnoses.values() for key in set(_shapes(look)))


def _shapes(look: Diagnosis) -> Iterator[str]:
    return (shape(each.text) for each in look.status.odd_lines or [])
