"""The cache of the namespace's objects, through which the controllers read and write them.

The watches fill it, and so does the reply to each write, so a controller sees its own writes at
once. Each write is conditional on the version that was read, so a stale cache cannot do harm.
"""

from collections import OrderedDict, defaultdict
from collections.abc import Awaitable, Callable, Collection, Mapping
from typing import Any, cast

from provingfleet.api.base import FINALIZER, Model, Resource
from provingfleet.api.diagnosis import Diagnosis
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.instance import VastInstance
from provingfleet.api.machine import VastMachine
from provingfleet.api.proposal import Proposal
from provingfleet.clients.cluster import Cluster, ConflictError, NotFoundError, R

Listener = Callable[[Resource | None, Resource | None], None]
"""Called with an object before and after a change."""

UNTRACKED = ""
"""The group, and the queue key, of the instances that have no fleet."""

# So many deleted UIDs are remembered, so that a late reply cannot bring an object back.
_TOMBSTONES = 4096
_ATTEMPTS = 5


def _group(obj: Resource) -> str:
    if isinstance(obj, VastInstance | Proposal):
        return obj.spec.fleet or UNTRACKED
    if isinstance(obj, Diagnosis):
        return obj.spec.instance
    return str(obj.spec.machine_id) if isinstance(obj, VastMachine) else ""


def _version(obj: Resource) -> int:
    return int(obj.metadata.resource_version or 0)


async def _go_ahead(_: Resource) -> None:
    pass


class Store:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.listener: Listener = lambda old, new: None
        self.before_write: Callable[[Resource], Awaitable[None]] = _go_ahead
        """Awaited before an object is changed or deleted. The history stores its records then."""
        self.unserved: set[str] = set()
        """The fleets that are past the limit on fleets. The intake keeps this set."""
        self.lacks_ledger = False
        """The cluster does not serve the Ledger to us. The manager keeps this."""
        self._objects: dict[str, dict[str, Resource]] = defaultdict(dict)
        self._groups: dict[tuple[str, str], dict[str, Resource]] = defaultdict(dict)
        self._deleted: OrderedDict[str | None, None] = OrderedDict()

    def get(self, kind: type[R], name: str) -> R | None:
        return cast(R | None, self._objects[kind.kind].get(name))

    def all(self, kind: type[R]) -> Collection[R]:
        """Unserved fleets are left out, so that no controller counts them or works for them."""
        objects = self._objects[kind.kind]
        if kind is ProvingFleet and self.unserved:
            return cast(list[R], [objects[name] for name in objects if name not in self.unserved])
        return cast(list[R], list(objects.values()))

    def of(self, kind: type[R], group: str) -> list[R]:
        """A fleet's instances or Proposals, an instance's Diagnoses, or a machine's objects."""
        return cast(list[R], list(self._groups.get((kind.kind, group), {}).values()))

    def fleet_of(self, instance: VastInstance) -> ProvingFleet | None:
        return self.get(ProvingFleet, instance.spec.fleet) if instance.spec.fleet else None

    def count(self, kind: type[Resource], group: str) -> int:
        return len(self._groups.get((kind.kind, group), ()))

    def changed(self, obj: Resource) -> None:
        """Take in what a watch or a reply shows, unless something newer is known."""
        old = self.get(type(obj), obj.name)
        if obj.metadata.uid not in self._deleted and (not old or _version(obj) > _version(old)):
            self._set(type(obj), obj.name, obj)

    def deleted(self, obj: Resource) -> None:
        self._deleted[obj.metadata.uid] = None
        if len(self._deleted) > _TOMBSTONES:
            self._deleted.popitem(last=False)
        old = self.get(type(obj), obj.name)
        if old and old.metadata.uid == obj.metadata.uid:
            self._set(type(obj), obj.name, None)

    async def resync(self, kind: type[R]) -> None:
        """List a kind and correct the cache, since a watch can stall and etcd can be restored."""
        before = dict(self._objects[kind.kind])
        listed = {each.name: each for each in await self.cluster.list(kind)}
        for name in sorted(before.keys() | listed.keys()):
            self._correct(kind, name, before.get(name), listed.get(name))

    async def refresh(self, kind: type[R], name: str) -> R | None:
        before = self.get(kind, name)
        self._correct(kind, name, before, await self.cluster.get(kind, name))
        return self.get(kind, name)

    async def create(self, obj: R) -> R:
        return await self._write(obj, self.cluster.create(obj))

    async def patch(self, obj: R, patch: Mapping[str, Any]) -> R:
        await self.before_write(obj)
        return await self._write(obj, self.cluster.patch(obj, patch))

    async def set_status(self, obj: R, status: Model) -> R:
        """Write the status, unless the object has it already."""
        if status == cast(Any, obj).status:
            return obj
        await self.before_write(obj)
        return await self._write(obj, self.cluster.write_status(obj, status))

    async def amend(self, obj: R, change: Callable[[R], Model]) -> R:
        """Change the newest status, and try again after a conflict. It is for recording facts."""
        for _ in range(_ATTEMPTS):
            latest = self.get(type(obj), obj.name)
            if latest is None or latest.metadata.uid != obj.metadata.uid:
                raise NotFoundError(f"{obj.kind} {obj.name} is gone")
            try:
                return await self.set_status(latest, change(latest))
            except ConflictError:
                continue
        raise ConflictError(f"{obj.kind} {obj.name} keeps changing")

    async def delete(self, obj: Resource) -> None:
        if not obj.deleting:
            await self.before_write(obj)
            await self.cluster.delete(obj)
            await self.refresh(type(obj), obj.name)

    async def set_finalizer(self, obj: R, present: bool) -> R:
        finalizers = obj.metadata.finalizers
        if (FINALIZER in finalizers) == present:
            return obj
        others = [each for each in finalizers if each != FINALIZER]
        wanted = [*others, FINALIZER] if present else others
        written = await self.patch(obj, {"metadata": {"finalizers": wanted}})
        if obj.deleting and not wanted:
            self.deleted(obj)
        return written

    async def _write(self, obj: R, call: Awaitable[R]) -> R:
        try:
            written = await call
        except (ConflictError, NotFoundError):
            await self.refresh(type(obj), obj.name)
            raise
        self.changed(written)
        return written

    def _correct(
        self, kind: type[Resource], name: str, before: Resource | None, read: Resource | None
    ) -> None:
        """A read overrides the cache, unless the cache has moved since the read began."""
        if self.get(kind, name) is not before:
            if read:
                self.changed(read)
        elif read is None:
            if before:
                self.deleted(before)
        elif before is None or before.metadata != read.metadata:
            self._deleted.pop(read.metadata.uid, None)
            self._set(kind, name, read)

    def _set(self, kind: type[Resource], name: str, new: Resource | None) -> None:
        objects = self._objects[kind.kind]
        old = objects.get(name)
        if old and (new is None or _group(old) != _group(new)):
            key = kind.kind, _group(old)
            del self._groups[key][name]
            if not self._groups[key]:
                del self._groups[key]
        if new is None:
            objects.pop(name, None)
        else:
            objects[name] = self._groups[kind.kind, _group(new)][name] = new
        self.listener(old, new)
