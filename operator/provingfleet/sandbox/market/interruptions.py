"""When simulated bids are interrupted. These are assumptions, and no controller sees them."""

from dataclasses import dataclass
from random import Random

MEAN_HOURS = (2.0, 12.0, 72.0)
_MEAN_PAUSE_HOURS = 2
_NEVER_ENDS = 0.2


@dataclass(frozen=True, slots=True)
class Interruptions:
    """Each answer follows from the seed, the machine and a count, whoever asks."""

    seed: int
    mean_hours: tuple[float, ...] = MEAN_HOURS
    """A machine's mean time to an interruption is one of these, each as likely."""

    def mean_of(self, machine_id: int) -> float:
        return self._dice("mean", machine_id, 0).choice(self.mean_hours)

    def seconds_until(self, machine_id: int, number: int) -> float:
        """How long a bid holds the machine, the `number`th time that one gets it."""
        hours = self._dice("run", machine_id, number).expovariate(1 / self.mean_of(machine_id))
        return hours * 3600

    def pause_seconds(self, machine_id: int, number: int) -> float | None:
        """How long the interruption that follows lasts; None if it never ends."""
        dice = self._dice("pause", machine_id, number)
        ends = dice.random() >= _NEVER_ENDS
        return dice.expovariate(1 / _MEAN_PAUSE_HOURS) * 3600 if ends else None

    def _dice(self, trait: str, machine_id: int, number: int) -> Random:
        return Random(f"bids {self.seed} {trait} {machine_id} {number}")
