"""Curio's database over the PostgreSQL protocol."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime

from provingfleet.api.callers import Caller
from provingfleet.api.curio import CurioSnapshot
from provingfleet.api.fleet_spec import CurioSource
from provingfleet.api.revenue import Payments
from provingfleet.api.worker import curio_address
from provingfleet.clients.curio import checks, payments
from provingfleet.clients.curio.callers import read_callers
from provingfleet.clients.curio.history import read_proofs
from provingfleet.clients.curio.hosts import Connection
from provingfleet.clients.curio.layers import layer_problems
from provingfleet.clients.curio.reading import read_snapshot
from provingfleet.clients.curio.session import Session


class PostgresCurio:
    """Connects at first use. No call but `payments` takes longer than `timeout` seconds."""

    def __init__(self, dsn: str, source: CurioSource, *, timeout: float = 10) -> None:
        self._source = source
        self._session = Session(dsn, source.search_path, timeout)
        # A month of payments may take long to read, which must not hold up a snapshot or a drain.
        self._slow = Session(dsn, source.search_path, payments.TIMEOUT_SECONDS)

    async def snapshot(self) -> CurioSnapshot:
        heartbeat = self._source.heartbeat_timeout.total_seconds()
        return await self._session.run(lambda connection: read_snapshot(connection, heartbeat))

    async def proofs_by_day(
        self, vast_ids: Iterable[int], start: datetime, end: datetime
    ) -> Mapping[int, Mapping[date, int]]:
        return await read_proofs(self._session, vast_ids, start, end)

    async def payments(self, start: datetime, end: datetime) -> Payments:
        return await payments.read_payments(self._slow, start, end)

    async def cordon(self, vast_id: int) -> None:
        await self._change("UPDATE harmony_machines SET unschedulable = true", vast_id)

    async def uncordon(self, vast_id: int) -> None:
        await self._change("UPDATE harmony_machines SET unschedulable = false", vast_id)

    async def release(self, vast_id: int) -> None:
        await self._change("DELETE FROM harmony_machines", vast_id)

    async def missing_grants(self, *, writes: bool = True) -> list[str]:
        """The GRANT statements that the role still needs. Only mode Curio `writes`."""
        schema = self._source.search_path
        return await self._session.run(
            lambda connection: checks.missing_grants(connection, schema, writes=writes)
        )

    async def layer_problems(self, layers: Sequence[str]) -> list[str]:
        """What is wrong with running these layers, over `base`, on a rental."""

        async def read(connection: Connection) -> dict[str, str]:
            query = "SELECT title, config FROM harmony_config WHERE title = ANY(%s)"
            return dict(await (await connection.execute(query, [["base", *layers]])).fetchall())

        return layer_problems(await self._session.run(read), layers, self._source.tasks)

    async def callers(self) -> list[Caller]:
        """The nodes and the layers that set `Cuzk.Address`."""
        heartbeat = self._source.heartbeat_timeout
        return await self._session.run(lambda connection: read_callers(connection, heartbeat))

    async def storage_urls(self) -> list[str] | None:
        """What a worker must reach, sorted. None if the role lacks that optional grant."""
        return await self._session.run(checks.storage_urls)

    async def aclose(self) -> None:
        await self._session.aclose()
        await self._slow.aclose()

    async def _change(self, statement: str, vast_id: int) -> None:
        query, values = f"{statement} WHERE host_and_port = %s", [curio_address(vast_id)]
        await self._session.run(lambda connection: connection.execute(query, values), write=True)
