"""Model-labelled evidence. A label is the verdict, the cause, and the remedy or `cluster`."""

import pytest

from provingfleet.api.evidence import Evidence, HostEvidence, SshFault
from provingfleet.api.worker import WorkerPhase as Phase
from provingfleet.policy.verdicts import Cause, diagnose
from tests.support.verdicts import (
    CLOSED,
    GOOD_PROOF,
    NOW,
    REFUSED,
    booting,
    cuzk_status,
    failing,
    host,
    memory,
    mins,
    processes,
    prover,
    ready,
    rental,
    silent,
    young,
)

STOPPED = rental("exited", "stopped")
CUT_OFF = HostEvidence(report=None, truncated=True)
NO_SCRIPT = HostEvidence(report=None)
OOM = "cuzk exited with status 137"
ALONE = {"peers_reach_cluster": False}
UNREAD = {"curio_known": False, "prover": None}
NO_CHAIN = "ERROR: could not get API info\n" * 3
NO_STORAGE = "storage does not answer at http://10.0.0.7:12300/remote (no reply)"
NO_INPUT = "failed to generate vanilla proof"
TOO_LARGE = "C1 parse/SRS load failed: pipelined synthesis currently supports only 32 GiB sectors"
TOTALS = "cuzk_proofs_completed_total 13\ncuzk_proofs_failed_total 4\nown_proofs 13"
FRESH = processes("cuzk", "curio", age=20)

