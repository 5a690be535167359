"""The running demo: its processes, its work, and what there is to see."""

import asyncio
import json
import os
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from aiohttp import web

from provingfleet.api.base import Metadata
from provingfleet.api.curio import POREP
from provingfleet.api.diagnosis import Diagnosis, DiagnosisSpec
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.fleet_spec import WorkerMode
from provingfleet.api.instance import VastInstance
from provingfleet.api.manifest import load_fleet
from provingfleet.api.proposal import Proposal
from provingfleet.clients.cluster import ClusterError
from provingfleet.sandbox import llm
from provingfleet.sandbox.chart import show_gateway_ready
from provingfleet.sandbox.cuzk.requests import open_channel
from provingfleet.sandbox.demo.caller import Caller, store_layer
from provingfleet.sandbox.demo.home import NAMESPACE, Home
from provingfleet.sandbox.demo.mishaps import Mishaps
from provingfleet.sandbox.processes import LOOPBACK
from provingfleet.sandbox.stack import Pod, Stack, brisk_world
from provingfleet.sandbox.vast import WithBids, demo_market

FLEET = Path(__file__).with_name("fleet.yaml")
FLEETS = {WorkerMode.CUZK: FLEET, WorkerMode.CURIO: FLEET.with_name("fleet-curio.yaml")}

_BATCH = 150
_IDLE_SECONDS = 5
_VALUES = {
    # The process gets its true endpoint by its environment, so that no key of the user's is stored.
    "advisor": {"enabled": True, "model": llm.MODEL, "baseUrl": "http://llm.invalid"},
    "gateway": {"clients": {"cidrs": [f"{LOOPBACK}/32"]}},
}
# Routine Diagnoses would leave no machine on which to see the refusal 428.
_NO_PATROL = {"PROVINGFLEET_ADVISOR_PATROL": "0s"}
# The shortest simulation, which takes seconds.
_BRIEF_REVIEW = {"PROVINGFLEET_ADVISOR_SIMULATION_SPAN": "3h"}
_FOR_THE_MODEL = ("OPENAI_", "PROVINGFLEET_MODEL", "PROVINGFLEET_ADVISOR_", "SSL_CERT_")


@dataclass(frozen=True, slots=True)
class Scene:
    fleets: Sequence[ProvingFleet] = ()
    instances: Sequence[VastInstance] = ()
    proposals: Sequence[Proposal] = ()
    billed_per_hour: float = 0
    """By the simulator's own books."""
    proofs: int = 0
    failed_attempts: int = 0
    """Both by the simulated Curio's own books."""


