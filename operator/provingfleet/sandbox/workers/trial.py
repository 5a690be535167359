"""A simulated worker's answer to `provingfleet-worker trial-facts`."""

from provingfleet.sandbox.workers.host import Fault
from provingfleet.sandbox.workers.worker import Worker

_NO_LIBRARY = "127 curio: error while loading shared libraries: libhwloc.so.15"
_NO_GPU = "255 Failed to initialize NVML: Unknown Error"
# A container sees all the memory and cores of its host.
_HOST_MIB, _HOST_CORES = 4 * 2**20, 384


def facts(worker: Worker) -> bytes:
    host, faults = worker.host, worker.faults
    broken = Fault.BROKEN_IMAGE in faults
    found = {
        "modes": "Curio Cuzk",
        "curio": _NO_LIBRARY if broken else "0 NAME:",
        "cuzk": _NO_LIBRARY.replace("curio", "cuzk") if broken else "0 Usage: cuzk",
        "aria2c": "0 Usage: aria2c",
        "cuzk-bench": "0 Usage: cuzk-bench",
        "nvidia-smi": _NO_GPU if Fault.GPU_LOST in faults else f"0 GPU 0: NVIDIA {host.gpu_name}",
        "host-memory-mib": _HOST_MIB,
        "memory-limit-mib": int(host.ram_gib * 1024),
        "host-cores": _HOST_CORES,
        "core-quota": 0,
    }
    return "".join(f"fact {name} {value}\n" for name, value in found.items()).encode()
