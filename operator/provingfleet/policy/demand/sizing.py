"""How many proofs per hour the work in sight needs from one fleet."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import combinations

from provingfleet.api.curio import MARKET, POREP, RECENT_SECONDS, SNAP, SNARK_TASKS, CurioSnapshot
from provingfleet.policy.demand import forecast
from provingfleet.policy.demand.state import due, encoding, has_work
from provingfleet.policy.demand.supply import Supply, serving

BUSY = 0.85
"""The share of its time that a fleet should spend on work that cannot be forecast."""
_GROWTH = 1.5


@dataclass(frozen=True, slots=True)
class Load:
    """Curio's work, as one fleet sees it. Capacities are in proofs per hour."""

    snapshot: CurioSnapshot
    tasks: Sequence[str]
    """The task types that the fleet serves."""
    ready: float
    held: float
    """The fleet's desired capacity so far."""
    keeps_stopped: bool
    """Whether the fleet keeps stopped machines, which resume at short notice."""

    def left_by(self, others: Sequence[Supply]) -> float:
        """The capacity that this fleet must add to that of the others.

        Others help only with the task types that they run, and may be kept busy by types that
        this fleet does not serve. So each set of types is weighed against the capacity that can
        run it, and the largest shortfall counts.
        """
        active = [task for task in SNARK_TASKS if has_work(self.snapshot, task)]
        shortfalls = [0.0]
        for size in range(1, len(active) + 1):
            for tasks in combinations(active, size):
                if ours := tuple(task for task in tasks if task in self.tasks):
                    short = self._shortfall(tasks, others)
                    shortfalls.append(
                        short if ours == tasks else min(short, self._shortfall(ours, ()))
                    )
        return max(shortfalls)

    def for_unseen_work(self, own_addresses: Collection[str]) -> float:
        """A larger capacity if work of unknown size keeps the fleet busy, and otherwise 0.

        Curio asks the market only for what it can take, and sends the gateway only a few calls at
        a time. Neither queue shows how much more there is.
        """
        snapshot = self.snapshot
        unseen = [snapshot.of(t) for t in self.tasks if t == MARKET or not snapshot.forecasts]
        if not any(each.queued + each.unposted for each in unseen):
            return 0
        own = (each for each in self.snapshot.provers if each.address in own_addresses)
        done_per_hour = sum(each.recent_successes for each in own) * 3600 / RECENT_SECONDS
        return self.ready * _GROWTH if done_per_hour >= self.ready * BUSY else 0

    def _shortfall(self, tasks: Sequence[str], others: Sequence[Supply]) -> float:
        slots, flow = self._work(tasks)
        supplied = serving(others, tasks)
        present = self.ready + serving((each for each in others if each.ready), tasks)
        held = self.held + supplied
        # A burst that will be over before a new machine is up keeps capacity, but adds none.
        keep = min(flow / BUSY + forecast.rate_for(slots), held)
        later = forecast.rate_for(forecast.left_for_new_machines(slots, max(0, present - flow)))
        # The margin on the flow is there to absorb its noise, so using it up is no reason to grow.
        return (keep if flow + later <= held else max(keep, flow / BUSY + later)) - supplied

    def _work(self, tasks: Sequence[str]) -> tuple[list[float], float]:
        """The forecast by slot, and the steady proofs per hour of what cannot be forecast."""
        snapshot, flow = self.snapshot, 0.0
        pipeline = snapshot.pipeline if POREP in tasks else ()
        slots = forecast.sealing_forecast(
            forecast.without_last_batch(pipeline) if self.keeps_stopped else pipeline
        )
        if POREP in tasks:
            flow += (rate := 0 if snapshot.forecasts else snapshot.of(POREP).done_per_hour)
            slots[0] += forecast.beyond(rate, due(snapshot, POREP))
        if SNAP in tasks:
            # Its pipeline sees only minutes ahead, so the recent rate stands in for a forecast.
            flow += (rate := snapshot.of(SNAP).done_per_hour)
            slots[0] += forecast.beyond(rate, due(snapshot, SNAP) + encoding(snapshot))
        if MARKET in tasks:
            # Only a live prover asks the market for work, so one is kept even when none comes.
            flow += max(snapshot.of(MARKET).done_per_hour, 1)
        return slots, flow