class Demo:
    """`tell` hears what the demo itself does."""

    def __init__(self, home: Home, tell: Callable[[str], None]) -> None:
        self._home = home
        self._tell = tell
        self._world = brisk_world(WithBids(demo_market(600)))
        self._stack = Stack(
            home.plane,
            self._world,
            namespace=NAMESPACE,
            postgres=home.postgres,
            values=_VALUES,
        )
        self._scene = Scene()
        self._mishaps = Mishaps(self._world, lambda: list(self._scene.fleets), tell)
        self._tasks: list[asyncio.Task[None]] = []
        self._exits = AsyncExitStack()
        self.own_model = os.environ.get("OPENAI_BASE_URL") and os.environ.get("PROVINGFLEET_MODEL")
        """The name of the user's model, if the advisor has one."""
        self.script_url: str | None = None
        """The scripted model's endpoint, if the user has no model."""

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as exits:
            stack = await exits.enter_async_context(self._stack)
            self._operator = stack.start_operator()
            model = _NO_PATROL | _BRIEF_REVIEW | await self._model(exits)
            self._advisor: Pod | None = stack.start_advisor(**model)
            self._gateway = stack.start_gateway()
            control = await exits.enter_async_context(self._control_port())
            self.kill_url, self.curio_url = f"{control}/kill-workers", f"{control}/curio"
            self.books_url = f"{stack.vast_url}/sandbox/books"
            await store_layer(self._home.postgres.admin_dsn, stack.cuzk_address)
            await asyncio.to_thread(show_gateway_ready, stack.plane, stack.release)
            channel = await exits.enter_async_context(open_channel(stack.cuzk_address))
            self._caller = Caller(self._world.curio, channel)
            exits.push_async_callback(self._caller.follow, ())
            for pod in stack.pods:
                await pod.ready()
            self._exits = exits.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        for task in self._tasks:
            task.cancel()
        await self._exits.aclose()

    @property
    def pods(self) -> Sequence[Pod]:
        return self._stack.pods

    @property
    def manifest(self) -> Path:
        """A copy of the fleet's file, for `approve --patch` to edit."""
        return self._home.plane.directory / "fleet.yaml"

    async def begin(self, *, empty: bool, mode: WorkerMode = WorkerMode.CUZK) -> None:
        self._background(self._post_work())
        if not empty:
            await self._stack.cluster.create(load_fleet(FLEETS[mode]))
            self._background(self._mishaps.overheat_one(self._diagnose))
            self._background(self._mishaps.break_one())
        self.manifest.write_bytes(FLEETS[mode].read_bytes())
        self._home.publish(
            {
                "VAST_URL": self._stack.vast_url,
                "VAST_API_KEY": self._world.vast.api_key,
                "PROVINGFLEET_INSTALLATION": NAMESPACE,
                "CUZK_ADDRESS": self._stack.cuzk_address,
            }
        )

    async def look(self) -> Scene:
        """What the API server holds now, or what it last held."""
        self._play_kubelet()
        cluster, world = self._stack.cluster, self._world
        with suppress(ClusterError):
            self._scene = Scene(
                await cluster.list(ProvingFleet),
                await cluster.list(VastInstance),
                await cluster.list(Proposal),
                world.vast.dollars_per_hour(),
                world.curio.books.done.total(),
                world.curio.books.failures.total(),
            )
        await self._caller.follow(self._scene.fleets)
        return self._scene

    async def _diagnose(self, instance: str) -> None:
        metadata, spec = Metadata(name=f"{instance}-demo"), DiagnosisSpec(instance=instance)
        await self._stack.cluster.create(Diagnosis(metadata=metadata, spec=spec))

    def _play_kubelet(self) -> None:
        if self._operator.returncode is not None:
            self._tell(f"The operator ended, and is started again. See {self._operator.log}.")
            self._operator = self._stack.start_operator()
        if self._gateway.returncode is not None:
            self._tell(f"The gateway ended, and is started again. See {self._gateway.log}.")
            self._caller.pause()
            self._gateway = self._stack.start_gateway()
        if self._advisor and self._advisor.returncode is not None:
            self._tell(f"The advisor ended; the fleet needs none. See {self._advisor.log}.")
            self._advisor = None

    async def _model(self, exits: AsyncExitStack) -> dict[str, str]:
        if self.own_model:
            theirs = {
                name: value
                for name, value in os.environ.items()
                if name.startswith(_FOR_THE_MODEL) or name.upper().endswith("_PROXY")
            }
            direct = f"{LOOPBACK},{theirs.get('no_proxy', theirs.get('NO_PROXY', ''))}"
            pace = {"PROVINGFLEET_ADVISOR_INTERVAL": "20s", "OPENAI_API_KEY": ""}
            return pace | theirs | {"no_proxy": direct, "NO_PROXY": direct}
        self.script_url = url = await exits.enter_async_context(llm.ScriptedLlm(llm.demo()).serve())
        pace = {"PROVINGFLEET_ADVISOR_INTERVAL": "2s", "PROVINGFLEET_ADVISOR_REVIEW_EVERY": "5m"}
        return pace | {"OPENAI_BASE_URL": url}

    async def _post_work(self) -> None:
        curio = self._world.curio
        while True:
            curio.advance()
            if not curio.scheduler.queued[POREP]:
                curio.post(_BATCH)
            await asyncio.sleep(_IDLE_SECONDS)

    @asynccontextmanager
    async def _control_port(self) -> AsyncIterator[str]:
        async def kill(_: web.Request) -> web.Response:
            self._background(self._mishaps.kill_all())
            return web.Response(text="The workers are being killed. Watch the demo.\n")

        async def curio(_: web.Request) -> web.Response:
            books = self._world.curio.books
            counts = {
                "proofs": books.done.total(),
                "failed_attempts": books.failures.total(),
                "wrong_proofs": books.wrong_proofs.total(),
                "dropped_sectors": books.dropped,
            }
            return web.json_response(text=json.dumps(counts) + "\n")

        app = web.Application()
        app.router.add_get("/curio", curio)
        app.router.add_post("/kill-workers", kill)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await runner.setup()
        try:
            await web.TCPSite(runner, LOOPBACK, 0).start()
            yield f"http://{LOOPBACK}:{runner.addresses[0][1]}"
        finally:
            await runner.cleanup()

    def _background(self, work: Coroutine[Any, Any, None]) -> None:
        self._tasks.append(asyncio.create_task(work))
