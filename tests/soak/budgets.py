"""The monthly caps and the installation's, which every tenth seed runs under."""

from random import Random

from provingfleet.api.ledger import InstallationLimits
from tests.soak.truth import HOUR

# The Diagnoses and drains of a fleet that is given back, one machine after another.
_TO_GIVE_BACK = 4 * HOUR


def budgets(seed, days=1):
    """The operator's options, and the limits of `mainnet`. They draw on no other chance."""
    if seed % 10 != 7:
        return {}, {}
    chance = Random(f"budgets {seed}")
    month = chance.choice((25, 45, 70)) * (1 if days == 1 else 3)
    whole, own = chance.choice(
        (
            ({}, {"maxDollarsPerMonth": month}),
            ({"maxDollarsPerMonth": month}, {}),
            ({"maxDollarsPerHour": chance.choice((1.3, 1.9))}, {}),
        )
    )
    return {"limits": InstallationLimits.model_validate(whole)}, own


class SpentMonths:
    """Invariant 5: once a month's money is spent, nothing goes on running."""

    def __init__(self, truth, breach):
        self._truth, self._breach, self._since = truth, breach, {}

    def look(self, fleet):
        truth, spec = self._truth, self._truth.fleets[fleet].spec
        books, now = truth.scene.auditor.budgets, truth.now()
        caps = books.monthly(fleet, spec.limits.max_dollars_per_month)
        spent = any(books.billed(whose) > cap for whose, cap in caps)
        excused = spec.suspend or any(each.ended is None for each in truth.spells)
        if excused or not (spent and any(r.next_state == "running" for r in truth.held(fleet))):
            self._since.pop(fleet, None)
        elif now - self._since.setdefault(fleet, now) > _TO_GIVE_BACK:
            self._breach(5, f"{fleet} still runs, and the month's money is spent")
            del self._since[fleet]
