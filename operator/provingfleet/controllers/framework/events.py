"""Reports what the controllers decide.

Each report goes to the log and becomes a Kubernetes Event. The counters feed the metrics.
"""

import logging
from collections import Counter

from provingfleet.api.base import Resource
from provingfleet.clients.cluster import Cluster

log = logging.getLogger("provingfleet")


class Recorder:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._counts: Counter[tuple[str, str]] = Counter()

    async def record(
        self, obj: Resource, reason: str, message: str, *, warning: bool = False
    ) -> None:
        level = logging.WARNING if warning else logging.INFO
        log.log(level, "%s %s: %s: %s", obj.kind, obj.name, reason, message)
        await self._cluster.record_event(obj, reason, message, warning=warning)

    def count(self, what: str, outcome: str, times: int = 1) -> None:
        self._counts[what, outcome] += times

    def counts(self, what: str) -> dict[str, int]:
        """How often each outcome of `what` has happened in this process."""
        return {outcome: count for (kind, outcome), count in self._counts.items() if kind == what}
