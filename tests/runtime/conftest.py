"""Real `provingfleet` processes, against the simulated vast.ai."""

import asyncio
import sys
from contextlib import ExitStack
from pathlib import Path

import aiohttp
import pytest

from provingfleet.clients.clock import SystemClock
from provingfleet.sandbox.processes import LOOPBACK, Child, free_port
from provingfleet.sandbox.vast import SimulatedVast, serve
from tests.support.fleets import plain_market
from tests.support.waiting import eventually


class Process(Child):
    def __init__(self, command, directory, env):
        self.port = env.get("PROVINGFLEET_HTTP_PORT")
        self.target = f"{LOOPBACK}:{self.port}"
        program = Path(sys.executable).with_name("provingfleet")
        super().__init__([program, command], directory / f"{command}-{free_port()}.log", env=env)

    @property
    def output(self):
        return self.log.read_text()

    async def get(self, path):
        """The page, or "" unless it is served with 200."""
        assert self.returncode is None, self.output
        try:
            async with aiohttp.request("GET", f"http://{self.target}{path}") as reply:
                return await reply.text() if reply.ok else ""
        except aiohttp.ClientError:
            return ""

    async def ready(self):
        await eventually(lambda: self.get("/readyz"), "readiness", timeout=120)

    async def says(self, text):
        def said():
            assert text in self.output, self.output
            return True

        await eventually(said, text, timeout=120)

    async def terminate(self):
        await asyncio.to_thread(self.stop)
        return self.returncode


@pytest.fixture
async def vast():
    simulator = SimulatedVast(SystemClock(), plain_market(), api_key="sandbox")
    async with serve(simulator) as url:
        simulator.url = url
        yield simulator


@pytest.fixture
def spawn(vast, tmp_path):
    """Starts a command with the given variables and no others of ours."""
    usual = {
        "TMPDIR": str(tmp_path),
        "VAST_URL": vast.url,
        "VAST_API_KEY": vast.api_key,
        "VAST_PACING_SCALE": "0",
        "PROVINGFLEET_POLL_INTERVAL": "1s",
        "PROVINGFLEET_BIND_ADDRESS": LOOPBACK,
    }
    with ExitStack() as stack:

        def start(env, command="run"):
            process = Process(command, tmp_path, dict(env) | usual)
            stack.callback(process.kill)
            return process

        yield start
