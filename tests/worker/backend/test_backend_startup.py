"""The real script in mode Cuzk, from its first start to Running, with a real aria2c."""

import os
import re
import signal
import tomllib
from dataclasses import replace

import pytest

from provingfleet.api.fleet_spec import Proof, WorkerMode
from provingfleet.api.worker import PROOF_PARAMETERS_GIB, WorkerPhase
from tests.support import workers
from tests.support.real_backend import FILE_BYTES, LISTED
from tests.support.real_worker import SOURCE
from tests.support.waiting import eventually

POREP_KEY, POREP, SNAP_KEY, SNAP = (cid for _, cid, _, _ in LISTED)
NAMES = {cid: name for _, cid, _, name in LISTED}


async def diagnose(backend):
    return workers.diagnose(await backend.collect(), mode=WorkerMode.CUZK)


async def failure(backend):
    await backend.reaches(WorkerPhase.FAILED, lambda report: report.error)
    found = await diagnose(backend)
    return found.cause, found.remedy


def held(backend):
    return {path.name: path.read_bytes() for path in backend.parameters.iterdir()}


def files(backend, *cids):
    return {NAMES[cid]: backend.ipfs.files[cid] for cid in cids}


def test_the_list_has_a_key_and_parameters_for_each_proof_at_the_operators_sizes():
    kinds = [(proof, name.rpartition(".")[2]) for proof, _, _, name in LISTED]
    assert kinds == [(proof, kind) for proof in Proof for kind in ("vk", "params")]
    for _, cid, digest, _ in LISTED:
        assert re.fullmatch(r"Qm[1-9A-HJ-NP-Za-km-z]{44} [0-9a-f]{32}", f"{cid} {digest}")
    sizes = " ".join(f"[{proof}]={gib}" for proof, gib in PROOF_PARAMETERS_GIB.items())
    assert f"({sizes})" in (SOURCE / "lib/backend/parameters.sh").read_text()


async def test_it_fetches_its_own_files_benchmarks_and_keeps_cuzk_running(backend):
    await backend.launch(pre_start='echo once >>"$CONTROL/pre-starts"')
    assert (await backend.reaches(WorkerPhase.RUNNING)).proofs_per_hour == 75
    assert held(backend) == files(backend, POREP_KEY, POREP)
    assert backend.recorded("benches") == ["single", "batch"]
    assert backend.recorded("pre-starts") == ["once"]
    daemon = tomllib.loads("\n".join(backend.recorded("cuzk.toml")))["daemon"]
    assert daemon["listen"] == f"127.0.0.1:{backend.cuzk_port}"
    found = await diagnose(backend)
    assert (found.verdict, found.summary) == ("Healthy", "cuzk is running.")
    evidence = {each.source: each.text for each in found.evidence}
    assert evidence["cluster"].startswith("gateway-key authorised: SHA256:")
    assert "Connecting" not in evidence["entrypoint"]
    assert evidence.keys().isdisjoint({"curio", "database"})

    running = await backend.collect()
    for seconds, verdict in ((60, "Starting"), (600, "Failed")):
        host = replace(running, report=replace(running.report, seconds_since_progress=seconds))
        unseen = workers.diagnose(host, mode=WorkerMode.CUZK, curio_known=True)
        assert (unseen.verdict, "gateway" in unseen.summary) == (verdict, True)

    os.kill(backend.pid("cuzk"), signal.SIGKILL)
    await backend.reaches(WorkerPhase.RUNNING, lambda report: report.crashes == 1)
    assert backend.recorded("benches") == ["single", "batch", "single"]

    backend.switch_on("cuzk-mute")
    await backend.reaches(WorkerPhase.STARTING, lambda report: "stopped answering" in report.error)
    backend.switch_off("cuzk-mute")
    await backend.reaches(WorkerPhase.RUNNING, lambda report: report.crashes == 2)


async def test_a_resume_trusts_the_files_and_a_restart_checks_them(backend):
    await backend.launch(proofs=tuple(Proof), env={"OLD": "1"})
    await backend.reaches(WorkerPhase.RUNNING)
    assert backend.recorded("benches") == ["single", "batch", "preload"]
    backend.ipfs.requests.clear()
    await backend.halt()
    await backend.boot()
    await backend.reaches(WorkerPhase.RUNNING)
    assert "Fetching" not in (await backend.collect()).sections["entrypoint"]

    (backend.parameters / NAMES[SNAP]).write_bytes(b"damaged")
    await backend.changes_in_place("cuzk")
    assert backend.ipfs.requests == [(SNAP, 0)]
    assert held(backend) == files(backend, *NAMES)


async def test_for_snap_alone_it_has_no_benchmark_and_must_load_the_parameters(backend):
    backend.switch_on("preload-fails")
    await backend.launch(proofs=(Proof.SNAP,))
    await backend.reaches(WorkerPhase.STARTING, lambda report: report.crashes)
    backend.switch_off("preload-fails")
    assert (await backend.reaches(WorkerPhase.RUNNING)).proofs_per_hour is None
    assert held(backend) == files(backend, SNAP_KEY, SNAP)
    assert set(backend.recorded("benches")) == {"preload"}


async def test_a_download_that_keeps_breaking_resumes_for_as_long_as_it_gains(backend):
    backend.ipfs.cut_after = FILE_BYTES // 4
    await backend.launch()
    await backend.reaches(WorkerPhase.RUNNING)
    starts = {first for cid, first in backend.ipfs.requests if cid == POREP}
    assert starts == set(range(0, FILE_BYTES, FILE_BYTES // 4))
    assert held(backend) == files(backend, POREP_KEY, POREP)


async def test_a_dead_download_fails_and_a_restart_tries_again(backend):
    missing = backend.ipfs.files.pop(POREP)
    await backend.launch()
    assert await failure(backend) == ("DownloadFailed", "Restart")
    assert backend.ipfs.requests.count((POREP, 0)) == 3
    backend.ipfs.files[POREP] = missing
    await backend.client.restart(backend.target)
    await backend.reaches(WorkerPhase.RUNNING)
    assert backend.ipfs.requests.count((POREP_KEY, 0)) == 1


async def test_a_wrong_file_is_fetched_twice_and_never_reaches_cuzk(backend):
    backend.ipfs.files[POREP] = b"<html>Sign in</html>"
    await backend.launch()
    assert await failure(backend) == ("WrongDigest", "Replace")
    assert backend.ipfs.requests.count((POREP, 0)) == 2
    assert held(backend) == files(backend, POREP_KEY)
    assert backend.recorded("cuzk.toml") == []


async def test_a_full_disk_is_not_blamed_on_the_download(backend):
    part = backend.parameters / f"{NAMES[POREP_KEY]}.part"
    backend.put(part, "")
    part.unlink()
    part.symlink_to("/dev/full")
    await backend.launch()
    assert await failure(backend) == ("DiskFull", "Replace")


@pytest.mark.parametrize(
    ("changes", "cause", "words"),
    [
        ({"mode": WorkerMode.CURIO}, "BadImage", "has no curio"),
        ({"pre_start": "exit 86"}, "WorkerFailed", "gave up"),
    ],
)
async def test_what_cannot_work_fails_before_the_download(backend, changes, cause, words):
    await backend.launch(**changes)
    assert (await failure(backend))[0] == cause
    assert words in (await diagnose(backend)).summary
    assert backend.ipfs.requests == []
    await backend.configure(mode=WorkerMode.CUZK, pre_start=None)
    await eventually(lambda: backend.ipfs.requests)
