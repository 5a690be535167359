"""The proofs that each fleet has completed today, and what one has really cost, for `status`."""

from dataclasses import dataclass
from datetime import datetime

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.history import Record
from provingfleet.api.instance import VastInstance
from provingfleet.cli.output import dollars
from provingfleet.cli.plugin.session import Session
from provingfleet.clients.cluster import ClusterError
from provingfleet.clients.history import read_history
from provingfleet.policy.cost.spend import spent_today
from provingfleet.policy.history.proofs import tallies
from provingfleet.policy.history.record import utc_day


@dataclass(frozen=True)
class ProofsToday:
    now: datetime
    instances: list[VastInstance]
    records: list[Record]
    trouble: str | None = None
    """Why the history cannot be read."""

    @classmethod
    async def read(cls, session: Session) -> "ProofsToday":
        now, instances = session.now(), await session.all(VastInstance)
        try:
            return cls(now, instances, await read_history(await session.cluster(), utc_day(now)))
        except ClusterError as error:
            return cls(now, instances, [], str(error))

    def data(self, fleet: ProvingFleet) -> dict[str, float | None]:
        count, cost = self._count(fleet), self._cost(fleet)
        return {"proofsToday": count, "realDollarsPerProof": cost and round(cost, 6)}

    def rows(self, fleet: ProvingFleet) -> list[tuple[str, str]]:
        count, cost = self._count(fleet), self._cost(fleet)
        text = "not counted" if count is None else f"{count:,} today"
        if cost is not None:
            text += f", at {dollars(cost, 4)} each"
        if (best := fleet.status.dollars_per_proof) is not None:
            text += f"; at full load one would cost {dollars(best, 4)}"
        return [("Proofs", text), *([("History", self.trouble)] if self.trouble else [])]

    def _count(self, fleet: ProvingFleet) -> int | None:
        own = [each for each in self.instances if each.spec.fleet == fleet.name]
        days = tallies((each for each in self.records if each.fleet == fleet.name), own)
        rented = [each for each in own if each.status.rented_at and not each.finished]
        if rented and not any(each.status.proofs for each in rented):
            return None
        return sum(each.proofs for each in days.values() if each.day == utc_day(self.now))

    def _cost(self, fleet: ProvingFleet) -> float | None:
        count = self._count(fleet)
        return spent_today(fleet.status.today, self.now) / count if count else None
