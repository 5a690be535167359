"""Runs a study as `provingfleet simulate` in a child process, which holds no key.

So a simulation cannot stall the advisor's probes, and its memory is given back when it ends.
"""

import asyncio
import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import ValidationError

from provingfleet.advisor.runs import log
from provingfleet.advisor.tuning.simulations import SimulationError, seed_results
from provingfleet.api.base import Metadata
from provingfleet.api.fleet import FleetStatus, ProvingFleet
from provingfleet.api.fleet_spec import FleetSpec, WorkerSpec
from provingfleet.api.simulation import Simulation
from provingfleet.api.text import one_line
from provingfleet.api.tuning import SeedResult
from provingfleet.policy.tuning.study import GPU_TAKEN, Study

# The kernel ends it after its seconds of CPU, even if the advisor has been killed.
_ENTRY = (
    "import resource, sys;"
    " resource.setrlimit(resource.RLIMIT_CPU, (int(sys.argv.pop(1)),) * 2);"
    " from provingfleet.cli.main import app; app(prog_name='provingfleet')"
)
_INHERITED = ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH")


class ChildSimulator:
    def __init__(self, cpu_seconds: float) -> None:
        self._cpu_seconds = int(cpu_seconds) + 1

    async def run(self, study: Study) -> list[SeedResult]:
        try:
            with TemporaryDirectory(prefix="provingfleet-study-") as folder:
                for name, spec in (("before", study.before), ("after", study.after)):
                    (Path(folder) / f"{name}.json").write_text(_manifest(spec, study))
                printed = await self._simulate(study, folder)
            before, after = Simulation.model_validate_json(printed).fleets
            return seed_results(before.operator.runs, after.operator.runs)
        except (OSError, ValidationError) as error:
            log.warning("A simulation failed: %s", one_line(str(error), 500))
            raise SimulationError("It failed, and the advisor's log says why.") from None

    async def _simulate(self, study: Study, folder: str) -> bytes:
        child = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-c", _ENTRY, str(self._cpu_seconds)),
            *("simulate", "before.json", "after.json", "--replay", "before.json"),
            *("--seeds", str(study.seeds), "--gpu-taken", str(GPU_TAKEN), "--no-stress"),
            *("--output", "json"),
            cwd=folder,
            env={name: os.environ[name] for name in _INHERITED if name in os.environ},
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
        )
        try:
            printed, complaints = await child.communicate()
        finally:
            if child.returncode is None:
                with suppress(ProcessLookupError):
                    child.kill()
                await child.wait()
        if child.returncode:
            said = complaints[-400:].decode(errors="replace")
            raise ChildProcessError(f"it ended with status {child.returncode}: {said}")
        return printed


def _manifest(spec: FleetSpec, study: Study) -> str:
    """Of the worker it holds only what changes a cost."""
    own = spec.worker
    worker = WorkerSpec(image="simulated", mode=own.mode, proofs=own.proofs, disk=own.disk)
    fleet = ProvingFleet(
        metadata=Metadata(name="simulated"),
        spec=spec.but(worker=worker),
        status=FleetStatus(recent=study.recent),
    )
    return json.dumps(fleet.to_json())
