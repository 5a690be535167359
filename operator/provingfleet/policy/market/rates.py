"""How many proofs an hour a machine will give: a guess, corrected by what we have measured."""

import math
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta
from functools import cached_property

from provingfleet.api.bids import BidRun
from provingfleet.api.grant import Quote
from provingfleet.api.machine import MachineStatus, Measurement, VastMachine
from provingfleet.policy.market import interruptions
from provingfleet.policy.market.fit import Fit
from provingfleet.policy.market.guesses import Hardware, classify, ram_class

MEASUREMENT_LIFE = timedelta(days=30)
FAILURE_LIFE = timedelta(days=7)

_FIRST_TRIAL_PAUSE = timedelta(hours=1)
_LONGEST_PAUSE_WHEN_SHORT = timedelta(hours=4)
_LAST_RESORT_AFTER = timedelta(hours=8)
_RETRY_MACHINE_AFTER = timedelta(days=1)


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
        self._errors: dict[Hardware, list[float]] = defaultdict(list)
        self._slow_at: dict[int, list[datetime]] = defaultdict(list)
        for seen in self._measured.values():
            kind = classify(seen.gpu_name, seen.ram_gib, seen.cores, seen.cpu_name)
            error = math.log(seen.proofs_per_hour / kind.guess)
            self._errors[kind].append(error)
            if error < 0:
                self._slow_at[kind.ram].append(seen.at)

    def estimate(
        self,
        machine_id: int,
        gpu_name: str,
        ram_gib: float,
        cores: float | None = None,
        cpu_name: str | None = None,
    ) -> float:
        """A slice's rate: that of its kind, scaled by how this machine did against its own."""
        rate = self._of_kind(classify(gpu_name, ram_gib, cores, cpu_name))
        if seen := self._measured.get(machine_id):
            # What only one of the two states is no difference between them.
            cores = cores and (seen.cores or cores)
            measured = classify(seen.gpu_name, seen.ram_gib, cores, cpu_name)
            rate *= seen.proofs_per_hour / self._of_kind(measured)
        return rate

    def doubt(self, offer: Quote) -> float:
        """The standard deviation of the logarithm of its rate, which a rental would settle."""
        if offer.machine_id in self._measured:
            return 0
        return self._fit.doubt(classify(offer.gpu_name, offer.ram_gib, offer.cores, offer.cpu_name))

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

    @cached_property
    def _fit(self) -> Fit:
        return Fit(self._errors)

    def _of_kind(self, kind: Hardware) -> float:
        return kind.guess * math.exp(self._fit.error(kind))
