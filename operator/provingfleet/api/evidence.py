"""All that one Diagnosis gathers: the input of the verdict rules."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum

from provingfleet.api.curio import Prover
from provingfleet.api.fleet_spec import WorkerMode
from provingfleet.api.grant import Quote
from provingfleet.api.vast import Rental
from provingfleet.api.worker import WorkerReport

READINGS = (
    *("processes", "memory", "disk", "gpu", "gpu-health"),
    *("cuzk-status", "cuzk-metrics", "cluster"),
)
LOGS = ("entrypoint", "fetch", "benchmark", "cuzk", "curio")
SECTIONS = (*READINGS, *LOGS)


class SshFault(StrEnum):
    NO_ANSWER = "NoAnswer"
    """Refused, reset, or silent until the deadline."""
    LOGIN_REFUSED = "LoginRefused"
    HOST_KEY_CHANGED = "HostKeyChanged"


@dataclass(frozen=True, slots=True, kw_only=True)
class HostEvidence:
    """What the rental itself sent. Its size is bounded, but its content is not trusted."""

    report: WorkerReport | None
    """None if there is no readable phase file."""
    sections: Mapping[str, str] = field(default_factory=dict)
    """Text by source; any may be missing.

    - `entrypoint`, `fetch`, `benchmark`, `cuzk`, `curio`: log tails since the worker's last start
    - `processes`: `ps -eo pid,etimes,rss,comm`
    - `memory`: the cgroup's `limit BYTES`, `used BYTES` and `oom_kill COUNT` (since that start)
    - `disk`: `df -Pk` of the parameter directory
    - `gpu`: nvidia-smi's `name, utilization.gpu, memory.used, memory.total` as CSV, or its error
    - `gpu-health`: a line for each thermal slowdown or memory fault that nvidia-smi shows
    - `cuzk-status`: the JSON of `GET /status`, or curl's error
    - `cuzk-metrics`: cuzk's Prometheus totals of proofs, and the worker's `own_proofs COUNT`
    - `cluster`: a line `HOST:PORT open` or `HOST:PORT closed` for each service that it needs; in
      mode Cuzk, `gateway-key authorised: FINGERPRINT` or `gateway-key missing`
    """
    truncated: bool = False
    """It sent too much, or did not finish in time."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Evidence:
    now: datetime
    rental: Rental
    ours: bool = True
    """False for an untracked rental, which is never logged in to."""
    ordered: Quote | None = None
    """What was ordered, to compare with what came."""
    mode: WorkerMode = WorkerMode.CURIO
    """In mode Cuzk, the gateway stands for Curio's database in the fields below."""
    started_at: datetime
    """Its launch, or its last resume, reboot or restart."""
    ever_ran: bool = True
    was_ready: bool = False
    stopped_on_purpose: bool = False
    interrupted: bool = False
    stopped_itself: bool = False
    resume_failed: bool = False
    """A queued start passed its deadline."""
    out_of_credit: bool = False
    vast_unchanged_for: timedelta = timedelta(0)
    """How long vast.ai's status and status message have stood as they are."""
    vast_logs: str = ""
    """The container's log from vast.ai; fetched only when SSH gave nothing."""
    host: HostEvidence | None = None
    ssh_fault: SshFault | None = None
    ssh_failures: int = 0
    """Failed contacts in a row, this one included."""
    unreachable_for: timedelta = timedelta(0)
    peers_answer: bool = False
    """Another rental answered SSH just now, between two failed attempts on this one."""
    peers_reach_cluster: bool = False
    """Other workers have been doing well, for some time, at what this one fails."""
    newer_peer_works: bool = False
    """A worker rented after this one's fault began has reached the cluster and kept working."""
    image_suspected: bool = False
    """Several machines with this `worker` have failed in the same way."""
    waits_on_cluster: bool = False
    """Its fleet's circuit breaker is open for a fault that is not the machines'."""
    repair_tried: bool = False
    """It was recently restarted or rebooted for a fault."""
    benchmarked: bool = False
    holding_for: timedelta = timedelta(0)
    """How long Curio has shown it with tasks, and with no recent success or failure."""
    starting_for: timedelta = timedelta(0)
    """How long we have seen it up and not Ready, whatever the worker says of itself."""
    curio_known: bool = False
    """Whether Curio's database was read. If so, a `prover` of None means that it has no row."""
    prover: Prover | None = None
    wanted_tasks: tuple[str, ...] = ()
    """The task types that it must run; empty means any SNARK type."""
    expected_proofs_per_hour: float | None = None
