"""Invariants 10 and 12: a sound machine is destroyed only on a ground that the design gives."""

from collections import defaultdict, deque
from datetime import timedelta

from tests.soak.truth import HOUR, fleet_of

# From the decision to the call: a Diagnosis, the budget's queue and a drain.
_UNDER_WAY = 1.5 * HOUR
# A canary that failed may wait out the longest backoff before it is retired.
_CANARY_OUTLASTS_FAULT = 7 * HOUR
_SACRIFICE_EVERY = timedelta(hours=23)
# So long, a worker that only claims to start cannot be told from one that does.
_CLAIM_COVERS_FOR = 3 * HOUR
_ROUNDING = 0.97


class Removals:
    def __init__(self, truth, breach):
        self.truth, self.now, self._breach = truth, truth.now, breach
        self.shed = {}
        """When each offer last went for a cap on the hour or on instances."""
        self._lately = defaultdict(deque)
        self._stopped_with_ground = set()
        self._canaries = defaultdict(list)
        self._sacrificed_at = {}

    def note(self, fleet):
        """Keep what the fleet needs and whether it is over a cap, since removals take time."""
        truth, lately = self.truth, self._lately[fleet]
        held = truth.held(fleet)
        # A launch whose outcome is unclear counts against the caps as well.
        unclear = held[0].offer if held and truth.stormy else None
        lately.append((self.now(), truth.needed(fleet), not truth.fits(fleet, held, unclear)))
        while self.now() - lately[0][0] > _UNDER_WAY * (3 if truth.stormy else 1):
            lately.popleft()

    def stopped(self, rental):
        if self._has_ground(fleet_of(rental), rental):
            self._stopped_with_ground.add(rental.id)

    def started(self, rental):
        if not self.truth.stormy:
            self._stopped_with_ground.discard(rental.id)

    def destroyed(self, rental):
        truth, fleet = self.truth, fleet_of(rental)
        if rental.id in self._stopped_with_ground or self._has_ground(fleet, rental):
            return
        spell = next((each for each in reversed(truth.spells) if self._bears_on(each)), None)
        if spell and (rental.created_at >= spell.began - _UNDER_WAY and self._new(rental, spell)):
            self._canary_retired(fleet, rental, spell)
        elif not (spell and self._makes_room(fleet, rental)):
            liars = truth.boasters | set(truth.pretenders)
            lied_to = not spell and any(each.id in liars for each in truth.held(fleet))
            why = f"for {spell.name}" if spell else "on a claim" if lied_to else "for no cause"
            self._breach(12 if lied_to else 10, f"sound rental {rental.id} was destroyed {why}")

    def _has_ground(self, fleet, rental):
        truth = self.truth
        self.note(fleet)
        asked = rental.label.split("/")[-1] in truth.asked
        if asked or truth.paused(rental) or not truth.sound(rental) or truth.drifted(fleet, rental):
            return True
        if self._cover(fleet, rental) >= min(n for _, n, _ in self._lately[fleet]) * _ROUNDING:
            return True
        over = any(over for _, _, over in self._lately[fleet])
        if over and truth.fleets[fleet].spec.limits.max_dollars_per_day is None:
            self.shed[rental.offer.id] = self.now()
        return over

    def _cover(self, fleet, rental):
        """What the others give. One that is starting covers only for another such."""
        truth = self.truth
        faults = [each.began for each in truth.spells if each.shared and each.ended is None]
        was_starting = self.now() - truth.proved.get(rental.id, self.now()) < HOUR
        total = 0
        for each in truth.vast.all_rentals.values():
            if each is rental or each.foreign or fleet_of(each) != fleet:
                continue
            gone = each.destroyed_at or each.next_state != "running"
            # A death takes time to be seen.
            died = not truth.sound(each) and self.now() - (each.destroyed_at or self.now()) < HOUR
            if gone and not (died or (truth.stormy and not each.destroyed_at)):
                continue
            if self.now() - truth.pretenders.get(each.id, self.now()) > _CLAIM_COVERS_FOR:
                continue
            # A machine that was rented into the same fault is no successor.
            if faults and not truth.stormy and each.created_at > min(faults) > rental.created_at:
                continue
            if each.id in truth.proved:
                total += truth.rate(each)
            elif was_starting:
                total += max(truth.rates(each.offer))
        return total

    def _bears_on(self, spell):
        return spell.shared and self.now() - (spell.ended or self.now()) < _CANARY_OUTLASTS_FAULT

    def _new(self, rental, spell):
        """Whether it was launched into the fault, or was still starting when that began."""
        return (
            rental.created_at <= (spell.ended or self.now()) or rental.id not in self.truth.proved
        )

    def _canary_retired(self, fleet, rental, spell):
        if self.truth.stormy or rental.created_at < spell.began:
            return
        for other in self._canaries[fleet]:
            if other.destroyed_at - max(other.created_at, rental.created_at) > HOUR:
                both = f"{other.id} and {rental.id}"
                self._breach(10, f"canaries {both} were spent at once on {spell.name}")
        self._canaries[fleet].append(rental)

    def _makes_room(self, fleet, rental):
        """Where a cap leaves no room for a canary, one sound machine a day may go."""
        truth = self.truth
        held = list({rental, *truth.held(fleet)})
        last = self._sacrificed_at.get(fleet)
        if truth.fits(fleet, held, rental.offer) or (last and self.now() - last < _SACRIFICE_EVERY):
            return False
        self._sacrificed_at[fleet] = self.now()
        return True
