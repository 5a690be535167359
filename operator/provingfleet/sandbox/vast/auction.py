"""Who holds the machines that the account bids for."""

import asyncio
import math
from collections import Counter
from typing import Protocol

from provingfleet.api.vast import Offer
from provingfleet.sandbox.vast.rental import SimulatedRental
from provingfleet.sandbox.vast.rentals import Rentals, later


class Schedule(Protocol):
    def seconds_until(self, machine_id: int, number: int) -> float: ...

    def pause_seconds(self, machine_id: int, number: int) -> float | None: ...


class Auction:
    def __init__(self, rentals: Rentals, schedule: Schedule | None) -> None:
        """With no schedule, a bid is interrupted only on demand of a test."""
        self._rentals, self._schedule = rentals, schedule
        self._rivals: dict[int, float] = {}
        """By machine, the least bid that wins it back. No bid beats an infinite one."""
        self._turns: Counter[int] = Counter()
        self._timers: dict[int, asyncio.TimerHandle] = {}
        self.losers_stay = False
        """A losing bid leaves a stopped rental, even with `cancel_unavail`."""
        self.none_wins = False
        """Every new bid loses, though its offer stays listed."""

    def is_taken(self, machine_id: int) -> bool:
        return machine_id in self._rivals

    def wins(self, offer: Offer, bid: float) -> bool:
        least = max(offer.gpu_dollars_per_hour, self._rivals.get(offer.machine_id, 0))
        return bid >= least and not self.none_wins

    def won(self, rental: SimulatedRental) -> None:
        """The bid holds the machine from now until its next interruption."""
        if self._schedule:
            machine_id = rental.offer.machine_id
            number = self._turns[machine_id]
            self._turns[machine_id] += 1
            pause = self._schedule.pause_seconds(machine_id, number)
            seconds = self._schedule.seconds_until(machine_id, number)
            self._set_timer(machine_id, later(seconds, self._strike, rental, pause))

    def take(self, machine_id: int, seconds: float | None, price: float = math.inf) -> None:
        """Someone else has the machine for that long, or for good."""
        self._rivals[machine_id] = price
        timer = None if seconds is None else later(seconds, self.release, machine_id)
        self._set_timer(machine_id, timer)
        for rental in self._bids_on(machine_id):
            if price < math.inf:
                rental.min_bid = price
            if rental.offer.gpu_dollars_per_hour < price:
                self._rentals.pause(rental)

    def release(self, machine_id: int) -> None:
        self._set_timer(machine_id, None)
        self._rivals.pop(machine_id, None)
        for rental in self._bids_on(machine_id):
            rental.min_bid = min(rental.min_bid, rental.offer.gpu_dollars_per_hour)
            if rental.outbid:
                self._rentals.unpause(rental)
                self.won(rental)

    def rebid(self, rental: SimulatedRental, price: float) -> None:
        self._rentals.set_price(rental, price)
        machine_id = rental.offer.machine_id
        if price < rental.min_bid:
            self._rentals.pause(rental)
        elif price >= self._rivals.get(machine_id, 0) and rental.outbid:
            self.release(machine_id)

    def _strike(self, rental: SimulatedRental, pause: float | None) -> None:
        if not rental.destroyed_at:
            self.take(rental.offer.machine_id, pause)

    def _bids_on(self, machine_id: int) -> list[SimulatedRental]:
        return [
            each
            for each in self._rentals.live.values()
            if each.offer.interruptible and each.offer.machine_id == machine_id
        ]

    def _set_timer(self, machine_id: int, timer: asyncio.TimerHandle | None) -> None:
        if old := self._timers.pop(machine_id, None):
            old.cancel()
        if timer:
            self._timers[machine_id] = timer