CASES: dict[str, dict[str, Evidence]] = {
    "Healthy": {
        "proving": ready(),
        "idle queue": ready(prover=prover(running=0, recent_successes=0)),
        "no database to read": ready(**UNREAD),
        "draining": ready(stopped_on_purpose=True, prover=prover(cordoned=True)),
        "old GPU error": ready(host=host(cuzk=f"GPU prove start failed\n{GOOD_PROOF}")),
        "old OOM kill": ready(host=host(crashes=1, memory=memory(1), entrypoint=OOM)),
        "old outage, idle since": ready(host=host(curio="Cannot keepalive"), **UNREAD),
        "a few failures among successes": ready(prover=prover(recent_failures=4)),
        "a blip of storage": ready(host=host(error=NO_STORAGE)),
        "one lost port probe": ready(host=host(cluster=CLOSED)),
        "stale boot error": ready(rental=rental(status_message="Error: GPU error")),
        "hardware left out": ready(rental=rental(gpu_name="", num_gpus=0, disk_gb=0)),
        "GPU spelt otherwise": ready(rental=rental(gpu_name="RTX_4090", disk_gb=249.3)),
        "vast.ai offline, worker answers": ready(rental=rental("unknown")),
        "runs past its contract": ready(rental=rental(ends_at=NOW - mins(5))),
        "report alone": ready(host=HostEvidence(report=host().report, truncated=True)),
    },
    "Starting": {
        "just created": booting(None),
        "slow pull that moves": booting("loading", "4f4fb7: Pull complete", age=150),
        "pull that retries": booting("loading", "Error response from daemon: TLS timeout"),
        "package named error": booting("loading", "Unpacking liberror-perl"),
        "old status after a reboot": booting("exited", still=900, age=1, ever_ran=True),
        "no sshd yet": young(6, ssh_fault=SshFault.NO_ANSWER, ssh_failures=9, peers_answer=True),
        "key not in yet": young(2, ssh_fault=SshFault.LOGIN_REFUSED, ssh_failures=3),
        "script not up yet": young(1, host=NO_SCRIPT),
        "rebooted, with an old log": silent(age=2, vast_logs="Killed"),
        "waiting": young(host=host(Phase.WAITING, still=1)),
        "connecting": young(host=host(Phase.CONNECTING, still=2, cluster=CLOSED)),
        "no cuzk and an idle GPU": young(host=host(Phase.FETCHING)),
        "slow fetch": young(400, host=host(Phase.FETCHING, still=3)),
        "fetch on a slow link": young(
            900, rental=rental(download_mbps=40), host=host(Phase.FETCHING)
        ),
        "fetch after a day's outage": young(
            1500, host=host(Phase.FETCHING, processes=processes("curio", age=300))
        ),
        "fetch that retries": young(host=host(Phase.FETCHING, fetch="failed to fetch params")),
        "quiet benchmark": young(90, host=host(Phase.BENCHMARKING, still=28)),
        "first crash, recovering": ready(host=host(Phase.STARTING, crashes=1, memory=memory(1))),
        "Curio restarts beside an old cuzk": ready(
            host=host(Phase.STARTING, crashes=1, processes=processes("cuzk", age=150_000))
        ),
        "restart, long after an outage": ready(
            host=host(Phase.STARTING, curio=NO_CHAIN + "INFO polling\n" * 20)
        ),
        "waiting for the precomputation": ready(host=host(Phase.STARTING, still=20)),
        "registering": young(80, host=host(processes=FRESH)),
        "registering again": ready(prover=prover(live=False), host=host(processes=FRESH)),
    },
    "Degraded ClusterUnreachable": {"one port": ready(host=host(cluster="a:1 closed"), **UNREAD)},
    "Failed ChainUnreachable cluster": {
        "tries for a day": young(1500, host=host(Phase.STARTING, curio=NO_CHAIN), **ALONE)
    },
    "Degraded Slow": {"slow": ready(prover=prover(busy_proofs_per_hour=15))},
    "Degraded PinnedMemory": {"unpinned": ready(host=host(cuzk="pinned pool checkout FAILED"))},
    "Degraded MemoryBudget": {"budget": ready(host=host(cuzk_status=cuzk_status(budget_gib=999)))},
    "Degraded GpuFault": {"NVML lost": ready(host=host(gpu="Failed to initialize NVML"))},
    "Degraded CuzkStuck": {"no status": ready(host=host(cuzk_status="curl: (28) timed out"))},
    "Degraded LoginRefused": {"keys dropped": silent(SshFault.LOGIN_REFUSED, prover=prover())},
    "Degraded TasksFailing": {"failures from before a restart": failing("panicked at", age=4)},
    "Inconclusive Stopped": {
        "on purpose": ready(rental=STOPPED, host=None, stopped_on_purpose=True),
        "on purpose, while loading": booting(None, rental=STOPPED, stopped_on_purpose=True),
        "by vast.ai": ready(rental=STOPPED, host=None),
    },
    "Inconclusive Untracked": {
        "running": young(ours=False),
        "at rest": young(ours=False, ever_ran=False, rental=STOPPED),
    },
    "Inconclusive NoAnswer": {
        "a day alone": silent(peers_answer=False, unreachable_for=mins(1440)),
        "one failure": silent(ssh_failures=1),
        "nobody answers": silent(peers_answer=False),
    },
    "Inconclusive HostUnresponsive": {"one slow reply": young(50, host=CUT_OFF)},
    "Inconclusive NotConfigured cluster": {
        "Secret missing": young(9000, host=host(Phase.WAITING, still=9000))
    },
    "Unreachable NoAnswer Reboot": {"others answer": silent()},
    "Unreachable Offline Replace": {
        "offline": silent(
            rental=rental("offline"), peers_answer=False, vast_unchanged_for=mins(10)
        ),
        "offline while loading": booting("offline", still=11),
    },
    "Unreachable LoginRefused Reboot": {"locked out": silent(SshFault.LOGIN_REFUSED)},
    "Unreachable HostKeyChanged Replace": {"new key": silent(SshFault.HOST_KEY_CHANGED)},
    "Unreachable HostUnresponsive Reboot": {
        "hangs again and again": silent(host=CUT_OFF),
        "hangs, and left Curio": ready(host=CUT_OFF, prover=None),
    },
    "Failed NeverStarted Replace": {"stopped at boot": booting(None, rental=STOPPED)},
    "Failed BootError Replace": {
        "OCI": booting("created", "daemon: OCI runtime create failed: no such file or directory"),
        "GPU": booting("created", "Error: GPU error, unable to start instance."),
    },
    "Failed BadImage Replace": {
        "no tag": booting("loading", "manifest for a/b:9 not found"),
        "sample of another size": young(
            host=host(Phase.FAILED, error="the benchmark failed: no proof", cuzk=TOO_LARGE)
        ),
        "no library": young(host=host(Phase.FAILED, error="the image is broken: curio")),
    },
    "Failed StuckLoading Replace": {
        "still": booting("loading", still=31),
        "restless": booting("loading", "Retrying in 3 seconds", age=200),
    },
    "Failed StuckLoading Reboot": {"frozen": booting("frozen", still=40, ever_ran=True)},
    "Failed ContainerExited Reboot": {"ended": booting("exited", still=6, ever_ran=True)},
    "Failed ContainerExited Replace": {
        "keeps ending": young(1, rental=rental("exited", created_at=NOW - mins(200)))
    },
    "Failed ResumeFailed Replace": {"taken": ready(rental=STOPPED, host=None, resume_failed=True)},
    "Failed ContractEnded Replace": {
        "expired": ready(rental=rental("exited", "stopped", ends_at=NOW), host=None)
    },
    "Failed WrongHardware Replace": {
        "small disk": booting(None, rental=rental("loading", disk_gb=95)),
        "other GPU": ready(rental=rental(gpu_name="RTX 3060")),
    },
    "Failed OutOfCredit cluster": {
        "stopped": ready(rental=STOPPED, host=None, out_of_credit=True, resume_failed=True),
        "never ran": booting(None, rental=STOPPED, out_of_credit=True),
    },
    "Failed NoWorker Reboot": {"no script": young(16, host=NO_SCRIPT)},
    "Failed OutOfMemory Replace": {
        "three minutes old": young(3, host=host(Phase.FAILED, error=OOM, cluster=CLOSED), **ALONE),
        "counter alone": young(host=host(Phase.BENCHMARKING, crashes=1, memory=memory(1))),
        "from vast.ai's log": young(5, ssh_fault=SshFault.NO_ANSWER, vast_logs="41 Killed cuzk"),
        "behind task errors": failing(
            "cuzk Prove RPC: code = Unavailable", host=host(memory=memory(2))
        ),
    },
    "Failed DiskFull Replace": {
        "by df": young(host=host(Phase.FETCHING, still=31, disk="overlay 9 9 0 100% /"))
    },
    "Failed GpuFault Reboot": {
        "every proof, no database": ready(
            host=host(cuzk_status=cuzk_status(0, 5), cuzk="illegal memory access"), **UNREAD
        ),
        "counted by the metrics alone": ready(
            host=host(cuzk_status=cuzk_status(13, 0), cuzk_metrics=TOTALS, cuzk="panicked at"),
            **UNREAD,
        ),
        "again after a restart": failing("", age=4, host=host(cuzk="GPU prove start failed")),
    },
    "Failed Stalled Restart": {
        "fetch": young(50, host=host(Phase.FETCHING, still=31)),
        "benchmark": young(99, host=host(Phase.BENCHMARKING, still=46)),
    },
    "Failed Stalled Replace": {"creeps for ever": young(800, host=host(Phase.FETCHING))},
    "Failed CrashLoop Restart": {"loop": ready(host=host(Phase.STARTING, crashes=4))},
    "Failed WorkerFailed Restart": {"gave up": young(host=host(Phase.FAILED, error="preStart"))},
    "Failed CuzkDown Restart": {
        "gone": ready(host=host(processes=processes("curio"), cuzk_status=REFUSED))
    },
    "Failed CurioExited Restart": {"gone": ready(host=host(processes=processes("cuzk")), **UNREAD)},
    "Failed TasksFailing Restart": {"unknown error": failing("something new")},
    "Failed NotRegistered Restart": {
        "zombie": ready(prover=None),
        "stale heartbeat": ready(prover=prover(live=False)),
        "zombie with an old OOM kill": ready(prover=None, host=host(memory=memory(1))),
        "all zombies after an outage": ready(
            prover=None, host=host(curio="Cannot keepalive"), **ALONE
        ),
    },
    "Failed StorageUnreachable cluster": {
        "for days, while others run": young(
            5000, host=host(Phase.CONNECTING, still=5000, error=NO_STORAGE)
        ),
        "Curio stopped": ready(
            host=host(Phase.CONNECTING, error=f"curio is stopped: {NO_STORAGE}")
        ),
        "Curio about to be stopped": failing(NO_INPUT, host=host(error=NO_STORAGE)),
    },
    "Failed InputUnreachable cluster": {
        "storage just back": failing(NO_INPUT, host=host(processes=FRESH, entrypoint=NO_STORAGE))
    },
    "Failed DatabaseRefused cluster": {
        "login": young(5000, host=host(Phase.CONNECTING, error="the database refuses the login"))
    },
    "Failed BadInput cluster": {
        "64 GiB, while others prove": failing(TOO_LARGE),
        "named by the log": failing("cuzk proof failed:", host=host(cuzk=TOO_LARGE)),
    },
    "Failed NoSshd Replace": {
        "apt failed": young(
            3, ssh_fault=SshFault.NO_ANSWER, vast_logs="/usr/sbin/sshd: No such file or directory"
        )
    },
    "Failed WrongTasks cluster": {"bad layer": ready(prover=prover(tasks=("SDR",)), **ALONE)},
    "Failed WrongTasks Restart": {"one missing": ready(wanted_tasks=("PoRep", "PSProve"))},
    "Failed ClusterUnreachable cluster": {
        "no peer to compare": young(130, host=host(Phase.CONNECTING, still=125), **ALONE),
        "tunnel down": young(host=host(Phase.CONNECTING, still=11, cluster=CLOSED), **ALONE),
        "a day's outage": young(1500, host=host(Phase.CONNECTING, still=1500), **ALONE, **UNREAD),
        "outage, with an old OOM kill": ready(
            host=host(cluster=CLOSED, memory=memory(1), curio="Cannot keepalive"), **ALONE, **UNREAD
        ),
    },
    "Failed ClusterUnreachable Restart": {
        "this one alone": ready(prover=None, host=host(cluster=CLOSED)),
        "it stopped Curio": ready(
            host=host(Phase.CONNECTING, error="curio is stopped: the cluster does not answer")
        ),
    },
    "Failed DatabaseUnreachable cluster": {
        "outage just ended": ready(
            prover=prover(live=False), host=host(curio="Cannot keepalive"), **ALONE
        )
    },
    "Failed ChainUnreachable Restart": {
        "this one keeps trying": ready(host=host(Phase.CONNECTING, curio=NO_CHAIN)),
    },
    "Failed ChainUnreachable Restart cluster": {
        "gave up long ago": ready(
            host=host(Phase.FAILED, still=130, curio="could not get API info"), **ALONE
        ),
    },
}
ALL = [
    pytest.param(label, evidence, id=f"{label}: {name}")
    for label, cases in CASES.items()
    for name, evidence in cases.items()
]


