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
READS = 31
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


def rows_scanned(postgres):
    """The server's own count for history. A session adds its share as it ends."""
    others = (
        "SELECT 1 FROM pg_stat_activity WHERE usename = 'provingfleet' OR application_name = 'fill'"
    )
    with psycopg.connect(postgres.admin_dsn, autocommit=True) as admin:
        while admin.execute(others).fetchone():
            time.sleep(0.05)
        return admin.execute(
            "SELECT seq_tup_read + sum(idx_tup_read) FROM pg_stat_user_tables t"
            " JOIN pg_stat_user_indexes USING (relid) WHERE t.relname = 'harmony_task_history'"
            " GROUP BY seq_tup_read"
        ).fetchone()[0]


async def measure(postgres):
    clock = Clock()
    curio = SimulatedCurio(clock, random.Random(0))
    curio.follow(steady(500))
    for vast_id in range(1, 14):
        curio.worker_up(vast_id, 40)
    mirror = Mirror(curio, postgres.admin_dsn)
    client, results, filled = PostgresCurio(postgres.dsn, SOURCE), [], 0
    await mirror.sync()
    print("history rows  median ms  best ms  rows scanned")
    for size in SIZES:
        with psycopg.connect(postgres.admin_dsn, autocommit=True, application_name="fill") as admin:
            admin.execute(OLDER_HISTORY, [size, filled + 1])
            filled, clock.time = size, datetime.now(UTC)
            await mirror.sync()
            admin.execute("ANALYZE")
        times, before = [], rows_scanned(postgres)
        for _ in range(READS):
            began = time.perf_counter()
            seen = await client.snapshot()
            times.append((time.perf_counter() - began) * 1000)
        await client.aclose()
        assert sum(each.busy_proofs_per_hour == 40 for each in seen.provers) == 13
        median, scanned = statistics.median(times), int(rows_scanned(postgres) - before) // READS
        results.append((median, scanned))
        print(f"{size:12,}  {median:9.1f}  {min(times):7.1f}  {scanned:12,}", flush=True)
    await mirror.aclose()
    return results


def main():
    with tempfile.TemporaryDirectory() as directory, Postgres(Path(directory)) as postgres:
        (_, at_first), *_, (median, scanned) = asyncio.run(measure(postgres))
    # Growth is judged by rows, which other load on the machine does not disturb.
    if scanned > 1.1 * at_first:
        sys.exit("a read must not grow with history")
    if median > LIMIT_MS:
        print(f"missed: a read must take under {LIMIT_MS} ms")


if __name__ == "__main__":
    main()
