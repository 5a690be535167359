"""Invariant 11: each launch has a use, and launches stop when nothing changes."""

import math
from collections import defaultdict
from itertools import combinations

from provingfleet.api.units import fraction
from tests.soak.truth import HOUR, fleet_of

_SAME_OFFER = 3
_SETTLED_AFTER = 36 * HOUR
_LATE_LAUNCHES = 2
_QUICK_CANARIES = 6
"""Those before the backoff has reached hours."""
_CANARY_EVERY = 3 * HOUR
_AFTERMATH = 9 * HOUR
"""A canary may follow a fault by its longest backoff, and then must last."""
_SHED_IN_VAIN = 6 * HOUR
_OWN_COUNTS_AFTER = 1.5 * HOUR
# An estimate may be this much too kind, and a saving below this share repays no download.
_HOPE, _LEAST_SAVING = 1.15, 0.02
# The rivals of a soak take a bid away about once an hour.
_LEAST_AVAILABLE = 0.3


class Launches:
    def __init__(self, truth, breach, shed):
        self.truth, self.now, self._breach, self._shed = truth, truth.now, breach, shed
        self._made = defaultdict(list)

    def created(self, rental):
        truth, fleet = self.truth, fleet_of(rental)
        self._made[fleet].append(rental)
        if truth.stormy or truth.fleets[fleet].spec.scaling.mode != "Fixed":
            return
        spell = truth.spells[-1] if truth.spells else None
        if spell and spell.ended is None:
            self._backs_off(fleet, spell)
            return
        self._stops(fleet, rental)
        recovering = spell and self.now() - spell.ended < _AFTERMATH
        if not (recovering or truth.boasters or self._of_use(fleet, rental)):
            self._breach(11, f"{fleet} was covered, and offer {rental.offer.id} can save nothing")

    def _backs_off(self, fleet, spell):
        made = [each.created_at for each in self._made[fleet] if each.created_at >= spell.began]
        lasted = self.now() - spell.began
        # A new image is tried on the whole fleet, and each may be replaced once before it shows.
        rolled = 0 if spell.shared else 2 * self._size(fleet)
        day = sum(self.now() - at < 24 * HOUR for at in made)
        slow = lasted < 48 * HOUR or day <= 24 * HOUR / _CANARY_EVERY
        if len(made) > rolled + _QUICK_CANARIES + lasted / _CANARY_EVERY or not slow:
            hours = lasted / HOUR
            self._breach(11, f"{fleet} made {len(made)} launches in {hours:.0f} h of {spell.name}")

    def _size(self, fleet):
        least = min(self.truth.rate(each) for each in self._made[fleet])
        return math.ceil(self.truth.needed(fleet) / least)

    def _stops(self, fleet, rental):
        since, offer = self.truth.changed_at, rental.offer.id
        made = [each for each in self._made[fleet] if each.created_at >= since]
        if (times := sum(each.offer.id == offer for each in made)) >= _SAME_OFFER:
            self._breach(11, f"offer {offer} was rented {times} times while nothing changed")
        if sum(each.created_at - since > _SETTLED_AFTER for each in made) > _LATE_LAUNCHES:
            self._breach(
                11, f"{fleet} still launches, and nothing has changed since {since:%d %H:%M}"
            )
        shed = self._shed.get(offer)
        if shed and shed >= since and self.now() - shed < _SHED_IN_VAIN:
            self._breach(11, f"offer {offer} was destroyed for a cap, and rented again under it")

    def _of_use(self, fleet, rental):
        """Whether capacity may be missing, or the offer may stand in for something dearer."""
        truth = self.truth
        held = [
            each
            for each in truth.held(fleet)
            if each.id in truth.proved
            and each.next_state == "running"
            and truth.sound(each)
            and not truth.drifted(fleet, each)
        ]
        # Until work shows more, a machine may count for an estimate, which a slow host lowers.
        promised = {each: truth.rates(each.offer)[0] for each in truth.vast.all_rentals.values()}
        kept = min(1, *(truth.rate(each) / rate for each, rate in promised.items()))
        promised = {each: rate * _trusted(each) for each, rate in promised.items()}
        share = fraction(truth.fleets[fleet].spec.offers.on_demand_share)
        firm = sum(promised[each] for each in held if not each.offer.interruptible)
        if not rental.offer.interruptible and firm * kept < truth.needed(fleet) * share:
            return True
        needed = truth.needed(fleet) + self._own_uncounted(fleet)
        emergency = truth.sees_work(fleet) and not truth.scene.world.proving
        if emergency or sum(promised[each] for each in held) * kept < needed:
            return True
        spare = (
            sum(map(truth.rate, held))
            + max(truth.rates(rental.offer)) * _HOPE
            - truth.needed(fleet)
        )
        # It may be one of several that stand in for a large machine together.
        prices = (_per_proof(each, truth.rate(each) * _trusted(each)) for each in held)
        if any(each > self._hoped(rental) for each in prices):
            return True
        price = rental.committed_dollars_per_hour * (1 + _LEAST_SAVING)
        return any(
            sum(map(truth.rate, some)) <= spare
            and sum(each.committed_dollars_per_hour for each in some) > price
            for count in range(1, len(held) + 1)
            for some in combinations(held, count)
        ) or any(truth.rate(each) > 1.5 * truth.rate(rental) for each in held)

    def _own_uncounted(self, fleet):
        """The user's own daemon counts once its rate is stated or shown, and has lasted."""
        truth = self.truth
        lasted = self.now() - truth.changed_at > _OWN_COUNTS_AFTER
        return 0 if truth.cuzk and truth.cuzk.stated and lasted else truth.own(fleet)

    def _hoped(self, rental):
        return _per_proof(rental, max(self.truth.rates(rental.offer))) * (1 + _LEAST_SAVING)


def _trusted(rental):
    """The least share of its rate that a machine may be counted for."""
    return _LEAST_AVAILABLE if rental.offer.interruptible else 1


def _per_proof(rental, rate):
    return rental.committed_dollars_per_hour / rate
