"""Running machines keep their image. `first_release` is the script that the oldest ones have."""

from datetime import timedelta
from pathlib import Path

from provingfleet.api.fleet_spec import Proof, WorkerMode
from provingfleet.api.worker import WorkerPhase
from provingfleet.clients.workers import config_digest, onstart
from provingfleet.policy import verdicts
from tests.support.real_worker import real_worker
from tests.support.workers import PUBLIC_KEY, diagnose


async def test_the_operator_configures_reads_and_restarts_it(postgres):
    async with real_worker(postgres, Path(__file__).parent / "first_release") as worker:
        await worker.launch(env={"OLD": "1"})
        await worker.reaches(WorkerPhase.RUNNING)
        curio = worker.pid("curio")

        await worker.configure(ram_mb=257_000, cores=32, tasks=("PoRep", "UpdateProve"))
        report = await worker.report()
        assert (report.config_digest, report.proofs_per_hour) == (config_digest(worker.config), 75)
        assert diagnose(await worker.collect()).verdict == "Healthy"
        assert worker.pid("curio") == curio

        await worker.in_container(onstart(PUBLIC_KEY, timedelta(hours=1)))
        contact = await worker.client.probe(worker.target, timedelta(hours=1))
        assert (contact.report.phase, worker.pid("curio")) == (WorkerPhase.RUNNING, curio)

        await worker.changes_in_place("curio", "cuzk")
        assert worker.pid("curio") not in (None, curio)


async def test_in_mode_cuzk_it_runs_nothing_and_is_told_to_be_rebuilt(postgres):
    """It is given a database that answers, as a user may have left one in `worker.env`."""
    async with real_worker(postgres, Path(__file__).parent / "first_release") as worker:
        await worker.launch(mode=WorkerMode.CUZK, proofs=(Proof.POREP,), pre_start="true")
        await worker.reaches(WorkerPhase.CONNECTING, verdicts.lacks_the_mode)
        evidence = await worker.collect()
        found = diagnose(evidence, mode=WorkerMode.CUZK)
        assert (found.cause, found.domain, found.remedy) == ("BadImage", "Image", "Replace")
        assert "rebuild it" in found.summary
        assert diagnose(evidence).cause != "BadImage"
        assert worker.recorded("fetches") == worker.recorded("curio-runs") == []
