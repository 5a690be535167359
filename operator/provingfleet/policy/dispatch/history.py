"""What the gateway remembers of a request from one of Curio's attempts to the next.

All times in this package are seconds on one steady clock.
"""

import re
from collections import OrderedDict, deque
from dataclasses import dataclass, field

from provingfleet.api.curio import MARKET, POREP, SNAP, Sector
from provingfleet.api.fleet_spec import Proof
from provingfleet.api.text import one_line

_CURIO_ID = re.compile(r"(ps-)?(?:porep|snap)-(\d{1,19})-(\d{1,19})(?:-\d{1,19})?", re.ASCII)
_ID_LENGTH = 100
_KEPT_SECONDS, _KEPT_REQUESTS, _KEPT_ANSWERS = 6 * 3600, 20_000, 20
# Returns of one request, from at least two machines, that put the fault with its sector.
_RETURNS_OF_A_BAD_SECTOR = 3
# Calls that end this close together lost their connection, which may have been dead for a while.
_TOGETHER_SECONDS, _UNNOTICED_SECONDS = 1, 120


@dataclass(slots=True, eq=False)
class Answer:
    """A well-formed proof from a backend."""

    backend: str
    history: "History"
    at: float
    seconds: float
    """How long its job took."""
    gap: float | None
    """The time since the backend's proof before, if this job was in hand then and none failed."""
    delivered: bool = False
    returned_at: float | None = None
    excused: bool = False
    """It returned for a reason that is not the backend's."""

    @property
    def held_against(self) -> bool:
        return self.returned_at is not None and not self.excused

    def confirmed(self, before: float) -> bool:
        return self.delivered and self.returned_at is None and self.at <= before


@dataclass(slots=True, eq=False)
class History:
    id: str
    proof: Proof
    task: str
    sector: Sector | None
    """None for an id that is not Curio's. Such a caller verifies nothing, so nothing returns."""
    seen_at: float = 0
    open_calls: int = 0
    answers: list[Answer] = field(default_factory=list)
    """Those that were delivered, the oldest first."""
    failed_on: set[str] = field(default_factory=set)
    """The backends that failed it or hung on it."""
    proved_at: float | None = None
    failing_at: float | None = None
    """When it last showed a fault that travels with it."""

    def returns(self) -> list[Answer]:
        return [each for each in self.answers if each.returned_at is not None]

    def deliver(self, answer: Answer) -> None:
        answer.delivered = True
        self.answers = [*self.answers[1 - _KEPT_ANSWERS :], answer]
        self.seen_at = self.proved_at = answer.at

    def note_return(self, now: float, trusted: set[str]) -> None:
        """The last proof has come back. Excuse the machines if the sector is the likelier cause."""
        self.answers[-1].returned_at = now
        returns = self.returns()
        machines = {each.backend for each in returns}
        bad_sector = len(machines) > 1 and len(returns) >= _RETURNS_OF_A_BAD_SECTOR
        for each in returns:
            each.excused |= bad_sector or bool((machines & trusted) - {each.backend})
        if bad_sector:
            self.failing_at = now

    def failing(self, before: float) -> bool:
        """It has not succeeded since `failing_at`. After a return, success takes acceptance."""
        if self.failing_at is None or not self.answers:
            return self.failing_at is not None
        last = self.answers[-1]
        if last.at < self.failing_at or last.returned_at is not None:
            return True
        return bool(self.returns()) and not last.confirmed(before)

    def stayed_away_from(self, backend: str, before: float) -> bool:
        """Whether Curio has accepted another machine's proof in place of this one's."""
        last = self.answers[-1]
        return last.backend != backend and last.confirmed(before)


def identify(request_id: str, proof: Proof) -> tuple[str, Sector | None]:
    """Curio's task type and the sector, as far as the id tells them."""
    found = _CURIO_ID.fullmatch(request_id)
    task = MARKET if found and found[1] else POREP if proof == Proof.POREP else SNAP
    return task, Sector(int(found[2]), int(found[3])) if found else None


class Histories:
    """The requests of the last hours. One id with other content is another request."""

    def __init__(self) -> None:
        self._by_request: OrderedDict[tuple[str, Proof, str], History] = OrderedDict()
        self._hangups: deque[float] = deque(maxlen=100)
        self._cancelled_at: float | None = None

    def of(self, request_id: str, proof: Proof, digest: str, now: float) -> History:
        known = self._by_request
        key = (one_line(request_id[: 2 * _ID_LENGTH], _ID_LENGTH), proof, digest)
        history = known.pop(key, None) or History(key[0], proof, *identify(request_id, proof))
        history.seen_at = now
        known[key] = history
        for _ in range(2):
            key, oldest = next(iter(known.items()))
            if oldest.open_calls:
                known.move_to_end(key)
            elif len(known) > _KEPT_REQUESTS or now - oldest.seen_at > _KEPT_SECONDS:
                del known[key]
        return history

    def note_cancelled(self, now: float) -> None:
        together = self._cancelled_at is not None and now - self._cancelled_at <= _TOGETHER_SECONDS
        if together and not (self._hangups and now - self._hangups[-1] <= _TOGETHER_SECONDS):
            self._hangups.append(now)
        self._cancelled_at = now

    def may_be_lost(self, answer: Answer) -> bool:
        """Whether a Curio node went away so soon after a proof that it may never have kept it."""
        return any(0 <= at - answer.at <= _UNNOTICED_SECONDS for at in self._hangups)
