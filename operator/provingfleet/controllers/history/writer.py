"""Writes the history: to the HistoryPages, and to the log.

It hears of each change in the store, and derives the records. Before the operator changes an object
again, it waits until that object's records are stored. So after a crash a record is either on its
page or can still be derived. A history that cannot be written holds nothing up.
"""

import asyncio
import logging
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta

from provingfleet.api.base import Resource
from provingfleet.api.history import Record, RecordKind
from provingfleet.api.instance import VastInstance
from provingfleet.api.kinds import KINDS
from provingfleet.clients.clock import Clock
from provingfleet.clients.cluster import ClusterError, ConflictError, NotFoundError
from provingfleet.controllers.framework.queues import Queues
from provingfleet.controllers.framework.store import Store
from provingfleet.controllers.history.pages import Pages
from provingfleet.controllers.options import Options
from provingfleet.policy.history import events
from provingfleet.policy.history.record import OPERATOR, record, utc_day

log = logging.getLogger("provingfleet.history")

MOST_WAITING = 5000
_RETRY = timedelta(seconds=30)
_PRUNE_EVERY = timedelta(hours=6)
_CONFLICTS = 5
_WAIT_SECONDS = 2
# The webhook has four seconds, of which a look-up of an offer may take three.
_TELL_SECONDS = 0.8


@dataclass
class _Waiting:
    record: Record
    uid: str | None
    """The object that it was derived from."""
    loud: bool
    """Whether to log it if it cannot be stored. One that was derived again may be old news."""


@dataclass(kw_only=True)
class History:
    options: Options
    clock: Clock
    store: Store
    queues: Queues

    def __post_init__(self) -> None:
        self.trouble: str | None = None
        """Why the last attempt to store failed."""
        self._pages = Pages(self.store.cluster)
        self._waiting: dict[str, _Waiting] = {}
        self._by_object: Counter[str | None] = Counter()
        self._lock = asyncio.Lock()
        self._telling: set[asyncio.Task[None]] = set()
        self._leading = False

    def begin(self) -> None:
        """Begin a term with all that the stored objects tell."""
        self._leading = True
        for kind in KINDS:
            for each in self.store.all(kind):
                self._add(events.shown_by(each), each.metadata.uid, loud=False)
        self.queues.history_pruning.enqueue()

    def end(self) -> None:
        self._leading = False

    def changed(self, old: Resource | None, new: Resource | None) -> None:
        if self._leading and new:
            self._add(events.between(old, new, self.clock.now()), new.metadata.uid, loud=True)

    def note(self, kind: RecordKind, about: Resource, why: str, **fields: object) -> None:
        """Record an event that leaves no trace in a status. A crash at this moment loses it."""
        now = self.clock.now()
        made = record(kind, about, now, now, why=why, **{"by": OPERATOR, **fields})
        self._add([made], about.metadata.uid, loud=True)

    async def tell(self, records: Iterable[Record]) -> None:
        """Store these before returning, if that can be done soon. Any replica may call it."""
        self._add(records, None, loud=True)
        if None in self._by_object:
            # On a replica that does not lead, no queue would finish the write.
            task = asyncio.create_task(self._settle(None))
            self._telling.add(task)
            task.add_done_callback(self._telling.discard)
            await asyncio.wait([task], timeout=_TELL_SECONDS)

    async def before_write(self, obj: Resource) -> None:
        if self.trouble is None and obj.metadata.uid in self._by_object:
            with suppress(TimeoutError):
                async with asyncio.timeout(_WAIT_SECONDS):
                    await self._settle(obj.metadata.uid)

    async def reconcile(self, _: str) -> timedelta | None:
        async with self._lock:
            await self._flush()
        return _RETRY if self._waiting else None

    async def prune(self, _: str) -> timedelta:
        try:
            await self._pages.delete_before(self._first_kept())
        except ClusterError as error:
            self._report(error)
        return _PRUNE_EVERY

    def _first_kept(self) -> date:
        return utc_day(self.clock.now() - self.options.history_retention)

    def _add(self, records: Iterable[Record], uid: str | None, *, loud: bool) -> None:
        for each in records:
            if each.key in self._waiting or utc_day(each.at) < self._first_kept():
                continue
            if each.fleet is None and (known := self.store.get(VastInstance, each.instance or "")):
                each = each.but(fleet=known.spec.fleet)
            if len(self._waiting) < MOST_WAITING:
                self._waiting[each.key] = _Waiting(each, uid, loud)
                self._by_object[uid] += 1
                self.queues.history.enqueue()
            elif loud:
                _log(each)

    async def _settle(self, uid: str | None) -> None:
        async with self._lock:
            if uid in self._by_object:
                await self._flush()

    async def _flush(self) -> None:
        by_day: dict[date, list[Record]] = {}
        for each in self._waiting.values():
            by_day.setdefault(utc_day(each.record.at), []).append(each.record)
        try:
            for day in sorted(by_day):
                await self._store(day, by_day[day])
        except ClusterError as error:
            self._report(error)
            for each in self._waiting.values():
                if each.loud:
                    _log(each.record)
                    each.loud = False
        else:
            if by_day and self.trouble:
                self.trouble = None
                log.warning("The history is stored again.")

    async def _store(self, day: date, records: list[Record]) -> None:
        conflicts = 0
        while records:
            try:
                fresh, done = await self._pages.add(day, records)
            except (ConflictError, NotFoundError):
                if (conflicts := conflicts + 1) == _CONFLICTS:
                    raise
                continue
            for each in fresh:
                _log(each)
            for each in records[:done]:
                uid = self._waiting.pop(each.key).uid
                self._by_object[uid] -= 1
                if not self._by_object[uid]:
                    del self._by_object[uid]
            records = records[done:]

    def _report(self, error: ClusterError) -> None:
        if self.trouble is None:
            log.warning(
                "The history cannot be stored, and goes only to the log. Fleets are not affected."
                " After an upgrade, run `kubectl apply --server-side -f crds/` and apply the"
                " chart's RBAC. The error: %s",
                error,
            )
        self.trouble = str(error)


def _log(each: Record) -> None:
    if each.kind != RecordKind.REQUEST:
        data = each.model_dump_json(exclude_none=True)
        log.info("history %s", data, extra={"history": each.to_json()})
