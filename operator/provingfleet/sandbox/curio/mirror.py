"""Keeps real tables in step with the simulated Curio, so that the production client can run."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

import psycopg

from provingfleet.clients.curio.hosts import Connection
from provingfleet.sandbox.curio.cluster import SimulatedCurio
from provingfleet.sandbox.curio.rows import COLUMNS, Rows, moment, rows_of
from provingfleet.sandbox.curio.state import Attempt

_HISTORY = """
INSERT INTO harmony_task_history
    (task_id, name, posted, work_start, work_end, result, err, completed_by_host_and_port)
VALUES (%s, %s, %s, %s, %s, %s, %s, %s)
"""


class Mirror:
    """Owns the tables: what they held before is deleted. History is written from now on.

    Without `durations`, each attempt starts when it ends, so it counts and shows no rate.
    """

    def __init__(self, cluster: SimulatedCurio, admin_dsn: str, *, durations: bool = True) -> None:
        self._durations = durations
        self._cluster = cluster
        self._dsn = admin_dsn
        self._connection: Connection | None = None
        self._written: Rows | None = None
        self._history: list[Attempt] = []
        self._lock = asyncio.Lock()
        cluster.scheduler.history = self._history

    async def sync(self) -> None:
        """Take in cordons and deleted rows, then write what has changed."""
        async with self._lock:
            if self._connection is None or self._connection.closed:
                self._connection = await psycopg.AsyncConnection.connect(
                    self._dsn, autocommit=True, options="-c search_path=curio"
                )
            async with self._connection.transaction(), self._connection.cursor() as cursor:
                if self._written is None:
                    for table in (*COLUMNS, "harmony_task_history"):
                        await cursor.execute(f"DELETE FROM {table}")
                # The lock keeps a cordon from falling between our read and our write.
                await cursor.execute("SELECT id, unschedulable FROM harmony_machines FOR UPDATE")
                self._take_in(dict(await cursor.fetchall()))
                rows = rows_of(self._cluster, self._cluster.advance())
                attempts = list(map(self._row, self._history))
                for table in COLUMNS:
                    await self._write(cursor, table, rows)
                await cursor.executemany(_HISTORY, attempts)
            self._written = rows
            del self._history[: len(attempts)]

    async def aclose(self) -> None:
        self._cluster.scheduler.history = None
        if self._connection:
            await self._connection.close()

    def _row(self, attempt: Attempt) -> tuple[object, ...]:
        posted, start, end = map(moment, attempt[2:5])
        return *attempt[:2], posted, start if self._durations else end, end, *attempt[5:]

    def _take_in(self, cordons: dict[int, bool | None]) -> None:
        written = self._written["harmony_machines"] if self._written else {}
        self._cluster.advance()
        for machine in list(self._cluster.scheduler.registered):
            if machine.row is None or machine.row not in written:
                continue
            if machine.row not in cordons:
                self._cluster.delete_row(machine.key)
            elif (cordoned := bool(cordons[machine.row])) != written[machine.row][-1]:
                self._cluster.cordon(machine.key, cordoned)

    async def _write(self, cursor: psycopg.AsyncCursor, table: str, rows: Rows) -> None:
        key, *columns = COLUMNS[table]
        old, new = self._written[table] if self._written else {}, rows[table]
        if gone := [each for each in old if each not in new]:
            await cursor.execute(f"DELETE FROM {table} WHERE {key} = ANY(%s)", [gone])
        places = ", ".join(["%s"] * len(columns))
        if added := [(each, *row) for each, row in new.items() if each not in old]:
            statement = f"INSERT INTO {table} ({key}, {', '.join(columns)}) VALUES (%s, {places})"
            await cursor.executemany(statement, added)
        if changed := [(*row, each) for each, row in new.items() if old.get(each, row) != row]:
            settings = ", ".join(f"{column} = %s" for column in columns)
            await cursor.executemany(f"UPDATE {table} SET {settings} WHERE {key} = %s", changed)


@contextlib.asynccontextmanager
async def mirror_to(
    cluster: SimulatedCurio, admin_dsn: str, *, interval: float = 0.25, durations: bool = True
) -> AsyncIterator[Mirror]:
    """In real time. While the database is down the cluster works on, and it catches up later."""
    mirror, done = Mirror(cluster, admin_dsn, durations=durations), asyncio.Event()

    async def keep_up() -> None:
        while not done.is_set():
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(done.wait(), interval)
            with contextlib.suppress(psycopg.OperationalError):
                await mirror.sync()

    async with contextlib.aclosing(mirror):
        await mirror.sync()
        task = asyncio.create_task(keep_up())
        try:
            yield mirror
        finally:
            done.set()
            await task
