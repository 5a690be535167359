"""Invariants 9 to 13. They need to know whose each fault is, and so run in the soak alone."""

import asyncio
from datetime import timedelta

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.worker import PARAMETERS_GB
from tests.soak.budgets import SpentMonths
from tests.soak.cuzk.calls import Calls
from tests.soak.launches import Launches
from tests.soak.removals import Removals
from tests.soak.truth import HOUR, fleet_of

STEP_SECONDS = 600
# A canary's longest backoff (6 h), its start (1.5 h), the time that it must last (2 h), the
# refill (2.5 h), and an hour for coarse polls.
_WAY_OUT = 13 * HOUR
_PRETENCE_AFTER_READY, _PRETENCE = 5 * HOUR, 16 * HOUR
# With no working peer, only a canary can show that the fault is the host's.
_FOR_A_CANARY = 4 * HOUR


class Audit:
    """Enter it inside the scene."""

    def __init__(self, truth):
        self.truth, self.scene, self.now = truth, truth.scene, truth.now
        self.breach = self.scene.auditor.breach
        self._removals = Removals(truth, self.breach)
        self._launches = Launches(truth, self.breach, self._removals.shed)
        self._spent_months = SpentMonths(truth, self.breach)
        self._short_since = {}
        self._fleets_noted = {}
        self._calls = Calls(truth, self.breach)

    async def __aenter__(self):
        self.scene.auditor.on_call = self._called
        self.scene.cluster.subscribe(self._stored)
        self._watching = asyncio.create_task(self._watch())
        return self

    async def __aexit__(self, *_):
        if self._watching.done():
            self._watching.result()
        self._watching.cancel()

    async def recovery(self):
        """Wait until no fleet is short, or one has been for too long."""
        self._look()
        while self._short_since and not self.scene.auditor.breaches:
            await asyncio.sleep(STEP_SECONDS)
            self._look()

    def _called(self, action, rental):
        hear = {
            "create": self._launches.created,
            "stop": self._removals.stopped,
            "start": self._removals.started,
            "destroy": self._removals.destroyed,
        }.get(action)
        if hear and not rental.foreign:
            hear(rental)

    def _stored(self, what, fleet):
        """A target or a cap may hold for less than a step."""
        if isinstance(fleet, ProvingFleet):
            wishes = fleet.metadata.generation, fleet.halt
            if self._fleets_noted.get(fleet.name) != wishes:
                self._fleets_noted[fleet.name] = wishes
                self._removals.note(fleet.name)

    async def _watch(self):
        while True:
            await asyncio.sleep(STEP_SECONDS)
            self._look()

    def _look(self):
        for fleet in self.truth.fleets:
            self._removals.note(fleet)
            self._finds_a_way_out(fleet)
            self._spent_months.look(fleet)
        self._pretenders_go()
        for machine_id in self.truth.bids.blamed(self.truth) if self.truth.bids else ():
            self.breach(10, f"machine {machine_id} was banned for an interruption")
        self._calls.look()

    def _finds_a_way_out(self, fleet):
        truth = self.truth
        offers = self._way_out(fleet)
        if not offers:
            self._short_since.pop(fleet, None)
            return
        since = max(self._short_since.setdefault(fleet, self.now()), truth.changed_at)
        mbps = min(each.download_mbps for each in offers)
        if self.now() - since > _WAY_OUT + timedelta(seconds=PARAMETERS_GB * 8000 / mbps):
            follows = truth.fleets[fleet].spec.scaling.mode != "Fixed"
            claimed = self._boasts(fleet) or (follows and len(truth.fleets) > 1)
            self.breach(
                12 if claimed else 9,
                f"{fleet} gives {truth.giving(fleet):.0f} of {truth.needed(fleet):.0f} proofs/h"
                f" since {since:%d %H:%M}, with {len(offers)} offers within its caps",
            )
            del self._short_since[fleet]

    def _way_out(self, fleet):
        """The offers that a fleet which is short, with no fault to excuse it, could rent."""
        truth, spec = self.truth, self.truth.fleets[fleet].spec
        if spec.suspend or any(each.ended is None for each in truth.spells):
            return []
        held = truth.held(fleet)
        if truth.giving(fleet) >= truth.needed(fleet) or any(map(self._pretends, held)):
            return []
        # Only work shows what a machine gives.
        if self._boasts(fleet) and not (truth.sees_work(fleet) and truth.waiting()):
            return []
        # A cap is an excuse only if no dead machine takes up the room under it.
        rightly = [each for each in held if truth.works(each) or each.next_state != "running"]
        mine = [each.offer for each in held if each not in rightly and truth.sound(each)]
        return [each for each in truth.offers(fleet) + mine if truth.fits(fleet, rightly, each)]

    def _boasts(self, fleet):
        return any(each.id in self.truth.boasters for each in self.truth.held(fleet))

    def _pretends(self, rental):
        paid = rental.destroyed_at is None and rental.next_state == "running"
        return paid and rental.id in self.truth.pretenders

    def _pretenders_go(self):
        truth = self.truth
        for vast_id, since in list(truth.pretenders.items()):
            rental = truth.vast.all_rentals[vast_id]
            limit = _PRETENCE_AFTER_READY if vast_id in truth.proved else _PRETENCE
            peers = (each for each in truth.held(fleet_of(rental)) if each is not rental)
            if not any(truth.proved.get(each.id, since) < since for each in peers):
                limit += _FOR_A_CANARY
            if self._pretends(rental) and self.now() - since > limit:
                claim = f"rental {vast_id}, which has only claimed to start since {since:%d %H:%M}"
                self.breach(12, f"{fleet_of(rental)} still pays for {claim}")
                del truth.pretenders[vast_id]
