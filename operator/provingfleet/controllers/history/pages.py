"""Adds records to a day's pages, each once, and deletes the pages that have expired.

A page is read before it is added to, and written by compare-and-swap, so any replica may write.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta

from provingfleet.api.base import Metadata
from provingfleet.api.history import (
    RECORDS_A_PAGE,
    HistoryPage,
    PageSpec,
    Record,
    RecordKind,
    day_of_page,
    page_name,
)
from provingfleet.clients.cluster import Cluster
from provingfleet.policy.history.record import OPERATOR, digest, utc_day

MOST_PAGES = 100
"""Of one day."""
# Anyone's loop can make these, so they give way to the records of money once a day has this many
# pages.
_PAGES_FOR: dict[str, int] = {
    **dict.fromkeys((RecordKind.VERDICT, RecordKind.REFUSAL, RecordKind.PROPOSAL), 10),
    **dict.fromkeys((RecordKind.EDIT_FLEET, RecordKind.STALLED, RecordKind.NOT_RENTED), 10),
    **dict.fromkeys((RecordKind.CREATE_FLEET, RecordKind.DELETE_FLEET, RecordKind.REQUEST), 20),
    RecordKind.GAP: MOST_PAGES + 1,
}


@dataclass
class _Index:
    """What some of a day's pages hold."""

    pages: int = 0
    keys: set[str] = field(default_factory=set)
    users: dict[str | None, str | None] = field(default_factory=dict)
    """By request. Of two writes that were let pass under one name, the later one was stored."""

    def take(self, records: Iterable[Record]) -> None:
        for each in records:
            self.keys.add(each.key)
            if each.kind == RecordKind.REQUEST:
                self.users[each.request] = each.by


class Pages:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._newest = date.min, _Index()
        """The newest day's full pages, which cannot change, so that they are not read again."""

    async def add(self, day: date, records: Sequence[Record]) -> tuple[list[Record], int]:
        """Store what fits on the day's last page, in one write.

        Returns the records that were not stored before, with their users, and how many of
        `records` are dealt with. Raises ClusterError.
        """
        index, page = await self._read(day)
        held = page.spec.records if page else []
        users = index.users
        if any(each.request and each.request not in users for each in records if _asks(each)):
            # The write may have been made before midnight.
            users = (await self._read(day - timedelta(days=1)))[0].users | users
        fresh: list[Record] = []
        added: list[Record] = []
        done = 0
        for each in records:
            if len(held) + len(added) >= RECORDS_A_PAGE:
                break
            done += 1
            if each.key in index.keys:
                continue
            if _asks(each) and each.request in users:
                each = each.but(by=users[each.request], claimed=None, request=None)
            fresh.append(each)
            kept = each if index.pages < _PAGES_FOR.get(each.kind, MOST_PAGES) else _gap(each)
            if kept.key not in index.keys:
                added.append(kept)
                index.take([kept])
                users |= {kept.request: kept.by} if kept.kind == RecordKind.REQUEST else {}
        spec = PageSpec(records=[*held, *added])
        if added and page:
            await self._cluster.patch(page, {"spec": spec.to_json()})
        elif added:
            metadata = Metadata(name=page_name(day, index.pages))
            await self._cluster.create(HistoryPage(metadata=metadata, spec=spec))
        return fresh, done

    async def delete_before(self, first_kept: date) -> None:
        for name in await self._cluster.names(HistoryPage):
            if (day := day_of_page(name)) and day < first_kept:
                page = HistoryPage(metadata=Metadata(name=name), spec=PageSpec())
                await self._cluster.delete(page)

    async def _read(self, day: date) -> tuple[_Index, HistoryPage | None]:
        """All that the day holds, and its page that has room. `pages` counts the full ones."""
        if day > self._newest[0]:
            self._newest = day, _Index()
        full = self._newest[1] if day == self._newest[0] else _Index()
        while page := await self._cluster.get(HistoryPage, page_name(day, full.pages)):
            if len(page.spec.records) < RECORDS_A_PAGE:
                break
            full.take(page.spec.records)
            full.pages += 1
        index = _Index(full.pages, set(full.keys), dict(full.users))
        index.take(page.spec.records if page else ())
        return index, page


def _asks(record: Record) -> bool:
    return record.request is not None and record.kind != RecordKind.REQUEST


def _gap(left_out: Record) -> Record:
    kind = left_out.kind
    return Record(
        key=digest(RecordKind.GAP, utc_day(left_out.at), kind),
        at=left_out.at,
        kind=RecordKind.GAP.value,
        by=OPERATOR,
        reason=kind,
        why=f"This day has too many records. Its further ones of kind {kind} are only in the log.",
    )
