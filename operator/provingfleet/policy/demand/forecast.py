"""When the pipelines' proofs will be due, and what rate keeps their wait short."""

from collections.abc import Sequence

from provingfleet.api.curio import Cohort, Stage

SLOT = 600
"""Seconds. A forecast is a count of proofs for each slot from now on."""
HORIZON = 150 * 60
"""A machine takes up to 2 h to start, and the launch limit spreads a fleet's launches further."""
_SOONEST_START = 3600
_ACCEPTED_WAIT = 40 * 60
"""How long a proof may take, from when it is due until it is done."""

_SDR = 3.5 * 3600
_TREES = 30 * 60
_SEED = 76.5 * 60
# The wait for a precommit batch counts as zero, because the batch may be sent at any moment.


def sealing_forecast(pipeline: Sequence[Cohort]) -> list[float]:
    """How many PoReps fall due in each slot up to the horizon."""
    slots = [0.0] * (HORIZON // SLOT)

    def spread(sectors: int, start: float, span: float = 0) -> None:
        first, width = int(start // SLOT), max(1, int(span // SLOT))
        for slot in range(first, min(first + width, len(slots))):
            slots[slot] += sectors / width

    for stage, sectors, seconds in pipeline:
        if stage is Stage.SEED:
            spread(sectors, min(seconds, _SEED))
        elif stage is Stage.PRECOMMIT:
            spread(sectors, _SEED)
        elif stage is Stage.TREES:
            spread(sectors, _SEED, _TREES)
        elif stage is Stage.SDR and seconds > _SDR * 1.5:
            # They queued for a sealing machine, so their age does not say how far they are.
            spread(sectors, _TREES + _SEED, _SDR)
        elif stage is Stage.SDR:
            spread(sectors, max(0, _SDR - seconds) + _TREES + _SEED)
    return slots


def without_last_batch(pipeline: Sequence[Cohort]) -> Sequence[Cohort]:
    """Leaves out the sectors in a precommit batch, if no sector is on its way to fill it.

    Such a batch waits for hours. The wait for its seed is then notice enough to resume a machine.
    """
    if any(each.stage in (Stage.SDR, Stage.TREES) for each in pipeline):
        return pipeline
    return [each for each in pipeline if each.stage is not Stage.PRECOMMIT]


def beyond(per_hour: float, proofs: float) -> float:
    """The proofs that this rate does not finish within the accepted wait."""
    return max(0, proofs - per_hour * _ACCEPTED_WAIT / 3600)


def rate_for(slots: Sequence[float]) -> float:
    """The least proofs per hour at which no stretch of the forecast waits too long."""
    best = 0.0
    for first, opening in enumerate(slots):
        if opening:
            proofs = 0.0
            for length, count in enumerate(slots[first:]):
                proofs += count
                best = max(best, proofs / (length * SLOT + _ACCEPTED_WAIT))
    return best * 3600


def left_for_new_machines(slots: Sequence[float], per_hour: float) -> list[float]:
    """The forecast from the time when a machine rented now could be Ready.

    Its first slot includes the backlog that a capacity of `per_hour` will have left by then.
    """
    start, backlog = _SOONEST_START // SLOT, 0.0
    for count in slots[:start]:
        backlog = max(0, backlog + count - per_hour * SLOT / 3600)
    return [backlog + slots[start], *slots[start + 1 :]]
