"""How many proofs an hour a machine will give: a prior, corrected by what we have measured."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta
from functools import cache
from itertools import chain
from statistics import median

from provingfleet.api.bids import BidRun
from provingfleet.api.machine import MachineStatus, Measurement, VastMachine
from provingfleet.policy.market import interruptions

MEASUREMENT_LIFE = timedelta(days=30)
FAILURE_LIFE = timedelta(days=7)

RAM_TOLERANCE = 0.95
"""Hosts report a few percent less than the nominal size."""

# These rates are guesses, since no timings by GPU are published. Extra GPUs add nothing,
# because synthesis on the CPU is the limit.
_GPU_CLASSES = (
    (re.compile(r"RTX (4090|50[5-9]0|PRO 6000|6000 ?Ada)|\b(H100|H200|B200)"), 45.0),
    (re.compile(r"RTX (4070|4080|A5000|A6000)|\bA100\b"), 35.0),
    (re.compile(r"RTX (3090|4060)"), 25.0),
)
_UNKNOWN_GPU = 15.0
# cuzk's published rate by GiB of RAM, which decides how many partitions are in flight.
RAM_CLASSES = {384: 85.0, 256: 53.0, 0: 24.0}
# A class's prior counts as this many measurements, so that one odd machine moves it little.
_PRIOR_WEIGHT = 2
# A measurement that is off its class's median by more than this factor is about that host alone.
_OUTLIER = 2.1
_FIRST_TRIAL_PAUSE = timedelta(hours=1)
_LONGEST_PAUSE_WHEN_SHORT = timedelta(hours=4)
_LAST_RESORT_AFTER = timedelta(hours=8)
_RETRY_MACHINE_AFTER = timedelta(days=1)


@cache
def gpu_class(gpu_name: str) -> float:
    return next((rate for names, rate in _GPU_CLASSES if names.search(gpu_name)), _UNKNOWN_GPU)


def ram_class(ram_gib: float) -> int:
    return next(size for size in RAM_CLASSES if ram_gib >= size * RAM_TOLERANCE)


def prior(gpu_name: str, ram_gib: float) -> float:
    return min(gpu_class(gpu_name), RAM_CLASSES[ram_class(ram_gib)])


def unexpired(status: MachineStatus, now: datetime) -> MachineStatus:
    measurement = status.measurement
    if measurement and now - measurement.at > MEASUREMENT_LIFE:
        measurement = None
    failures = [each for each in status.failures if now < max(each.until, each.at + FAILURE_LIFE)]
    bids = interruptions.unexpired(status.bids, now)
    return MachineStatus(measurement=measurement, failures=failures, bids=bids)


class MachineStats:
    """What the VastMachines say, ready for ranking offers."""

    def __init__(self, machines: Iterable[VastMachine], now: datetime) -> None:
        self.avoided: set[int] = set()
        self.failed: set[int] = set()
        self.last_resorts: set[int] = set()
        """Those of the `failed` whose bans are old, and were never confirmed by contrast."""
        self._measured: dict[int, Measurement] = {}
        bids: dict[int, list[BidRun]] = {}
        for machine in machines:
            status = unexpired(machine.status, now)
            if status.bids:
                bids[machine.spec.machine_id] = status.bids
            if machine.spec.avoid:
                self.avoided.add(machine.spec.machine_id)
            if bans := [each for each in status.failures if now < each.until]:
                self.failed.add(machine.spec.machine_id)
                if not any(each.confirmed or now - each.at < _LAST_RESORT_AFTER for each in bans):
                    self.last_resorts.add(machine.spec.machine_id)
            if status.measurement:
                self._measured[machine.spec.machine_id] = status.measurement
        self.interruptions = interruptions.InterruptionStats(bids)
        errors: dict[int, dict[float, list[float]]] = defaultdict(lambda: defaultdict(list))
        self._slow_at: dict[int, list[datetime]] = defaultdict(list)
        for seen in self._measured.values():
            error = math.log(seen.proofs_per_hour / prior(seen.gpu_name, seen.ram_gib))
            errors[ram_class(seen.ram_gib)][gpu_class(seen.gpu_name)].append(error)
            if error < 0:
                self._slow_at[ram_class(seen.ram_gib)].append(seen.at)
        errors = {ram: {gpu: _typical(by[gpu]) for gpu in by} for ram, by in errors.items()}
        # RAM limits the rate most, so a measurement also speaks for other GPUs with that much.
        self._by_ram = {ram: _shrunk([*chain(*by.values())]) for ram, by in errors.items()}
        self._by_both = {
            (ram, gpu): _shrunk([each - self._by_ram[ram] for each in of_class])
            for ram, by in errors.items()
            for gpu, of_class in by.items()
        }

    def estimate(self, machine_id: int, gpu_name: str, ram_gib: float) -> float:
        """A slice's rate: that of its class, scaled by how this machine did against its own."""
        rate = self._of_class(gpu_name, ram_gib)
        if seen := self._measured.get(machine_id):
            rate *= seen.proofs_per_hour / self._of_class(seen.gpu_name, seen.ram_gib)
        return rate

    def due_for_trial(self, machine_id: int, ram_gib: float, now: datetime, *, short: bool) -> bool:
        """Whether to rent a machine that only our measurements make too dear.

        Only a rental can correct an estimate, so one is tried after a pause. The pause doubles
        with each slow result, so that a class that really is slow causes no loop of launches.
        It has a limit only while the fleet is `short` of capacity: that launch replaces nothing.
        """
        if own := self._measured.get(machine_id):
            return short and abs(now - own.at) >= _RETRY_MACHINE_AFTER
        slow = self._slow_at.get(ram_class(ram_gib), [])
        if len(slow) < 2:
            return True
        # Machines that were rented together count as one try, however many they were.
        pause = min(
            _FIRST_TRIAL_PAUSE * 2 ** min(len(slow) - 2, 10),
            _FIRST_TRIAL_PAUSE + max(slow) - min(slow),
        )
        return abs(now - max(slow)) >= (min(pause, _LONGEST_PAUSE_WHEN_SHORT) if short else pause)

    def _of_class(self, gpu_name: str, ram_gib: float) -> float:
        ram = ram_class(ram_gib)
        error = self._by_ram.get(ram, 0) + self._by_both.get((ram, gpu_class(gpu_name)), 0)
        return prior(gpu_name, ram_gib) * math.exp(error)


def _typical(errors: list[float]) -> list[float]:
    middle, reach = median([*errors, *[0] * _PRIOR_WEIGHT]), math.log(_OUTLIER)
    return [each for each in errors if abs(each - middle) <= reach]


def _shrunk(errors: list[float]) -> float:
    """The mean error, with the prior counted as measurements that had none."""
    return sum(errors) / (len(errors) + _PRIOR_WEIGHT)
