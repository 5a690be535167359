"""What machines are really like. No controller sees it."""

import hashlib
import math
import re
from dataclasses import dataclass, replace
from datetime import timedelta
from enum import StrEnum
from functools import cache
from itertools import permutations
from statistics import NormalDist

from provingfleet.api.vast import Listed, Offer
from provingfleet.api.worker import PARAMETERS_GB

SETUP = timedelta(minutes=40)
"""The part of a startup that is not the download."""

_RAM_GB_A_GPU = (32, 64, 64, 64, 128, 128, 256)
_USUAL_CUDA = 13.0
_AMPLE_CORES = 64
_AMPLE_DISK_GB = 4000
_CLASSES = (
    (r"4090|RTX 50[5-9]0|RTX PRO 6000|6000 ?ADA|\b(?:H100|H200|B200)\b", 45),
    (r"4070|4080|\b(?:A100|A5000|A6000)\b", 35),
    (r"3090|4060", 25),
)
_OTHER_GPUS = 15
_RATES = (*(rate for _, rate in _CLASSES), _OTHER_GPUS)
# The orders that leave no class its own rate.
_SHUFFLES = tuple(
    dict(zip(_RATES, order, strict=True))
    for order in permutations(_RATES)
    if all(new != old for new, old in zip(order, _RATES, strict=True))
)
_MACHINE_SIGMA = 0.25
_BENCHMARK_SIGMA = 0.05
_NEVER_BOOTS = 0.1
_MEAN_LIFE = timedelta(days=7)
_UNSTATED_MBPS = 100
_NORMAL = NormalDist()


class GpuWorld(StrEnum):
    """What a machine's GPU does to its rate."""

    ASSUMED = "assumed"
    """What the planner's table of GPUs says."""
    SHUFFLED = "shuffled"
    """Each class of GPU has the rate of another. The seed says which."""
    FLAT = "flat"
    """The GPU does not matter: each has the mean rate of the classes."""


@dataclass(frozen=True, slots=True)
class Truth:
    """Each answer follows from the seed and the machine alone, whoever asks and in any order."""

    seed: int
    world: GpuWorld = GpuWorld.ASSUMED

    def complete(self, offer: Offer) -> Offer:
        """Fills in the RAM, cores, disk and CUDA version that a record lacks."""
        pick = int(self._uniform("ram", offer.machine_id) * len(_RAM_GB_A_GPU))
        return replace(
            offer,
            ram_mb=offer.ram_mb or _RAM_GB_A_GPU[pick] * 1024 * offer.num_gpus,
            cores=offer.cores or _AMPLE_CORES,
            disk_gb=offer.disk_gb or _AMPLE_DISK_GB,
            cuda=offer.cuda or _USUAL_CUDA,
        )

    def rate(self, listed: Listed) -> float:
        """Proofs an hour. More GPUs add only their RAM."""
        # As vast.ai shows it: a 256 GB host reports about 257,600 MB.
        ram_gb = listed.ram_mb / 1000
        memory = 0.55 if ram_gb < 256 else 1.25 if ram_gb >= 384 else 1
        luck = math.exp(_MACHINE_SIGMA * self._normal("rate", listed.machine_id))
        return self._gpu_rate(listed.gpu_name) * memory * luck

    def benchmark(self, listed: Listed) -> float:
        error = _BENCHMARK_SIGMA * self._normal("benchmark", listed.machine_id)
        return self.rate(listed) * (1 + error)

    def never_boots(self, machine_id: int) -> bool:
        return self._uniform("boot", machine_id) < _NEVER_BOOTS

    def time_to_failure(self, machine_id: int, failures: int = 0) -> timedelta:
        """Running time until its next failure, after it has failed so many times."""
        return _MEAN_LIFE * -math.log(self._uniform(f"life {failures}", machine_id))

    def download_time(self, listed: Listed) -> timedelta:
        mbps = max(listed.download_mbps or _UNSTATED_MBPS, 1)
        return timedelta(seconds=PARAMETERS_GB * 8000 / mbps)

    def startup_time(self, listed: Listed) -> timedelta:
        return self.download_time(listed) + SETUP

    def _gpu_rate(self, gpu_name: str) -> float:
        if self.world == GpuWorld.FLAT:
            return sum(_RATES) / len(_RATES)
        if self.world == GpuWorld.SHUFFLED:
            return _SHUFFLES[self.seed % len(_SHUFFLES)][_class_rate(gpu_name)]
        return _class_rate(gpu_name)

    def _uniform(self, trait: str, machine_id: int) -> float:
        """Strictly between 0 and 1."""
        digest = hashlib.sha256(f"{self.seed} {trait} {machine_id}".encode()).digest()
        return (int.from_bytes(digest[:6]) + 0.5) / 2**48

    def _normal(self, trait: str, machine_id: int) -> float:
        return _NORMAL.inv_cdf(self._uniform(trait, machine_id))


@cache
def _class_rate(gpu_name: str) -> int:
    name = gpu_name.upper().replace("_", " ")
    return next((rate for pattern, rate in _CLASSES if re.search(pattern, name)), _OTHER_GPUS)
