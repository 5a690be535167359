"""Scenarios in virtual time. Each runs under the auditor, so each checks the invariants too."""

import asyncio
import inspect
import logging
from datetime import timedelta

from provingfleet.api.base import Metadata
from provingfleet.api.diagnosis import Diagnosis, DiagnosisSpec
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.instance import VastInstance
from provingfleet.api.kinds import KINDS
from provingfleet.api.units import parse_duration
from provingfleet.clients.cluster import ConflictError, RefusedError
from provingfleet.controllers.options import Options
from provingfleet.sandbox.rig import Rig
from provingfleet.sandbox.virtual_time import VirtualClock, run_virtual
from provingfleet.sandbox.world import World
from tests.support.fleets import make_fleet, plain_market
from tests.support.invariants import Auditor

DSN = "postgresql://fleet:dsn-password-1234@db.invalid/curio"
_LOG = logging.getLogger("provingfleet")


class Inbox:
    def __init__(self):
        self.sent = []

    async def send(self, text):
        self.sent += text.splitlines()


class _Leaks(logging.Handler):
    def __init__(self, auditor):
        super().__init__()
        self._auditor = auditor

    def emit(self, record):
        self._auditor.search("the log", self.format(record))


class Scene(Rig):
    """A rig, with what a person does to it. Spans are written as in a manifest."""

    def __init__(self, market=None, *, seed=0, options=(), **world):
        super().__init__(
            World(VirtualClock(), market or plain_market(), seed=seed, **world),
            Options(installation="proving", **dict(options)),
            seed=seed,
            alerts=Inbox(),
        )
        self.vast, self.workers, self.curio = self.world.vast, self.world.workers, self.world.curio
        self.cuzk = self.workers.cuzk
        self.now = self.world.clock.now
        self.cluster.secrets["curio"] = {"dsn": DSN}
        self.auditor = Auditor(self, ["dsn-password-1234"])
        self.audited = True
        """Whether leaving it raises on a breach."""
        self._leaks = _Leaks(self.auditor)

    async def __aenter__(self):
        self._level = _LOG.level
        _LOG.setLevel(logging.DEBUG)
        _LOG.addHandler(self._leaks)
        return await super().__aenter__()

    async def __aexit__(self, kind, *_):
        self.auditor.search_metrics()
        await super().__aexit__()
        _LOG.removeHandler(self._leaks)
        _LOG.setLevel(self._level)
        if kind and self.audited:
            print(self.story())
        elif self.audited:
            self.auditor.check()

    def objects(self):
        return {each.metadata.uid for kind in KINDS for each in self.stored.all(kind)}

    def story(self, last=60):
        return "\n".join(
            f"{each.at:%d %H:%M:%S} {each.name} {each.reason}: {each.message}"
            for each in self.cluster.events[-last:]
        )

    @property
    def fleet(self):
        return self.stored.get(ProvingFleet, "mainnet")

    @property
    def instances(self):
        """Those of `mainnet` that are not finished, oldest rental first."""
        held = (each for each in self.stored.of(VastInstance, "mainnet") if not each.finished)
        return sorted(held, key=lambda each: (each.vast_id is None, each.vast_id, each.name))

    def instance(self, name):
        return self.stored.get(VastInstance, name)

    def showing(self, vast_id):
        return next((i for i in self.stored.all(VastInstance) if i.vast_id == vast_id), None)

    def reason(self, condition="Ready"):
        found = self.fleet.status.condition(condition)
        return found and found.reason

    def calls(self, *actions):
        return [each for each in self.vast.journal if each.action in actions]

    async def run(self, span):
        await super().run(parse_duration(span))

    async def until(self, check, within="6h", step=5):
        """Move the clock until `check()` is true. Returns the time that it took."""
        began = self.now()
        while not check():
            assert self.now() - began < parse_duration(within), f"not so within {within}"
            await asyncio.sleep(step)
        return self.now() - began

    def at_capacity(self):
        fleet = self.fleet
        current = fleet.status.observed_generation == fleet.metadata.generation
        return current and fleet.status.holds("AtCapacity")

    async def apply(self, *args, **spec):
        return await self.cluster.create(make_fleet(*args, **spec))

    async def working(self, *args, **spec):
        """Apply a fleet, and wait until it proves."""
        await self.apply(*args, **spec)
        await self.until(self.at_capacity)
        return self.instances

    async def edit(self, obj, metadata=(), **spec):
        """As kubectl patch does it, whatever the version."""
        while True:
            latest = self.stored.get(type(obj), obj.name) or obj
            try:
                return await self.cluster.patch(latest, {"metadata": dict(metadata), "spec": spec})
            except ConflictError:
                continue

    async def crash_after_writes(self, count):
        """Kill the operator as its next `count`th write is stored, and start another."""
        last, crashed = self.cluster.writes + count, asyncio.Event()

        def strike(verb, when):
            if when == "after" and self.cluster.writes >= last:
                self.cluster.fault = None
                for queue in self.replicas[0].manager.queues.all():
                    queue.stop()
                crashed.set()
                raise asyncio.CancelledError

        self.cluster.fault = strike
        await crashed.wait()
        await self.restart()

    async def diagnose(self, instance):
        name = f"{instance.name}-{self.cluster.writes}"
        spec = DiagnosisSpec(instance=instance.name)
        await self.cluster.create(Diagnosis(metadata=Metadata(name=name), spec=spec))
        await self.until(lambda: self.stored.get(Diagnosis, name).status.verdict, "2m", step=0.5)
        return self.stored.get(Diagnosis, name).status


async def refusal(write):
    """The message that a write is refused with."""
    try:
        await write
    except RefusedError as error:
        assert error.message.startswith(f"{error.code} ")
        return error.message
    raise AssertionError("the write was admitted")


def scenario(market=None, **arguments):
    """Run an async test in virtual time. Its first argument is a started `Scene`."""

    def decorate(test):
        def run(**fixtures):
            async def main():
                async with Scene(market and market(), **arguments) as scene:
                    await test(scene, **fixtures)

            run_virtual(main())

        rest = list(inspect.signature(test).parameters.values())[1:]
        run.__signature__ = inspect.Signature(rest)
        run.__name__, run.__doc__ = test.__name__, test.__doc__
        return run

    return decorate


def minutes(count):
    return timedelta(minutes=count)
