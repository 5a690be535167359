"""The real script, through sshd and the production client, from boot to Running."""

import subprocess
import tomllib
from datetime import timedelta

import pytest

from provingfleet.api.evidence import SECTIONS
from provingfleet.api.worker import WorkerPhase, curio_address
from provingfleet.clients.ssh import Limits
from provingfleet.clients.worker_wire import encode_config
from provingfleet.clients.workers import config_digest
from provingfleet.sandbox.tools import ensure_tools
from tests.support.real_worker import GIB, SOURCE, STAND_INS
from tests.support.waiting import eventually
from tests.support.workers import PASSWORD, VAST_ID, diagnose


def test_the_script_passes_shellcheck():
    shellcheck = ensure_tools("shellcheck")["shellcheck"]
    files = [SOURCE / "provingfleet-worker", *STAND_INS.iterdir()]
    command = [shellcheck, "--external-sources", "--check-sourced", *files]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


async def test_it_goes_through_each_phase_and_is_never_judged_failed(worker):
    async def verdict():
        return diagnose(await worker.collect(), age=timedelta(minutes=25)).verdict

    assert await worker.report() is None
    worker.switch_on("hold-fetch")
    worker.switch_on("hold-benchmark")
    await worker.boot()
    assert (await worker.reaches(WorkerPhase.WAITING)).config_digest == ""
    assert await verdict() == "Starting"

    await worker.configure(layers=("cuzk", "snark"))
    fetching = await worker.reaches(WorkerPhase.FETCHING, lambda report: report.progress == 0)
    assert fetching.config_digest == config_digest(worker.config)
    assert await verdict() == "Starting"

    worker.proofs_done = 6
    worker.switch_off("hold-fetch")
    await worker.reaches(WorkerPhase.BENCHMARKING, lambda report: report.progress == 0.46)
    assert await verdict() == "Starting"
    assert worker.recorded("curio-runs") == []

    worker.switch_off("hold-benchmark")
    assert (await worker.reaches(WorkerPhase.RUNNING)).proofs_per_hour == 75
    evidence = await worker.collect()
    assert set(evidence.sections) == set(SECTIONS) and not evidence.truncated
    assert (diagnose(evidence).verdict, evidence.sections["gpu-health"]) == ("Healthy", "")
    worker.switch_on("gpu-ails")
    ailing = diagnose(await worker.collect())
    assert ailing.verdict == "Healthy"
    assert {each.text for each in ailing.odd_lines[:3]} == {
        "GPU 1: thermal slowdown at 92 C",
        "GPU 1: 3 memory pages retired for double-bit errors",
        "GPU 1: memory pages wait to be retired",
    }
    assert worker.recorded("fetches") == ["fetch-params 32GiB"]
    assert worker.recorded("benches") == ["single", "batch"]
    assert worker.recorded("curio-runs") == [
        f"run --listen {curio_address(VAST_ID)} --name vast-{VAST_ID} --layers=cuzk,snark"
    ]
    cuzk = tomllib.loads("\n".join(worker.recorded("cuzk.toml")))
    assert cuzk["memory"]["total_budget"] == "180GiB"
    assert cuzk["srs"]["param_cache"] == worker.curio_env()["FIL_PROOFS_PARAMETER_CACHE"]
    container_log = (worker.root / "proc/1/fd/1").read_text()
    assert "phase Running" in container_log
    assert PASSWORD not in container_log + repr(evidence)
    assert (worker.root / "var/lib/provingfleet/config").stat().st_mode & 0o077 == 0


async def test_a_fetch_shows_when_it_stands_still_and_when_it_moves(worker):
    worker.switch_on("hold-fetch")
    await worker.launch()
    await worker.reaches(WorkerPhase.FETCHING, lambda report: report.seconds_since_progress >= 2)
    worker.put("var/tmp/filecoin-proof-parameters/v28.params", "more")
    await worker.reaches(WorkerPhase.FETCHING, lambda report: report.seconds_since_progress < 2)


@pytest.mark.parametrize(
    ("files", "gib"),
    [
        ({"memory.max": "max"}, 1008),
        ({"memory.max": "", "memory/memory.limit_in_bytes": 128 * GIB}, 128),
        ({"memory.max": "", "memory/memory.limit_in_bytes": 9223372036854771712}, 1008),
    ],
    ids=["v2-unlimited", "v1", "v1-unlimited"],
)
async def test_the_memory_limit_is_the_cgroups_or_else_the_hosts(worker, files, gib):
    for name, value in files.items():
        worker.put(f"sys/fs/cgroup/{name}", f"{value}\n")
    assert f"limit {gib * GIB}\n" in (await worker.collect()).sections["memory"]


