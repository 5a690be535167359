"""Holds the last complete listing of the vast.ai account.

The mirror fills it. The other controllers read it instead of calling vast.ai, and ask it whether
the listing is recent enough to act on.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass
from datetime import datetime, timedelta

from provingfleet.api.vast import Rental
from provingfleet.clients.clock import Clock
from provingfleet.controllers.options import Options
from provingfleet.policy.fleet.blockers import Blocker, BlockerReason
from provingfleet.policy.instance.labels import own_label

NOT_LISTED_YET = Blocker(
    BlockerReason.NOT_LISTED_YET, "Waiting for the first complete listing from vast.ai."
)
_REMEMBER_GONE = timedelta(hours=1)


@dataclass(frozen=True, slots=True)
class Listing:
    """All rentals of the account, from one reading of every page."""

    began_at: datetime
    ended_at: datetime
    rentals: Mapping[int, Rental]
    ours: Mapping[str, Mapping[int, str]]
    """By fleet, then by id: the instance that a rental's label names."""


@dataclass(kw_only=True)
class RentalCache:
    options: Options
    clock: Clock

    def __post_init__(self) -> None:
        self.listing: Listing | None = None
        self.trouble: Blocker | None = NOT_LISTED_YET
        self._gone: dict[int, datetime] = {}

    def take_in(self, began: datetime, rentals: Iterable[Rental]) -> Listing:
        """Store a complete listing, whose first page was asked for at `began`."""
        self._gone = {id_: at for id_, at in self._gone.items() if began - at < _REMEMBER_GONE}
        by_id = {each.id: each for each in sorted(rentals, key=lambda each: each.id)}
        ours: dict[str, dict[int, str]] = defaultdict(dict)
        for rental in by_id.values():
            if label := own_label(rental.label, self.options.installation):
                ours[label.fleet][rental.id] = label.instance
        self.listing = Listing(began, self.clock.now(), by_id, dict(ours))
        return self.listing

    def report(self, trouble: Blocker | None) -> bool:
        """Note how the last poll went. True if the fleets' conditions must change."""
        was = self.trouble
        # A failed poll is not reported while the listing is recent. Nor is a new message with the
        # same reason, which would rewrite every fleet's status at each poll of an outage.
        passing = trouble and not trouble.stalls
        if passing and (self.is_recent() or (was and trouble and was.reason == trouble.reason)):
            return False
        self.trouble = trouble
        return trouble != was

    def is_recent(self) -> bool:
        if self.listing is None:
            return False
        # A large account takes long to list, so the next listing is allowed as long as this took.
        walk = self.listing.ended_at - self.listing.began_at
        return self.clock.now() - self.listing.ended_at <= self.options.recent + walk

    def labelled_for(self, fleet: str) -> Mapping[int, str]:
        """The rentals with this fleet's label, and the instance that each label names."""
        return self.listing.ours.get(fleet, {}) if self.listing else {}

    @property
    def gone(self) -> Set[int]:
        """The rentals that vast.ai confirmed as gone in the last hour. A listing may lag."""
        return self._gone.keys()

    def mark_gone(self, vast_id: int) -> None:
        self._gone[vast_id] = self.clock.now()

    def mark_back(self, vast_id: int) -> None:
        self._gone.pop(vast_id, None)
