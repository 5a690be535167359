"""The monthly caps and the installation's, judged by the simulator's books alone."""

from datetime import timedelta

from tests.support.budget import month_start

_HOUR = timedelta(hours=1)
_CENT = 0.01
# The operator counts traffic at full capacity, and a machine that is loading or offline in full.
_ITS_OWN_SUM = 1.25
# It winds down over 3 hours, keeps money for the last day's disks, and counts downloads at once.
_NEAR_HOURS = 8
# A launch must be paid for a day from its grant, which comes up to 11 minutes before its call.
_PAID_HOURS = 23.5


class BudgetAudit:
    def __init__(self, rig, prefix):
        self._rig, self._vast, self._prefix = rig, rig.world.vast, prefix
        self._now = rig.world.clock.now

    def billed(self, fleet=None):
        """This month, of one fleet's name or of the installation."""
        since = month_start(self._now())
        return sum(self._vast.books.bill(each.id, since=since).total for each in self._of(fleet))

    def committed(self, fleet=None):
        held = (each for each in self._of(fleet) if each.destroyed_at is None)
        return sum(each.committed_dollars_per_hour for each in held)

    def monthly(self, fleet, own_cap):
        """Each monthly cap that is set, with the fleet that it covers; None stands for all."""
        caps = ((fleet, own_cap), (None, self._rig.options.limits.max_dollars_per_month))
        return [(whose, cap) for whose, cap in caps if cap is not None]

    def passed(self, fleet, own_cap, more):
        """The caps that a launch or a resume should not have been allowed under."""
        hourly, now = self._rig.options.limits.max_dollars_per_hour, self._now()
        if hourly is not None and self.committed() + more > hourly + _CENT:
            yield f"the installation to ${self.committed() + more:.2f}/h"
        left = (month_start(month_start(now) + timedelta(days=32)) - now) / _HOUR
        for whose, cap in self.monthly(fleet, own_cap):
            rate = self.committed(whose) + more - _CENT
            if self.billed(whose) + rate * min(_PAID_HOURS, left) > cap:
                yield f"{whose or 'the installation'} past ${cap:g} a month"

    def near(self, fleet, own_cap, unclear=0):
        """Whether a machine may have to go. `unclear` is what may bill, and is not known to."""
        hourly = self._rig.options.limits.max_dollars_per_hour
        return (hourly is not None and self.committed() + unclear > hourly - _CENT) or any(
            (self.billed(whose) + (self.committed(whose) + unclear) * _NEAR_HOURS) * _ITS_OWN_SUM
            > cap
            for whose, cap in self.monthly(fleet, own_cap)
        )

    def has_room(self, fleet, own_cap, own_hourly, once):
        """Whether the fleet, if it cost `own_hourly`, could surely be launched."""
        hourly = self._rig.options.limits.max_dollars_per_hour
        more = own_hourly - self.committed(fleet)
        return (hourly is None or self.committed() + more <= hourly) and all(
            (self.billed(whose) + (self.committed(whose) + more) * 24 + once) * _ITS_OWN_SUM <= cap
            for whose, cap in self.monthly(fleet, own_cap)
        )

    def _of(self, fleet):
        prefix = f"{self._prefix}{fleet}/" if fleet else self._prefix
        return [r for r in self._vast.all_rentals.values() if (r.label or "").startswith(prefix)]
