"""Recognises a bid that has lost its GPU, and one that has it back.

vast.ai may show an outbid rental exactly like a stopped one. So a bid that stands still is taken
to be interrupted, unless we asked for that or something else explains it.
"""

from datetime import timedelta

from provingfleet.api.bids import Interruptions
from provingfleet.api.grant import State
from provingfleet.api.instance import InstanceStatus, Phase
from provingfleet.policy import verdicts
from provingfleet.policy.cost.costs import bid_risk
from provingfleet.policy.instance.capacity import with_totals
from provingfleet.policy.instance.observation import Observation
from provingfleet.policy.market.rates import MachineStats

PAUSED = "vast.ai has paused it, most likely for another renter. It starts again if its bid wins."
LOST = "Its bid lost, so it never ran."

# An availability that moves by less than this is not worth a write.
_STEP = 0.025


def observed(status: InstanceStatus, seen: Observation, stats: MachineStats) -> InstanceStatus:
    """`status` has the phase that a rental on demand would have."""
    machine, past = status.machine, status.interruptions
    if machine is None or machine.bid is None:
        return status
    risk = bid_risk(machine, stats)
    if machine.risk is None or abs(risk.availability - machine.availability) > _STEP:
        status = status.but(machine=machine.but(risk=risk))
    if _is_paused(status, seen):
        if past is None or past.ended_at:
            count, paused = (past.count, past.paused_hours) if past else (0, 0)
            past = Interruptions(count=count + 1, since=seen.now, paused_hours=paused)
        asked = seen.rental.min_bid
        # Until the listing showed the cause, its silence may have been taken for a fault.
        return with_totals(
            status.but(
                phase=Phase.INTERRUPTED,
                message=PAUSED if status.ever_ran else LOST,
                interruptions=past.but(min_bid=asked if asked > machine.bid else None),
                failure=None,
                unreachable_since=None,
            )
        )
    if past and past.ended_at is None and seen.rental.running:
        paused = round(past.paused_hours + (seen.now - past.since) / timedelta(hours=1), 2)
        ended = past.but(ended_at=seen.now, paused_hours=paused, min_bid=None)
        return status.but(interruptions=ended)
    return status


def _is_paused(status: InstanceStatus, seen: Observation) -> bool:
    rental = seen.rental
    if rental.running or status.granted_state != State.RUNNING or status.phase == Phase.RESUMING:
        return False
    ended = rental.ends_at is not None and rental.ends_at <= seen.now
    if ended or status.stopped_itself or verdicts.boot_error(rental):
        return False
    # On its way back it shows as exited for a while, like a container that has crashed.
    return rental.looks_outbid or status.interrupted_since is not None
