"""The whole system on loopback, in real time: the chart, its processes, and the simulated world."""

import asyncio
import itertools
import json
import os
import sys
from collections.abc import Mapping
from contextlib import AsyncExitStack
from pathlib import Path
from random import Random
from typing import Any, Self

import aiohttp

from provingfleet.clients.clock import SystemClock
from provingfleet.clients.kubernetes import connect
from provingfleet.policy.market.guesses import prior
from provingfleet.sandbox.chart import install_chart
from provingfleet.sandbox.control_plane import ControlPlane
from provingfleet.sandbox.curio import SimulatedCurio, Timings, mirror_to
from provingfleet.sandbox.postgres import Postgres
from provingfleet.sandbox.processes import LOOPBACK, Child, free_port
from provingfleet.sandbox.vast import Market, SimulatedRental, Timing, serve
from provingfleet.sandbox.workers import serve_ssh
from provingfleet.sandbox.world import Nature, World, usual

TIME_SCALE = 60
"""How many times faster than life a brisk world proves."""
# The checks of a backend's speed stay on. Only the waits for a silent one are short.
_BRISK_DISPATCH = {
    "time_scale": TIME_SCALE,
    "status_seconds": 2,
    "redial_seconds": 0.5,
    "lost_seconds": 3,
    "retry_seconds": 2,
}
_ENTRY = "from provingfleet.cli.main import app; app(prog_name='provingfleet')"
# All that a process inherits, so that no key or address of the user's can reach it.
_INHERITED = ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH", "TMPDIR")


def brisk_world(market: Market | None = None, *, startup: float = 10, **vast: Any) -> World:
    """A rental proves `startup` seconds after it is configured, at the rate that its class has."""

    def nature(rental: SimulatedRental) -> Nature:
        rate = prior(rental.offer.gpu_name, rental.offer.ram_mb / 1024)
        host = usual(
            rental,
            proofs_per_hour=rate,
            connect_seconds=startup * 0.05,
            fetch_seconds=startup * 0.55,
            benchmark_seconds=startup * 0.3,
            start_seconds=startup * 0.1,
        ).host
        return Nature(host, rate * TIME_SCALE)

    clock, pause = SystemClock(), startup / 5
    return World(
        clock,
        market,
        nature=nature,
        curio=SimulatedCurio(clock, Random(0), Timings(scale=1 / TIME_SCALE)),
        timing=Timing(loading=pause, starting=pause, stopping=pause, log_upload=0),
        **vast,
    )


def program(*arguments: str) -> list[str]:
    """The command line of `provingfleet`, wherever its script was put."""
    return [sys.executable, "-P", "-c", _ENTRY, *arguments]


def bare_environment() -> dict[str, str]:
    return {name: os.environ[name] for name in _INHERITED if name in os.environ}


class Pod(Child):
    """`provingfleet run`, `advise` or `gateway`, as a process. For `get`, set its HTTP port."""

    def __init__(self, command: str, log: Path, environment: Mapping[str, str]) -> None:
        self.environment = environment
        port = (
            "PROVINGFLEET_GATEWAY_HTTP_PORT" if command == "gateway" else "PROVINGFLEET_HTTP_PORT"
        )
        self.address = f"{LOOPBACK}:{environment.get(port)}"
        super().__init__(program(command), log, env=bare_environment() | dict(environment))

    async def get(self, path: str) -> str:
        """The page, or "" unless it is served with 200."""
        try:
            async with aiohttp.request("GET", f"http://{self.address}{path}") as reply:
                return await reply.text() if reply.ok else ""
        except aiohttp.ClientError:
            return ""

    async def ready(self) -> None:
        """Raises with the end of its log if it exits first, or takes two minutes."""
        loop = asyncio.get_running_loop()
        deadline = loop.time() + 120
        while not await self.get("/readyz"):
            if self.returncode is not None or loop.time() > deadline:
                raise self._failure("did not become ready")
            await asyncio.sleep(0.1)


