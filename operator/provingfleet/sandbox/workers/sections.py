"""What a simulated worker's logs and tools show."""

import json
from datetime import datetime

from provingfleet.api.worker import WorkerPhase, curio_address
from provingfleet.sandbox.workers.host import Fault
from provingfleet.sandbox.workers.worker import Worker

_GIB = 2**30
_DISK_KIB = 250 * 2**20
_PARAMS = "/var/tmp/filecoin-proof-parameters"
_FILE = f"{_PARAMS}/v28-stacked-proof-of-replication-merkletree-poseidon_hasher-8-8-0.params"
_BENCHMARK_PROOFS = 12
_STORAGE_URL = "http://10.0.0.7:12300/remote"
_WITH_CUZK = (WorkerPhase.BENCHMARKING, WorkerPhase.RUNNING)
_PROCESSES = {
    WorkerPhase.FETCHING: ("curio", "aria2c"),
    WorkerPhase.BENCHMARKING: ("cuzk", "cuzk-bench"),
    WorkerPhase.STARTING: ("cuzk",),
    WorkerPhase.RUNNING: ("cuzk", "curio"),
}
_LAST_WORDS = {
    Fault.DISK_FULL: f"ERROR cuzk_core::pce: write {_PARAMS}/pce-porep-32g.bin:"
    " No space left on device (os error 28)",
    Fault.GPU_LOST: "ERROR cuzk_core::engine: GPU prove start failed:"
    ' cudaGetLastError()@sppark/util/gpu_t.cuh:62 failed: "no CUDA-capable device is detected"',
}
_CURIO_EXITED = "curio exited with status 1"
_FETCH_FAILED = "no space left on device"
_EXIT_STATUS = {Fault.OUT_OF_MEMORY: 137, Fault.CUZK_CRASH: 139}


def report(worker: Worker) -> str:
    if worker.phase is None:
        return ""
    return json.dumps(
        {
            "phase": worker.phase,
            "progress": worker.progress,
            "secondsSinceProgress": int(worker.seconds_since_progress),
            "proofsPerHour": worker.host.proofs_per_hour if worker.benchmarked else None,
            "crashes": worker.crashes,
            "error": _error(worker),
            "configDigest": worker.digest,
        }
    )


def sections(worker: Worker) -> dict[str, list[str]]:
    return {
        "processes": _processes(worker),
        "memory": _memory(worker),
        "disk": _disk(worker),
        "gpu": _gpu(worker),
        "gpu-health": [],
        "cuzk-status": _cuzk_status(worker),
        "cuzk-metrics": _cuzk_metrics(worker),
        "cluster": _cluster(worker),
        "entrypoint": entrypoint(worker),
        "fetch": _fetch(worker),
        "benchmark": _benchmark(worker),
        "cuzk": _cuzk(worker) + worker.extra_lines,
        "curio": _curio(worker),
    }


def entrypoint(worker: Worker) -> list[str]:
    lines = [f"{_stamp(at)} phase {phase}" for at, phase in worker.history]
    if _failed_of(worker, Fault.BROKEN_IMAGE):
        lines.append(
            f"{_program(worker)}: error while loading shared libraries: libhwloc.so.15:"
            " cannot open shared object file: No such file or directory"
        )
    if worker.failure:
        lines.append(f"{_stamp(worker.history[-1][0])} {_error(worker)}")
    if worker.phase == WorkerPhase.CONNECTING and (error := _error(worker)):
        lines.append(f"{_stamp(worker.history[-1][0])} {error}")
    lines += worker.dead_man.lines
    if Fault.LEAKED_SECRET in worker.faults:
        for key, value in worker.config:
            if key in ("env", "tunnel-key"):
                lines += f"+ export {value}".split("\n")
    return lines


def _error(worker: Worker) -> str:
    if worker.phase in (WorkerPhase.CONNECTING, WorkerPhase.RUNNING) and worker.blocker:
        found = {
            Fault.CLUSTER_UNREACHABLE: f"the cluster does not answer at {_services(worker)[0]}",
            Fault.DATABASE_REFUSED: "the database refuses the login",
            Fault.STORAGE_UNREACHABLE: f"storage does not answer at {_STORAGE_URL} (no reply)",
        }[worker.blocker]
        return f"curio is stopped: {found}" if worker.stopped_curio else found
    if worker.failure is None:
        again = worker.curio_exits and worker.phase == WorkerPhase.STARTING
        return _CURIO_EXITED if again else ""
    fault, phase = worker.failure
    if fault == Fault.BROKEN_IMAGE:
        return f"the image is broken: {_program(worker)} does not run"
    if phase == WorkerPhase.FETCHING:
        return _FETCH_FAILED if worker.proofs else "curio fetch-params exited with status 1"
    end = f"cuzk exited with status {_EXIT_STATUS.get(fault, 1)}"
    if fault == Fault.CURIO_EXITS:
        end = _CURIO_EXITED
    if phase == WorkerPhase.BENCHMARKING:
        return f"the benchmark failed: {end}"
    return f"{end}: {worker.crashes} crashes in a row"


