"""Puts together what vast.ai, SSH, and Curio or the gateway last showed of one rental."""

from dataclasses import dataclass

from provingfleet.api.instance import VastInstance
from provingfleet.api.worker import curio_address
from provingfleet.clients.clock import Clock
from provingfleet.controllers.account.rentals import RentalCache
from provingfleet.controllers.fleet.demand import DemandReader
from provingfleet.controllers.framework.store import Store
from provingfleet.controllers.instance.probes import ProbeCache
from provingfleet.policy.demand import sources
from provingfleet.policy.instance.observation import Observation, vast_progress


@dataclass(kw_only=True)
class Observer:
    clock: Clock
    store: Store
    rentals: RentalCache
    demand: DemandReader
    probes: ProbeCache

    def of(self, instance: VastInstance) -> Observation | None:
        """None if the last listing does not show its rental."""
        listing, vast_id = self.rentals.listing, instance.vast_id
        if listing is None or vast_id not in listing.rentals or vast_id is None:
            return None
        fleet = self.store.fleet_of(instance)
        reading = self.demand.of_rental(fleet, instance) if fleet else None
        return Observation(
            now=self.clock.now(),
            rental=listing.rentals[vast_id],
            listed_at=listing.began_at,
            progress=vast_progress(instance.status, listing.rentals[vast_id], listing.began_at),
            tracked=instance.spec.fleet is not None,
            probe=self.probes.get(vast_id),
            source=sources.of_rental(fleet.spec, instance.status) if fleet else None,
            curio_read_at=reading.began_at if reading and reading.snapshot else None,
            holding_since=reading.holding_since.get(curio_address(vast_id)) if reading else None,
            prover=reading.provers.get(curio_address(vast_id)) if reading else None,
        )
