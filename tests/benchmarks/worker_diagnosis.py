"""How long a Healthy verdict takes: the real script behind a real sshd, on loopback."""

import asyncio
import statistics
import time

from provingfleet.api.worker import WorkerPhase
from tests.support.real_worker import real_worker
from tests.support.workers import diagnose

ROUNDS, LIMIT_SECONDS = 10, 5


async def main():
    async with real_worker() as worker:
        worker.cql.greeting = b""  # A real CQL port is silent, which takes longest to check.
        await worker.launch()
        await worker.reaches(WorkerPhase.RUNNING)
        seconds = []
        for _ in range(ROUNDS):
            began = time.perf_counter()
            assert diagnose(await worker.collect()).verdict == "Healthy"
            seconds.append(time.perf_counter() - began)
    median = statistics.median(seconds)
    print(f"login to Healthy verdict: median {median:.2f} s, worst {max(seconds):.2f} s")
    return max(seconds)


if __name__ == "__main__":
    if asyncio.run(main()) >= LIMIT_SECONDS:
        print(f"missed: a Healthy verdict must take under {LIMIT_SECONDS} s")
