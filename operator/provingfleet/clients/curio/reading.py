"""Runs the queries, and turns their rows into one snapshot."""

from collections import Counter
from typing import Any

from provingfleet.api import curio
from provingfleet.api.curio import CurioSnapshot, Prover, Sector, Stage, Work
from provingfleet.api.text import one_line
from provingfleet.clients.curio import queries
from provingfleet.clients.curio.hosts import Connection


async def read_snapshot(connection: Connection, heartbeat_seconds: float) -> CurioSnapshot:
    async def rows(query: str) -> list[tuple[Any, ...]]:
        cursor = await connection.execute(
            query, {**queries.CONSTANTS, "heartbeat": heartbeat_seconds}
        )
        return await cursor.fetchall()

    tasks = await rows(queries.TASKS)
    [(place, founded, market_enabled, now)] = await rows(queries.CLUSTER)
    flow = dict(await rows(queries.FLOW))
    rates = {
        host: curio.busy_rate(count, seconds) for host, count, seconds in await rows(queries.RATES)
    }
    recent = {machine: rest for machine, *rest in await rows(queries.RECENT)}
    failed = {machine: rest for machine, *rest in await rows(queries.FAILED_TASKS)}
    failing = await rows(queries.FAILING)
    pipelines = await rows(queries.PIPELINES)
    dropped = {task: await rows(query) for task, query in queries.DROPPED_BY_TASK.items()}

    owned: Counter[int] = Counter()
    for _, owner, _, count, _ in tasks:
        owned[owner] += count
    provers = []
    for machine, address, name, registered, live, cordoned in await rows(queries.MACHINES):
        successes, failures, error = recent.get(machine, (0, 0, None))
        failed_tasks, own_failed_tasks = failed.get(machine, (0, 0))
        provers.append(
            Prover(
                address=address,
                name=name,
                tasks=tuple(filter(None, map(str.strip, registered.split(",")))),
                live=live,
                cordoned=cordoned,
                running=owned[machine],
                recent_successes=successes,
                recent_failures=failures,
                last_error=one_line(error or "", 300),
                busy_proofs_per_hour=rates.get(address),
                failed_tasks=failed_tasks,
                own_failed_tasks=own_failed_tasks,
            )
        )

    def work(task: str) -> Work:
        groups = [(live, count, age) for name, _, live, count, age in tasks if name == task]
        named = dropped.get(task, [])
        suspects = [rest for name, *rest in failing if name == task]
        return Work(
            queued=sum(count for live, count, _ in groups if not live),
            running=sum(count for live, count, _ in groups if live),
            oldest_wait_seconds=max([0, *(age for live, _, age in groups if not live)]),
            unposted=sum(count for kind, _, count in pipelines if kind == task),
            done_per_hour=flow.get(task, 0) * 3600 / curio.FLOW_SECONDS,
            dropped=named[0][2] if named else 0,
            dropped_sectors=tuple(Sector(miner, number) for miner, number, _ in named),
            failing=suspects[0][2] if suspects else 0,
            failing_sectors=tuple(Sector(miner, number) for miner, number, _ in suspects),
        )

    return CurioSnapshot(
        queue_id=f"{place}/{founded}",
        provers=tuple(provers),
        work={task: work(task) for task in curio.SNARK_TASKS},
        pipeline=curio.cohorts(
            {
                (Stage(kind), span): count
                for kind, span, count in pipelines
                if kind not in curio.SNARK_TASKS
            },
            now,
        ),
        market_enabled=market_enabled,
        rejected_proofs=tuple(age for (age,) in await rows(queries.REJECTED)),
    )
