"""`provingfleet demo`, driven by the lines that it prints."""

import asyncio
import base64
import json
import os
import re
import signal
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import pytest

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.instance import VastInstance
from provingfleet.api.proposal import Proposal
from provingfleet.clients.kubernetes import connect
from provingfleet.sandbox import llm
from provingfleet.sandbox.llm.answers import INVENTED
from provingfleet.sandbox.processes import Child
from provingfleet.sandbox.stack import bare_environment
from provingfleet.sandbox.vast import serve
from tests.support.prometheus import check_monitoring
from tests.support.system import quick_world, run, until

PROGRAM = Path(sys.executable).with_name("provingfleet")
CACHE = ("HOME", "XDG_CACHE_HOME", "PROVINGFLEET_CACHE")


class Session:
    """One run of the command."""

    def __init__(self, root, *options, env=()):
        self.directory, self._log = root / "the demo", root / "output"
        cache = {k: v for k, v in os.environ.items() if k in CACHE}
        self.env = bare_environment() | cache | dict(env)
        self._seen = set()
        self._began = time.time()
        self._log.unlink(missing_ok=True)
        command = [PROGRAM, "demo", "--dir", self.directory, *options]
        self.process = Child(command, self._log, env=self.env)

    @property
    def output(self):
        return self._log.read_text()

    def descendants(self):
        """Those of them that live, also if they have lost their parent since."""
        parents = {}
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError):
                state, parent = stat.read_text().rpartition(")")[2].split()[:2]
                if state != "Z":
                    parents[int(stat.parent.name)] = int(parent)
        for pid in sorted(parents):
            if parents[pid] in {self.process.pid, *self._seen}:
                self._seen.add(pid)
        return self._seen & parents.keys()

    async def says(self, pattern):
        def said():
            if self.process.returncode is not None:
                pytest.fail(self.output)
            found = re.search(pattern, self.output)
            assert found, self.output
            return found

        return await until(said, pattern)

    async def reaches(self, stage):
        """Wait until this run, and not an earlier one, has made that file."""
        await self.says("Starting etcd")

        def made():
            if self.process.returncode is not None:
                pytest.fail(self.output)
            with suppress(FileNotFoundError):
                return (self.directory / "state" / stage).stat().st_mtime > self._began

        await until(made, stage)

    async def shell(self, *beginnings, more=""):
        """Run the suggested lines that begin so, after the one that sets up the terminal."""
        await self.says("own books")
        tries = re.findall(r"(?m)^  (\S.*)$", self.output)
        chosen = [next(x for x in tries if x.startswith(each)) for each in (". ", *beginnings)]
        script = "\n".join(line.partition("  # ")[0].rstrip() for line in chosen) + more
        return (await run("sh", "-c", script, env=self.env))[1]

    async def request(self, method, path):
        """What the suggested `curl` does, which the machine need not have."""
        url = (await self.says(rf"http://\S+/{path}"))[0]
        async with httpx.AsyncClient(trust_env=False, timeout=60) as client:
            return (await client.request(method, url)).raise_for_status()

    async def curio(self):
        return (await self.request("GET", "curio")).json()

    async def billed_proofs(self):
        bill = json.loads(await self.shell("kubectl proving bill", more=" -o json"))
        return bill["total"]["proofs"]

    async def end(self, number):
        assert self.descendants()
        pid = self.process.pid
        # A terminal sends Ctrl-C to the whole group.
        os.kill(-os.getpgid(pid) if number == signal.SIGINT else pid, number)
        await until(lambda: (self.descendants(), self.process.returncode)[1] is not None, "the end")
        await until(lambda: not self.descendants(), "its processes to go")
        assert self.process.returncode == 0, self.output
        assert "Traceback" not in self.output


@pytest.fixture
def demo(tmp_path):
    with ExitStack() as exits:

        def start(*options, **more):
            session = Session(tmp_path, *options, **more)
            exits.callback(session.process.stop)
            return session

        yield start


@pytest.mark.timeout(900)
async def test_a_walk_through_the_demo(demo, tmp_path):
    decoy = quick_world().vast
    async with serve(decoy) as url:
        session = demo(env={"VAST_URL": url, "VAST_API_KEY": decoy.api_key})
        await session.says("(?s)GPUs and Curio are simulated.*not an LLM.*Time is compressed")
        async with connect(kubeconfig=session.directory / "kubeconfig") as cluster:
            await walk(session, cluster, tmp_path)
        await session.end(signal.SIGINT)
    assert not decoy.calls


