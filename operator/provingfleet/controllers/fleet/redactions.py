"""The secret values to hide in whatever a worker sends.

A worker keeps a value in its logs after the Secret has changed or the spec has dropped it. So what
was handed to rentals is kept in the vault, for as long as any of them may still exist.
"""

import asyncio
import logging
from collections.abc import Iterable

from pydantic import BaseModel, TypeAdapter, ValidationError

from provingfleet.api.instance import VastInstance
from provingfleet.clients.cluster import ClusterError
from provingfleet.clients.vault import Vault
from provingfleet.controllers.framework.store import Store

log = logging.getLogger(__name__)


class _Handover(BaseModel):
    revision: str
    values: frozenset[str]
    newest_rental: int
    """vast.ai's ids rise, so no rental with a higher one holds these values."""


_HANDOVERS = TypeAdapter(list[_Handover])


class Redactions:
    def __init__(self, vault: Vault, store: Store) -> None:
        self.values: set[str] = set()
        self._vault = vault
        self._store = store
        self._revisions: set[str] = set()
        self._stored: list[_Handover] | None = None
        self._lock = asyncio.Lock()

    def add(self, values: Iterable[str], revision: str | None = None) -> None:
        """Values that were just read from a Secret, for a `worker` of that revision."""
        self.values.update(values)
        if revision:
            self._revisions.add(revision)

    async def cover(self, instance: VastInstance) -> bool:
        """Whether `values` holds every secret that this instance's worker may have been given."""
        async with self._lock:
            if (stored := await self._load()) is None:
                return False
        held = {each.revision for each in stored if each.newest_rental >= (instance.vast_id or 0)}
        if instance.status.reconfigured_at and held <= {instance.status.worker_revision}:
            return False  # It was changed in place, and what it had before is no longer known.
        return instance.status.worker_revision in (None, *self._revisions)

    async def handed_to(self, vast_id: int, revision: str, values: frozenset[str]) -> None:
        """Call it before the values are sent. A failure is logged, and tried again next time."""
        async with self._lock:
            if (stored := await self._load()) is None:
                return
            same = [each for each in stored if (each.revision, each.values) == (revision, values)]
            if any(each.newest_rental >= vast_id for each in same):
                return
            held = (each.vast_id for each in self._store.all(VastInstance) if not each.finished)
            oldest = min(filter(None, held), default=0)
            kept = [each for each in stored if each not in same and each.newest_rental >= oldest]
            kept.append(_Handover(revision=revision, values=values, newest_rental=vast_id))
            try:
                await self._vault.write(_HANDOVERS.dump_json(kept))
            except ClusterError as error:
                log.warning("the values to redact cannot be stored: %s", error)
            else:
                self._stored = kept

    async def _load(self) -> list[_Handover] | None:
        if self._stored is None:
            try:
                self._stored = _HANDOVERS.validate_json(await self._vault.read() or b"[]")
            except ClusterError as error:
                log.warning("the values to redact cannot be read: %s", error)
                return None
            except ValidationError:  # Its text would quote the values.
                log.warning("the stored values to redact are damaged, and will be replaced")
                self._stored = []
            for each in self._stored:
                self.add(each.values, each.revision)
        return self._stored
