"""Admission's no."""

from dataclasses import dataclass
from datetime import datetime, timedelta


@dataclass(frozen=True, slots=True)
class Refusal:
    code: int
    rule: str
    detail: str
    """Why, ending with what to do next."""

    def __str__(self) -> str:
        # kubectl hides the code of a denial, so the message carries it.
        return f"{self.code} {self.rule}: {self.detail}"


STALE_VIEW = Refusal(
    503,
    "StaleView",
    "the last complete listing from vast.ai is too old to judge by. See the fleet's Synced"
    " condition, and try again when it is True.",
)


def moment(time: datetime) -> str:
    """A time to come back at, rounded up to the second."""
    return (time + timedelta(microseconds=999_999)).strftime("%Y-%m-%dT%H:%M:%SZ")
