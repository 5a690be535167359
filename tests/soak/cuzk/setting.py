"""What a seed in mode Cuzk has besides: its proofs, the user's own daemon, and the gateway."""

import asyncio
from dataclasses import replace
from random import Random

from provingfleet.api.curio import SNAP
from provingfleet.api.fleet_spec import Proof
from tests.support.fleets import CURIO

_SEEDS, _IN_CUZK = 5, (2, 3)
_BATCH_SECONDS, _BATCH = 1800, 16
OWN = "own"


def cuzk_setting(seed):
    """None for a seed in mode Curio."""
    return CuzkSetting(seed) if seed % _SEEDS in _IN_CUZK else None


class CuzkSetting:
    """It has dice of its own, so that a seed's market and fleets do not depend on its mode."""

    def __init__(self, seed):
        chance = Random(f"cuzk {seed}")
        self.proof = Proof.SNAP if chance.random() < 0.12 else Proof.POREP
        self.own_rate = chance.choice((0, 0, 0, 20, 45))
        self.stated = chance.random() < 0.6
        self.reads_curio = chance.random() < 0.5
        self.migrates = chance.random() < 0.15
        """It begins in mode Curio."""

    def __str__(self):
        own = f"own backend of {self.own_rate}{'' if self.stated else ' (not stated)'}"
        return f"mode Cuzk{' from Curio' * self.migrates}, {self.proof}, {own}"

    def worker(self, mode="Cuzk", proof=None):
        return {"mode": mode, "proofs": [(proof or self.proof) if mode == "Cuzk" else Proof.POREP]}

    def slow_down(self, scene):
        """Most of the CPU would go to asking idle backends for their status."""
        gateway, poll = scene.gateway, scene.options.poll.total_seconds()
        gateway.limits = replace(gateway.limits, status_seconds=poll)

    def install(self, scene, truth):
        truth.cuzk = self
        if self.proof == Proof.SNAP:
            truth.task = SNAP
        if self.own_rate:
            scene.gateway.add_backend(OWN, self.own_rate, [self.proof], stated=self.stated)
        self._exposing = asyncio.create_task(self._expose_faults(scene, truth))

    async def change_mode(self, scene, **curio_worker):
        """As one edit of the manifest. Mode Curio needs the database to follow demand."""
        to_cuzk = scene.fleet.spec.worker.mode == "Curio"
        worker = self.worker("Cuzk" if to_cuzk else "Curio") | {"disk": None}
        worker |= dict.fromkeys(curio_worker) if to_cuzk else curio_worker
        demand = CURIO if self.reads_curio or not to_cuzk else {"curio": None}
        await scene.edit(scene.fleet, worker=worker, demand=demand)

    async def _expose_faults(self, scene, truth):
        """Only work shows that a daemon is bad, so there is some while a fleet has such a one."""
        while True:
            await asyncio.sleep(_BATCH_SECONDS)
            bad = any(scene.cuzk(each).faults for each in scene.world.proving)
            if bad and truth.waiting() < _BATCH:
                scene.curio.post(_BATCH * 2, truth.task)