def _program(worker: Worker) -> str:
    """The first that the script tries."""
    return "cuzk" if worker.proofs else "curio"


def _failed_of(worker: Worker, fault: Fault) -> bool:
    return worker.failure is not None and worker.failure[0] == fault


def _began(worker: Worker, *phases: WorkerPhase) -> datetime | None:
    return next((at for at, phase in worker.history if phase in phases), None)


def _stamp(at: datetime) -> str:
    return f"{at:%Y-%m-%dT%H:%M:%S}Z"


def _age(worker: Worker, index: int) -> int:
    return int((worker.clock.now() - worker.history[index][0]).total_seconds())


def _used_bytes(worker: Worker) -> int:
    return int(worker.host.ram_gib * _GIB * (0.7 if worker.phase in _WITH_CUZK else 0.01))


def _processes(worker: Worker) -> list[str]:
    lines = ["    PID ELAPSED   RSS COMMAND"]
    if worker.phase:
        age = _age(worker, 0)
        lines += [f"     31 {age:7}  7424 sshd", f"     48 {age:7}  3968 provingfleet-wo"]
        names = ("cuzk",) if worker.stopped_curio else _PROCESSES.get(worker.phase, ())
        if worker.proofs:
            names = tuple(each for each in names if each != "curio")
        for pid, name in enumerate(names, 412):
            rss = _used_bytes(worker) // 1024 if name == "cuzk" else 183_000
            lines.append(f"{pid:7} {_age(worker, -1):7} {rss} {name}")
    return lines


def _memory(worker: Worker) -> list[str]:
    kills = max(1, worker.crashes) if _failed_of(worker, Fault.OUT_OF_MEMORY) else 0
    limit = int(worker.host.ram_gib * _GIB)
    return [f"limit {limit}", f"used {_used_bytes(worker)}", f"oom_kill {kills}"]


def _disk(worker: Worker) -> list[str]:
    share = worker.progress if worker.phase == WorkerPhase.FETCHING else worker.fetched
    used = int((8 + (share or 0) * worker.parameters_gb) * 1e9 / 1024)
    if _failed_of(worker, Fault.DISK_FULL):
        used = _DISK_KIB
    return [
        "Filesystem     1024-blocks      Used Available Capacity Mounted on",
        f"overlay {_DISK_KIB} {used} {_DISK_KIB - used} {100 * used // _DISK_KIB}% /",
    ]


def _gpu(worker: Worker) -> list[str]:
    if _failed_of(worker, Fault.GPU_LOST):
        return ["Failed to initialize NVML: Unknown Error"]
    if Fault.GPU_UNREADABLE in worker.faults:
        return [worker.lines.get(Fault.GPU_UNREADABLE, "")]
    busy = worker.phase == WorkerPhase.RUNNING and Fault.ZOMBIE_CURIO not in worker.faults
    if worker.proofs:
        busy = worker.cuzk.working
    load = "87 %, 13210 MiB" if busy else "0 %, 2 MiB"
    return [f"NVIDIA {worker.host.gpu_name}, {load}, 24564 MiB"]


def _cuzk_status(worker: Worker) -> list[str]:
    if worker.phase not in _WITH_CUZK and not worker.stopped_curio:
        return ["curl: (7) Failed to connect to 127.0.0.1 port 9821: Connection refused"]
    uptime, budget = _age(worker, -1), int(worker.host.ram_gib * 0.9) * _GIB
    used = _used_bytes(worker)
    status = {
        "uptime_secs": float(uptime),
        "memory": {"total_bytes": budget, "used_bytes": used, "available_bytes": budget - used},
        "pipelines": [],
        "gpu_workers": [{"worker_id": 0, "gpu_ordinal": 0, "state": "idle", "busy_secs": None}],
        "counters": {"total_completed": _completed(worker), "total_failed": 0, "queue_depth": 0},
    }
    return [json.dumps(status)]


