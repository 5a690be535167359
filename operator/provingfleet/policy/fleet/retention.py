"""How long finished objects are kept, and how many of them."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import TypeVar

T = TypeVar("T")

KEEP_FOR = timedelta(hours=24)
FINISHED_INSTANCES = 20
"""Of each fleet."""
DIAGNOSES = 5
"""Of each instance."""
PROPOSALS = 100
"""Of each fleet."""
TURNED_AWAY = 100
"""Of each kind in all: the Diagnoses that looked at no rental, and the Proposals that were past
a limit or named no fleet. They are counted apart, so that a flood pushes no real record out."""


def expired(finished: Iterable[tuple[datetime, T]], keep: int, now: datetime) -> list[T]:
    """Those past the time, or past the count from the newest."""
    newest_first = sorted(finished, key=lambda each: each[0], reverse=True)
    return [
        item for rank, (at, item) in enumerate(newest_first) if rank >= keep or now - at > KEEP_FOR
    ]
