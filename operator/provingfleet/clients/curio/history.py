"""How many proofs our workers made over a period, from Curio's history."""

from collections.abc import Iterable
from datetime import datetime

from provingfleet.api.curio import SNARK_TASKS
from provingfleet.api.worker import curio_address
from provingfleet.clients.curio.hosts import Connection
from provingfleet.clients.curio.session import Session

_TIMEOUT_SECONDS = 60
# History is never pruned, so the query is bounded by `work_end`, which leads its index.
_PROOFS = """
SELECT completed_by_host_and_port, count(*) FROM harmony_task_history
WHERE work_end >= %s AND work_end < %s
  AND result AND name = ANY(%s) AND completed_by_host_and_port = ANY(%s)
GROUP BY 1
"""


async def count_proofs(
    dsn: str, schema: str, vast_ids: Iterable[int], start: datetime, end: datetime
) -> dict[int, int]:
    """By vast.ai's instance id, with 0 for one that made none. Raises CurioError."""
    rentals = {curio_address(each): each for each in vast_ids}

    async def read(connection: Connection) -> dict[str, int]:
        cursor = await connection.execute(_PROOFS, [start, end, list(SNARK_TASKS), list(rentals)])
        return dict(await cursor.fetchall())

    session = Session(dsn, schema, _TIMEOUT_SECONDS)
    try:
        counts = await session.run(read)
    finally:
        await session.aclose()
    return {vast_id: counts.get(address, 0) for address, vast_id in rentals.items()}
