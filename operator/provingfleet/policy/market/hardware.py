"""What a host must have for the worker to run at all, whatever a fleet prefers."""

import re
from functools import lru_cache

from provingfleet.api.curio import MARKET, POREP, SNAP
from provingfleet.api.fleet_spec import FleetSpec, WorkerMode
from provingfleet.api.vast import Offer

DEFAULT_CUDA = 12.8
"""The CUDA version of the default worker image."""
CPU_ARCH = "amd64"
GPU_ARCH = "nvidia"
RAM_GIB_FOR_BOTH_PROOFS = 192
"""PoRep and Snap together keep about 120 GiB resident, and PoRep alone about 70. This is the
smallest usual size that leaves them the room to work in that 128 GiB leaves PoRep."""

# Old GPUs that some builds of cuzk cannot use, with their generation's top compute capability.
_OLD_GPUS = (
    (re.compile(r"V100|Titan V\b", re.IGNORECASE), 700),
    (re.compile(r"GTX (9|10)\d\d|Titan X|(Tesla|Quadro) (GP|[KMP])\d", re.IGNORECASE), 610),
)


def image_cuda(spec: FleetSpec) -> float:
    return DEFAULT_CUDA if spec.offers.min_cuda is None else spec.offers.min_cuda


def least_compute_cap(cuda: float) -> int:
    """cuzk's kernels need compute capability 7.0, or 7.5 when they are built with CUDA 13."""
    return 750 if cuda >= 13 else 700


def compute_cap(offer: Offer) -> int | None:
    """As the offer states it, or else by the name of an old GPU."""
    return offer.compute_cap or _old_compute_cap(offer.gpu_name)


def needs_both_proofs(spec: FleetSpec) -> bool:
    if spec.worker.mode == WorkerMode.CUZK:
        return len(spec.worker.proofs) > 1
    tasks = spec.demand.curio.tasks if spec.demand.curio else []
    return SNAP in tasks and (POREP in tasks or MARKET in tasks)


@lru_cache(maxsize=256)
def _old_compute_cap(gpu_name: str) -> int | None:
    return next((cap for names, cap in _OLD_GPUS if names.search(gpu_name)), None)
