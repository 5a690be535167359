"""The controllers' time of day, which does not jump when the node's clock does.

The manager sets it by the API server, so that all replicas agree whatever their nodes say. From
there it runs on with the event loop's monotonic time.
"""

import asyncio
import logging
from contextlib import suppress
from datetime import datetime, timedelta

from provingfleet.api.base import Metadata
from provingfleet.api.diagnosis import Diagnosis, DiagnosisSpec
from provingfleet.clients.clock import Clock
from provingfleet.clients.cluster import Cluster, ClusterError

log = logging.getLogger(__name__)

FOLLOW_AFTER = timedelta(hours=1)
"""How long the API server must show another time before this clock is set to it."""

_AGREE = timedelta(seconds=30)
_JUMP_SECONDS = 5
_NONE = timedelta(0)
_QUESTION = Diagnosis(
    metadata=Metadata(name="provingfleet-clock"), spec=DiagnosisSpec(instance="provingfleet-clock")
)


class SteadyClock:
    def __init__(self, node: Clock, cluster: Cluster) -> None:
        self.jumped = asyncio.Event()
        """Set when the node's clock is seen to jump."""
        self._node = node
        self._cluster = cluster
        self._offset = _NONE
        self._loop: asyncio.AbstractEventLoop | None = None
        self._node_epoch = 0.0
        """What the node's clock would show at the loop's time 0. Only a jump changes it much."""
        self._confirmed = False
        self._dispute: tuple[float, timedelta] | None = None
        """Since when on the loop's clock, and by how much, the API server has disagreed."""

    @property
    def disputed(self) -> bool:
        return self._dispute is not None

    def now(self) -> datetime:
        shown = self._node.now()
        if self._loop:
            epoch = shown.timestamp() - self._loop.time()
            jump, self._node_epoch = epoch - self._node_epoch, epoch
            if abs(jump) > _JUMP_SECONDS:
                log.warning("The node's clock jumped by %+.0f s, which is ignored.", jump)
                self._offset -= timedelta(seconds=jump)
                self.jumped.set()
        return shown + self._offset

    async def correction(self) -> timedelta:
        """Ask the API server, and say how far this clock is due to be set. That is mostly 0."""
        if self._loop is None:
            self._loop = asyncio.get_running_loop()
            self._node_epoch = self._node.now().timestamp() - self._loop.time()
        error, answered = await self._error()
        if abs(error) <= _AGREE:
            self._confirmed, self._dispute = self._confirmed or answered, None
            return _NONE
        if answered and not self._confirmed:
            self._confirmed = True
            return error
        if self._dispute is None or abs(error - self._dispute[1]) > _AGREE:
            log.warning("The cluster's time differs from ours by %+.0f s.", error.total_seconds())
            self._dispute = self._loop.time(), error
        lasted = self._loop.time() - self._dispute[0] >= FOLLOW_AFTER.total_seconds()
        return error if lasted else _NONE

    def set_by(self, correction: timedelta) -> None:
        log.warning("The operator's clock is set by %+.0f s.", correction.total_seconds())
        self._offset += correction
        if abs(self._offset) <= _AGREE:
            self._offset = _NONE  # The node is right, and more exact than the API server's answer.
        self._dispute = None

    async def _error(self) -> tuple[timedelta, bool]:
        """How far we are behind, and whether the API server said so and not only the node."""
        before, told = self.now(), None
        with suppress(ClusterError):
            # The API server stamps a dry run with its time, and stores nothing.
            made = await self._cluster.create(_QUESTION, dry_run=True)
            told = made.metadata.creation_timestamp
        after = self.now()
        if told is None:
            return -self._offset, False
        return told - min(max(told, before), after), True
