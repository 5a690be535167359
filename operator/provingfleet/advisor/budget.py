"""The daily limit on tokens.

The most that a call can cost is reserved before the call and corrected after it, so a call that
is cut off or crashes is still counted.
"""

from collections.abc import Iterable
from datetime import date
from pathlib import Path

from pydantic import BaseModel, NonNegativeInt, ValidationError

from provingfleet.advisor.runs import log
from provingfleet.api.base import GROUP, Resource
from provingfleet.clients.clock import Clock

TOKENS_ANNOTATION = f"{GROUP}/advisor-tokens"


class OutOfTokensError(Exception):
    pass


class _Count(BaseModel):
    day: date
    tokens: NonNegativeInt


class Budget:
    """The day's count, stored so that a restart does not reset it.

    The advisor may only create Diagnoses and Proposals, so the count goes in an annotation on each
    of those. It also goes in a file, if there is a state directory.
    """

    def __init__(self, limit: int, clock: Clock, state_dir: Path | None) -> None:
        self._limit = limit
        self._clock = clock
        self._file = state_dir and state_dir / "advisor-tokens.json"
        self._count = _Count(day=date.min, tokens=0)
        if self._file and self._file.exists():
            self._restore(self._file.read_bytes())

    @property
    def spent(self) -> int:
        return self._today().tokens

    def annotations(self) -> dict[str, str]:
        return {TOKENS_ANNOTATION: self._today().model_dump_json()}

    def restore(self, objects: Iterable[Resource]) -> None:
        for each in objects:
            if text := each.metadata.annotations.get(TOKENS_ANNOTATION):
                self._restore(text)

    def reserve(self, tokens: int) -> date:
        """Returns the day that was charged."""
        count = self._today()
        if count.tokens + tokens > self._limit:
            raise OutOfTokensError(
                f"{count.tokens} of {self._limit} tokens are spent and the next call may take"
                f" {tokens}. Raise PROVINGFLEET_ADVISOR_TOKENS_PER_DAY, or wait for 00:00 UTC."
            )
        self.correct(count.day, tokens)
        return count.day

    def correct(self, day: date, tokens: int) -> None:
        count = self._today()
        if count.day != day:
            return
        count.tokens += tokens
        if self._file:
            try:
                draft = self._file.with_suffix(".new")
                draft.write_text(count.model_dump_json())
                draft.replace(self._file)
            except OSError as error:
                log.warning("Check PROVINGFLEET_ADVISOR_STATE_DIR: %s", error)

    def _today(self) -> _Count:
        if (day := self._clock.now().date()) > self._count.day:
            self._count = _Count(day=day, tokens=0)
        return self._count

    def _restore(self, text: str | bytes) -> None:
        try:
            stored = _Count.model_validate_json(text)
        except ValidationError:
            log.warning("Ignoring a stored token count that cannot be read.")
            return
        if stored.day == self._today().day and stored.tokens > self.spent:
            self._count = stored
