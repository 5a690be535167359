"""A market that changes from one snapshot to the next."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from provingfleet.api.vast import Offer


@dataclass(frozen=True, slots=True, kw_only=True)
class Timeline:
    """Implements `Market`. It starts over when a run outlasts it."""

    start: datetime
    offsets: tuple[timedelta, ...]
    """When each snapshot takes over, from 0 up."""
    snapshots: tuple[tuple[Offer, ...], ...]
    period: timedelta
    skipped: int = 0
    """Rows of the file that were no offer with a price."""

    def offers(self, at: datetime) -> Sequence[Offer]:
        """The same object for as long as a snapshot lasts, so a caller can cache by identity."""
        into = max(at - self.start, timedelta(0)) % self.period
        return self.snapshots[bisect_right(self.offsets, into) - 1]
