"""How often each machine's bids are interrupted, and for how long: guesses, corrected by ours."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from itertools import takewhile

from provingfleet.api.bids import BidRun
from provingfleet.api.grant import State
from provingfleet.api.instance import InstanceStatus

_HOUR = timedelta(hours=1)
_LIFE = timedelta(days=30)
_RUNS_KEPT = 10
# A run is written again when it has grown by this much, so a quiet bid causes few writes.
_GROWTH, _LEAST_STEP_HOURS = 1.5, 2

# vast.ai publishes no figures. Each guess counts as this many interruptions.
_GUESS_WEIGHT = 3
_GUESSED_HOURS, _GUESSED_PAUSE_HOURS, _GUESSED_GIVEN_UP = 8, 1, 0.5
# What all machines did counts, for one machine, as this many interruptions of its own.
_OTHERS_WEIGHT = 1


def unexpired(runs: list[BidRun] | None, now: datetime) -> list[BidRun] | None:
    return [each for each in runs or () if now - each.at < _LIFE] or None


def learn(runs: list[BidRun] | None, status: InstanceStatus, now: datetime) -> list[BidRun] | None:
    """A machine's runs, newest first, with what this rental has shown."""
    if not status.is_bid or status.vast_id is None or status.rented_at is None:
        return runs
    seen, since, until = status.interruptions, status.interrupted_since, status.finished_at or now
    old = next((each for each in runs or () if each.vast_id == status.vast_id), None)
    known = old or BidRun(vast_id=status.vast_id, at=until, hours=0)
    stopped = known.stopped_hours + known.stopped * ((until - known.at) / _HOUR)
    paused = seen.paused_hours if seen else 0
    hours = ((since or until) - status.rented_at) / _HOUR - paused - stopped
    if since and status.finished_at:
        paused += (until - since) / _HOUR
    run = BidRun(
        vast_id=status.vast_id,
        at=until,
        hours=max(0.01, round(hours, 2)) if status.ever_ran or not since else 0,
        interruptions=seen.count if seen else 0,
        paused_hours=round(paused, 2),
        given_up=bool(since and status.finished_at),
        stopped=status.granted_state == State.STOPPED,
        stopped_hours=round(stopped, 2),
    )
    same = known.but(at=run.at, hours=run.hours) == run
    if same and run.hours < max(known.hours * _GROWTH, known.hours + _LEAST_STEP_HOURS):
        return runs
    others = (each for each in runs or () if each is not old)
    return unexpired(sorted([run, *others], key=lambda each: -each.vast_id)[:_RUNS_KEPT], now)


class InterruptionStats:
    def __init__(self, by_machine: Mapping[int, Sequence[BidRun]]) -> None:
        self._runs = by_machine
        runs = [run for each in by_machine.values() for run in each if run.hours]
        count = _GUESS_WEIGHT + sum(each.interruptions for each in runs)

        def mean(guess: float, seen: float) -> float:
            return (guess * _GUESS_WEIGHT + seen) / count

        self.usual_hours = mean(_GUESSED_HOURS, sum(each.hours for each in runs))
        self.pause_hours = mean(_GUESSED_PAUSE_HOURS, sum(each.paused_hours for each in runs))
        self.given_up = mean(_GUESSED_GIVEN_UP, sum(each.given_up for each in runs))
        """The share of interruptions after which a successor had to start afresh."""

    def hours_between(self, machine_id: int) -> float:
        runs = [each for each in self._runs.get(machine_id, ()) if each.hours]
        hours = _OTHERS_WEIGHT * self.usual_hours + sum(each.hours for each in runs)
        return hours / (_OTHERS_WEIGHT + sum(each.interruptions for each in runs))

    def lost_in_a_row(self, machine_id: int) -> int:
        """How many of its latest bids lost at once."""
        return sum(1 for _ in takewhile(lambda run: not run.hours, self._runs.get(machine_id, ())))
