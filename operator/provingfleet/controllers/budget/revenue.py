"""Reads the price of FIL and the market's payments into the status of each fleet that asks."""

from dataclasses import dataclass
from datetime import timedelta

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.revenue import RevenueSpec, RevenueStatus
from provingfleet.clients.clock import Clock
from provingfleet.clients.curio import Curio, CurioError
from provingfleet.clients.fil_price import PriceError, read_price
from provingfleet.controllers.fleet.demand import DemandReader
from provingfleet.controllers.framework.queues import Queues
from provingfleet.controllers.framework.store import Store
from provingfleet.policy.budget import month as months

_EVERY, _UNTIL_CONNECTED = timedelta(minutes=10), timedelta(seconds=15)


@dataclass(kw_only=True)
class RevenueReader:
    clock: Clock
    store: Store
    queues: Queues
    demand: DemandReader

    async def reconcile(self, name: str) -> timedelta | None:
        fleet = self.store.get(ProvingFleet, name)
        if fleet is None or fleet.deleting:
            return None
        spec, shown, read = fleet.spec.revenue, fleet.status.revenue, None
        if spec:
            curio = self.demand.database(fleet)
            if curio is None:
                return _UNTIL_CONNECTED
            read = await self._read(spec, curio, shown or RevenueStatus())
        if read != shown:
            await self.store.amend(fleet, lambda latest: latest.status.but(revenue=read))
            self.queues.fleets.enqueue(name)
        return _EVERY if spec else None

    async def _read(self, spec: RevenueSpec, curio: Curio, last: RevenueStatus) -> RevenueStatus:
        now, read = self.clock.now(), last.but(trouble=None)
        try:
            read = read.but(dollars_per_fil=await read_price(self.store.cluster, spec))
        except PriceError as error:
            read = read.but(trouble=str(error))
        try:
            paid = await curio.payments(months.start(now), now + _EVERY)
        except CurioError as error:
            return read.but(trouble=str(error))
        return read.but(
            month=months.first_day(now),
            atto_fil=str(paid.atto_fil),
            proofs=paid.proofs,
            atto_fil_per_proof=str(paid.per_proof),
        )