async def test_a_restart_and_a_reboot_neither_download_nor_benchmark_again(worker):
    await worker.launch()
    await worker.reaches(WorkerPhase.RUNNING)
    first = worker.pid("curio"), worker.pid("cuzk")
    await worker.boot()
    assert (worker.pid("curio"), worker.pid("cuzk")) == first

    await worker.client.restart(worker.target)
    await worker.reaches(WorkerPhase.RUNNING)
    assert worker.pid("curio") not in (None, *first) and worker.pid("cuzk") not in (None, *first)
    assert worker.recorded("curio-stops") == ["cuzk up"]

    await worker.halt()
    assert (worker.pid("curio"), worker.pid("cuzk"), await worker.report()) == (None, None, None)
    await worker.boot()
    assert (await worker.reaches(WorkerPhase.RUNNING)).proofs_per_hour == 75
    assert len(worker.recorded("fetches")) == 1 and worker.recorded("benches").count("batch") == 1
    assert worker.recorded("cold-starts") == []


async def test_values_stay_text_and_a_rotated_one_is_used_at_the_next_start(worker):
    awkward = {
        "QUOTED": f"a'b\"c $(touch {worker.root}/ran) `touch {worker.root}/ran` \\ *",
        "LINES": "one\r\ntwo=2\n\n",
        "EMPTY": "",
        "phase": "pâté",
        "name": "x",
        "config": "(y)",
    }
    await worker.launch(env=awkward)
    await worker.reaches(WorkerPhase.RUNNING)
    assert {name: worker.curio_env().get(name) for name in awkward} == awkward
    assert not (worker.root / "ran").exists()

    curio = worker.pid("curio")
    worker.sql.execute(f"ALTER ROLE {worker.sql.name} PASSWORD 'rotated'")
    await worker.configure(env={"CURIO_DB_PASSWORD": "rotated"})
    assert (await worker.report()).config_digest == config_digest(worker.config)
    assert worker.pid("curio") == curio
    await worker.client.restart(worker.target)
    await eventually(lambda: worker.curio_env().get("CURIO_DB_PASSWORD") == "rotated")


async def test_a_configuration_that_is_cut_short_changes_nothing(worker):
    await worker.launch()
    whole = encode_config(worker.config)
    for part in (b"", whole[:-30], whole[20:]):
        limits = Limits(seconds=30, output_bytes=1000)
        outcome = await worker.shell.run(
            worker.target, "provingfleet-worker configure", part, limits
        )
        assert (outcome.status, outcome.stderr) == (1, b"the configuration did not arrive whole\n")
    assert (await worker.report()).config_digest == config_digest(worker.config)


@pytest.mark.parametrize(
    ("switch", "text", "error", "cause", "fetches"),
    [
        ("broken-image", "", "curio does not run", "BadImage", 0),
        ("gpu-lost", "", "the GPU does not answer", "GpuFault", 0),
        ("disk-full", "", "fetch-params exited with status 1", "DiskFull", 3),
        ("out-of-memory", "", "cuzk exited with status 137", "OutOfMemory", 1),
        ("failed-proofs", "12", "the warm-up proof failed", "WorkerFailed", 1),
        ("failed-proofs", "1", "1 of 12 proofs failed", "WorkerFailed", 1),
    ],
)
async def test_a_failed_start_says_why(worker, switch, text, error, cause, fetches):
    worker.switch_on(switch, text)
    await worker.configure()
    await worker.boot()
    report = await worker.reaches(WorkerPhase.FAILED, lambda report: error in report.error)
    finding = diagnose(await worker.collect())
    assert (finding.verdict, finding.cause, finding.cluster_side) == ("Failed", cause, False)
    assert report.proofs_per_hour is None and worker.recorded("curio-runs") == []
    assert len(worker.recorded("fetches")) == fetches


async def test_a_failed_worker_tries_a_new_configuration(worker):
    worker.switch_on("disk-full")
    await worker.launch()
    await worker.reaches(WorkerPhase.FAILED)
    worker.switch_off("disk-full")
    await worker.configure(env={"IPFS_GATEWAY": "another"})
    await worker.reaches(WorkerPhase.RUNNING)
    assert "no space" not in repr(await worker.collect())
