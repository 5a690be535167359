"""Which offers the fleets are going for, so that no two of them race for one machine."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.grant import Quote
from provingfleet.api.instance import VastInstance
from provingfleet.clients.clock import Clock
from provingfleet.controllers.framework.store import Store

# A claim only has to last until its grant is stored on the instance.
_CLAIM_LIFE = timedelta(minutes=1)


@dataclass(frozen=True, slots=True)
class Taken:
    offers: set[int | None] = field(default_factory=set)
    machines: set[int] = field(default_factory=set)
    """Those whose listed slices may overlap one that we rent."""

    def covers(self, offer_id: int | None, machine_id: int) -> bool:
        return offer_id in self.offers or machine_id in self.machines


@dataclass(kw_only=True)
class Claims:
    clock: Clock
    store: Store

    def __post_init__(self) -> None:
        self._claims: dict[int, tuple[str, datetime]] = {}

    def claim(self, fleet: str, offer: Quote) -> None:
        """Call it with no `await` since the offer was chosen, or another fleet can come between."""
        now = self.clock.now()
        self._claims = {id_: c for id_, c in self._claims.items() if abs(now - c[1]) < _CLAIM_LIFE}
        self._claims[offer.machine_id] = fleet, now

    def taken(self, searched_at: datetime, *, but_for: str | None = None) -> Taken:
        """What a search of that time may list, though a fleet has it or is about to rent it."""
        now, taken = self.clock.now(), Taken()
        for machine_id, (name, at) in self._claims.items():
            if name != but_for and abs(now - at) < _CLAIM_LIFE:
                taken.machines.add(machine_id)
        for fleet in self.store.all(ProvingFleet):
            for each in self.store.of(VastInstance, fleet.name) if fleet.name != but_for else ():
                status = each.status
                if status.machine and not each.finished:
                    taken.offers.add(status.machine.offer_id)
                    if (status.rented_at or now) >= searched_at:
                        taken.machines.add(status.machine.machine_id)
        return taken
