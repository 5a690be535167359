"""Leader election on a Lease. Only the leader runs the controllers.

Each replica measures the Lease's age on its own monotonic clock, so clock skew does not matter.
"""

import asyncio
import logging
import math
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import Any

from provingfleet.api.heartbeat import WATCHES
from provingfleet.clients.clock import Clock
from provingfleet.clients.cluster import ClusterError, ConflictError
from provingfleet.runtime.objects import Api, Json, NamespaceEndingError, Slot
from provingfleet.runtime.presence import Presence

log = logging.getLogger(__name__)

Lead = Callable[[], Coroutine[Any, Any, None]]

_RELEASE_SECONDS = 2


async def find_lease(api: Api, home: str, watched: str) -> Slot:
    """The Lease `provingfleet`. If it serves another namespace, the name gets a suffix."""
    slot = Slot(api, "coordination.k8s.io/v1", "Lease", home, "provingfleet", {WATCHES: watched})
    lease = await slot.read()
    if lease is None:
        with suppress(ConflictError, NamespaceEndingError):
            await slot.write(None, {"spec": {}})
        lease = await slot.read()
    if lease and lease["metadata"].get("labels", {}).get(WATCHES, watched) != watched:
        return replace(slot, name=f"{slot.name}-{watched}")
    return slot


class Election:
    """A leader stops two thirds of `duration` after its last renewal; others wait for all of it."""

    def __init__(
        self,
        lease: Slot,
        presence: Presence,
        clock: Clock,
        duration: timedelta,
        *,
        beside_fleets: bool = False,
        on_disruption: Callable[[], None] = lambda: None,
    ) -> None:
        """`on_disruption` is called when the API server is back, or has gone back in time."""
        self._lease = lease
        self._presence = presence
        self._clock = clock
        self._beside_fleets = beside_fleets
        self._on_disruption = on_disruption
        self._duration = duration.total_seconds()
        self._pause = self._duration * 2 / 15
        self._grace = self._duration * 2 / 3
        self._loop = asyncio.get_running_loop()
        self._term = 0
        self._seen: Json | None = None
        self._seen_at = self._tried_at = self._loop.time()
        self._rewound_at = -math.inf
        self._trouble: str | None = None

    def healthy(self) -> bool:
        """Whether it still tries the Lease. Failing is fine: a restart mends no API server."""
        return self._loop.time() - self._tried_at < 4 * self._duration

    async def run(self, lead: Lead) -> None:
        """Run `lead` whenever the Lease is ours. When cancelled, stop it and release the Lease."""
        try:
            while True:
                if await self._claim(leading=False):
                    await self._serve_term(lead)
                    await self._release()
                    self._term += 1
                await asyncio.sleep(self._pause)
        finally:
            await self._release()

    @property
    def _holder(self) -> str:
        # A restored Lease that names an earlier term of ours says nothing about who leads now.
        return f"{self._presence.identity}_{self._term}"

    async def _serve_term(self, lead: Lead) -> None:
        log.info("Leading, as %s.", self._holder)
        work = asyncio.create_task(lead())
        expiry = self._loop.call_at(self._tried_at + self._grace, work.cancel)
        try:
            while True:
                await asyncio.wait([work], timeout=self._pause)
                if work.done():
                    break
                held = await self._claim(leading=True)
                if held is False or work.cancelling():
                    break
                if held:
                    expiry.cancel()
                    expiry = self._loop.call_at(self._tried_at + self._grace, work.cancel)
        finally:
            expiry.cancel()
            if not work.cancelling():
                work.cancel()
            await asyncio.wait([work])
        failure = None if work.cancelled() else work.exception()
        log.warning("No longer leading; standing by.", exc_info=failure)

    async def _claim(self, *, leading: bool) -> bool | None:
        """Take or renew the Lease. Returns None if the outcome is unknown."""
        self._tried_at = self._loop.time()
        try:
            async with asyncio.timeout(self._grace / 2):
                held = await self._look_and_write(leading)
        except ConflictError:
            return None
        except (ClusterError, TimeoutError) as error:
            if self._beside_fleets and isinstance(error, NamespaceEndingError):
                # An ending namespace allows no Lease and no launch, but its rentals must still go.
                return True
            trouble = str(error) or "the API server did not answer"
            if trouble != self._trouble:
                log.warning("Cannot reach Lease %s: %s", self._lease, trouble)
            self._trouble = trouble
            return None
        if self._trouble:
            self._trouble = None
            self._on_disruption()
        return held

    async def _look_and_write(self, leading: bool) -> bool:
        lease = await self._lease.read()
        self._observe(lease)
        spec = (lease or {}).get("spec", {})
        ours = spec.get("holderIdentity") == self._holder
        settled = self._loop.time() - self._rewound_at >= self._duration
        renews = leading and (ours or lease is None)
        if not (renews or (settled and (ours or self._vacant(spec)))):
            return False
        now = self._clock.now().strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        if not ours:
            spec = {"acquireTime": now, "leaseTransitions": spec.get("leaseTransitions", -1) + 1}
        claim = {
            "holderIdentity": self._holder,
            "leaseDurationSeconds": math.ceil(self._duration),
            "renewTime": now,
        }
        self._observe(await self._lease.write(lease, {"spec": spec | claim}))
        return True

    def _observe(self, lease: Json | None) -> None:
        before, self._seen = self._seen, lease
        if lease == before:
            return
        self._seen_at = self._loop.time()
        if before and _version(lease) < _version(before):
            # The Lease was deleted or restored from a backup, and its holder may not know yet.
            self._rewound_at = self._seen_at
            self._on_disruption()

    def _vacant(self, spec: Json) -> bool:
        holder = spec.get("holderIdentity")
        if not holder or self._presence.has_died(holder.rpartition("_")[0]):
            return True
        unchanged = self._loop.time() - self._seen_at
        return bool(unchanged >= spec.get("leaseDurationSeconds", self._duration))

    async def _release(self) -> None:
        with suppress(ClusterError, TimeoutError):
            async with asyncio.timeout(_RELEASE_SECONDS):
                lease = await self._lease.read()
                if lease and lease.get("spec", {}).get("holderIdentity") == self._holder:
                    await self._lease.write(lease, {"spec": lease["spec"] | {"holderIdentity": ""}})


def _version(lease: Json | None) -> int:
    return int(lease["metadata"]["resourceVersion"]) if lease else 0
