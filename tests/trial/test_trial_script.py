"""The trial's verbs of the real worker script, behind a real sshd."""

from provingfleet.api.worker import WorkerConfig, WorkerPhase
from provingfleet.trial import judging
from provingfleet.trial.guest import begin_benchmark, read_facts
from provingfleet.trial.results import Verdict
from tests.support.real_worker import real_worker
from tests.support.workers import VAST_ID


async def test_the_script_reports_its_programs_and_limits():
    async with real_worker() as worker:
        worker.put("sys/fs/cgroup/cpu.max", "150000 100000\n")
        await worker.boot()
        facts = await read_facts(worker.shell, worker.target)
        assert judging.programs(facts).verdict == Verdict.PASS, facts
        assert judging.memory(facts, 200 * 1024).verdict == Verdict.PASS
        assert judging.memory(facts, 256 * 1024).verdict == Verdict.FAIL
        assert facts["core-quota"] == "1.5"
        assert judging.cores(facts, 8).verdict == Verdict.FAIL
        worker.switch_on("broken-image")
        worker.put("sys/fs/cgroup/memory.max", "max\n")
        facts = await read_facts(worker.shell, worker.target)
        assert "libhwloc" in judging.programs(facts).detail
        assert "no limit" in judging.memory(facts, 256 * 1024).detail


async def test_it_benchmarks_with_no_cluster_and_never_starts_curio():
    async with real_worker() as worker:
        await worker.boot()
        await begin_benchmark(worker.shell, worker.target, WorkerConfig(vast_id=VAST_ID, env={}))
        await worker.reaches(WorkerPhase.WAITING, lambda report: report.proofs_per_hour)
        assert worker.recorded("fetches")
        assert not worker.recorded("curio-runs")
        # A fleet's configuration ends the trial mode.
        await worker.configure()
        await worker.reaches(WorkerPhase.RUNNING)
