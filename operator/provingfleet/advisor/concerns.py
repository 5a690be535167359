"""Finds concerns: what needs a judgement that no rule of the operator makes.

A fleet with no concern costs no tokens. A machine that starts, fails or is replaced is no concern,
since the planner has it in hand.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum

from provingfleet.advisor.situation import Situation
from provingfleet.api.alerts import SentAlert
from provingfleet.api.diagnosis import Verdict
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.grant import State
from provingfleet.api.instance import VastInstance
from provingfleet.policy.market.machine_notes import digest
from provingfleet.policy.verdicts import Cause

A_RUN = 8
OF_A_KIND = 4

_DAY = timedelta(days=1)
_LONGEST_WAIT = timedelta(days=7)
_SAME_INCIDENT = timedelta(hours=6)
_STILL_NEWS = timedelta(hours=1)
# The operator keeps looking at a machine that it suspects, and has mostly decided by then.
_SUSPECTED_FOR = timedelta(minutes=30)
_BETWEEN_ODD_LINES = timedelta(hours=6)


class Kind(StrEnum):
    """The most urgent first. The planner waits for a note to be read, but not for long."""

    NOTE = "Note"
    ALERT = "Alert"
    VERDICT = "Verdict"
    ODD_LINES = "OddLines"
    UNTRACKED = "Untracked"


@dataclass(frozen=True, slots=True)
class Concern:
    """Two concerns are equal if they describe the same problem."""

    kind: Kind
    subject: str
    """The name of an alert or an instance, or the id of a machine."""
    detail: str
    version: str = ""
    again: timedelta | None = field(default=None, compare=False)
    """When the model hears of it again, if it lasts. None is never."""

    def __str__(self) -> str:
        return f"{self.kind}: {self.detail}"


def of_fleet(fleet: ProvingFleet, now: datetime) -> list[Concern]:
    sent = fleet.status.sent_alerts or []
    newest = {each.name: each for each in sent if not each.by_advisor}
    return [
        Concern(Kind.ALERT, name, f"{name} was sent, and is not explained", str(each.at))
        for name, each in newest.items()
        if not (each.explained or _came_back(each, sent))
        and (each.over_at is None or now - each.over_at < _STILL_NEWS)
    ]


def _came_back(alert: SentAlert, sent: Sequence[SentAlert]) -> bool:
    """Whether it only repeats one that was explained a short while ago."""
    return any(
        each.name == alert.name and each.explained and alert.at - each.at < _SAME_INCIDENT
        for each in sent
    )


def of_instance(instance: VastInstance, now: datetime) -> list[Concern]:
    status, seen = instance.status, instance.status.diagnosis_since_start
    # A host that has just gone offline is Degraded while Curio still shows its last heartbeat.
    if not is_kept(instance) or seen is None or seen.cluster_side or seen.cause == Cause.OFFLINE:
        return []
    changed = status.suspicion_changed_at or seen.observed_at
    if changed > seen.observed_at or (status.suspicion and now - changed < _SUSPECTED_FOR):
        return []
    unclear = seen.verdict == Verdict.INCONCLUSIVE and status.suspicion
    if not (unclear or seen.verdict == Verdict.DEGRADED):
        return []
    detail = f"{instance.name} is {seen.verdict} ({seen.cause})"
    return [Concern(Kind.VERDICT, instance.name, detail, again=_DAY)]


def of_notes(machine_id: int, notes: Sequence[str]) -> Concern:
    detail = f"a person left a note on machine {machine_id}, which may be rented"
    return Concern(Kind.NOTE, str(machine_id), detail, digest(notes))


def of_odd_lines(instance: str, *, hardware: bool) -> Concern:
    """A host that keeps printing new lines is heard seldom, but they hide none about hardware."""
    detail = f"{instance} has new odd_lines"
    return Concern(Kind.ODD_LINES, instance, detail, str(hardware), _BETWEEN_ODD_LINES)


def is_kept(instance: VastInstance) -> bool:
    """Whether the planner means to leave it running."""
    status = instance.status
    running = status.granted_state == State.RUNNING and not instance.finished
    return bool(instance.spec.fleet and running and not status.drift)


def of_situation(situation: Situation, odd: Iterable[Concern] = ()) -> list[Concern]:
    """All concerns, the most urgent first. `odd` are those of unread odd lines."""
    fleet, now = situation.fleet, situation.now
    replaced = {each.spec.replaces for each in situation.instances}
    kept = {e.name: e for e in situation.instances if is_kept(e) and e.name not in replaced}
    offered = {each.machine_id for each in fleet.status.offers}
    noted = sorted(situation.notes.keys() - situation.stats.avoided)
    noted.sort(key=lambda each: each not in offered)
    found = [of_notes(each, situation.notes[each]) for each in noted]
    found += of_fleet(fleet, now)
    found += [concern for each in kept.values() for concern in of_instance(each, now)]
    found += [each for each in odd if each.subject in kept]
    for each in situation.untracked:
        since = each.status.inactive_since
        if since and now - since >= fleet.spec.disruption.inactive_timeout:
            detail = f"{each.name} is billed and does not run"
            found.append(Concern(Kind.UNTRACKED, each.name, detail, again=_DAY))
    return found


def for_one_run(found: Sequence[Concern]) -> list[Concern]:
    """As many as one briefing can show in full. The rest get a run of their own."""
    by_kind = ([each for each in found if each.kind == kind][:OF_A_KIND] for kind in Kind)
    return [each for some in by_kind for each in some][:A_RUN]


class ConcernHistory:
    """When the model hears of each of a fleet's concerns again. The wait doubles each time."""

    def __init__(self) -> None:
        self._heard: dict[Concern, tuple[datetime, timedelta | None]] = {}
        self._last_found: dict[Concern, datetime] = {}

    def due(self, found: Sequence[Concern], now: datetime) -> list[Concern]:
        # One that is over is remembered for a while, so that a flapping one is not new each time.
        self._last_found |= {each: now for each in found if each in self._heard}
        for each in [each for each, at in self._last_found.items() if now - at > _DAY]:
            del self._last_found[each], self._heard[each]
        return [each for each in found if self._is_due(each, now)]

    def note(self, concerns: Iterable[Concern], now: datetime) -> None:
        for each in concerns:
            if self._is_due(each, now):
                last = self._heard[each][1] if each in self._heard else None
                self._heard[each] = now, min(last * 2, _LONGEST_WAIT) if last else each.again
                self._last_found[each] = now

    def _is_due(self, concern: Concern, now: datetime) -> bool:
        if concern not in self._heard:
            return True
        at, wait = self._heard[concern]
        return wait is not None and abs(now - at) >= wait
