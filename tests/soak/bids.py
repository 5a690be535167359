"""What a seed with bids has besides: bids on its market, and rivals for its machines."""

import asyncio
from random import Random

from provingfleet.api.machine import VastMachine
from provingfleet.sandbox.vast import WithBids

_SEEDS, _WITH_BIDS = 7, 2
_PAUSES = (40, 600, 3600, 3600, 4 * 3600, None)
_MEAN_GAP_SECONDS = 2400


def bid_setting(seed):
    """None for a seed on demand."""
    return BidSetting(seed) if seed % _SEEDS == _WITH_BIDS else None


class BidSetting:
    """It has dice of its own, so that no other seed changes."""

    def __init__(self, seed):
        self._seed, self.chance = seed, Random(f"bids {seed}")
        only = self.chance.random() < 0.2
        self.filters = {
            "capacityTypes": ["Interruptible"] if only else ["OnDemand", "Interruptible"],
            "onDemandShare": self.chance.choice(("0%", "0%", "0%", "40%")),
        }
        self._losers_stay = self.chance.random() < 0.5
        self._struck = set()

    def __str__(self):
        return f"bids {self.filters}"

    def market(self, on_demand):
        return WithBids(on_demand, lambda it: Random(f"{self._seed} {it.id}").uniform(0.2, 0.8))

    async def interruptions(self, truth, seconds, note):
        """Rivals take one machine or all, or one that is about to be bid for."""
        vast, chance = truth.vast, self.chance
        vast.keep_losing_bids(self._losers_stay)
        end = asyncio.get_running_loop().time() + seconds
        while asyncio.get_running_loop().time() < end:
            held = [each.offer for each in truth.held("mainnet") if each.offer.interruptible]
            victims = chance.sample(held, min(len(held), chance.choice((1, 1, 1, 99))))
            listed = sorted(vast.on_offer(True), key=lambda each: each.gpu_dollars_per_hour)
            for offer in victims + listed[: chance.choice((0, 0, 1))]:
                pause, factor = chance.choice(_PAUSES), chance.choice((None, None, 1.02, 3))
                note(f"machine {offer.machine_id} is taken for {pause} s, at {factor} times")
                if factor:
                    price = round(offer.gpu_dollars_per_hour * factor, 4)
                    vast.outbid(offer.machine_id, price, pause)
                else:
                    vast.interrupt(offer.machine_id, pause)
                self._struck.add(offer.machine_id)
                truth.changed()
            await asyncio.sleep(chance.expovariate(1 / _MEAN_GAP_SECONDS))

    def blamed(self, truth):
        """The sound machines that are banned, where nothing but rivals has happened to them."""
        if truth.spells:
            return []
        return [
            each.spec.machine_id
            for each in truth.scene.stored.all(VastMachine)
            if each.status.failures and each.spec.machine_id in self._struck - truth.bad_hosts
        ]
