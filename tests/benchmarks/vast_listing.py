"""CPU time of one complete listing, for the client and the simulator together."""

import time

from provingfleet.clients.vast import NO_PACING, VastClient
from provingfleet.sandbox.vast import FixedMarket, SimulatedVast
from provingfleet.sandbox.virtual_time import VirtualClock, run_virtual

POLLS = 200


async def measure(size: int) -> None:
    clock = VirtualClock()
    sim = SimulatedVast(clock, FixedMarket())
    client = VastClient(
        sim.URL, lambda: sim.api_key, clock, transport=sim.transport(), pacing=NO_PACING
    )
    for _ in range(size):
        sim.add_foreign_rental()

    async def milliseconds(polls: int) -> float:
        began = time.process_time()
        for _ in range(polls):
            assert len(await client.list_rentals()) == size
        return (time.process_time() - began) / polls * 1000

    first, unchanged = await milliseconds(1), await milliseconds(POLLS)
    calls = sim.calls["list"] // (POLLS + 1)
    print(
        f"{size:>5} rentals: {calls:>2} calls, first {first:.1f} ms, unchanged {unchanged:.2f} ms"
    )


if __name__ == "__main__":
    for size in (20, 100, 1_000):
        run_virtual(measure(size))
