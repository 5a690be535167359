"""How many proofs our workers made over a period, from Curio's history."""

from collections.abc import Iterable
from datetime import date, datetime

from provingfleet.api.curio import SNARK_TASKS
from provingfleet.api.worker import curio_address
from provingfleet.clients.curio.hosts import Connection
from provingfleet.clients.curio.session import Session

_TIMEOUT_SECONDS = 60
# History is never pruned, so the query is bounded by `work_end`, which leads its index.
_PROOFS = """
SELECT completed_by_host_and_port, (work_end AT TIME ZONE 'UTC')::date, count(*)
FROM harmony_task_history
WHERE work_end >= %s AND work_end < %s
  AND result AND name = ANY(%s) AND completed_by_host_and_port = ANY(%s)
GROUP BY 1, 2
"""


async def read_proofs(
    session: Session, vast_ids: Iterable[int], start: datetime, end: datetime
) -> dict[int, dict[date, int]]:
    """By vast.ai's instance id and UTC day. Every rental has an entry. Raises CurioError."""
    rentals = {curio_address(each): each for each in vast_ids}

    async def read(connection: Connection) -> dict[int, dict[date, int]]:
        cursor = await connection.execute(_PROOFS, [start, end, list(SNARK_TASKS), list(rentals)])
        found: dict[int, dict[date, int]] = {each: {} for each in rentals.values()}
        for address, day, count in await cursor.fetchall():
            found[rentals[address]][day] = count
        return found

    return await session.run(read)


async def count_proofs(
    dsn: str, schema: str, vast_ids: Iterable[int], start: datetime, end: datetime
) -> dict[int, dict[date, int]]:
    """`read_proofs` on a connection of its own, with time for a long period."""
    session = Session(dsn, schema, _TIMEOUT_SECONDS)
    try:
        return await read_proofs(session, vast_ids, start, end)
    finally:
        await session.aclose()
