"""Checks the operator's own sum for a month against what vast.ai charged."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from provingfleet.api.month import MonthSpend
from provingfleet.api.vast import Charge
from provingfleet.policy.budget import month as months
from provingfleet.policy.instance.labels import mirror_name, own_label

# A smaller difference is not worth a write.
_LEAST_CORRECTION = 0.5
_LEAST_GAP, _GAP_SHARE = 5, 0.05
# The operator counts a rental in full while it loads or is offline, and vast.ai does not.
_OVERCOUNT_SHARE = 0.2


class Charged(NamedTuple):
    """`least` leaves out a row that begins before the month, and a rental that was adopted."""

    least: float = 0
    most: float = 0


def by_fleet(charges: Iterable[Charge], installation: str, now: datetime) -> dict[str, Charged]:
    found: dict[str, Charged] = defaultdict(Charged)
    first = months.start(now)
    for charge in charges:
        if label := own_label(charge.label, installation):
            sure = sum(row.total for row in charge.rows if row.start and row.start >= first)
            if label.instance == mirror_name(charge.vast_id):
                sure = 0  # What it cost before its adoption is not the fleet's.
            least, most = found[label.fleet]
            found[label.fleet] = Charged(least + sure, most + charge.total)
    return dict(found)


def corrected(month: MonthSpend | None, charged: Charged, now: datetime) -> MonthSpend | None:
    """The caps go by the higher of the two sums, so ours is raised and never lowered."""
    present = months.at_present(month, now)
    missing = round(charged.least - present.dollars, 4)
    if missing < _LEAST_CORRECTION:
        return month.but(partial=False) if month and month.partial else month
    raised = present.but(dollars=round(charged.least, 4), partial=False)
    if month is None or present.partial:  # It was spent before the count began.
        return raised.but(since=months.start(now))
    return raised.but(uncounted_dollars=round(present.uncounted_dollars + missing, 4))


def gap(month: MonthSpend | None, charged: Charged, now: datetime) -> float:
    """How much more vast.ai charged than was counted, or less if negative. 0 if they agree."""
    present = months.at_present(month, now)
    if present.uncounted_dollars > max(_LEAST_GAP, present.dollars * _GAP_SHARE):
        return present.uncounted_dollars
    rent = present.dollars - present.traffic_dollars
    if rent - charged.most > max(_LEAST_GAP, rent * _OVERCOUNT_SHARE):
        return charged.most - present.dollars
    return 0
