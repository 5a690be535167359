"""The real script, once it is running."""

import os
import signal

import pytest

from provingfleet.api.worker import WorkerPhase
from tests.support.real_worker import alive
from tests.support.waiting import eventually
from tests.support.workers import diagnose


@pytest.fixture
async def running(worker):
    await worker.launch()
    await worker.reaches(WorkerPhase.RUNNING)
    return worker


async def test_curio_is_stopped_while_cuzk_is_down_and_a_crash_loop_ends(running):
    os.kill(running.pid("cuzk"), signal.SIGSEGV)
    await running.reaches(WorkerPhase.RUNNING, lambda report: report.crashes == 1)
    assert running.recorded("curio-stops") == ["cuzk down"]
    assert running.recorded("cold-starts") == []

    running.switch_on("out-of-memory")
    running.put("sys/fs/cgroup/memory.events", "oom 4\noom_kill 4\noom_group_kill 0\n")
    os.kill(running.pid("cuzk"), signal.SIGKILL)
    report = await running.reaches(WorkerPhase.FAILED, lambda report: report.error)
    assert report.error == "cuzk exited with status 137: 5 crashes in a row"
    assert running.pid("curio") is None and len(running.recorded("curio-runs")) == 2
    evidence = await running.collect()
    assert evidence.sections["memory"].endswith("oom_kill 4")
    assert diagnose(evidence).cause == "OutOfMemory"

    running.switch_off("out-of-memory")
    await running.client.restart(running.target)
    await running.reaches(WorkerPhase.RUNNING, lambda report: report.crashes == 0)
    assert (await running.collect()).sections["memory"].endswith("oom_kill 0")


async def test_a_cuzk_that_hangs_is_started_again_and_not_taken_for_a_lack_of_memory(running):
    cuzk = running.pid("cuzk")
    running.switch_on("cuzk-mute")
    os.kill(cuzk, signal.SIGSTOP)
    await running.reaches(WorkerPhase.STARTING, lambda report: "stopped answering" in report.error)
    assert running.pid("curio") is None and not alive(cuzk)
    running.switch_off("cuzk-mute")
    await running.reaches(WorkerPhase.RUNNING)
    assert "Killed" not in repr(await running.collect())


async def test_a_change_in_place_reaches_both_daemons(worker):
    await worker.launch(env={"OLD": "1"})
    await worker.reaches(WorkerPhase.RUNNING)
    await worker.changes_in_place("curio", "cuzk")


async def test_curio_may_ask_for_a_restart_but_any_other_exit_is_a_crash(running):
    cuzk, curio = running.pid("cuzk"), running.pid("curio")
    os.kill(curio, signal.SIGUSR1)
    await eventually(lambda: running.pid("curio") not in (None, curio))
    assert (await running.report()).crashes == 0

    os.kill(running.pid("curio"), signal.SIGSEGV)
    await running.reaches(WorkerPhase.RUNNING, lambda report: report.crashes == 1)
    assert running.pid("cuzk") == cuzk


async def test_a_restart_clears_away_what_a_dead_supervisor_left(running):
    left = running.pid("curio"), running.pid("cuzk")
    supervisor = (running.root / "dev/shm/provingfleet/supervisor").read_text().split()[0]
    os.kill(int(supervisor), signal.SIGKILL)
    await eventually(lambda: not alive(supervisor))
    assert await running.report() is None
    await eventually(
        lambda: running.pid("curio") is None, "Curio to stop, with nothing to guard it"
    )
    await running.client.restart(running.target)
    assert not any(map(alive, left))
    await running.reaches(WorkerPhase.RUNNING)


async def test_evidence_is_bounded_whatever_the_logs_and_the_gpu_do(running):
    log = running.root / "var/log/provingfleet/cuzk.log"
    with log.open("ab") as file:
        file.write(b"x" * 65 * 2**20 + b"\n")
    await eventually(lambda: log.stat().st_size < 2**20, "the log to be trimmed")
    with log.open("ab") as file:
        file.write(b"y" * 2**20 + b"\n\0\xff\x1b[2J\n## gpu\nTIMELINE,1\nthe end")
    running.switch_on("gpu-hangs")
    evidence = await running.collect()
    assert evidence.sections["cuzk"].endswith("\x1b[2J\n## gpu\nthe end")
    assert "yyy" not in evidence.sections["cuzk"]
    assert evidence.sections["gpu"] == "nvidia-smi did not answer within 3 s"
    assert not evidence.truncated


async def test_curio_takes_a_rotated_password_once_the_old_one_fails(running):
    running.sql.execute(f"ALTER ROLE {running.sql.name} PASSWORD 'rotated'")
    await running.configure(env={"CURIO_DB_PASSWORD": "rotated"})
    with (running.root / "var/log/provingfleet/curio.log").open("a") as log:
        log.write("ERROR\tharmonytask\tCannot keepalive\n")
    await eventually(lambda: running.curio_env().get("CURIO_DB_PASSWORD") == "rotated")
    report = await running.report()
    assert (report.phase, report.crashes) == (WorkerPhase.RUNNING, 0)
    assert len(running.recorded("curio-runs")) == 2
