"""A whole installation with real processes, as a person drives it, and a way to time a crash."""

import asyncio
import json
from collections import Counter
from contextlib import asynccontextmanager, contextmanager

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.instance import VastInstance
from provingfleet.api.kinds import KINDS
from provingfleet.sandbox.stack import Stack, bare_environment, brisk_world, program
from provingfleet.sandbox.vast.messages import LOST
from tests.support.fleets import make_fleet, make_instance, plain_market
from tests.support.waiting import eventually

RATE = 45
"""Of each machine, in proofs per hour."""
PATIENCE = 240
SHORT_LEASE = {"PROVINGFLEET_LEASE_DURATION": "6s"}


def quick_world():
    return brisk_world(plain_market(200), startup=0.25)


def manifest(*objects):
    items = [each.to_json() for each in objects]
    for item in items:
        item.pop("status", None)
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": items})


async def until(check, what):
    return await eventually(check, what, timeout=PATIENCE, interval=0.1)


async def run(*command, env, stdin=b""):
    """The exit code and all that it printed."""
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        *command, env=env, stdin=pipe, stdout=pipe, stderr=asyncio.subprocess.STDOUT
    )
    try:
        printed, _ = await asyncio.wait_for(process.communicate(stdin), PATIENCE)
    finally:
        if process.returncode is None:
            process.kill()
    return process.returncode, printed.decode()


class Site(Stack):
    def __init__(self, plane, namespace, **options):
        super().__init__(plane, quick_world(), namespace=namespace, poll="500ms", **options)
        self.vast = self.world.vast
        self._earlier = 0

    @property
    def operators(self):
        return [each for each in self.pods if each.returncode is None]

    @property
    def rented(self):
        """Since this scenario began, destroyed ones too."""
        return list(self.vast.all_rentals.values())[self._earlier :]

    @asynccontextmanager
    async def scenario(self):
        """It has an operator, and must end with no label rented twice and a way back to $0."""
        self._earlier = len(self.vast.all_rentals)
        if not self.operators:
            await self.start_operator().ready()
        try:
            yield self
        finally:
            if not self.operators:
                self.start_operator()
            for fleet in await self.cluster.list(ProvingFleet):
                await self.cluster.delete(fleet)
            await self.nothing_left()
        self.check()

    def check(self):
        labels = Counter(each.label for each in self.vast.journal if each.action == "create")
        assert max(labels.values(), default=1) == 1, labels
        for pod in self.pods:
            log = pod.log.read_text()
            assert "Traceback" not in log, log
            assert self.vast.api_key not in log

    async def nothing_left(self):
        async def gone():
            assert not self.vast.rentals
            for kind in (ProvingFleet, VastInstance):
                assert not await self.cluster.list(kind)
            return True

        await until(gone, "the fleets and their rentals to go")
        assert self.vast.dollars_per_hour() == 0

    def kill_operators(self):
        for each in self.operators:
            each.kill()

    async def leader(self):
        async def leading():
            for each in self.operators:
                if "provingfleet_leader 1.0" in await each.get("/metrics"):
                    return each
            return None

        return await until(leading, "a leader")

    async def kubectl(self, *args, **options):
        return await asyncio.to_thread(self.plane.kubectl, "-n", self.namespace, *args, **options)

    async def apply(self, *objects, flags=(), **options):
        return await self.kubectl("apply", *flags, "-f", "-", stdin=manifest(*objects), **options)

    async def scale(self, machines):
        await self.kubectl("scale", "provingfleet", "mainnet", f"--replicas={machines * RATE}")

    async def provingfleet(self, *arguments):
        """A command on a person's own machine, with the key and no cluster."""
        key = {"VAST_URL": self.vast_url, "VAST_API_KEY": self.vast.api_key}
        code, printed = await run(*program(*arguments), env=bare_environment() | key)
        assert code == 0, printed
        return printed

    async def fleet(self):
        return await self.cluster.get(ProvingFleet, "mainnet")

    async def instances(self):
        return [each for each in await self.cluster.list(VastInstance) if not each.finished]

    async def everything(self):
        return [each for kind in KINDS for each in await self.cluster.list(kind)]

    async def hold(self, machines, **spec):
        """Apply the fleet `mainnet`, and wait for its machines."""
        await self.apply(make_fleet(machines * RATE, **spec))
        return await self.holds(machines)

    async def launch_by_hand(self, fleet):
        """Apply the fleet, with a first launch whose label the operator must look up."""

        async def stored():
            done = await self.apply(make_instance("mainnet-by-hand"), check=False)
            assert done.returncode == 0, done.stderr
            return True

        await self.apply(fleet.but(spec=fleet.spec.but(suspend=True)))
        await until(stored, "the launch to be stored")
        await self.apply(fleet)

    async def holds(self, machines):
        """Wait until just so many rentals exist, each one a Ready instance of the fleet."""

        async def settled():
            instances, fleet = await self.instances(), await self.fleet()
            seen = [(each.spec.fleet, each.status.phase) for each in instances]
            assert seen == [("mainnet", "Ready")] * machines, [each.status for each in instances]
            assert {each.vast_id for each in instances} == self.vast.rentals.keys()
            assert fleet.status.ready_instances == machines, fleet.status.conditions
            return [instances]  # True even if there are none.

        return (await until(settled, f"{machines} Ready machines"))[0]

    async def condition(self, name, status="True", reason=None):
        async def shown():
            found = (await self.fleet()).status.condition(name)
            assert found and found.status == status and reason in (None, found.reason), found
            return found

        return await until(shown, f"{name} to be {status}")

    async def held(self, name):
        """The message with which the second gate holds an edit."""

        async def refused():
            found = (await self.cluster.get(VastInstance, name)).status.condition("Admitted")
            # Until an operator that has just started has its first listing, it holds every launch.
            held = found and found.status == "False" and found.reason != "StaleView"
            return held and found.message

        return await until(refused, f"the edit of {name} to be held")

    async def refusal(self, name):
        """Wait until the webhook refuses to delete an instance, and give its words."""

        async def refused():
            done = await self.kubectl("delete", "vi", name, "--dry-run=server", check=False)
            return done.stderr.partition("denied the request: ")[2]

        return await until(refused, "the webhook to refuse")

    async def listings(self, count=3):
        """Wait for so many more polls, each a chance for the operator to go wrong."""
        goal = self.vast.calls["list"] + count
        await until(lambda: self.vast.calls["list"] >= goal, f"{count} more listings")

    @contextmanager
    def trap(self, method, path, *, acts, when=lambda: True):
        """Hold back the reply to the next such call to vast.ai, until the block ends.

        `acts` is "before" the hold, "after" it, or "never". It yields a coroutine function, which
        waits for the call.
        """
        handle, caught, released = self.vast.handle, asyncio.Event(), asyncio.Event()

        async def holding(request):
            matches = request.method == method and path in request.target and when()
            if caught.is_set() or not matches:
                return await handle(request)
            caught.set()
            response = await handle(request) if acts == "before" else LOST
            await released.wait()
            return await handle(request) if acts == "after" else response

        self.vast.handle = holding
        try:
            yield lambda: until(caught.is_set, f"{method} {path}")
        finally:
            del self.vast.handle
            released.set()
