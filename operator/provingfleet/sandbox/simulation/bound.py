"""What no policy can beat: every true rate known, no startup, no failure and no idle hour."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count

from provingfleet.api.vast import Offer
from provingfleet.policy.cost import costs
from provingfleet.sandbox.simulation.outcome import Cost, Outcome, Sample, proofs_due
from provingfleet.sandbox.simulation.trial import STEP, Trial
from provingfleet.sandbox.virtual_time import VirtualClock
from provingfleet.sandbox.workers.cuzk import INPUT_GB


@dataclass(frozen=True, slots=True)
class Holding:
    """A slice, or a blend of a machine's slices. All figures are for one hour of work."""

    proofs: float = 0
    gpu: float = 0
    disk: float = 0
    traffic: float = 0

    @property
    def dollars(self) -> float:
        return self.gpu + self.disk + self.traffic

    def toward(self, other: "Holding", share: float) -> "Holding":
        return Holding(
            self.proofs + (other.proofs - self.proofs) * share,
            self.gpu + (other.gpu - self.gpu) * share,
            self.disk + (other.disk - self.disk) * share,
            self.traffic + (other.traffic - self.traffic) * share,
        )


def cheapest_cover(
    slices: dict[int, set[Holding]], target: float, dollars_per_hour: float
) -> dict[int, Holding]:
    """By machine. It buys the cheapest further proofs first, and of the last only what it needs."""
    held: dict[int, Holding] = {}
    upgrades: list[tuple[float, int, Holding]] = []

    def offer_upgrade(machine: int) -> None:
        now = held.get(machine, Holding())
        priced = [
            ((each.dollars - now.dollars) / (each.proofs - now.proofs), machine, each)
            for each in slices[machine]
            if each.proofs > now.proofs
        ]
        if priced:
            heapq.heappush(upgrades, min(priced, key=lambda each: (each[0], each[2].proofs)))

    for machine in slices:
        offer_upgrade(machine)
    while upgrades:
        _, machine, better = heapq.heappop(upgrades)
        now = held.get(machine, Holding())
        proofs, rent = better.proofs - now.proofs, better.gpu + better.disk - now.gpu - now.disk
        share = min(1, target / proofs, dollars_per_hour / rent if rent > 0 else 1)
        if share > 1e-9:
            held[machine] = now.toward(better, share)
        if share < 1:
            break
        target, dollars_per_hour = target - proofs, dollars_per_hour - rent
        offer_upgrade(machine)
    return held


async def run_bound(trial: Trial) -> Outcome:
    bound = _Bound(trial)
    samples: list[Sample] = []
    bound.choose()
    async for _ in trial.steps():
        samples.append(bound.sample((len(samples) + 1) * STEP.total_seconds() / 3600))
        bound.choose()
    return bound.outcome(samples)


class _Bound:
    """It works the same simulated Curio as the others, and pays list prices for its busy time."""

    def __init__(self, trial: Trial) -> None:
        self._trial, self._spec = trial, trial.fleet.spec
        self._clock = VirtualClock()
        self._curio = trial.curio(self._clock)
        self._listed: Sequence[Offer] | None = None
        self._slices: dict[int, set[Holding]] = defaultdict(set)
        self._working: dict[tuple[int, Holding], int] = {}
        self._ever: dict[int, Holding] = {}
        self._numbers = count(1)

    def choose(self) -> None:
        listed = self._trial.market.offers(self._clock.now())
        if listed is self._listed:
            return
        self._listed = listed
        self._learn(listed)
        spec = self._spec
        best = cheapest_cover(self._slices, spec.target_proofs_per_hour, costs.hourly_cap(spec))
        for key in [key for key in self._working if best.get(key[0]) != key[1]]:
            number = self._working.pop(key)
            self._curio.worker_down(number)
            self._curio.delete_row(number)
        for key in best.items():
            if key not in self._working:
                number = self._working[key] = next(self._numbers)
                self._ever[number] = key[1]
                self._curio.worker_up(number, key[1].proofs)

    def sample(self, hours: float) -> Sample:
        capacity = sum(each.proofs for _, each in self._working)
        desired = self._spec.target_proofs_per_hour
        return Sample(hours, capacity, desired, proofs_due(self._curio), self._cost().total)

    def outcome(self, samples: list[Sample]) -> Outcome:
        return Outcome(
            cost=self._cost(),
            proofs=self._curio.books.done.total(),
            launches=len(self._ever),
            waits=self._curio.queue_waits(),
            samples=samples,
        )

    def _learn(self, listed: Iterable[Offer]) -> None:
        truth, disk = self._trial.truth, costs.disk_gb(self._spec)
        for offer in listed:
            if self._trial.allows(offer) and not truth.never_boots(offer.machine_id):
                rate = truth.rate(offer)
                traffic = rate * INPUT_GB[self._trial.kind] * offer.download_dollars_per_gb
                rent = offer.gpu_dollars_per_hour, offer.disk_dollars_per_hour(disk)
                self._slices[offer.machine_id].add(Holding(rate, *rent, traffic))

    def _cost(self) -> Cost:
        cost, done = Cost(), self._curio.books.done
        for number, each in self._ever.items():
            hours = done[number] / each.proofs
            cost.productive += each.gpu * hours
            cost.disk += each.disk * hours
            cost.traffic += each.traffic * hours
        return cost
