"""The simulated world of one contestant, and the books that it is judged by."""

from collections import Counter, defaultdict
from datetime import datetime, timedelta

from provingfleet.api.simulation import GpuUse
from provingfleet.api.vast import Offer
from provingfleet.policy.cost.costs import INPUT_GB_PER_PROOF
from provingfleet.policy.market.hardware import image_cuda
from provingfleet.sandbox.curio import NODE
from provingfleet.sandbox.market.interruptions import Interruptions
from provingfleet.sandbox.market.truth import SETUP
from provingfleet.sandbox.simulation.outcome import Cost, Outcome, Sample, proofs_due
from provingfleet.sandbox.simulation.trial import Trial
from provingfleet.sandbox.vast import SimulatedRental, Timing
from provingfleet.sandbox.virtual_time import EPOCH, VirtualClock
from provingfleet.sandbox.workers import Host
from provingfleet.sandbox.world import Nature, World

LOADING_SECONDS = 180
_CONNECT_SECONDS = 10
_START_SECONDS = 90
_BENCHMARK_SECONDS = SETUP.total_seconds() - LOADING_SECONDS - _CONNECT_SECONDS - _START_SECONDS
_HOUR = timedelta(hours=1)


class Arena:
    """Costs are read from the simulated vast.ai's bills, and proofs from the simulated Curio."""

    def __init__(self, trial: Trial) -> None:
        self._truth = trial.truth
        self.clock = VirtualClock()
        self.world = World(
            self.clock,
            trial.market,
            seed=trial.seed,
            nature=self._nature,
            curio=trial.curio(self.clock),
            timing=Timing(loading=self._loading),
            gpu_taken_chance=trial.gpu_taken_chance,
            interruptions=Interruptions(trial.seed, trial.hours_between_interruptions),
            credit=1e9,
        )
        self.world.vast.set_image_cuda(image_cuda(trial.fleet.spec))
        self.world.on_proving = self._proving_changed
        self._lives: Counter[int] = Counter()
        self._changes: dict[int, list[datetime]] = defaultdict(list)
        """When each rental began and ceased to prove, in turn."""
        self._inputs_paid: Counter[int | str] = Counter()
        self._samples: list[Sample] = []
        self._credit = self.world.vast.books.credit

    def sample(self, desired: float) -> None:
        """Call it at the end of each step."""
        world = self.world
        for vast_id, proofs in (world.curio.books.done - self._inputs_paid).items():
            if vast_id != NODE:  # A cuzk behind the gateway is charged as each request arrives.
                world.vast.charge_download(int(vast_id), proofs * INPUT_GB_PER_PROOF)
            self._inputs_paid[vast_id] += proofs
        hours = (self.clock.now() - EPOCH) / _HOUR
        spent = self._credit - world.vast.books.credit
        capacity = world.proofs_per_hour()
        self._samples.append(Sample(hours, capacity, desired, proofs_due(world.curio), spent))

    def outcome(self, stalled: str | None = None) -> Outcome:
        vast, curio = self.world.vast, self.world.curio
        books, cost, used = curio.books, Cost(), []
        for vast_id, rental in vast.all_rentals.items():
            bill = vast.books.bill(vast_id)
            done, busy_seconds = books.done[vast_id], books.busy_seconds[vast_id]
            if daemon := self.world.workers.daemons.get(vast_id):
                done, busy_seconds = done + daemon.proved, busy_seconds + daemon.busy_seconds
            gpu = rental.offer.gpu_name + " (bid)" * rental.offer.interruptible
            used.append(GpuUse(name=gpu, rentals=1, proofs=done, dollars=bill.total))
            if rental.destroyed_at and not done:
                cost.failed += bill.total
                continue
            times = [*self._changes[vast_id], self.clock.now()]
            spans = zip(times[::2], times[1::2], strict=False)
            proving = sum(vast.books.bill(vast_id, *span).gpu for span in spans)
            busy = rental.offer.gpu_dollars_per_hour * busy_seconds / 3600
            cost.productive += busy
            cost.idle += max(0, proving - busy)
            cost.startup += bill.gpu - proving
            cost.disk += bill.disk
            cost.traffic += bill.traffic
        return Outcome(
            cost=cost,
            proofs=books.done.total(),
            launches=len(vast.all_rentals),
            waits=curio.queue_waits(),
            samples=self._samples,
            stalled=stalled,
            rentals=used,
        )

    def _loading(self, offer: Offer) -> float:
        """Asked at each create, which is when a machine's flaw must be in place."""
        if self._truth.never_boots(offer.machine_id):
            self.world.vast.never_boot(offer.machine_id)
        return LOADING_SECONDS

    def _nature(self, rental: SimulatedRental) -> Nature:
        offer, truth = rental.offer, self._truth
        host = Host(
            gpu_name=offer.gpu_name,
            ram_gib=offer.ram_mb / 1024,
            proofs_per_hour=truth.benchmark(offer),
            connect_seconds=_CONNECT_SECONDS,
            fetch_seconds=truth.download_time(offer).total_seconds(),
            benchmark_seconds=_BENCHMARK_SECONDS,
            start_seconds=_START_SECONDS,
        )
        # Lifetimes have no memory, so each rental of a machine may draw a new one.
        life = truth.time_to_failure(offer.machine_id, self._lives[offer.machine_id])
        self._lives[offer.machine_id] += 1
        return Nature(host, truth.rate(offer), life.total_seconds())

    def _proving_changed(self, vast_id: int, _: bool) -> None:
        self._changes[vast_id].append(self.clock.now())
