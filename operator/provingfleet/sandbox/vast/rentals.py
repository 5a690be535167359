"""The life of the account's rentals, driven by timers."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from itertools import count
from random import Random
from typing import Any

from provingfleet.api.vast import Offer
from provingfleet.clients.clock import Clock
from provingfleet.policy.market.hardware import CPU_ARCH, DEFAULT_CUDA, GPU_ARCH
from provingfleet.sandbox.vast.books import Action, Books, Entry
from provingfleet.sandbox.vast.keys import Keys
from provingfleet.sandbox.vast.rental import Hosts, SimulatedRental, Timing

_KEPT_AFTER_CONTRACT = timedelta(hours=48)
_GPU_TAKEN_FOR = timedelta(hours=6)
"""On average. A guess: reports range from minutes to never."""


class Rentals:
    def __init__(
        self, clock: Clock, books: Books, hosts: Hosts, timing: Timing, chance: Random
    ) -> None:
        self.clock, self.books, self.hosts, self.timing = clock, books, hosts, timing
        self._chance = chance
        self.all: dict[int, SimulatedRental] = {}
        self.live: dict[int, SimulatedRental] = {}
        self.listed: dict[int, SimulatedRental] = {}
        """`live`, as a lagging listing has it."""
        self.journal: list[Entry] = []
        self.version = 0
        """Grows with each change that a listing could show."""
        self.listing_lag = 0.0
        self.gpu_taken_chance = 0.0
        self.broken_machines: dict[int, str | None] = {}
        """Machines that never boot, and the error that each reports, if it reports any."""
        self.image_cuda = DEFAULT_CUDA
        self.keys = Keys(hosts)
        self._ids = count(7_000_001)
        self._steps: dict[int, asyncio.TimerHandle] = {}
        self._credit_timer: asyncio.TimerHandle | None = None

    def record(self, action: Action, rental: SimulatedRental) -> None:
        self.journal.append(Entry(self.clock.now(), action, rental.id, rental.label))

    def create(self, offer: Offer, *, running: bool = True, **fields: Any) -> SimulatedRental:
        now = self.clock.now()
        rental = SimulatedRental(id=next(self._ids), offer=offer, created_at=now, **fields)
        self.all[rental.id] = self.live[rental.id] = rental
        self._relist_later(rental)
        self.keys.created(rental)
        if offer.ends_at:
            left = offer.ends_at - now
            later(left.total_seconds(), self.cut_off, rental)
            later((left + _KEPT_AFTER_CONTRACT).total_seconds(), self.destroy, rental)
        if running:
            self._bring_up(rental)
        else:
            rental.actual_status = "created"
            self.cut_off(rental)
        return rental

    def stop(self, rental: SimulatedRental) -> None:
        if rental.next_state == "stopped":
            return
        rental.intended_status = rental.next_state = "stopped"
        if rental.cur_state == "running" and not rental.offline:
            self._step(rental, self.timing.stopping, self.cut_off)
            self.changed(rental)
        else:
            self.cut_off(rental)

    def start(self, rental: SimulatedRental) -> bool:
        """False if the start is queued."""
        if rental.cur_state == "stopped" and rental.next_state == "stopped":
            self._maybe_take_gpu(rental)
        underway = rental.cur_state == rental.next_state == "running"
        rental.intended_status = rental.next_state = "running"
        if not underway:
            self._bring_up(rental)
        return rental.cur_state == "running" and not rental.offline

    def reboot(self, rental: SimulatedRental) -> None:
        if rental.up and rental.next_state == "running":
            self._take_down(rental, "rebooting")
            self._bring_up(rental)

    def destroy(self, rental: SimulatedRental) -> None:
        if self.live.pop(rental.id, None):
            self._take_down(rental, rental.actual_status)
            rental.destroyed_at = self.clock.now()
            self.hosts.destroyed(rental)
            self._relist_later(rental)
            self.changed(rental)

    def cut_off(self, rental: SimulatedRental) -> None:
        """Come to rest at once."""
        if rental.destroyed_at:
            return
        rental.intended_status = rental.cur_state = rental.next_state = "stopped"
        self._take_down(rental, "offline" if rental.offline else _at_rest(rental))
        self.changed(rental)

    def set_offline(self, rental: SimulatedRental, offline: bool) -> None:
        if rental.destroyed_at or rental.offline == offline:
            return
        rental.offline = offline
        if rental.next_state == "stopped":
            self.cut_off(rental)
        else:
            self._take_down(rental, "offline" if offline else _at_rest(rental))
            self._bring_up(rental)

    def free_gpu(self, rental: SimulatedRental) -> None:
        rental.gpu_taken = False
        if not rental.destroyed_at and (rental.cur_state, rental.next_state) == _QUEUED:
            self._bring_up(rental)

    def pause(self, rental: SimulatedRental) -> None:
        """It is outbid, with no warning."""
        if not rental.outbid:
            rental.outbid, rental.cur_state = True, "stopped"
            rental.interruptions += rental.next_state == "running"
            self._take_down(rental, "offline" if rental.offline else _at_rest(rental))
        self.changed(rental)

    def unpause(self, rental: SimulatedRental) -> None:
        rental.outbid, rental.unpaused_at = False, self.clock.now()
        if rental.next_state == "running":
            rental.back_from_pause = True
            self._bring_up(rental)
        self.changed(rental)

    def set_price(self, rental: SimulatedRental, dollars_per_hour: float) -> None:
        rental.offer = replace(rental.offer, gpu_dollars_per_hour=dollars_per_hour)
        self.changed(rental)

    def boot(self, rental: SimulatedRental) -> None:
        self._cancel_step(rental)
        machine_id = rental.offer.machine_id
        error = self.broken_machines.get(machine_id, self._mismatch(rental))
        if error:
            rental.actual_status, rental.status_msg = "created", error
        elif machine_id not in self.broken_machines:
            rental.up, rental.actual_status = True, "running"
            rental.status_msg = f"success, running {rental.image}\n"
            rental.boots += 1
            self.keys.run_onstart(rental)
            rental.ssh = self.hosts.started(rental)
            rental.back_from_pause = False
        self.changed(rental)

    def changed(self, rental: SimulatedRental) -> None:
        self.version += 1
        self.books.set_rates(rental.id, *rental.rates)
        self.watch_credit()

    def watch_credit(self) -> None:
        if self._credit_timer:
            self._credit_timer.cancel()
        credit, rate = self.books.credit, self.books.dollars_per_hour
        if credit <= 0 or rate > 1e-9:
            self._credit_timer = later(credit / rate * 3600 if credit > 0 else 0, self._run_dry)

    def _mismatch(self, rental: SimulatedRental) -> str | None:
        """What Docker says if this host cannot start the image."""
        offer, failed = rental.offer, "Error response from daemon: OCI runtime create failed:"
        if rental.foreign:
            return None
        if offer.cpu_arch not in (None, CPU_ARCH):
            return f"{failed} exec format error"
        if offer.gpu_arch not in (None, GPU_ARCH):
            return f"{failed} nvidia-container-cli: initialization error: driver not loaded"
        if 0 < offer.cuda < self.image_cuda:
            unmet = f"unsatisfied condition: cuda>={self.image_cuda}, please update your driver"
            return f"{failed} nvidia-container-cli: requirement error: {unmet}"
        return None

    def _run_dry(self) -> None:
        self.books.credit = min(self.books.credit, 0)  # A timer can be a hair early.
        for rental in list(self.live.values()):
            if "running" in (rental.cur_state, rental.next_state):
                self.cut_off(rental)

    def _bring_up(self, rental: SimulatedRental) -> None:
        self._cancel_step(rental)
        taken = rental.outbid or (rental.cur_state == "stopped" and rental.gpu_taken)
        queued = rental.offline or taken
        if not queued and not rental.up:
            rental.cur_state = "running"
            if rental.boots:
                self._step(rental, self.timing.starting, self.boot)
            else:
                self._step(rental, self.timing.loading_of(rental.offer) / 10, self._pull)
        self.changed(rental)

    def _pull(self, rental: SimulatedRental) -> None:
        rental.actual_status, rental.status_msg = "loading", f"Pulling from {rental.image}\n"
        self._step(rental, self.timing.loading_of(rental.offer) * 0.9, self.boot)
        self.changed(rental)

    def _take_down(self, rental: SimulatedRental, status: str | None) -> None:
        self._cancel_step(rental)
        rental.actual_status = status
        if rental.up:
            rental.up = False
            self.hosts.stopped(rental)

    def _maybe_take_gpu(self, rental: SimulatedRental) -> None:
        if not rental.gpu_taken and self._chance.random() < self.gpu_taken_chance:
            rental.gpu_taken = True
            seconds = self._chance.expovariate(1 / _GPU_TAKEN_FOR.total_seconds())
            later(seconds, self.free_gpu, rental)

    def _step(
        self, rental: SimulatedRental, seconds: float, step: Callable[[SimulatedRental], None]
    ) -> None:
        self._cancel_step(rental)
        self._steps[rental.id] = later(seconds, step, rental)

    def _cancel_step(self, rental: SimulatedRental) -> None:
        if step := self._steps.pop(rental.id, None):
            step.cancel()

    def _relist_later(self, rental: SimulatedRental) -> None:
        if self.listing_lag:
            later(self.listing_lag, self._relist, rental)
        else:
            self._relist(rental)

    def _relist(self, rental: SimulatedRental) -> None:
        self.version += 1
        if rental.destroyed_at:
            self.listed.pop(rental.id, None)
        else:
            self.listed[rental.id] = rental


_QUEUED = ("stopped", "running")


def later(seconds: float, call: Callable[..., object], *arguments: object) -> asyncio.TimerHandle:
    return asyncio.get_running_loop().call_later(seconds, call, *arguments)


def _at_rest(rental: SimulatedRental) -> str:
    return "exited" if rental.boots else "created"
