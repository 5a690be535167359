"""The real worker script behind a real sshd, in a directory that stands for its container."""

import asyncio
import base64
import contextlib
import hashlib
import json
import os
import re
import shutil
from dataclasses import replace
from pathlib import Path

from provingfleet.api.worker import SshTarget, WorkerConfig, WorkerPhase
from provingfleet.clients.ssh import ParamikoShell
from provingfleet.clients.workers import ONSTART, WorkerClient
from provingfleet.sandbox.postgres import Postgres
from provingfleet.sandbox.processes import LOOPBACK, free_port
from provingfleet.sandbox.tools import ensure_tools
from tests.support.sshd import GID, UID, USER, Sshd, accounts, scratch_directory, write
from tests.support.waiting import eventually
from tests.support.worker_cluster import Database
from tests.support.workers import KEY, PASSWORD, PUBLIC_KEY, VAST_ID

SOURCE = Path(__file__).parents[2] / "operator/worker"
STAND_INS = Path(__file__).parents[1] / "worker/stand_ins"
GIB = 2**30
IMAGE_SSHD_OPTIONS = re.findall(r"-o \S+", (SOURCE / "image/sshd.sh").read_text())


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def sample(miner, sector):
    """A C1 output without its proofs. The replica id is derived as Filecoin derives it."""
    ticket, data, prover = bytes(range(32)), bytes(range(32, 64)), b""
    while miner > 127:
        prover, miner = prover + bytes([miner & 127 | 128]), miner >> 7
    prover = (prover + bytes([miner])).ljust(32, b"\0")
    whole = prover + sector.to_bytes(8) + ticket + data + (8).to_bytes(32, "little")
    replica = bytearray(hashlib.sha256(whole).digest())
    replica[31] &= 0x3F
    fields = {"comm_d": list(data), "replica_id": list(replica), "ticket": list(ticket)}
    inner = base64.b64encode(json.dumps(fields).encode()).decode()
    return json.dumps({"SectorNum": sector, "Phase1Out": inner, "SectorSize": 32 * GIB})


class Service:
    """A port on loopback that sends `greeting`, and gives each request `answer()`."""

    def __init__(self, answer=bytes, greeting=b""):
        self.port = free_port()
        self.greeting = greeting
        self._answer = answer
        self._server = None

    async def open(self):
        self._server = await asyncio.start_server(self._serve, LOOPBACK, self.port)

    def close(self):
        self._server.close()

    async def _serve(self, reader, writer):
        with contextlib.closing(writer), contextlib.suppress(ConnectionError):
            writer.write(self.greeting)
            if await reader.read(4096):
                writer.write(self._answer())


