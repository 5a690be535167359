"""How the real script sizes, warms and reads cuzk."""

import tomllib

import pytest

from provingfleet.api.worker import WorkerPhase
from tests.support.waiting import eventually
from tests.support.workers import diagnose

V1_QUOTA = {"cpu/cpu.cfs_quota_us": "1550000", "cpu/cpu.cfs_period_us": "100000"}


@pytest.mark.parametrize(
    ("files", "share", "sizes"),
    [
        ({"cpu.max": "max 100000"}, {}, ("180GiB", 0, 0)),
        ({"cpu.max": "4600000 100000"}, {"ram_mb": 128 * 1024, "cores": 48}, ("116GiB", 46, 32)),
        (V1_QUOTA, {"ram_mb": 512 * 1024}, ("180GiB", 16, 16)),
        (V1_QUOTA | {"cpu/cpu.cfs_quota_us": "-1"}, {"cores": 24}, ("180GiB", 24, 24)),
    ],
    ids=["nothing-known", "share-and-v2", "v1", "share-alone"],
)
async def test_cuzk_gets_the_lesser_of_the_share_and_the_cgroup(worker, files, share, sizes):
    for name, value in files.items():
        worker.put(f"sys/fs/cgroup/{name}", f"{value}\n")
    await worker.launch(**share)
    await eventually(lambda: worker.pid("cuzk"))
    cuzk = tomllib.loads("\n".join(worker.recorded("cuzk.toml")))
    threads = cuzk["synthesis"]["threads"], cuzk["gpus"]["gpu_threads"]
    assert (cuzk["memory"]["total_budget"], *threads) == sizes


async def test_curio_waits_for_the_precomputation_unless_it_fails(worker):
    async def warming(proofs):
        await eventually(lambda: worker.recorded("benches").count("single") == proofs)
        await worker.reaches(
            WorkerPhase.STARTING, lambda report: report.seconds_since_progress >= 2
        )
        assert worker.pid("curio") is None

    worker.put("var/lib/provingfleet/benchmark", "75.0\n")
    worker.switch_on("slow-precomputation")
    await worker.launch()
    await warming(1)
    worker.switch_on("precomputed")
    await worker.reaches(WorkerPhase.RUNNING)

    await worker.client.restart(worker.target)
    await warming(2)
    with (worker.root / "var/log/provingfleet/cuzk.log").open("a") as log:
        log.write("WARN background PCE extraction failed\n")
    await worker.reaches(WorkerPhase.RUNNING)


async def test_a_fleet_for_snap_alone_loads_only_its_parameters(worker):
    worker.put("var/lib/provingfleet/benchmark", "75.0\n")
    await worker.launch(tasks=("UpdateProve",))
    await worker.reaches(WorkerPhase.RUNNING)
    assert worker.recorded("benches") == ["preload"]


async def test_the_sample_may_be_any_miners_and_failures_are_read_from_the_metrics(worker):
    worker.use_sample(123_456, 77)
    await worker.launch()
    assert (await worker.reaches(WorkerPhase.RUNNING)).proofs_per_hour == 75
    worker.switch_on("failed-proofs", "3")
    assert diagnose(await worker.collect()).cause == "TasksFailing"


async def test_an_image_with_no_sample_downloads_nothing(worker):
    (worker.root / "opt/provingfleet/c1.json").unlink()
    await worker.boot()
    await worker.reaches(WorkerPhase.FAILED, lambda report: report.error)
    assert diagnose(await worker.collect()).cause == "BadImage"
