"""Keeps the stored times in step with the controllers' clock.

The manager calls it before each term, so that no controller judges by a time that a wrong clock
wrote. During the term it runs from a queue, for what another replica may still write.
"""

import logging
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, cast

from provingfleet.api.base import Model, Resource
from provingfleet.api.kinds import KINDS
from provingfleet.clients.cluster import RefusedError
from provingfleet.controllers.framework.steady_clock import SteadyClock
from provingfleet.controllers.framework.store import Store
from provingfleet.policy import stored_times

log = logging.getLogger(__name__)

_EVERY = timedelta(minutes=5)


@dataclass(kw_only=True)
class Timekeeper:
    clock: SteadyClock
    store: Store

    def __post_init__(self) -> None:
        self._checked: set[tuple[str | None, str | None]] = set()
        """The UIDs and versions in which nothing lay ahead."""
        self._correction = timedelta(0)
        """How far the clock was set, until the stored times have followed."""
        self._shifts: dict[str | None, tuple[Model, Model]] = {}
        """By UID, a status before and after the clock was set."""

    def set_clock(self, correction: timedelta) -> None:
        """Set the clock while no controller runs. `store_shifts` then moves the stored times."""
        self.clock.set_by(correction)
        self._correction = correction
        self._checked.clear()

    async def store_shifts(self) -> None:
        """It may be repeated after an error: a status that has changed is not moved again."""
        if by := self._correction:
            now, self._correction = self.clock.now(), timedelta(0)
            self._shifts = {
                each.metadata.uid: (_status(each), stored_times.shifted(_status(each), by, now))
                for each in self._objects()
            }
        for each in self._objects():
            before, after = self._shifts.get(each.metadata.uid, (None, None))
            if after and _status(each) == before:
                await self._write(each, after)
        self._shifts = {}

    async def reconcile(self, _: str = "") -> timedelta:
        """Pull the events that lie ahead back to the present."""
        now, checked, wrong = self.clock.now(), set(), []
        for each in self._objects():
            version = each.metadata.uid, each.metadata.resource_version
            if version not in self._checked and stored_times.lies_ahead(_status(each), now):
                wrong.append(each)
            else:
                checked.add(version)
        self._checked = checked
        if wrong:
            log.warning("%d objects hold times that lie ahead, which are pulled back.", len(wrong))
        mended = stored_times.pulled_back(map(_status, wrong), now)
        for each, status in zip(wrong, mended, strict=True):
            await self._write(each, status)
        return _EVERY

    async def _write(self, obj: Resource, status: Model) -> None:
        try:
            await self.store.set_status(obj, status)
        except RefusedError as error:  # One object must not keep the term from beginning.
            log.warning("The times of %s %s stay as they are: %s", obj.kind, obj.name, error)

    def _objects(self) -> list[Resource]:
        return [each for kind in KINDS for each in self.store.all(kind)]


def _status(obj: Resource) -> Model:
    return cast(Model, cast(Any, obj).status)
