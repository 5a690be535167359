"""Bounds the controllers' calls to Kubernetes.

The Lease is renewed through the same pool of 100 connections. The manager hands the controllers
this wrapper, so that a renewal finds a free connection however much work there is.
"""

import asyncio
from collections.abc import Mapping, Sequence
from typing import Any

from provingfleet.api.base import Model, Resource
from provingfleet.clients.cluster import Cluster, R

CALLS_AT_ONCE = 32


class ThrottledCluster:
    """Reads and writes are bounded apart.

    A write of an instance waits for our webhook, and the webhook reads the fleet. Under one bound,
    the writes could take every place and wait for reads that have none.
    """

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._reads = asyncio.Semaphore(CALLS_AT_ONCE)
        self._writes = asyncio.Semaphore(CALLS_AT_ONCE)

    @property
    def namespace(self) -> str:
        return self._cluster.namespace

    async def get(self, kind: type[R], name: str) -> R | None:
        async with self._reads:
            return await self._cluster.get(kind, name)

    async def list(self, kind: type[R]) -> Sequence[R]:
        async with self._reads:
            return await self._cluster.list(kind)

    async def names(self, kind: type[Resource]) -> Sequence[str]:
        async with self._reads:
            return await self._cluster.names(kind)

    async def read_secret(self, name: str) -> Mapping[str, str] | None:
        async with self._reads:
            return await self._cluster.read_secret(name)

    async def read_config_map(self, name: str) -> Mapping[str, str] | None:
        async with self._reads:
            return await self._cluster.read_config_map(name)

    async def create(self, obj: R, *, dry_run: bool = False) -> R:
        async with self._writes:
            return await self._cluster.create(obj, dry_run=dry_run)

    async def patch(self, obj: R, patch: Mapping[str, Any], *, dry_run: bool = False) -> R:
        async with self._writes:
            return await self._cluster.patch(obj, patch, dry_run=dry_run)

    async def write_status(self, obj: R, status: Model) -> R:
        async with self._writes:
            return await self._cluster.write_status(obj, status)

    async def delete(self, obj: Resource) -> None:
        async with self._writes:
            await self._cluster.delete(obj)

    async def record_event(
        self, obj: Resource, reason: str, message: str, *, warning: bool = False
    ) -> None:
        async with self._writes:
            await self._cluster.record_event(obj, reason, message, warning=warning)
