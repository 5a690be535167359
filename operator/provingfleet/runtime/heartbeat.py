"""The leader's signs of life: a Lease for the commands, and a ping for an outside monitor.

The Lease of the election shows only that a process runs, and lies in a namespace that the fleets'
users may not know. This one lies beside the fleets, and says what keeps the controllers from work.
"""

import asyncio
import logging
import math
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

import httpx

from provingfleet.api import heartbeat
from provingfleet.clients.clock import Clock
from provingfleet.clients.cluster import ClusterError, ConflictError
from provingfleet.runtime.objects import Api, Json, NamespaceEndingError, Slot

log = logging.getLogger(__name__)

_LOOK_SECONDS = 1
_PING_EVERY_SECONDS = 60
_CALL_SECONDS = 10

Ping = Callable[[], Awaitable[str | None]]
"""Returns why it failed, or None."""


class Lease(Protocol):
    async def read(self) -> Json | None: ...

    async def write(self, read: Json | None, fields: Json) -> Json: ...


def lease_in(api: Api, namespace: str) -> Slot:
    return Slot(api, "coordination.k8s.io/v1", "Lease", namespace, heartbeat.LEASE)


async def get_url(url: str) -> str | None:
    """A `Ping`. What it returns never holds the URL, which is a secret."""
    try:
        async with (
            asyncio.timeout(_CALL_SECONDS),
            httpx.AsyncClient(timeout=None, follow_redirects=True) as client,
            client.stream("GET", url) as reply,
        ):
            return None if reply.is_success else f"it answered {reply.status_code}"
    except (httpx.HTTPError, httpx.InvalidURL, TimeoutError) as error:
        return type(error).__name__


@dataclass(frozen=True, kw_only=True)
class Heartbeat:
    lease: Lease
    clock: Clock
    identity: str
    annotations: Mapping[str, str]
    trouble: Callable[[], str | None]
    ping: Ping | None = None

    async def beside(self, lead: Callable[[], Awaitable[None]]) -> None:
        """Beat for as long as `lead` runs."""
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(self._renew())]
            if self.ping:
                tasks.append(group.create_task(self._ping(self.ping)))
            await lead()
            for task in tasks:
                task.cancel()

    async def _renew(self) -> None:
        """A change of the trouble is written at once."""
        loop = asyncio.get_running_loop()
        told, told_at, failed = None, -math.inf, None
        while True:
            trouble = self.trouble()
            if trouble != told or loop.time() - told_at >= heartbeat.EVERY.total_seconds():
                told, told_at = trouble, loop.time()
                failure = await self.write(trouble)
                if failure and failure != failed:
                    log.warning("The heartbeat's Lease was not renewed: %s", failure)
                failed = failure
            await asyncio.sleep(_LOOK_SECONDS)

    async def write(self, trouble: str | None) -> str | None:
        """One beat. Returns why it failed, or None."""
        spec = {
            "holderIdentity": self.identity,
            "leaseDurationSeconds": int(heartbeat.DEAD_AFTER.total_seconds()),
            "renewTime": self.clock.now().strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
        }
        said = {**self.annotations, heartbeat.TROUBLE: trouble or ""}
        try:
            async with asyncio.timeout(_CALL_SECONDS):
                read = await self.lease.read()
                metadata = (read or {}).get("metadata", {"name": heartbeat.LEASE})
                metadata = metadata | {"annotations": metadata.get("annotations", {}) | said}
                await self.lease.write(read, {"metadata": metadata, "spec": spec})
        except (ConflictError, NamespaceEndingError):
            return None
        except (ClusterError, TimeoutError) as error:
            return str(error) or "the API server did not answer"
        return None

    async def _ping(self, ping: Ping) -> None:
        failed = None
        while True:
            if self.trouble():
                await asyncio.sleep(_LOOK_SECONDS)
                continue
            failure = await ping()
            if failure and failure != failed:
                log.warning("The heartbeat URL was not reached: %s.", failure)
            failed = failure
            await asyncio.sleep(_CALL_SECONDS if failure else _PING_EVERY_SECONDS)
