"""One thing at a time befalls a settled fleet, so that all that follows can be put down to it."""

import asyncio
from dataclasses import replace

from provingfleet.api.worker import WorkerPhase
from provingfleet.sandbox.workers import CuzkFault, Fault
from provingfleet.sandbox.world import BROKEN_IMAGE, usual
from tests.soak import shared, words
from tests.soak.audit import STEP_SECONDS
from tests.soak.cuzk import faults
from tests.soak.setting import pick
from tests.soak.truth import fleet_of

_LEAKY_IMAGE = "example/leaky:1"
_CLAIMS = (
    WorkerPhase.CONNECTING,
    WorkerPhase.FETCHING,
    WorkerPhase.BENCHMARKING,
    WorkerPhase.STARTING,
)
_NEVER_FINISHES = 0.001
_WEIGHTS = {
    "shared_fault": 12,
    **dict.fromkeys(("bad_image", "blips", "pretender", "lowered_cap"), 3),
    **dict.fromkeys(("boaster", "lost_gpu", "new_offers", "new_target"), 2),
}
_IN_CUZK = _WEIGHTS | {"cuzk_fault": 16, "new_mode": 2}
_WHEN_SPARSE = {"new_offers": 3, "lowered_cap": 1}


class Episodes:
    def __init__(self, scene, truth, setting, chance):
        self.scene, self.truth, self.setting, self.chance = scene, truth, setting, chance
        self.log = []
        self._hung = set()
        self._images = 1
        truth.on_proving.append(self._curio_started)

    async def play(self, seconds):
        """One episode, whose fault lasts about this long."""
        sparse = self.setting.kind == "sparse" and not self.log
        cuzk = self.setting.cuzk
        name = pick(self.chance, _WHEN_SPARSE if sparse else _IN_CUZK if cuzk else _WEIGHTS)
        if self.truth.bids and self.truth.bids.chance.random() < 0.75:
            name = "interruptions"
        if cuzk and not self.truth.in_cuzk("mainnet"):
            name = "new_mode"
        self._note(f"{name} for {seconds / 3600:.1f} h")
        await getattr(self, name)(seconds)
        self._note(f"{name} is over")

    # Faults elsewhere

    async def shared_fault(self, seconds):
        fault = self.chance.choice(faults.SHARED if self.setting.cuzk else shared.FAULTS)
        self._note(fault.__name__)
        load = self.setting.load
        if fault in (shared.tasks_fail_everywhere, shared.bad_sectors):
            self.setting.load = load or self.chance.choice((0.05, 0.5))
        await shared.last(fault, seconds, self.scene, self.truth, self.chance)
        self.setting.load = load

    async def bad_image(self, seconds):
        scene, before = self.scene, self.scene.fleet.spec.worker.image
        image = self.chance.choice((_LEAKY_IMAGE, _LEAKY_IMAGE, BROKEN_IMAGE))
        spell = self.truth.begin(f"image {image}", shared=False)
        self.truth.bad_images.add(image)
        await scene.edit(scene.fleet, worker={"image": image})
        await asyncio.sleep(seconds)
        self._images += 1
        mended = self.chance.choice((before, f"example/curio-cuzk:{self._images}"))
        await scene.edit(scene.fleet, worker={"image": mended})
        self.truth.end(spell)

    # Hosts

    async def cuzk_fault(self, seconds):
        fault = pick(self.chance, faults.FAULTS)
        self._note(fault.__name__)
        await fault(self.scene, self.truth, self.chance, seconds, self._note)

    async def blips(self, seconds):
        vast_id = self._victim()
        for _ in range(min(12, int(seconds // 3600) + 1)):
            if vast_id in self.scene.vast.rentals:
                self.scene.vast.go_offline(vast_id, self.chance.choice((40, 200, 420)))
            await asyncio.sleep(self.chance.uniform(1, 2) * 3600)

    async def pretender(self, seconds):
        truth, phase = self.truth, self.chance.choice(_CLAIMS)

        def pretend(vast_id):
            if vast_id in self.scene.vast.rentals:
                self._note(f"rental {vast_id} claims to be {phase}")
                self.scene.workers.inject(vast_id, Fault.CLAIMS_TO_START, phase)
                truth.blame(vast_id)
                truth.pretenders[vast_id] = truth.now()

        def from_the_start(rental):
            asyncio.get_running_loop().call_later(self.chance.uniform(1, 1800), pretend, rental.id)
            return usual(rental, proofs_per_hour=truth.rates(rental.offer)[1])

        if self.chance.random() < 0.3:
            await self._next_rental_is(from_the_start)
        else:
            pretend(self._victim())
        while any(each in self.scene.vast.rentals for each in truth.pretenders):
            await asyncio.sleep(STEP_SECONDS)

    async def boaster(self, seconds):
        def boast(rental):
            self._note(f"rental {rental.id} lies about its benchmark")
            self.truth.boasters.add(rental.id)
            self.truth.blame(rental.id)
            said = usual(rental, proofs_per_hour=self.chance.choice((200, 300, 500)))
            return replace(said, proofs_per_hour=self.truth.rates(rental.offer)[1])

        await self._next_rental_is(boast)
        if self.chance.random() < 0.6:
            self.scene.curio.post(self.setting.target * 20, self.truth.task)
        await asyncio.sleep(min(seconds, 8 * 3600))

    async def lost_gpu(self, seconds):
        scene, truth, vast_id = self.scene, self.truth, self._victim()
        if vast_id is None:
            return
        truth.blame(vast_id)
        scene.workers.inject(vast_id, Fault.GPU_UNREADABLE, words.lost_gpu(self.chance))
        if scene.workers.serves_gateway(vast_id):
            fault = self.chance.choice((CuzkFault.FAILS, CuzkFault.HANGS))
            self._note(f"the cuzk of rental {vast_id}: {fault}")
            if fault == CuzkFault.HANGS:
                self._hung.add(vast_id)
            scene.cuzk(vast_id).inject(fault, words.error(self.chance))
        elif self.setting.reads_curio:  # Nothing else shows that it finishes no task.
            self.setting.load = max(self.setting.load, 0.5)
            truth.useless.add(vast_id)
            if self.chance.random() < 0.5:
                self._note(f"rental {vast_id} fails its tasks")
                scene.curio.fail_tasks(vast_id, error=f"error: {words.error(self.chance)}")
            else:
                self._note(f"rental {vast_id} holds its tasks")
                self._hung.add(vast_id)
                self._curio_started(scene.vast.rentals[vast_id])
        await asyncio.sleep(3600)

    # The market and the spec

    async def interruptions(self, seconds):
        await self.truth.bids.interruptions(self.truth, min(seconds, 12 * 3600), self._note)

    async def new_offers(self, seconds):
        self.setting.list_mixed(self.chance.randint(1, 4))
        self.truth.changed()
        await asyncio.sleep(seconds)

    async def new_mode(self, seconds):
        await self.setting.cuzk.change_mode(self.scene)
        await asyncio.sleep(max(seconds, 8 * 3600))

    async def new_target(self, seconds):
        self.setting.target = self.chance.choice((10, 40, 60, 85, 130))
        await self.scene.edit(self.scene.fleet, targetProofsPerHour=self.setting.target)
        await asyncio.sleep(seconds)

    async def lowered_cap(self, seconds):
        scene, held = self.scene, self.truth.held("mainnet")
        before = scene.fleet.spec.limits
        spend = sum(each.committed_dollars_per_hour for each in held)
        lower = {"maxDollarsPerHour": round(max(0.1, spend * self.chance.uniform(0.3, 0.95)), 2)}
        if self.chance.random() < 0.2:
            lower = {"maxInstances": max(1, len(held) - 1)}
        self._note(str(lower))
        await scene.edit(scene.fleet, limits=lower)
        await asyncio.sleep(max(seconds, 3 * 3600))
        back = {
            "maxDollarsPerHour": before.max_dollars_per_hour,
            "maxInstances": before.max_instances,
        }
        await scene.edit(scene.fleet, limits=back)

    def _note(self, what):
        self.log.append(f"{self.scene.now():%d %H:%M:%S} FAULT {what}")

    def _victim(self):
        working = [each.id for each in self.truth.held("mainnet") if self.truth.works(each)]
        return self.chance.choice(working) if working else None

    async def _next_rental_is(self, nature):
        """A host goes away, and its successor is of this nature."""
        self.setting.next_nature = nature
        if vast_id := self._victim():
            self.truth.blame(vast_id)
            self.scene.vast.vanish(vast_id)
        await self.scene.run("2h")
        self.setting.next_nature = None

    def _curio_started(self, rental):
        rate = _NEVER_FINISHES if rental.id in self._hung else self.truth.rate(rental)
        if not self.scene.workers.serves_gateway(rental.id):
            self.scene.curio.worker_up(rental.id, rate, self.truth.tasks(fleet_of(rental)))
        elif rental.id in self._hung:
            self.scene.cuzk(rental.id).inject(CuzkFault.HANGS)
        if rental.image == _LEAKY_IMAGE:
            seconds = self.chance.uniform(1200, 5400)
            asyncio.get_running_loop().call_later(seconds, self._run_out_of_memory, rental.id)

    def _run_out_of_memory(self, vast_id):
        if vast_id in self.scene.vast.rentals:
            self.scene.workers.inject(vast_id, Fault.OUT_OF_MEMORY)
