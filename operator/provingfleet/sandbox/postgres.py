"""A real PostgreSQL on loopback, with Curio's tables and a role that has the least grants."""

import os
import pwd
import secrets
import shutil
import signal
import subprocess
import tempfile
from importlib.resources import files
from pathlib import Path
from typing import Self

import psycopg
from psycopg import sql

from provingfleet.clients.curio.checks import GRANTS
from provingfleet.sandbox.processes import LOOPBACK, Child, SandboxError, free_port
from provingfleet.sandbox.tools import ensure_tools

_SETTINGS = {
    "listen_addresses": LOOPBACK,
    "unix_socket_directories": "",
    "fsync": "off",
    "shared_buffers": "32MB",
    # Shared memory in files goes with the directory, even after kill -9.
    "dynamic_shared_memory_type": "mmap",
}


class Postgres:
    """Each `with` begins with an empty database. The log is `directory`/postgres.log.

    `dsn` is the operator's login, and `admin_dsn` that of the tables' owner.
    """

    def __init__(self, directory: Path) -> None:
        self.port = free_port()
        self._directory = directory.absolute()
        self._home = self._directory / "postgres"
        self._passwords = {role: secrets.token_hex(12) for role in ("yugabyte", "provingfleet")}
        self._server: Child | None = None
        self._user: tuple[int, int] | None = None
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            self._user = nobody.pw_uid, nobody.pw_gid
        self.dsn = self._dsn("provingfleet")
        self.admin_dsn = self._dsn("yugabyte")

    def __enter__(self) -> Self:
        self._tools = ensure_tools("postgres", "initdb")
        self._directory.mkdir(parents=True, exist_ok=True)
        if self._user:
            # PostgreSQL refuses root, and another user may not be able to enter root's directory.
            self._home = Path(tempfile.mkdtemp(prefix="provingfleet-postgres-"))
            os.chown(self._home, *self._user)
        else:
            shutil.rmtree(self._home, ignore_errors=True)
            self._home.mkdir(mode=0o700)
        try:
            self._initialise()
            self.start()
            with psycopg.connect(self.admin_dsn) as admin:
                admin.execute(
                    files("provingfleet.sandbox.curio").joinpath("schema.sql").read_bytes()
                )
                create = sql.SQL("CREATE ROLE provingfleet LOGIN PASSWORD {}")
                admin.execute(create.format(self._passwords["provingfleet"]))
                admin.execute(GRANTS)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        shutil.rmtree(self._home, ignore_errors=True)

    def start(self) -> None:
        """Start it again after `stop`, on the same port and with the same data."""
        if self._server:
            return
        settings = [f"--{key}={value}" for key, value in {**_SETTINGS, "port": self.port}.items()]
        self._server = Child(
            [self._tools["postgres"], "-D", self._home / "data", *settings],
            self._directory / "postgres.log",
            cwd=self._home,
            user=self._user,
        )
        self._server.wait_until(self._answers)

    def stop(self) -> None:
        server, self._server = self._server, None
        if server:
            server.stop(signal.SIGINT)  # SIGTERM would wait for the clients to leave.

    def _dsn(self, role: str) -> str:
        login = f"{role}:{self._passwords[role]}"
        return f"postgresql://{login}@{LOOPBACK}:{self.port}/postgres?sslmode=disable"

    def _answers(self) -> bool:
        try:
            psycopg.connect(self.admin_dsn, connect_timeout=10).close()
        except psycopg.OperationalError:
            return False
        return True

    def _initialise(self) -> None:
        password = self._home / "password"
        password.write_text(self._passwords["yugabyte"])
        password.chmod(0o644)  # The directory keeps others out.
        options = "--username=yugabyte --auth=scram-sha-256 --encoding=UTF8 --locale=C --no-sync"
        uid, gid = self._user or (None, None)
        done = subprocess.run(
            [self._tools["initdb"], "-D", "data", f"--pwfile={password}", *options.split()],
            cwd=self._home,
            user=uid,
            group=gid,
            extra_groups=[] if self._user else None,
            capture_output=True,
            text=True,
        )
        if done.returncode != 0:
            raise SandboxError(f"initdb failed: {done.stderr.strip()}")
