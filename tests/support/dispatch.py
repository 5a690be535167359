"""The dispatcher in virtual time, with simulated daemons and a caller that behaves as Curio."""

import asyncio
import functools
import inspect
import itertools
from collections import Counter
from dataclasses import dataclass, replace

from provingfleet.api.fleet_spec import Proof
from provingfleet.api.gateway import Backend, Roster
from provingfleet.api.vast import Endpoint
from provingfleet.api.worker import SshTarget
from provingfleet.clients.cuzk.protocol import CuzkError, ProofRequest
from provingfleet.gateway.dispatcher import Dispatcher, DispatchLimits
from provingfleet.gateway.observer import Observer
from provingfleet.sandbox.proofs import proof_of
from provingfleet.sandbox.virtual_time import VirtualClock, run_virtual
from provingfleet.sandbox.workers.cuzk import SimulatedCuzk

MINUTE, HOUR = 60, 3600
POREP, SNAP = Proof.POREP, Proof.SNAP


def now():
    return asyncio.get_running_loop().time()


@dataclass
class Input:
    data: bytes

    async def read(self):
        return self.data


def request(sector, proof=POREP, *, mark=b"", id=None):
    id = f"{proof.lower()}-1000-{sector}" if id is None else id
    data = mark + f"\nsector {sector}".encode()
    return ProofRequest(id=id, proof=proof, digest=data.hex(), body=Input(data))


def is_right(asked, result):
    return result.proof == proof_of(asked.proof, asked.digest)


class Machine(SimulatedCuzk):
    """A daemon, and the way to it."""

    def __init__(self, rate, proofs):
        super().__init__(rate)
        self.start(proofs)
        self.reachable = True
        self.drop_submits = self.drop_replies = 0
        self.forge = lambda result: result
        self.upload_seconds = 4
        self.got = []
        self.connects = self.closes = self.status_calls = self.most_pending = 0

    def cut(self):
        self.reachable = False
        self.break_tunnel()


class Connection:
    def __init__(self, machine):
        self.machine, self.closed = machine, False
        machine.connects += 1

    def _dial(self):
        if self.closed or not self.machine.reachable:
            raise CuzkError("no route to host")

    async def status(self):
        self.machine.status_calls += 1
        self._dial()
        return await self.machine.status()

    async def submit(self, job_id, asked):
        machine = self.machine
        self._dial()
        await asyncio.sleep(machine.upload_seconds)
        self._dial()
        if machine.drop_submits:
            machine.drop_submits -= 1
            raise CuzkError("broken pipe")
        await machine.submit(job_id, asked)
        machine.got.append(asked.id)
        machine.most_pending = max(machine.most_pending, machine.pending)
        if machine.drop_replies:
            machine.drop_replies -= 1
            raise CuzkError("connection reset")

    async def result(self, job_id):
        self._dial()
        return self.machine.forge(await self.machine.result(job_id))

    async def aclose(self):
        self.closed = True
        self.machine.closes += 1


class Counts(Observer):
    def __init__(self):
        self.outcomes, self.moves, self.returns = Counter(), Counter(), 0

    def ended(self, proof, outcome):
        self.outcomes[outcome] += 1

    def moved(self, proof, reason):
        self.moves[reason] += 1

    def returned(self, proof):
        self.returns += 1


class Scene:
    def __init__(self, limits):
        self.machines, self.backends, self.counts = {}, {}, Counts()
        self.served = {POREP, SNAP}
        self.dispatcher = Dispatcher(
            VirtualClock(), lambda each: Connection(self.machines[each.name]), limits, self.counts
        )
        self.attempts = Counter()
        """Curio's attempts, by request id."""
        self.accepted, self.dropped = [], []
        self._sectors = itertools.count(10_000)

    def rent(self, name, rate=45, *, estimate=None, proofs=(POREP,), warm=True):
        number = len(self.machines) + 1
        ssh = SshTarget((Endpoint("192.0.2.1", number),), "key")
        backend = Backend(
            name=name, proofs=proofs, vast_id=number, ssh=ssh, proofs_per_hour=estimate or rate
        )
        return self._add(backend, rate, warm)

    def own(self, name, rate=45, *, proofs=(POREP,), warm=True):
        return self._add(Backend(name=name, proofs=proofs, address=f"{name}:9820"), rate, warm)

    def _add(self, backend, rate, warm):
        machine = self.machines[backend.name] = Machine(rate, backend.proofs)
        machine.completed = int(warm)
        self.backends[backend.name] = backend
        self.publish()
        return machine

    def edit(self, name, **changes):
        self.backends[name] = replace(self.backends[name], **changes)
        self.publish()

    def remove(self, name):
        backend = self.backends.pop(name)
        self.publish()
        return backend

    def publish(self):
        self.dispatcher.set_roster(Roster(tuple(self.backends.values()), frozenset(self.served)))

    def seen(self, name):
        return next(each for each in self.dispatcher.report().backends if each.name == name)

    def work(self, task="PoRep"):
        return self.dispatcher.report().work[task]

    def call(self, asked, deadline=None):
        return asyncio.create_task(self.dispatcher.prove(asked, deadline))

    async def task(self, asked, verify=is_right):
        """Curio's PoRep task: ten attempts, each after the input has been made again."""
        for attempt in range(10):
            self.attempts[asked.id] += 1
            try:
                if verify(asked, await self.dispatcher.prove(asked, 4 * HOUR)):
                    self.accepted.append(asked.id)
                    return True
            except TimeoutError:
                pass
            await asyncio.sleep(min(2**attempt, 120) + MINUTE)
        self.dropped.append(asked.id)
        return False

    def backlog(self, pending):
        """Keep so many tasks under way, until the result is cancelled."""

        async def one_after_another():
            while True:
                await self.task(request(next(self._sectors)))

        async def all_at_once():
            await asyncio.gather(*(one_after_another() for _ in range(pending)))

        return asyncio.create_task(all_at_once())


def play(story, **limits):
    """Run `story(scene)`. An error in a background task or a timer fails it."""

    async def main():
        errors = []
        asyncio.get_running_loop().set_exception_handler(lambda _, context: errors.append(context))
        scene = Scene(DispatchLimits(**limits))
        scene.publish()
        running = asyncio.create_task(scene.dispatcher.run())
        async with asyncio.timeout(60 * 24 * HOUR):
            result = await story(scene)
        assert not running.done()
        running.cancel()
        await asyncio.wait([running])
        assert all(each.connects == each.closes for each in scene.machines.values())
        assert not errors
        return result

    return run_virtual(main())


def story(test):
    """Makes a test of a coroutine that takes a scene, and its parameters after that."""

    @functools.wraps(test)
    def run(**parameters):
        play(lambda scene: test(scene, **parameters))

    signature = inspect.signature(test)
    run.__signature__ = signature.replace(parameters=list(signature.parameters.values())[1:])
    del run.__wrapped__
    return run
