"""Builders of evidence. Each starts from a worker that is well."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

from provingfleet.api.curio import Prover
from provingfleet.api.evidence import Evidence, HostEvidence, SshFault
from provingfleet.api.grant import Quote
from provingfleet.api.vast import Rental
from provingfleet.api.worker import WorkerPhase, WorkerReport

NOW = datetime(2027, 1, 1, tzinfo=UTC)
GIB = 2**30
REFUSED = "curl: (7) Failed to connect to 127.0.0.1 port 9821: Connection refused"
CLOSED = "127.0.0.1:5433 closed\n127.0.0.1:9042 closed"
GOOD_PROOF = "2027-01-01T00:00:00Z INFO cuzk porep proof received, self-check PASSED"

ORDER = Quote(
    machine_id=7,
    gpu_name="RTX 4090",
    num_gpus=2,
    ram_gib=256,
    disk_gb=250,
    dollars_per_hour=0.8,
    stopped_dollars_per_hour=0.07,
    proofs_per_hour=45,
    dollars_per_proof=0.02,
)


def mins(count: float) -> timedelta:
    return timedelta(minutes=count)


def rental(actual: str | None = "running", intended: str = "running", **fields: Any) -> Rental:
    usual = Rental(
        id=1,
        machine_id=7,
        gpu_name="RTX 4090",
        num_gpus=2,
        gpu_ram_mb=24564,
        ram_mb=257_000,
        cores=32,
        disk_gb=250,
        gpu_dollars_per_hour=0.73,
        storage_dollars_per_gb_month=0.2,
        download_mbps=900,
        actual_status=actual,
        intended_status=intended,
        next_state=intended,
    )
    return replace(usual, **fields)


def prover(**fields: Any) -> Prover:
    usual = Prover(
        address="127.1.0.2:12300",
        name="vast-1",
        tasks=("PoRep", "UpdateProve"),
        live=True,
        cordoned=False,
        running=2,
        recent_successes=9,
    )
    return replace(usual, **fields)


def processes(*names: str, age: int = 7200) -> str:
    rows = (f"{pid:7} {age:7}  183000 {name}" for pid, name in enumerate(("sshd", *names), 30))
    return "\n".join(("    PID ELAPSED     RSS COMMAND", *rows))


def cuzk_status(completed: int = 80, failed: int = 0, budget_gib: int = 230) -> str:
    counters = {"total_completed": completed, "total_failed": failed}
    return json.dumps({"memory": {"total_bytes": budget_gib * GIB}, "counters": counters})


def memory(kills: int = 0) -> str:
    return f"limit {251 * GIB}\nused {GIB}\noom_kill {kills}"


def host(
    phase: WorkerPhase = WorkerPhase.RUNNING,
    *,
    still: float = 0,
    crashes: int = 0,
    error: str = "",
    **sections: str,
) -> HostEvidence:
    """`still` is in minutes. Outside Running there is no cuzk and the GPU is idle."""
    running = phase == WorkerPhase.RUNNING
    usual = {
        "processes": processes("cuzk", "curio") if running else processes(),
        "memory": memory(),
        "disk": "overlay 262144000 150000000 112144000 58% /",
        "gpu": "NVIDIA GeForce RTX 4090, 0 %, 2 MiB, 24564 MiB",
        "cuzk-status": cuzk_status() if running else REFUSED,
        "cluster": CLOSED.replace("closed", "open"),
    }
    report = WorkerReport(
        phase=phase, seconds_since_progress=still * 60, crashes=crashes, error=error
    )
    given = {name.replace("_", "-"): text for name, text in sections.items()}
    return HostEvidence(report=report, sections=usual | given)


def ready(age: float = 3000, **fields: Any) -> Evidence:
    """`age` is in minutes."""
    usual = Evidence(
        now=NOW,
        rental=rental(),
        ordered=ORDER,
        started_at=NOW - mins(age),
        was_ready=True,
        host=host(),
        peers_reach_cluster=True,
        curio_known=True,
        prover=prover(),
        expected_proofs_per_hour=45,
    )
    return replace(usual, **fields)


def young(age: float = 25, **fields: Any) -> Evidence:
    return ready(age, **{"was_ready": False, "prover": None, "host": None} | fields)


def booting(actual: str | None, message: str = "", still: float = 1, **fields: Any) -> Evidence:
    machine = rental(actual, status_message=message)
    usual = {"rental": machine, "ever_ran": False, "vast_unchanged_for": mins(still)}
    return young(**{"age": max(still, 25)} | usual | fields)


def silent(fault: SshFault = SshFault.NO_ANSWER, **fields: Any) -> Evidence:
    usual = {"ssh_failures": 4, "unreachable_for": mins(4), "peers_answer": True}
    return ready(**{"host": None, "prover": None, "ssh_fault": fault} | usual | fields)


def failing(error: str, **fields: Any) -> Evidence:
    row = prover(recent_successes=0, recent_failures=6, last_error=error)
    return ready(prover=row, **fields)