def _cuzk_metrics(worker: Worker) -> list[str]:
    if worker.phase not in _WITH_CUZK:
        return []
    return [f"cuzk_proofs_completed_total {_completed(worker)}", "cuzk_proofs_failed_total 0"]


def _completed(worker: Worker) -> int:
    if worker.cuzk.running:
        return worker.cuzk.completed
    return int(_age(worker, -1) * worker.host.proofs_per_hour / 3600)


def _services(worker: Worker) -> list[str]:
    ports = [value.split()[0] for key, value in worker.config if key == "forward"]
    return [f"127.0.0.1:{port}" for port in ports or (5433, 9042)]


def _cluster(worker: Worker) -> list[str]:
    state = "open" if worker.reaches_cluster else "closed"
    checked = worker.digest and not worker.proofs
    return [f"{service} {state}" for service in _services(worker)] if checked else []


def _fetch(worker: Worker) -> list[str]:
    began = _began(worker, WorkerPhase.FETCHING)
    if began is None:
        return []
    head = f"{_stamp(began)}\tINFO\tparamfetch\t"
    lines = [f"{head}Fetching {_FILE} from https://proofs.filecoin.io/ipfs/"]
    done = f"{head}parameter and key-fetching complete"
    if worker.fetched == 1:
        return [*lines, f"{head}Parameter file {_FILE} is ok", done]
    if _failed_of(worker, Fault.DISK_FULL):
        error = f"ERROR: fetching proof parameters: write {_FILE}: no space left on device"
        return [*lines, done, error]
    speed = "0B" if worker.seconds_since_progress else "58MiB"
    return [*lines, f"[#7c1f0a ({int((worker.progress or 0) * 100)}%) CN:16 DL:{speed}]"]


def _benchmark(worker: Worker) -> list[str]:
    if _began(worker, WorkerPhase.BENCHMARKING) is None:
        return []
    if worker.phase == WorkerPhase.BENCHMARKING:
        done = int((worker.progress or 0) * _BENCHMARK_PROOFS)
        return [f"  [{n + 1}/{_BENCHMARK_PROOFS}] COMPLETED" for n in range(done)]
    if not worker.benchmarked:
        return ["=== Batch Summary ===", "completed:     0", f"failed:        {_BENCHMARK_PROOFS}"]
    rate = worker.host.proofs_per_hour
    return [
        "=== Batch Summary ===",
        f"completed:     {_BENCHMARK_PROOFS}",
        "failed:        0",
        f"throughput:    {rate / 60:.3f} proofs/min ({3600 / rate:.1f}s/proof)",
    ]


def _cuzk(worker: Worker) -> list[str]:
    began = _began(worker, WorkerPhase.BENCHMARKING, WorkerPhase.STARTING)
    if began is None:
        return []
    said = ["cuzk-daemon starting", "memory budget initialized"]
    if worker.phase != WorkerPhase.STARTING:
        said += ["cuzk-daemon ready, serving on 127.0.0.1:9820", "loading SRS from disk"]
    if _began(worker, WorkerPhase.RUNNING):
        said += ["SRS loaded successfully", "all partitions complete, proof assembled"]
    lines = [f"{_stamp(began)}  INFO cuzk: {text}" for text in said]
    if worker.failure and (last := _LAST_WORDS.get(worker.failure[0])):
        lines.append(last)
    return lines


def _curio(worker: Worker) -> list[str]:
    began = _began(worker, WorkerPhase.RUNNING)
    exits = [f"ERROR: {error}" for error in worker.curio_exits]
    if began is None or worker.proofs:
        return exits
    said = (
        "cuzk proving daemon enabled",
        "Node registered the following resources",
        f"Setting up RPC server at {curio_address(worker.vast_id)}",
    )
    lines = [f"{_stamp(began)}\tINFO\tcurio\t{text}" for text in said] + exits
    now = _stamp(worker.clock.now())
    if worker.phase == WorkerPhase.RUNNING and not worker.reaches_cluster:
        refused = "dial tcp 127.0.0.1:5433: connect: connection refused"
        lines.append(f"{now}\tERROR\tharmonytask\tCannot keepalive: {refused}")
    elif worker.phase == WorkerPhase.RUNNING and Fault.ZOMBIE_CURIO not in worker.faults:
        lines.append(f"{now}\tINFO\tharmonytask\tBeginning work on Task")
    return lines
