"""A simulated worker's dead-man switch, as the script has it."""

import asyncio
from collections.abc import Callable

from provingfleet.api.worker import STOPPING_ITSELF

_LOOK_SECONDS = 60


class DeadMan:
    def __init__(self, proofs_made: Callable[[], int], ask_to_stop: Callable[[], object]) -> None:
        self._proofs_made = proofs_made
        self._ask_to_stop = ask_to_stop
        self.stop_after: int | None = None
        """In seconds, on its disk. 0 is off, and None is never told."""
        self.lines: list[str] = []
        """What it has logged since the script started."""
        self._running = False
        self._timer: asyncio.TimerHandle | None = None
        self._contact = 0.0
        self._proofs = 0

    def start(self) -> None:
        self._running, self.lines = True, []
        self.note_contact()

    def halt(self) -> None:
        self._running = False

    def note_contact(self, stop_after: int | None = None) -> None:
        loop = asyncio.get_running_loop()
        self._contact = loop.time()
        self.stop_after = self.stop_after if stop_after is None else stop_after
        if self._running and self.stop_after and self._timer is None:
            self._timer = loop.call_later(_LOOK_SECONDS, self._look)

    def _look(self) -> None:
        self._timer = None
        if not (self._running and self.stop_after):
            return
        loop = asyncio.get_running_loop()
        self._timer = loop.call_later(_LOOK_SECONDS, self._look)
        if (proofs := self._proofs_made()) != self._proofs:
            self._proofs, self._contact = proofs, loop.time()
        if loop.time() - self._contact >= self.stop_after:
            self.lines = [f"{STOPPING_ITSELF} for {self.stop_after} s"]
            self._ask_to_stop()
