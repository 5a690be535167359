"""An API server in memory, for virtual time. Contract tests hold it to the real one's ways.

It checks what the models check. It runs no CEL rule and no RBAC.
"""

import asyncio
import uuid
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, cast

from pydantic import ValidationError

from provingfleet.api.base import Metadata, Model, Resource
from provingfleet.clients.clock import Clock
from provingfleet.clients.cluster import (
    ClusterError,
    ConflictError,
    NotFoundError,
    R,
    RefusedError,
)

Subscriber = Callable[[Literal["changed", "deleted"], Resource], None]
Admission = Callable[[Any, Any], Awaitable[None]]
Fault = Callable[[str, Literal["before", "after"]], None]


@dataclass(frozen=True, slots=True)
class RecordedEvent:
    at: datetime
    kind: str
    name: str
    reason: str
    message: str
    warning: bool


class MemoryCluster:
    def __init__(self, clock: Clock, namespace: str = "proving") -> None:
        self.namespace = namespace
        self.secrets: dict[str, dict[str, str]] = {}
        self.config_maps: dict[str, dict[str, str]] = {}
        self.events: list[RecordedEvent] = []
        self.writes = 0
        """Writes that were accepted, with those that changed nothing, without dry runs."""
        self.admission: Admission | None = None
        """Called with the old and the new object before a create, patch or delete."""
        self.fault: Fault | None = None
        """Called with a method's name before it acts and after it has acted. It may raise."""
        self._clock = clock
        self._objects: defaultdict[str, dict[str, Resource]] = defaultdict(dict)
        self._subscribers: list[Subscriber] = []
        self._version = 0

    def subscribe(self, callback: Subscriber) -> Callable[[], None]:
        """Hear of each later change as it is stored. Returns what ends the subscription."""
        self._subscribers.append(callback)
        return lambda: self._subscribers.remove(callback)

    async def get(self, kind: type[R], name: str) -> R | None:
        await self._enter("get")
        found = self._objects[kind.kind].get(name)
        self._fault("get", "after")
        return cast(R | None, found)

    async def list(self, kind: type[R]) -> Sequence[R]:
        await self._enter("list")
        found = [obj for _, obj in sorted(self._objects[kind.kind].items())]
        self._fault("list", "after")
        return cast(Sequence[R], found)

    async def names(self, kind: type[Resource]) -> Sequence[str]:
        return [each.name for each in await self.list(kind)]

    async def create(self, obj: R, *, dry_run: bool = False) -> R:
        await self._enter("create")
        metadata = Metadata(
            name=obj.name,
            namespace=self.namespace,
            uid=str(uuid.UUID(int=self._next_version())),
            generation=1,
            creation_timestamp=self._now(),
            labels=obj.metadata.labels,
            annotations=obj.metadata.annotations,
            finalizers=obj.metadata.finalizers,
        )
        new = obj.but(metadata=metadata)
        if status := type(obj).model_fields.get("status"):
            new = new.but(status=status.default)
        if self.admission:
            await self.admission(None, new)
        if obj.name in self._objects[obj.kind]:
            raise ConflictError(f'{obj.plural} "{obj.name}" already exists')
        return new if dry_run else self._write("create", None, new)

    async def patch(self, obj: R, patch: Mapping[str, Any], *, dry_run: bool = False) -> R:
        await self._enter("patch")
        old = self._unchanged(obj)
        new = _patched(old, patch)
        if self.admission:
            await self.admission(old, new)
            self._unchanged(obj)
        return new if dry_run else self._write("patch", old, new)

    async def write_status(self, obj: R, status: Model) -> R:
        await self._enter("write_status")
        old = self._unchanged(obj)
        return self._write("write_status", old, old.but(status=status))

    async def delete(self, obj: Resource) -> None:
        await self._enter("delete")
        judged = None
        # The real server, too, judges again an object that changed while admission ran.
        while (old := self._objects[obj.kind].get(obj.name)) is not judged:
            if old is None or obj.metadata.uid not in (None, old.metadata.uid):
                return
            if self.admission:
                await self.admission(old, None)
            judged = old
        if old is not None:
            marked = old if old.deleting else _next_generation(old, deletion_timestamp=self._now())
            self._write("delete", old, marked)

    async def read_secret(self, name: str) -> Mapping[str, str] | None:
        return await self._read("read_secret", self.secrets, name)

    async def read_config_map(self, name: str) -> Mapping[str, str] | None:
        return await self._read("read_config_map", self.config_maps, name)

    async def record_event(
        self, obj: Resource, reason: str, message: str, *, warning: bool = False
    ) -> None:
        try:
            await self._enter("record_event")
        except ClusterError:
            return
        self.events.append(
            RecordedEvent(self._clock.now(), obj.kind, obj.name, reason, message, warning)
        )

    async def _read(
        self, verb: str, source: Mapping[str, dict[str, str]], name: str
    ) -> Mapping[str, str] | None:
        await self._enter(verb)
        self._fault(verb, "after")
        return dict(source[name]) if name in source else None

    async def _enter(self, verb: str) -> None:
        # Other tasks run during a real call, so races that exist there must exist here.
        await asyncio.sleep(0)
        self._fault(verb, "before")

    def _fault(self, verb: str, when: Literal["before", "after"]) -> None:
        if self.fault:
            self.fault(verb, when)

    def _now(self) -> datetime:
        return self._clock.now().replace(microsecond=0)

    def _next_version(self) -> int:
        self._version += 1
        return self._version

    def _unchanged(self, obj: R) -> R:
        stored = self._objects[obj.kind].get(obj.name)
        if stored is None:
            raise NotFoundError(f'{obj.plural} "{obj.name}" not found')
        if stored.metadata.resource_version != obj.metadata.resource_version:
            raise ConflictError(f'{obj.plural} "{obj.name}" has been modified')
        return cast(R, stored)

    def _write(self, verb: str, old: R | None, new: R) -> R:
        self.writes += 1
        if new != old:
            version = str(self._next_version())
            new = new.but(metadata=new.metadata.but(resource_version=version))
            gone = new.deleting and not new.metadata.finalizers
            if gone:
                del self._objects[new.kind][new.name]
            else:
                self._objects[new.kind][new.name] = new
            for subscriber in tuple(self._subscribers):
                subscriber("deleted" if gone else "changed", new)
        self._fault(verb, "after")
        return new