async def limit_launches(cluster, count):
    """In a window that does not slide while the test runs, however slow the machine."""
    window = {"spec": {"limits": {"launches": {"count": count, "per": "1h"}}}}
    path = f"/apis/provingfleet.io/v1alpha1/namespaces/{cluster.namespace}/provingfleets"
    await cluster.request("PATCH", f"{path}/mainnet", body=window)


async def walk(session, cluster, tmp_path):
    async def fleet():
        return await cluster.get(ProvingFleet, "mainnet")

    async def at_capacity(target):
        async def reached():
            status = (await fleet()).status
            assert status.ready_proofs_per_hour >= target, session.output
            return status.holds("AtCapacity")

        await until(reached, f"{target} proofs/h")

    async def allow_launches(count):
        await limit_launches(cluster, count)

    async def launches(priority):
        grants = (await fleet()).status.grants
        return sum(each.priority == priority and not each.void for each in grants)

    await allow_launches(100)
    await at_capacity(180)
    assert (await fleet()).spec.worker.mode == "Cuzk"
    proving = asyncio.create_task(session.shell("grpcurl"))

    hot = (await session.says(r"makes (\S+) log a warning"))[1]
    await session.says(
        rf'Explanation: Warning: About: {hot} .*Evidence: {hot} cuzk: ".*thermal slowdown.*'
        r"Written by: scripted \(not an LLM\)"
    )
    await session.says("Note machine .*: Applied; scripted")
    await session.says("Destroy .*: Refused 409 NotUnhealthy; scripted")
    assert {each.spec.model for each in await cluster.list(Proposal)} == {llm.MODEL}

    await tune_the_manifest(session, cluster)

    broken = (await session.says(r"makes (\S+) run out of memory"))[1]
    assert "scaled" in await session.shell("kubectl scale")
    await session.says(f"{broken}: Destroyed, .*Failed OutOfMemory")

    patch = "kubectl patch"
    answers = await session.shell("VI=", patch, "kubectl proving diagnose", patch)
    assert re.search("(?s)428 DiagnosisRequired: .*Healthy.*409 NotUnhealthy: ", answers), answers

    targets = re.findall(r"(\S+)/metrics", session.output)
    found = await check_monitoring(targets, tmp_path, gateway=True)
    assert (len(targets), found.empty_panels) == (3, set())
    assert found.alerts <= {"ProvingFleetBelowCapacity"}

    await at_capacity(270)
    assert re.search(r"Capacity +270 ready", await session.shell("kubectl proving status"))
    checkup = await session.shell("provingfleet doctor")
    assert "OK       layers" in checkup and "FAIL" not in checkup, checkup
    assert "WARN" not in checkup and "OK       gateway address" in checkup, checkup
    assert 'Address = "127.0.0.1:' in await session.shell("kubectl proving curio-layer")
    assert len(base64.b64decode(json.loads(await proving)["result"]["proof"])) == 1920
    queued = [int(each) for each in re.findall(r"Active, (\d+) queued", session.output)]
    assert queued != sorted(queued)
    before = (await session.request("GET", "sandbox/books")).json()["rentals"]
    assert [each["status"] for each in before].count("destroyed") == 1

    await allow_launches(used := await launches("Normal"))
    moved, done = await moved_calls(targets[-1]), (await session.curio())["proofs"]
    await session.request("POST", "kill-workers")
    await session.says("Emergency, .*WorkersDead")
    await session.says(
        r"(?s)alert mainnet Emergency: Critical: .*Explanation: Critical: About: [^\n]*Emergency"
        r"[^\n]*Done so far: [^\n]*destroyed [^\n]*You: Scripted"
    )
    await until(lambda: launches("Emergency"), "an Emergency launch")
    assert (await fleet()).status.next_launch_at and await launches("Normal") == used
    await allow_launches(100)  # The emergency ends with the first live worker.
    await at_capacity(270)
    ready = [each for each in await cluster.list(VastInstance) if each.status.phase == "Ready"]
    assert {each.vast_id for each in ready}.isdisjoint(each["id"] for each in before)
    status = (await fleet()).status
    assert status.demand.state != "WorkersDead" and not status.holds("Emergency")
    curio = await session.curio()
    assert await moved_calls(targets[-1]) > moved and curio.pop("proofs") > done
    assert curio == {"failed_attempts": 0, "wrong_proofs": 0, "dropped_sectors": 0}
    assert set(re.findall(r"(\d+) failed attempt", session.output)) == {"0"}

    answer = await session.shell("OPENAI_BASE_URL=")
    assert re.search("(?s)Called read_bill.*not an LLM.*of 270 proofs.*dearest", answer), answer
    assert re.findall(r"(\S+) \[unverified\]\.?\n", answer) == [INVENTED], answer

    trial = await session.shell("provingfleet trial", more=f" --yes --report {tmp_path}/r.json")
    assert "0 failed and 0 were not checked" in trial, trial

    assert "deleted" in await session.shell("kubectl delete")
    books = (await session.request("GET", "sandbox/books")).json()
    assert books["dollars_per_hour"] == books["committed_dollars_per_hour"] == 0
    curio = await session.curio()
    # The one more is grpcurl's.
    assert (await session.billed_proofs(), curio["failed_attempts"]) == (curio["proofs"] + 1, 0)
    for log in (session.directory / "state").glob("proving-*.log"):
        assert "Traceback" not in log.read_text()


