"""What is the same for every contestant: the fleet, the market, the machines and the demand."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from random import Random

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.fleet_spec import Proof, WorkerMode
from provingfleet.api.vast import Offer
from provingfleet.clients.clock import Clock
from provingfleet.policy.market import offers
from provingfleet.policy.market.rates import MachineStats
from provingfleet.sandbox.curio import SHAPES, Layer, SimulatedCurio
from provingfleet.sandbox.market import GpuWorld, Truth
from provingfleet.sandbox.market.interruptions import MEAN_HOURS
from provingfleet.sandbox.vast import Market
from provingfleet.sandbox.virtual_time import EPOCH

STEP = timedelta(minutes=5)
"""How often the books are read, and the references act."""

_PENDING_A_RENTAL, _MOST_PENDING = 10, 1000
_NOTHING_KNOWN = MachineStats((), EPOCH)


@dataclass(frozen=True, kw_only=True)
class Trial:
    fleet: ProvingFleet
    market: Market
    seed: int = 0
    days: float = 7
    demand: str = "steady"
    peak: float | None = None
    """Sectors an hour while sealing goes on. None is the fleet's target."""
    replayed: Sequence[int] = ()
    """The proofs that fall due in each hour. They take the place of `demand` and `peak`."""
    gpu_taken_chance: float = 0
    """That of a stopped rental finding its GPU rented to someone else."""
    world: GpuWorld = GpuWorld.ASSUMED
    """Whether the planner's table of GPUs is right."""
    hours_between_interruptions: tuple[float, ...] = MEAN_HOURS
    """A machine's mean time to the interruption of a bid is one of these, each as likely."""
    poll: timedelta = STEP
    """The operator's. A real one polls every 30 s, which takes several times as long to run."""
    on_step: Callable[[], None] | None = None
    """For a progress bar."""

    @property
    def step_count(self) -> int:
        return max(1, round(timedelta(days=self.days) / STEP))

    @property
    def simulated_days(self) -> float:
        """`days`, to the nearest step."""
        return self.step_count * STEP / timedelta(days=1)

    @property
    def sectors_per_hour(self) -> float:
        return self.fleet.spec.target_proofs_per_hour if self.peak is None else self.peak

    @property
    def truth(self) -> Truth:
        return Truth(self.seed, self.world)

    @property
    def kind(self) -> Proof:
        """Of all the work: PoRep, unless the fleet serves only Snap."""
        return self.fleet.spec.worker.proofs[0]

    @property
    def layer(self) -> Layer | None:
        """In mode Cuzk, Curio claims as many tasks as a full fleet would in mode Curio."""
        spec = self.fleet.spec
        pending = min(_PENDING_A_RENTAL * max(1, spec.limits.max_instances), _MOST_PENDING)
        return Layer(max_pending=pending) if spec.worker.mode == WorkerMode.CUZK else None

    def allows(self, offer: Offer) -> bool:
        """Whether it passes the fleet's filters."""
        verdict = offers.appraise(offer, self.fleet.spec, _NOTHING_KNOWN, EPOCH)
        return not isinstance(verdict, offers.Rejection)

    def curio(self, clock: Clock) -> SimulatedCurio:
        curio = _SameDemand(clock, self.seed)
        snap = self.kind == Proof.SNAP
        if self.replayed:
            curio.replay(self.replayed, snap=snap)
        else:
            curio.follow(SHAPES[self.demand](self.sectors_per_hour), snap=snap)
        return curio

    async def steps(self) -> AsyncIterator[None]:
        """Yields at the end of each step."""
        loop = asyncio.get_running_loop()
        for number in range(1, self.step_count + 1):
            await asyncio.sleep(number * STEP.total_seconds() - loop.time())
            yield
            if self.on_step:
                self.on_step()


class _SameDemand(SimulatedCurio):
    """The pipeline has dice of its own, so that what a contestant does cannot change the demand."""

    def __init__(self, clock: Clock, seed: int) -> None:
        super().__init__(clock, Random(f"demand {seed}"))
        self._chance = Random(f"curio {seed}")
