"""What the gateway reads from Kubernetes: its backends and its key.

It keeps a copy of both on disk, for a restart while the API server is down.
"""

import asyncio
import base64
import logging
import os
import time
from collections.abc import Callable, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import asyncssh
from pydantic import TypeAdapter

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.gateway import KEY_SECRET, OwnBackend, Roster
from provingfleet.api.instance import VastInstance
from provingfleet.clients.cluster import ClusterError, R
from provingfleet.clients.kubernetes import KubernetesCluster
from provingfleet.policy.dispatch.roster import roster
from provingfleet.runtime.objects import secret_slot
from provingfleet.runtime.ssh_key import PRIVATE

log = logging.getLogger(__name__)

_RELIST_SECONDS, _RETRY_SECONDS, _PAUSE_SECONDS = 60, 2, 0.2


@dataclass(frozen=True)
class _Known:
    rentals: Roster | None = None
    key: str = field(default="", repr=False)


_STORED = TypeAdapter(_Known)


def _usable(stored: bytes) -> str:
    """A damaged key counts as none, or each rental would seem to be at fault."""
    try:
        asyncssh.import_private_key(stored)
        return stored.decode()
    except ValueError:
        return ""


class Follower:
    def __init__(
        self,
        cluster: KubernetesCluster,
        home: str,
        own: Sequence[OwnBackend],
        directory: Path,
        on_roster: Callable[[Roster], None],
    ) -> None:
        self.ready = asyncio.Event()
        """Set once it knows the backends, and has the key if one of them needs it."""
        self._cluster = cluster
        self._secret = secret_slot(cluster, home, KEY_SECRET)
        self._own = roster((), (), own)
        self._copy = directory / "roster.json"
        self._on_roster = on_roster
        self._known = _Known()
        self._fleets: dict[str, ProvingFleet] = {}
        self._instances: dict[str, VastInstance] = {}
        self._changed = asyncio.Event()
        self._listed_at = time.monotonic()
        self._troubles: dict[str, str] = {}

    def key(self) -> str:
        return self._known.key

    def age_seconds(self) -> float:
        return time.monotonic() - self._listed_at

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(self._follow_objects())
            group.create_task(self._follow_key())
            while await self._changed.wait():
                self._changed.clear()
                rentals = roster(self._fleets.values(), self._instances.values(), ())
                self._learn(replace(self._known, rentals=rentals))
                await asyncio.sleep(_PAUSE_SECONDS)

    async def _follow_objects(self) -> None:
        """A watch makes changes prompt. Listing again finds what a stalled one has missed."""
        while True:
            try:
                fleets = await self._cluster.list(ProvingFleet)
                instances = await self._cluster.list(VastInstance)
            except ClusterError as error:
                self._note("objects", f"The last known backends stay in use: {error}")
                self._recall()
                await asyncio.sleep(_RETRY_SECONDS)
                continue
            self._note("objects", "")
            self._fleets = {each.name: each for each in fleets}
            self._instances = {each.name: each for each in instances}
            self._listed_at = time.monotonic()
            self._changed.set()
            with suppress(TimeoutError):
                async with asyncio.timeout(_RELIST_SECONDS), asyncio.TaskGroup() as group:
                    group.create_task(self._watch(ProvingFleet, self._fleets))
                    group.create_task(self._watch(VastInstance, self._instances))

    async def _watch(self, kind: type[R], objects: dict[str, R]) -> None:
        with suppress(ClusterError):
            async with aclosing(self._cluster.watch(kind)) as changes:
                async for change, obj in changes:
                    if change == "deleted":
                        objects.pop(obj.name, None)
                    else:
                        objects[obj.name] = obj
                    self._changed.set()

    async def _follow_key(self) -> None:
        while True:
            try:
                data = (await self._secret.read() or {}).get("data", {})
            except ClusterError as error:
                self._note("key", f"Secret {self._secret} cannot be read: {error}")
                self._recall()
            else:
                key = _usable(base64.b64decode(data.get(PRIVATE, "")))
                missing = f"Secret {self._secret} has no key yet. The operator makes it."
                self._note("key", "" if key else missing)
                self._learn(replace(self._known, key=key or self._known.key))
            await asyncio.sleep(_RETRY_SECONDS if self._troubles["key"] else _RELIST_SECONDS)

    def _recall(self) -> None:
        """Take from the copy on disk what is not known yet."""
        if known := (None if self.ready.is_set() else self._stored()):
            rentals = self._known.rentals or known.rentals
            self._learn(_Known(rentals, self._known.key or known.key))

    def _stored(self) -> _Known | None:
        try:
            return _STORED.validate_json(self._copy.read_bytes())
        except (OSError, ValueError):
            return None

    def _learn(self, known: _Known) -> None:
        if known == self._known:
            return
        self._known = known
        if (rentals := known.rentals) is None or (rentals.backends and not known.key):
            return
        own = self._own
        self._on_roster(Roster(own.backends + rentals.backends, own.served | rentals.served))
        self.ready.set()
        try:
            draft = self._copy.with_suffix(".new")
            with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as f:
                f.write(_STORED.dump_json(known))
            draft.replace(self._copy)
        except OSError as error:
            log.warning("The backends cannot be stored for a restart: %s", error)

    def _note(self, subject: str, trouble: str) -> None:
        if trouble and not self._troubles.get(subject):
            log.warning("%s", trouble)
        self._troubles[subject] = trouble
