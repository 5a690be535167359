"""What is really so, from specs, the market, the queue and the books. It reads no status."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta

from provingfleet.api.curio import POREP, SNARK_TASKS
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.gateway import tasks_of
from provingfleet.api.units import to_bytes
from provingfleet.api.worker import PARAMETERS_GB
from provingfleet.sandbox.curio import NODE
from provingfleet.sandbox.workers import Fault
from provingfleet.sandbox.world import BROKEN_IMAGE

HOUR = timedelta(hours=1)
BLIP_SECONDS = 600
"""A host that is offline for less is sound."""
# A fleet that follows demand aims at minutes, so a queue of this many hours is surely too long.
_QUEUE_HOURS = 4
_INPUT_GB_PER_PROOF = 0.051
_MARGIN = 1.02
_UNREACHABLE = {Fault.NO_SSH, Fault.NO_SSHD}


@dataclass
class Spell:
    """A fault that is no one machine's. `shared` ones strike sound machines."""

    name: str
    shared: bool
    began: datetime
    ended: datetime | None = None


class Truth:
    def __init__(self, scene, rates=lambda offer: (45, 45)):
        """`rates` gives what an offer's hardware promises, and what it really gives."""
        self.scene, self.vast, self.now = scene, scene.vast, scene.now
        self.rates = rates
        self.task = POREP
        """The kind of work that is posted."""
        self.cuzk = None
        """The `CuzkSetting`, if the seed has one."""
        self.bids = None
        """The `BidSetting`, if the seed has one."""
        self.spells = []
        self.stormy = False
        """Faults and people overlap, so a launch cannot be put down to one cause."""
        self.changed_at = self.now()
        """When a spec, the market or a host last changed, or a fault began or ended."""
        self.fleets = {}
        self.images = defaultdict(list)
        self.mode_changed_at = {}
        self.unsound = set()
        self.bad_hosts = set()
        self.bad_images = {BROKEN_IMAGE}
        self.useless = set()
        """Rentals whose Curio runs, and finishes nothing."""
        self.boasters = set()
        """Rentals whose benchmark is a lie."""
        self.pretenders = {}
        """Rentals that only claim to start, and since when."""
        self.asked = set()
        """The instances that a person may have asked to remove."""
        self.proved = {}
        """When each rental's Curio first ran."""
        self.on_proving = []
        scene.world.on_proving = self._proving
        scene.cluster.subscribe(self._stored)

    # What the faults report

    def begin(self, name, *, shared):
        self.spells.append(spell := Spell(name, shared, self.now()))
        self.changed()
        return spell

    def end(self, spell):
        spell.ended = self.now()
        self.changed()

    def changed(self):
        self.changed_at = self.now()

    def blame(self, vast_id):
        """The fault is this host's own."""
        self.unsound.add(vast_id)
        self.bad_hosts.add(self.vast.all_rentals[vast_id].offer.machine_id)
        self.changed()

    # Machines

    def paused(self, rental):
        """It is outbid, or has only just got its GPU back, which takes time to be seen."""
        back_at = rental.unpaused_at
        return rental.outbid or (back_at is not None and self.now() - back_at < HOUR / 4)

    def held(self, fleet):
        return self.scene.auditor.rentals_of(fleet)

    def sound(self, rental):
        blamed = rental.id in self.unsound or rental.offer.machine_id in self.bad_hosts
        return not blamed and rental.image not in self.bad_images

    def rate(self, rental):
        nature = self.scene.world.natures.get(rental.id)
        return nature.proofs_per_hour if nature else self.rates(rental.offer)[1]

    def works(self, rental):
        if rental.id not in self.scene.world.proving or rental.id in self.useless:
            return False
        if self.scene.workers.serves_gateway(rental.id):
            reachable = not self.scene.workers.faults(rental.id) & _UNREACHABLE
            backends = self.scene.gateway.roster.backends
            offered = any(each.vast_id == rental.id and not each.cordoned for each in backends)
            return reachable and offered and self.scene.cuzk(rental.id).sound
        machine = self.scene.curio.scheduler.machines[rental.id]
        return machine.row is not None and machine.cordoned_at is None

    def drifted(self, fleet, rental):
        history = self.images[fleet]
        # A launch that was granted before the change is sent within 10 minutes.
        if (at := self.mode_changed_at.get(fleet)) and rental.created_at < at + HOUR / 5:
            return True
        if any(at >= rental.created_at and image != rental.image for at, image in history):
            return True
        spec = self.fleets[fleet].spec
        most = spec.offers.max_dollars_per_proof
        dear = most is not None and self.price(fleet, rental.offer) / self.rate(rental) > most
        return dear or rental.image != spec.worker.image

    # Capacity

    def giving(self, fleet):
        return sum(self.rate(each) for each in self.held(fleet) if self.works(each))

    def in_cuzk(self, fleet):
        return self.fleets[fleet].spec.worker.mode == "Cuzk"

    def sees_work(self, fleet):
        return self.in_cuzk(fleet) or bool(self.fleets[fleet].spec.demand.curio)

    def own(self, fleet):
        """What the user's own daemons give of this fleet's kind of work."""
        daemons = self.scene.gateway.daemons.values() if self.task in self.tasks(fleet) else ()
        return sum(each.proofs_per_hour for each in daemons if each.sound)

    def tasks(self, fleet):
        if self.in_cuzk(fleet):
            return tasks_of(self.fleets[fleet].spec.worker.proofs)
        source = self.fleets[fleet].spec.demand.curio
        return (source and source.tasks) or SNARK_TASKS

    def waiting(self):
        curio = self.scene.curio
        curio.advance()
        scheduler, node = curio.scheduler, curio.scheduler.machines.get(NODE)
        held = sum(each.sent is None for each in node.owned) if node else 0
        return len(scheduler.queued[self.task]) + len(scheduler.unposted[self.task]) + held

    def needed(self, name):
        """The least that the fleet can rightly desire."""
        fleet = self.fleets[name]
        spec, target = fleet.spec, fleet.spec.target_proofs_per_hour
        if fleet.halt or fleet.deleting:
            return 0
        if spec.scaling.mode == "Fixed":
            return max(0, target - self.own(name) * self.in_cuzk(name))
        serving = [each for each in self.fleets if self.task in self.tasks(each)]
        others = sum(self.giving(each) for each in serving if each != name) + self.own(name)
        work = self.waiting() / _QUEUE_HOURS - others if name in serving else 0
        return min(target, max(spec.scaling.min_proofs_per_hour, work))

    # Offers and caps

    def price(self, fleet, offer):
        return offer.dollars_per_hour(to_bytes(self.fleets[fleet].spec.worker.disk) / 1e9)

    def offers(self, fleet):
        """Those on sound hosts that pass the filters which the soak sets."""
        wants = self.fleets[fleet].spec.offers
        traffic, per_proof = wants.max_download_dollars_per_gb, wants.max_dollars_per_proof
        return [
            each
            for each in self.vast.on_offer("OnDemand" not in wants.capacity_types)
            if each.machine_id not in self.bad_hosts
            and (not wants.gpu_names or each.gpu_name in wants.gpu_names)
            and (traffic is None or each.download_dollars_per_gb <= traffic)
            and (per_proof is None or self.price(fleet, each) / min(self.rates(each)) < per_proof)
        ]

    def fits(self, fleet, rentals, offer=None):
        """Whether these, and this offer, are surely within every cap."""
        limits = self.fleets[fleet].spec.limits
        offers = [each.offer for each in rentals] + [offer] * (offer is not None)
        hourly = sum(each.committed_dollars_per_hour for each in rentals)
        hourly += self.price(fleet, offer) * _MARGIN if offer else 0
        if len(offers) > limits.max_instances or hourly > limits.max_dollars_per_hour:
            return False
        for each in offers:
            hourly += max(self.rates(each)) * _INPUT_GB_PER_PROOF * each.download_dollars_per_gb
        fetching = [each.offer for each in rentals if each.id not in self.proved]
        once = sum(PARAMETERS_GB * o.download_dollars_per_gb for o in [*fetching, offer] if o)
        monthly = limits.max_dollars_per_month
        if not self.scene.auditor.budgets.has_room(fleet, monthly, hourly, once):
            return False
        if limits.max_dollars_per_day is None:
            return True
        now = self.now()
        left = 24 - now.hour - now.minute / 60
        day = max(hourly * 24, self.scene.auditor.billed_today(fleet) + hourly * left)
        return (day + once) * 1.1 <= limits.max_dollars_per_day

    def _proving(self, vast_id, running):
        if running:
            self.proved.setdefault(vast_id, self.now())
            for hear in self.on_proving:
                hear(self.vast.all_rentals[vast_id])

    def _stored(self, what, fleet):
        if not isinstance(fleet, ProvingFleet):
            return
        before = self.fleets.get(fleet.name)
        self.fleets[fleet.name] = fleet
        if before and before.spec.worker.mode != fleet.spec.worker.mode:
            self.mode_changed_at[fleet.name] = self.now()
        if before is None or (before.spec, before.halt) != (fleet.spec, fleet.halt):
            self.images[fleet.name].append((self.now(), fleet.spec.worker.image))
            self.changed()


def fleet_of(rental):
    return rental.label.split("/")[2]
