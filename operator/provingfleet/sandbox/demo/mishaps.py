"""What the demo does to its workers. The operator is told of none of it."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import timedelta

from provingfleet.api.fleet import ProvingFleet
from provingfleet.policy.instance.labels import parse_trial_label
from provingfleet.sandbox.workers import Fault
from provingfleet.sandbox.world import World

# If most failed in one way, the operator would suspect the image and go one canary at a time.
_FAULTS = (Fault.OUT_OF_MEMORY, Fault.DISK_FULL, Fault.GPU_LOST)
_WARNING = "WARN nvml: GPU 0 at 93 C, thermal slowdown active, 2 memory pages retired"
_FULL_FOR = timedelta(seconds=15)
_CALM_SECONDS = 6
_PATIENCE_SECONDS = 30


class Mishaps:
    def __init__(
        self, world: World, fleets: Callable[[], list[ProvingFleet]], tell: Callable[[str], None]
    ) -> None:
        self._world = world
        self._fleets = fleets
        self._tell = tell
        self._faults = itertools.cycle(_FAULTS)
        self._struck: set[int] = set()

    async def overheat_one(self, diagnose: Callable[[str], Awaitable[object]]) -> None:
        """Once, when a fleet is first at capacity. The worker goes on proving."""
        await _until(lambda: any(each.status.holds("AtCapacity") for each in self._fleets()))
        await _until(self._sound)
        vast_id = self._sound()[0]
        name = self._name(vast_id)
        self._tell(f"The demo makes {name} log a warning, and asks for its hourly Diagnosis now.")
        self._world.workers.inject(vast_id, Fault.LOG_LINE, _WARNING)
        await diagnose(name)

    async def break_one(self) -> None:
        """Once, soon after a fleet is first at capacity."""
        await _until(lambda: any(each.status.holds("AtCapacity") for each in self._fleets()))
        await asyncio.sleep(_CALM_SECONDS)
        await _until(self._sound)
        vast_id = self._sound()[-1]
        name = self._name(vast_id)
        self._tell(f"The demo makes {name} run out of memory. The operator is not told.")
        self._strike(vast_id)

    async def kill_all(self) -> None:
        """In two waves, so that the normal launch window is full when the last one dies."""
        if first := self._sound()[1:]:
            self._tell("The demo kills all workers but one. Their successors use up the window.")
            for vast_id in first:
                self._strike(vast_id)
            await _until(self._window_is_full, _PATIENCE_SECONDS)
        rentals = list(self._world.vast.rentals.values())
        await _until(
            lambda: all(each.boots or each.destroyed_at for each in rentals), _PATIENCE_SECONDS
        )
        self._tell("The demo kills every worker that is left, the starting ones too.")
        for vast_id in self._sound():
            self._strike(vast_id)

    def _name(self, vast_id: int) -> str:
        return (self._world.vast.all_rentals[vast_id].label or "").rpartition("/")[2]

    def _sound(self) -> list[int]:
        world = self._world
        booted = (each for each in world.vast.rentals if each in world.natures)
        # A trial's rental is spared: no operator would replace it.
        fleets = (each for each in booted if not parse_trial_label(world.vast.rentals[each].label))
        return [each for each in fleets if each not in self._struck]

    def _strike(self, vast_id: int) -> None:
        self._struck.add(vast_id)
        self._world.workers.inject(vast_id, next(self._faults))

    def _window_is_full(self) -> bool:
        slots = [each.status.next_launch_at for each in self._fleets()]
        return any(slot and slot - self._world.clock.now() > _FULL_FOR for slot in slots)


async def _until(condition: Callable[[], object], seconds: float | None = None) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while not condition():
                await asyncio.sleep(0.2)
