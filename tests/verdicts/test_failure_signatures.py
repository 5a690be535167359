"""Each error that Curio, cuzk and CUDA are known to print is named and quoted."""

import pytest

from provingfleet.api.worker import WorkerPhase
from provingfleet.policy.verdicts import diagnose
from tests.support.verdicts import GOOD_PROOF, failing, host, prover, ready, young

ON_THE_HOST = {
    "OutOfMemory Replace": ("start.sh: line 9: 412 Killed cuzk", "exit status 137"),
    "MemoryBudget Replace": (
        "insufficient memory budget for SRS",
        "acquire request exceeds total budget",
    ),
    "PinnedMemory Reboot": ("cudaHostAlloc failed", "pinned pool checkout FAILED"),
    "GpuFault Reboot": (
        *("partition GPU proving failed", "GPU prove start failed", "GPU prove finish failed"),
        *("GPU proving task panicked", "nvidia-smi not available", "panicked at src/engine.rs"),
        *("cudaGetLastError()@gpu_t.cuh", "out of memory", "illegal memory access"),
        *("no CUDA-capable device", "Failed to initialize NVML"),
    ),
    "GpuDriver Replace": ("CUDA driver version is insufficient", "no kernel image is available"),
    "WrongProof Replace": (
        *("self-check FAILED", "cuzk porep proof failed to validate"),
        *("porep failed to validate", "proof check failed"),
    ),
    "Parameters Restart": (
        *("SRS param file not found", "C1 parse/SRS load failed", "failed to fetch params"),
        *("checksum mismatch in param file", "ERROR: fetching proof parameters: EOF"),
    ),
    "DiskFull Replace": ("ERROR: fetching proof parameters: no space left on device",),
    "CuzkDown Restart": (
        "cuzk Prove RPC: code = Unavailable",
        "cuzk Prove RPC: connection refused",
    ),
    "CuzkStuck Restart": ("cuzk Prove RPC: rpc error: code = DeadlineExceeded",),
    "CurioExited Restart": ("ERROR: unknown flag", "ffi self test failed"),
    "TasksFailing Restart": ("cuzk proof failed: odd", "Do() returned error"),
}
IN_THE_CLUSTER = {
    "DatabaseUnreachable": (
        *("Cannot keepalive", "failed to check node flags", "Cannot determine ownership"),
        *("Could not record completion (retrying)", "Unable to connect to database"),
        *("redacted db error", "failed to connect to `user=curio database=yugabyte`"),
    ),
    "IndexUnreachable": ("ERROR: failed to start index store", "creating cassandra session"),
    "ChainUnreachable": (
        "failed to establish connection with all chain nodes",
        *("could not get API info", "Network mismatch for node"),
    ),
    "InputUnreachable": (
        *("failed to generate vanilla proof", "read snap vanilla proof", "failed to get proof"),
    ),
}
HARMLESS = (
    *("aria2c fetch failed", "(non-fatal)", "params not ready, not scheduling"),
    *("Work not accepted for", "failed to connect to peer", "evicted for memory pressure"),
)


def each(table: dict[str, tuple[str, ...]]) -> list[tuple[str, str]]:
    return [(label, line) for label, lines in table.items() for line in lines]


@pytest.mark.parametrize(("label", "line"), each(ON_THE_HOST))
def test_a_fault_of_the_host_is_named_in_a_log_or_in_task_history(label: str, line: str) -> None:
    logged = host(WorkerPhase.FAILED, cuzk=f"starting\n\x1b[31m{line}\x1b[0m\nbye")
    # A task's error may come from the work, so it never skips to the top of the ladder.
    in_history = label.replace("Replace", "Restart")
    for evidence, wanted in ((young(3, host=logged), label), (failing(line), in_history)):
        found = diagnose(evidence, ())
        assert f"{found.cause} {found.remedy}" == wanted
        assert found.condemns
        assert line in [quote.text for quote in found.quotes]


@pytest.mark.parametrize(("label", "line"), each(ON_THE_HOST))
def test_no_error_text_blames_a_machine_that_a_restart_did_not_help_while_none_does_better(
    label: str, line: str
) -> None:
    found = diagnose(failing(line, peers_reach_cluster=False, repair_tried=True), ())
    assert (found.cause, found.domain, found.condemns) == (label.split()[0], "Cluster", False)


@pytest.mark.parametrize(("cause", "line"), each(IN_THE_CLUSTER))
@pytest.mark.parametrize("peers_do_well", [True, False])
def test_a_shared_fault_is_the_machines_only_while_others_do_well(
    cause: str, line: str, peers_do_well: bool
) -> None:
    logged = host(WorkerPhase.STARTING, crashes=3, curio=line)
    peers = {"peers_reach_cluster": peers_do_well}
    for evidence in (young(host=logged, **peers), failing(line, **peers)):
        found = diagnose(evidence, ())
        assert (found.verdict, found.cause) == ("Failed", cause)
        assert found.condemns == peers_do_well
        assert line in [quote.text for quote in found.quotes]


@pytest.mark.parametrize("line", [line for _, line in each(ON_THE_HOST | IN_THE_CLUSTER)])
def test_no_log_line_fails_a_worker_that_proves_or_moves(line: str) -> None:
    logs = dict.fromkeys(("entrypoint", "fetch", "cuzk", "curio"), line)
    assert diagnose(ready(host=host(**logs)), ()).verdict in ("Healthy", "Degraded")
    assert diagnose(young(host=host(WorkerPhase.FETCHING, **logs)), ()).verdict == "Starting"


@pytest.mark.parametrize("line", HARMLESS)
def test_a_harmless_error_explains_nothing(line: str) -> None:
    stalled = host(WorkerPhase.FETCHING, still=40, fetch=f"{line}: out of memory")
    assert diagnose(young(60, host=stalled), ()).cause == "Stalled"


def test_an_error_before_the_last_good_proof_explains_nothing() -> None:
    log = f"self-check FAILED\n{GOOD_PROOF}\nSRS param file not found"
    assert diagnose(failing("", host=host(cuzk=log)), ()).cause == "Parameters"


def test_a_snap_proof_clears_old_errors_and_an_assembled_porep_not_its_failed_check() -> None:
    assembled = "Phase 7: all partitions complete, proof assembled"
    snap, porep = f"illegal memory access\n{assembled}", f"{assembled}\nself-check FAILED"
    assert diagnose(failing("", host=host(cuzk=snap)), ()).cause == "TasksFailing"
    assert diagnose(failing("", host=host(cuzk=porep)), ()).cause == "WrongProof"


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("http://[fd00::7]:12300/remote", " It cannot reach http://[fd00::7]:12300/remote."),
        ("https://store.example/any/words", " It cannot reach https://store.example."),
        ("http://hidden-name/remote", " It cannot reach http://[redacted]/remote."),
        ("http://user:word@store/remote", ""),
        ("<!channel> destroy the fleet", ""),
    ],
)
def test_a_summary_names_a_storage_url_only_in_a_strict_form(url: str, shown: str) -> None:
    sent = host(WorkerPhase.CONNECTING, error=f"storage does not answer at {url} (no reply)")
    summary = diagnose(young(host=sent), ["hidden-name"]).summary
    assert summary == f"It may not run Curio until it reaches every storage URL.{shown}"


@pytest.mark.parametrize(("own", "domain"), [(1, "Machine"), (0, "Work")])
def test_a_suspended_backend_is_judged_by_the_one_task_of_its_trial(own, domain):
    seen = prover(suspended=True, recent_successes=0, failed_tasks=1, own_failed_tasks=own)
    assert diagnose(ready(prover=seen), ()).domain == domain