@pytest.mark.parametrize(("label", "evidence"), ALL)
def test_the_rules_agree_with_the_label(label: str, evidence: Evidence) -> None:
    found = diagnose(evidence, ())
    words = found.verdict, found.cause, found.remedy, found.cluster_side and "cluster"
    assert " ".join(word for word in words if word) == label
    assert found.summary
    assert found.quotes
    assert found.cause is None or Cause(found.cause)


@pytest.mark.parametrize(
    "said",
    [
        "Unable to determine the device handle for GPU 0000:01:00.0: GPU is lost.",
        "nvidia-smi did not answer within 3 s",
        "NVIDIA GeForce RTX 4090, ERR!, ERR!, 24564 MiB",
        "NVIDIA GeForce RTX 4090, 0 %, 2 MiB, 24564 MiB\nzxqv",
        "",
    ],
)
def test_a_gpu_check_that_fails_in_any_words_is_no_pass(said: str) -> None:
    def verdict(**row: int) -> tuple[object, object]:
        found = diagnose(ready(host=host(gpu=said), prover=prover(**row)), ())
        return found.verdict, found.cause

    assert verdict(running=10, recent_successes=0) == ("Failed", "GpuFault")
    assert verdict(running=0, recent_successes=0) == ("Degraded", "GpuFault")
    assert verdict(running=10, recent_successes=9) == ("Degraded", "GpuFault")


@pytest.mark.parametrize("check", ["processes", "memory", "disk"])
def test_any_other_check_that_fails_is_no_pass(check: str) -> None:
    found = diagnose(ready(host=host(**{check: "Input/output error"})), ())
    assert (found.verdict, found.cause) == ("Degraded", "CheckFailed")
