"""How much of a Fixed fleet's target the user's own cuzk daemons give. It rents the rest."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from provingfleet.api.curio import Prover
from provingfleet.api.fleet import ProvingFleet
from provingfleet.policy.demand.supply import takes_work

_NOISE = 0.1


class OwnCapacity(NamedTuple):
    proofs_per_hour: int
    more_since: datetime | None = None
    """Since when the daemons have given more than is counted."""


def counted(
    fleet: ProvingFleet, daemons: Sequence[Prover] | None, taken: float, now: datetime
) -> OwnCapacity:
    """`daemons` is None while the gateway is unread. Older fleets have `taken` some of them.

    A loss counts at once. A gain must last, or a daemon that comes and goes would have machines
    destroyed and rented again.
    """
    status, target = fleet.status, fleet.spec.target_proofs_per_hour
    held = min(status.own_proofs_per_hour or 0, target)
    if daemons is None:
        return OwnCapacity(held)
    rates = [each.busy_proofs_per_hour for each in daemons if takes_work(each)]
    seen = int(max(0, min(sum(filter(None, rates)) - taken, target)))
    if not status.instances and seen > held:
        return OwnCapacity(seen)
    if seen > held * (1 + _NOISE):
        since = status.desired_needed_at or now
        lasted = now - since >= fleet.spec.scaling.scale_down_after
        return OwnCapacity(seen) if lasted else OwnCapacity(held, since)
    # A daemon has no rate after it has stood idle, or the gateway has restarted.
    lost = seen < held * (1 - _NOISE) and None not in rates
    return OwnCapacity(seen if lost else held)
