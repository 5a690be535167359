"""Notices that no bid wins, as when vast.ai asks more than the least bid that it lists.

What is learnt of one machine cannot end that: a market has hundreds, and each would get its turn.
"""

import logging
from datetime import datetime, timedelta

from provingfleet.api.units import format_duration

log = logging.getLogger(__name__)

# A search that has grown old explains many refusals in a row, and they cost nothing.
_MOST_REFUSED = 20
# A loss that may have left a rental has used a slot of the launch window, and counts this much.
_UNCLEAR = 4
_FIRST_PAUSE, _LONGEST_PAUSE = timedelta(hours=1), timedelta(hours=24)


class LostBids:
    """Of the whole account. After a pause, one more loss begins a pause of twice the length."""

    def __init__(self) -> None:
        self._losses: list[int] = []
        """The offers of the latest losses in a row."""
        self._pause = timedelta(0)
        self._since: datetime | None = None

    def paused(self, now: datetime) -> bool:
        return self._since is not None and abs(now - self._since) < self._pause

    def won(self) -> None:
        self._losses, self._pause, self._since = [], timedelta(0), None

    def lost(self, offer_id: int, now: datetime, *, unclear: bool) -> set[int]:
        """Once the losses are too many to blame on their offers, it gives those offers."""
        self._losses = (self._losses + [offer_id] * (_UNCLEAR if unclear else 1))[-_MOST_REFUSED:]
        if len(self._losses) < _MOST_REFUSED:
            return set()
        if not self.paused(now):
            self._pause, self._since = min(self._pause * 2 or _FIRST_PAUSE, _LONGEST_PAUSE), now
            log.warning("bids keep losing, so none is chosen for %s", format_duration(self._pause))
        return set(self._losses)
