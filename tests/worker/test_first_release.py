"""Running machines keep their image. `first_release` is the script that the oldest ones have."""

from pathlib import Path

from provingfleet.api.worker import WorkerPhase
from provingfleet.clients.workers import config_digest
from tests.support.real_worker import real_worker
from tests.support.workers import diagnose


async def test_the_operator_configures_reads_and_restarts_it(postgres):
    async with real_worker(postgres, Path(__file__).parent / "first_release") as worker:
        await worker.launch()
        await worker.reaches(WorkerPhase.RUNNING)
        curio = worker.pid("curio")

        await worker.configure(ram_mb=257_000, cores=32, tasks=("PoRep", "UpdateProve"))
        report = await worker.report()
        assert (report.config_digest, report.proofs_per_hour) == (config_digest(worker.config), 75)
        assert diagnose(await worker.collect()).verdict == "Healthy"
        assert worker.pid("curio") == curio

        await worker.client.restart(worker.target)
        await worker.reaches(WorkerPhase.RUNNING)
        assert worker.pid("curio") not in (None, curio)
