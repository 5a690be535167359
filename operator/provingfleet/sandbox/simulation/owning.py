"""What the same proofs would cost on machines of one's own."""

import math
from dataclasses import dataclass

from provingfleet.api.simulation import DAYS_A_MONTH, Contestant, Owning


@dataclass(frozen=True, slots=True, kw_only=True)
class OwnMachine:
    price: float
    months: float
    """Over which the price is written off."""
    running: float
    """Dollars a month for power, space and care."""
    proofs_per_hour: float


def owning(machine: OwnMachine, renting: Contestant, capacity: float) -> list[Owning]:
    """Enough machines for `capacity`, and the fewest that keep up on average if that is less."""
    proofs, rent = renting.proofs_per_month.mean, renting.dollars_per_month.mean
    if not proofs:
        return []

    def sized(name: str, machines: int) -> Owning:
        monthly = machines * (machine.price / machine.months + machine.running)
        saved = rent - machines * machine.running
        return Owning(
            sized_for=name,
            machines=machines,
            dollars_per_month=round(monthly, 2),
            dollars_per_proof=round(monthly / proofs, 6),
            payback_months=round(machines * machine.price / saved, 1) if saved > 0 else None,
        )

    fewest = math.ceil(proofs / (24 * DAYS_A_MONTH) / machine.proofs_per_hour)
    full = max(fewest, math.ceil(capacity / machine.proofs_per_hour))
    return [sized("peak", full), *([sized("average", fewest)] if fewest < full else [])]
