"""The trial's verbs of the real worker script, behind a real sshd."""

from dataclasses import replace

import pytest

from provingfleet.api.fleet_spec import Proof, WorkerMode
from provingfleet.api.worker import SshTarget, WorkerConfig, WorkerPhase
from provingfleet.clients.cuzk.protocol import CuzkError
from provingfleet.clients.ssh import public_key
from provingfleet.sandbox.cuzk.server import serve_cuzk
from provingfleet.sandbox.workers.cuzk import SimulatedCuzk
from provingfleet.sandbox.workers.link import Link
from provingfleet.trial import judging
from provingfleet.trial.gateway_key import Rights, SshGatewayKey
from provingfleet.trial.guest import authorize, begin_benchmark, read_facts
from provingfleet.trial.results import Verdict
from tests.support.real_backend import GATEWAY_KEY, real_backend
from tests.support.real_worker import real_worker
from tests.support.sshd import Sshd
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


async def test_an_image_passes_only_for_the_modes_that_it_can_serve():
    async with real_backend() as backend:
        await backend.boot()
        facts = await read_facts(backend.shell, backend.target)
    assert judging.programs(facts, WorkerMode.CUZK).verdict == Verdict.PASS
    assert "curio exited with 127" in judging.programs(facts, WorkerMode.CURIO).detail
    del facts["modes"]
    assert "rebuild it" in judging.programs(facts, WorkerMode.CUZK).detail


async def test_the_gateways_key_is_judged_by_what_the_real_sshd_allows():
    async with real_backend() as backend:
        key = SshGatewayKey(GATEWAY_KEY, backend.cuzk_port, backend.cql.port, str(backend.root))
        with pytest.raises(CuzkError, match="LoginRefused"):
            await key.rights(backend.target)
        await authorize(backend.shell, backend.target, public_key(GATEWAY_KEY))
        assert await key.rights(backend.target) == Rights(opens_cuzk=True)
        with pytest.raises(CuzkError, match="does not answer"):
            await key.status(backend.target)
        daemon = SimulatedCuzk(60, lambda gb: None)
        daemon.start([Proof.POREP], warmed=True)
        async with serve_cuzk(Link(lambda: daemon), backend.cuzk_port):
            assert await key.rights(backend.target) == Rights(opens_cuzk=True)
            assert (await key.status(backend.target)).completed == (await daemon.status()).completed
        elsewhere = await replace(key, port=backend.cql.port).rights(backend.target)
        assert "forbids" in judging.restricted_key(elsewhere).detail

        # An sshd that is not the image's leaves the key one more right, which the trial must see.
        line = (backend.root / "sshd/authorized_keys").read_text().splitlines()[-1]
        with Sshd(backend.root / "plain", line) as plain:
            rights = await key.rights(SshTarget((plain.endpoint,), plain.host_key))
        assert "may also listen on a socket" in judging.restricted_key(rights).detail