class Stack:
    """One installation on a running control plane. Enter it, then start its processes.

    With `postgres`, the namespace has the Secret `curio`, whose `dsn` leads to the world's Curio.
    `values` go to the chart. `cluster` has the administrator's rights.
    """

    def __init__(
        self,
        plane: ControlPlane,
        world: World,
        *,
        namespace: str = "proving",
        postgres: Postgres | None = None,
        poll: str = "1s",
        values: Mapping[str, Any] | None = None,
    ) -> None:
        self.plane = plane
        self.world = world
        self.namespace = namespace
        self.pods: list[Pod] = []
        """All that were started, dead ones too."""
        self._postgres = postgres
        self._poll = poll
        self._values = values or {}
        self._webhook_url = f"https://{LOOPBACK}:{free_port()}/admit"
        self._behind_webhook: Pod | None = None
        self._numbers = itertools.count(1)
        self._exits = AsyncExitStack()

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as exits:
            enter = exits.enter_async_context
            await enter(serve_ssh(self.world.workers))
            self.vast_url = await enter(serve(self.world.vast))
            if self._postgres:
                # From their durations, compressed proofs would count as that much more capacity.
                await enter(mirror_to(self.world.curio, self._postgres.admin_dsn, durations=False))
            await self.install()
            self.cluster = await enter(connect(self.namespace, self.plane.kubeconfig))
            self._exits = exits.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        for pod in self.pods:
            pod.kill()
        await self._exits.aclose()

    async def install(self) -> None:
        """Install the chart. Call it again after the control plane has lost it."""
        await asyncio.to_thread(self._install)

    def start_operator(self, **environment: str) -> Pod:
        """With no Service, the webhook's URL leads to one replica, and then to its successor."""
        usual_ones = self.release.operator_environment | {"VAST_PACING_SCALE": "0"}
        taken = self._behind_webhook is not None and self._behind_webhook.returncode is None
        if taken:
            usual_ones["PROVINGFLEET_WEBHOOK_PORT"] = str(free_port())
        pod = self._start("run", "operator", usual_ones | environment)
        if not taken:
            self._behind_webhook = pod
        return pod

    def start_advisor(self, **environment: str) -> Pod:
        """It needs `advisor.enabled`, `.model` and `.baseUrl` among the values."""
        return self._start("advise", "advisor", self.release.advisor_environment | environment)

    def start_gateway(self, **environment: str) -> Pod:
        """It takes calls at `cuzk_address`, and so does its successor."""
        brisk = {"PROVINGFLEET_GATEWAY_DISPATCH": json.dumps(_BRISK_DISPATCH)}
        usual_ones = self.release.gateway_environment | brisk
        return self._start("gateway", "gateway", usual_ones | environment)

    @property
    def cuzk_address(self) -> str:
        return f"{LOOPBACK}:{self.release.gateway_environment['PROVINGFLEET_GATEWAY_PORT']}"

    def _start(self, command: str, name: str, environment: dict[str, str]) -> Pod:
        log = self.plane.directory / f"{self.namespace}-{name}-{next(self._numbers)}.log"
        self.pods.append(
            Pod(command, log, environment | {"PROVINGFLEET_HTTP_PORT": str(free_port())})
        )
        return self.pods[-1]

    def _install(self) -> None:
        values = {"vast": {"url": self.vast_url}, "operator": {"pollInterval": self._poll}}
        self.release = install_chart(
            self.plane,
            self.namespace,
            webhook_url=self._webhook_url,
            values={**values, **self._values},
            vast_api_key=self.world.vast.api_key,
        )
        if self._postgres:
            secret = {
                "apiVersion": "v1",
                "kind": "Secret",
                "metadata": {"name": "curio", "namespace": self.namespace},
                "stringData": {"dsn": self._postgres.dsn},
            }
            self.plane.kubectl("apply", "--server-side", "-f", "-", stdin=json.dumps(secret))