def _next_generation(obj: R, **metadata: Any) -> R:
    generation = (obj.metadata.generation or 0) + 1
    return obj.but(metadata=obj.metadata.but(generation=generation, **metadata))


def _patched(old: R, patch: Mapping[str, Any]) -> R:
    new = old
    for part in ("metadata", "spec"):
        if part in patch:
            value: Model = getattr(old, part)
            try:
                new = new.but(**{part: value.model_validate(_merge(value.to_json(), patch[part]))})
            except ValidationError as error:
                raise RefusedError(422, f'{old.kind} "{old.name}" is invalid: {error}') from error
    if old.deleting and set(new.metadata.finalizers) - set(old.metadata.finalizers):
        raise RefusedError(422, "no new finalizers can be added if the object is being deleted")
    return new if vars(new)["spec"] == vars(old)["spec"] else _next_generation(new)


def _merge(target: Any, patch: Any) -> Any:
    """RFC 7386."""
    if not isinstance(patch, Mapping):
        return patch
    merged = dict(target) if isinstance(target, Mapping) else {}
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        else:
            merged[key] = _merge(merged.get(key), value)
    return merged


class MemoryVault:
    """A `Vault` that outlasts the operators that are given it."""

    def __init__(self) -> None:
        self.data = b""

    async def read(self) -> bytes:
        return self.data

    async def write(self, data: bytes) -> None:
        self.data = data
