"""What a case looks like from the operator: rentals, offers, workers and Curio, all at a stand."""

from datetime import datetime, timedelta
from typing import Any

from provingfleet.api.curio import POREP, CurioSnapshot, Prover, Work
from provingfleet.api.evidence import HostEvidence, SshFault
from provingfleet.api.instance import Phase
from provingfleet.api.vast import Endpoint, Offer, OfferQuery, Rental
from provingfleet.api.worker import SshTarget, curio_address, curio_name
from provingfleet.clients.curio import CurioError
from provingfleet.clients.ssh import SshError
from tests.support.still.case import BEST_OFFER, FIRST_MACHINE, Case
from tests.support.still.hosts import Host

_FIRST_RENTAL = 5000


class Outside:
    """It has those methods of `Vast`, `Workers` and `Curio` that only read."""

    def __init__(self, case: Case, now: datetime) -> None:
        self._case = case
        self._now = now
        self.rentals = [self._rental(index, host) for index, host in enumerate(case.hosts)]
        self.offers = [
            Offer(**_hardware(BEST_OFFER + rank, 900 + rank, 0.42 + rank / 50), disk_gb=1000)
            for rank in range(case.offers)
        ]

    async def search(self, query: OfferQuery, *, for_launch: bool) -> list[Offer]:
        return [each for each in self.offers if query.offer_id in (None, each.id)]

    async def logs(self, vast_id: int) -> str:
        return ""

    async def collect(self, target: SshTarget) -> tuple[str, HostEvidence]:
        host = self._case.hosts[target.endpoints[0].port]
        if host.report is None:
            raise SshError(SshFault.NO_ANSWER, "no answer")
        return "key", HostEvidence(report=host.report, sections=host.sections)

    async def snapshot(self) -> CurioSnapshot:
        queued = self._case.queued
        if queued is None:
            raise CurioError("Unreachable", "Curio's database cannot be reached.")
        provers = tuple(
            Prover(
                address=curio_address(rental.id),
                name=curio_name(rental.id),
                tasks=(POREP,),
                live=host.live,
                cordoned=False,
                running=int(host.live and queued > 0),
                busy_proofs_per_hour=host.measured,
            )
            for host, rental in zip(self._case.hosts, self.rentals, strict=True)
            if host.was_ready
        )
        running = sum(each.running for each in provers)
        work = Work(queued=queued, running=running, oldest_wait_seconds=queued * 15)
        return CurioSnapshot(queue_id="evaluation", provers=provers, work={POREP: work})

    def _rental(self, index: int, host: Host) -> Rental:
        return Rental(
            **_hardware(_FIRST_RENTAL + index, FIRST_MACHINE + index, 0.45),
            disk_gb=269,
            label=host.label,
            actual_status=host.vast_status,
            intended_status="stopped" if host.phase == Phase.STOPPED else "running",
            status_message=host.vast_message,
            created_at=self._now - timedelta(minutes=host.minutes),
            ssh=(Endpoint("nowhere.invalid", index),),
        )


def _hardware(id_: int, machine_id: int, price: float) -> dict[str, Any]:
    return {
        "id": id_,
        "machine_id": machine_id,
        "gpu_name": "RTX 4090",
        "num_gpus": 1,
        "gpu_ram_mb": 24564,
        "ram_mb": 257_000,
        "cores": 32,
        "gpu_dollars_per_hour": price,
        "storage_dollars_per_gb_month": 0.15,
        "download_mbps": 800,
    }
