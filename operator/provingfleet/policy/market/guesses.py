"""How many proofs an hour some hardware should give, before anything has been measured."""

import math
import re
from functools import cache, lru_cache
from typing import NamedTuple

RAM_TOLERANCE = 0.95
"""Hosts report a few percent less than the nominal size."""

# cuzk's published rate by GiB of RAM, which decides how many partitions are in flight.
RAM_CLASSES = {384: 85.0, 256: 53.0, 0: 24.0}

# The other rates are guesses, since cuzk's timings are published for one machine only. Extra GPUs
# add nothing, because synthesis on the CPU is the limit.
_GPU_CLASSES = (
    (re.compile(r"RTX (4090|50[5-9]0|PRO 6000|6000 ?Ada)|\b(H100|H200|B200)"), 45.0),
    (re.compile(r"RTX (4070|4080|A5000|A6000)|\bA100\b"), 35.0),
    (re.compile(r"RTX (3090|4060)"), 25.0),
)
_UNKNOWN_GPU, _MIDDLING_GPU = 15.0, 30.0
# By the rental's share of vCPUs. 0 is unstated.
_CORE_CLASSES = {64: math.inf, 32: math.inf, 24: 35.0, 16: 25.0, 1: 15.0, 0: math.inf}
# Zen 3, and then Zen 2 and older with the Xeon E3, E5 and E7.
_CPU_CLASSES = (
    (re.compile(r"EPYC 7\w\w3|(Threadripper|Ryzen \d) (PRO )?5\d{3}"), 35.0),
    (re.compile(r"EPYC 7\w\w[12]|(Threadripper|Ryzen \d) (PRO )?[1-3]\d{3}|\bE[357]-\d"), 25.0),
)


class Hardware(NamedTuple):
    """The classes that a rental's hardware falls in."""

    gpu: float
    ram: int
    cores: int
    cpu: float

    @property
    def guess(self) -> float:
        """The slowest part sets the rate."""
        return min(self.gpu, self._but_for_gpu)

    @property
    def owed_to_gpu(self) -> float:
        """The logarithm of the guess, over what it would be with a middling GPU."""
        return math.log(self.guess / min(_MIDDLING_GPU, self._but_for_gpu))

    @property
    def _but_for_gpu(self) -> float:
        return min(RAM_CLASSES[self.ram], _CORE_CLASSES[self.cores], self.cpu)


@lru_cache(maxsize=4096)
def classify(
    gpu_name: str, ram_gib: float, cores: float | None = None, cpu_name: str | None = None
) -> Hardware:
    count = max(cores, 1) if cores else 0
    return Hardware(
        gpu=gpu_class(gpu_name),
        ram=ram_class(ram_gib),
        cores=next(least for least in _CORE_CLASSES if count >= least),
        cpu=next((rate for names, rate in _CPU_CLASSES if names.search(cpu_name or "")), math.inf),
    )


@cache
def gpu_class(gpu_name: str) -> float:
    return next((rate for names, rate in _GPU_CLASSES if names.search(gpu_name)), _UNKNOWN_GPU)


def ram_class(ram_gib: float) -> int:
    return next(size for size in RAM_CLASSES if ram_gib >= size * RAM_TOLERANCE)


def prior(gpu_name: str, ram_gib: float) -> float:
    """The guess by GPU and RAM alone."""
    return classify(gpu_name, ram_gib).guess
