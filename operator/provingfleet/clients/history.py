"""Reads the history's records for a range of days."""

import asyncio
from datetime import date

from provingfleet.api.history import HistoryPage, Record, RecordKind, day_of_page
from provingfleet.clients.cluster import Cluster, ClusterError

_AT_ONCE = 16


async def read_history(cluster: Cluster, first: date, last: date = date.max) -> list[Record]:
    """The oldest first. Raises ClusterError, whose text says what to do."""
    places = asyncio.Semaphore(_AT_ONCE)

    async def read(name: str) -> list[Record]:
        async with places:
            page = await cluster.get(HistoryPage, name)
        return page.spec.records if page else []

    try:
        names = await cluster.names(HistoryPage)
    except ClusterError as error:
        raise ClusterError(
            f"the history cannot be read: {error} After an upgrade, run"
            " `kubectl apply --server-side -f crds/` and apply the chart's RBAC."
        ) from None
    wanted = [each for each in names if (day := day_of_page(each)) and first <= day <= last]
    wanted.sort(key=lambda name: (day_of_page(name), len(name), name))
    pages = await asyncio.gather(*map(read, wanted))
    # A record whose time was moved across midnight, when a clock was set, is on two days' pages.
    unique = {each.key: each for page in pages for each in page}
    records = sorted(unique.values(), key=lambda each: each.at)
    # The writer missed a Request that was stored late, or days before its edit was granted.
    users = {each.request: each.by for each in records if each.kind == RecordKind.REQUEST}
    return [
        each.but(by=users[each.request], claimed=None)
        if each.request in users and each.kind != RecordKind.REQUEST
        else each
        for each in records
    ]
