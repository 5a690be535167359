"""The time of one demand read as Curio's history grows. Fails over 200 ms, or if it grows."""

import asyncio
import random
import statistics
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psycopg

from provingfleet.api.fleet_spec import CurioSource
from provingfleet.clients.curio import PostgresCurio
from provingfleet.sandbox.curio import Mirror, SimulatedCurio, steady
from provingfleet.sandbox.postgres import Postgres

SIZES = (50_000, 500_000, 5_000_000)
LIMIT_MS = 200
SOURCE = CurioSource(dsn_secret_ref={"name": "curio", "key": "dsn"})

# One row a second, back from now: a cluster that seals 500 sectors an hour runs some 7 tasks each.
OLDER_HISTORY = """
INSERT INTO curio.harmony_task_history
    (task_id, name, posted, work_start, work_end, result, err, completed_by_host_and_port)
SELECT n, (ARRAY['SDR', 'TreeD', 'TreeRC', 'Finalize', 'MoveStorage', 'PoRep', 'CommitBatch'])
              [CASE WHEN n > 10800 THEN n %% 7 + 1 ELSE n %% 5 + 1 END],
       at - interval '20 minutes', at - interval '15 minutes', at, n %% 50 > 0, '',
       '192.0.2.' || n %% 200 || ':12300'
FROM generate_series(%s::int, %s::int, -1) n, LATERAL (SELECT now() - n * interval '1 second') t(at)
"""


class Clock:
    time = datetime.now(UTC) - timedelta(hours=3)

    def now(self):
        return self.time


async def measure(postgres):
    clock = Clock()
    curio = SimulatedCurio(clock, random.Random(0))
    curio.follow(steady(500))
    for vast_id in range(1, 14):
        curio.worker_up(vast_id, 40)
    mirror = Mirror(curio, postgres.admin_dsn)
    client, results, filled = PostgresCurio(postgres.dsn, SOURCE), [], 0
    await mirror.sync()
    print(f"{'history rows':>12}  {'median ms':>9}  {'best ms':>7}  {'worst ms':>8}")
    for size in SIZES:
        with psycopg.connect(postgres.admin_dsn, autocommit=True) as admin:
            admin.execute(OLDER_HISTORY, [size, filled + 1])
            filled, clock.time = size, datetime.now(UTC)
            await mirror.sync()
            admin.execute("ANALYZE")
        times = []
        for _ in range(31):
            began = time.perf_counter()
            seen = await client.snapshot()
            times.append((time.perf_counter() - began) * 1000)
        assert sum(each.busy_proofs_per_hour == 40 for each in seen.provers) == 13
        median = statistics.median(times)
        results.append((median, min(times)))
        print(f"{size:12,}  {median:9.1f}  {min(times):7.1f}  {max(times):8.1f}", flush=True)
    await client.aclose()
    await mirror.aclose()
    return results


def main():
    with tempfile.TemporaryDirectory() as directory, Postgres(Path(directory)) as postgres:
        (_, first_best), *_, (median, best) = asyncio.run(measure(postgres))
    # Growth is judged by the best times, which other load disturbs least.
    if median > LIMIT_MS or best > 3 * first_best:
        sys.exit(f"a read must take under {LIMIT_MS} ms, and must not grow with history")


if __name__ == "__main__":
    main()