class RealWorker:
    def __init__(self, root, database, source):
        self.root = root
        # The greeting spares each check the second that it waits on a silent service.
        self.sql, self.cql = database, Service(greeting=b"hello")
        self.cuzk_status = Service(self._status)
        self.cuzk_port = free_port()
        self.proofs_done = 0
        self.shell = ParamikoShell(KEY)
        self.client = WorkerClient(self.shell)
        shutil.copytree(source, root / "opt/provingfleet")
        shutil.copytree(STAND_INS, root / "bin")
        (root / "bin/provingfleet-worker").symlink_to(root / "opt/provingfleet/provingfleet-worker")
        (root / "bin/ssh").symlink_to(ensure_tools("ssh")["ssh"])
        (root / "bin/ssh-keygen").symlink_to(ensure_tools("ssh-keygen")["ssh-keygen"])
        self._install()
        (root / "root").mkdir()
        (root / "root/.ssh").symlink_to(root / "sshd")
        for path in root.rglob("*"):
            os.lchown(path, UID, GID)
        self.put("proc/meminfo", "MemTotal:       1056964608 kB\n")
        self.put("proc/1/fd/1", "")
        (root / "proc/uptime").symlink_to("/proc/uptime")
        self.put("sys/fs/cgroup/memory.max", f"{200 * GIB}\n")
        self.use_sample(1000, 1)
        self._env = {
            "PATH": f"{root}/bin:/usr/bin:/bin",
            "PROVINGFLEET_WORKER_ROOT": str(root),
            "PROVINGFLEET_WORKER_STATUS_PORT": str(self.cuzk_status.port),
            "PROVINGFLEET_WORKER_CUZK_PORT": str(self.cuzk_port),
            "PROVINGFLEET_WORKER_VAST_URL": f"http://{LOOPBACK}:{free_port()}",
            "PROVINGFLEET_WORKER_TICK": "0.03",
        }
        options = [each.replace(" ", "") for each in IMAGE_SSHD_OPTIONS]
        self.sshd = Sshd(root / "sshd", PUBLIC_KEY, env=self._env, options=options)
        self.target = SshTarget((self.sshd.endpoint,), self.sshd.host_key)
        self.config = self._first_config()

    def _install(self):
        psql = ensure_tools("initdb")["initdb"].resolve().with_name("psql")
        (self.root / "bin/psql").symlink_to(psql)

    def _first_config(self):
        return WorkerConfig(
            vast_id=VAST_ID,
            env={
                "CURIO_DB_PORT": str(self.sql.port),
                "CURIO_DB_CASSANDRA_PORT": str(self.cql.port),
                "CURIO_DB_NAME": self.sql.name,
                "CURIO_DB_USER": self.sql.name,
                "CURIO_DB_PASSWORD": PASSWORD,
            },
        )

    def put(self, path, text):
        write(self.root / path, text)

    def use_sample(self, miner, sector):
        self.put("opt/provingfleet/c1.json", sample(miner, sector))
        self.put("control/sample-owner", f"{miner} {sector}")

    def switch_on(self, name, text=""):
        self.put(f"control/{name}", text)

    def switch_off(self, name):
        (self.root / "control" / name).unlink()

    def recorded(self, name):
        path = self.root / "control" / name
        return path.read_text().splitlines() if path.exists() else []

    def pid(self, program):
        """Of a stand-in that is running, or None."""
        return next((int(pid) for pid in self.recorded(f"{program}.pid") if alive(pid)), None)

    def curio_env(self):
        pairs = (self.root / "control/curio-env").read_bytes().decode().split("\0")
        return dict(pair.split("=", 1) for pair in pairs if pair)

    def variables_of(self, program):
        """Of the process that runs now."""
        pairs = Path(f"/proc/{self.pid(program)}/environ").read_bytes().decode().split("\0")
        return dict(pair.split("=", 1) for pair in pairs if pair)

    async def changes_in_place(self, *programs):
        """Make the operator's two calls, and check that the daemons have the new `worker`."""
        assert {self.variables_of(each)["OLD"] for each in programs} == {"1"}
        env = {name: value for name, value in self.config.env.items() if name != "OLD"}
        self.config = replace(self.config, env=env)
        await self.configure(env={"RUST_LOG": "debug"}, pre_start='echo new >"$CONTROL/pre"')
        await self.client.restart(self.target)
        await self.reaches(WorkerPhase.RUNNING)
        for variables in map(self.variables_of, programs):
            assert (variables["RUST_LOG"], variables.get("OLD")) == ("debug", None)
        assert self.recorded("pre") == ["new"]

    async def in_container(self, command, **variables):
        """As vast.ai runs `onstart`: with the image's variables, which a login lacks."""
        image = {"HOME": str(self.root), "CONTROL": f"{self.root}/control"}
        process = await asyncio.create_subprocess_exec(
            *("/bin/bash", "-c", command),
            env=self._env | image | variables | accounts(self.root, "root"),
            cwd=self.root,
            **({"user": UID, "group": GID, "extra_groups": []} if USER else {}),
        )
        assert await process.wait() == 0

    async def boot(self):
        await self.in_container(ONSTART)

    async def halt(self):
        await self.in_container("provingfleet-worker stop")
        shutil.rmtree(self.root / "dev/shm")

    async def configure(self, *, env=None, **changes):
        self.config = replace(self.config, env={**self.config.env, **(env or {})}, **changes)
        await self.client.configure(self.target, self.config)

    async def launch(self, **changes):
        await self.boot()
        await self.configure(**changes)

    async def report(self):
        return (await self.client.probe(self.target)).report

    async def collect(self):
        return (await self.client.collect(self.target))[1]

    async def reaches(self, phase, where=lambda report: True):
        async def there():
            report = await self.report()
            assert report and report.phase == phase and where(report), report
            return report

        return await eventually(there, f"phase {phase}", interval=0.2)

    def _status(self):
        if not self.pid("cuzk") or (self.root / "control/cuzk-mute").exists():
            return b""
        porep = [{"circuit_id": "porep-32g"}]
        held = {"pce": porep * (self.root / "control/precomputed").exists(), "srs": porep}
        body = json.dumps({"allocations": held, "counters": {"total_completed": self.proofs_done}})
        return f"HTTP/1.0 200 OK\r\n\r\n{body}".encode()


@contextlib.asynccontextmanager
async def real_worker(postgres=None, source=SOURCE):
    with scratch_directory() as root, contextlib.ExitStack() as stack:
        postgres = postgres or stack.enter_context(
            Postgres(stack.enter_context(scratch_directory()))
        )
        database = Database(postgres)
        stack.callback(database.drop)
        async with serving(RealWorker(root, database, source)) as worker:
            yield worker


@contextlib.asynccontextmanager
async def serving(worker):
    services = worker.cql, worker.cuzk_status
    for service in services:
        await service.open()
    try:
        with worker.sshd:
            yield worker
    finally:
        await worker.halt()
        worker.shell.close()
        for service in services:
            service.close()