async def tune_the_manifest(session, cluster):
    shown = (await session.says(r"Tune mainnet: Suggested, saves (\d+)% a proof.*; scripted"))[1]
    file = session.directory / "state" / "fleet.yaml"
    before, live = file.read_text(), await cluster.get(ProvingFleet, "mainnet")
    said = await session.shell("TUNE=", "kubectl proving approve")
    saved = re.search(r"(?s)it saves ([\d.]+)% a proof .* over 5 seeds.*Edited ", said)
    assert saved and float(saved[1]) == pytest.approx(int(shown), abs=0.6), said
    assert file.read_text() == before.replace("RTX 5090]", "RTX 5090, RTX 5070 Ti]") != before
    assert (await cluster.get(ProvingFleet, "mainnet")).spec == live.spec


async def moved_calls(gateway):
    async with httpx.AsyncClient(trust_env=False, timeout=60) as client:
        metrics = (await client.get(f"http://{gateway}/metrics")).text
    return sum(map(float, re.findall(r"(?m)^provingfleet_gateway_moves_total\S+ (\S+)", metrics)))


async def walk_in_mode_curio(session, cluster):
    async def status():
        return (await cluster.get(ProvingFleet, "mainnet")).status

    async def proving():
        return (await status()).ready_instances == 4 and (await session.curio())["proofs"]

    async def emergency_launch():
        return any(each.priority == "Emergency" for each in (await status()).grants)

    await limit_launches(cluster, 4)
    await until(proving, "four machines to prove")
    assert {each.status.mode for each in await cluster.list(VastInstance)} == {"Curio"}
    checkup = await session.shell("provingfleet doctor")
    assert "OK       layers" in checkup and "FAIL" not in checkup, checkup
    assert (await status()).ready_proofs_per_hour == 180
    await session.request("POST", "kill-workers")
    await session.says("Emergency, .*WorkersDead")
    await until(emergency_launch, "an Emergency launch")
    await until(session.billed_proofs, "proofs in the bill")


@pytest.mark.timeout(900)
async def test_it_ends_at_each_stage_of_its_start_and_runs_again_in_the_same_place(demo):
    for stage, number in (
        ("control-plane/kube-apiserver.log", signal.SIGINT),
        ("postgres.log", signal.SIGTERM),
        ("pods", signal.SIGINT),
        ("proving-advisor-2.log", signal.SIGTERM),
    ):
        session = demo()
        await session.reaches(stage)
        await session.end(number)

    model = llm.ScriptedLlm()
    async with model.serve() as url:
        session = demo(
            "--empty", "--mode=Curio", env={"OPENAI_BASE_URL": url, "PROVINGFLEET_MODEL": "my-own"}
        )
        await session.says("asks your model, my-own")
        async with connect(kubeconfig=session.directory / "kubeconfig") as cluster:
            assert not await cluster.list(ProvingFleet)
        code, printed = await run(PROGRAM, "demo", "--dir", session.directory, env=session.env)
        assert code == 1 and "a demo is running" in printed
        assert "created" in await session.shell("kubectl apply")
        async with connect(kubeconfig=session.directory / "kubeconfig") as cluster:
            await walk_in_mode_curio(session, cluster)
        await until(lambda: model.prompts, "a question to the model")
        assert model.prompts[0].body["model"] == "my-own"
        await session.end(signal.SIGTERM)


async def test_it_overwrites_no_file_that_it_did_not_make(demo, tmp_path):
    theirs = tmp_path / "the demo" / "kubeconfig"
    theirs.parent.mkdir()
    theirs.write_text("a real cluster")
    session = demo()
    await until(lambda: session.process.returncode == 1, "a refusal")
    assert "Choose another --dir" in session.output
    assert theirs.read_text() == "a real cluster"
