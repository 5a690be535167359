"""The cluster that a real worker script checks: a database of its own, and storage nodes."""

import asyncio
import base64
import contextlib
import hashlib
import hmac
import itertools
import json
import re
from pathlib import Path
from urllib.parse import urlsplit

import psycopg

from provingfleet.sandbox.processes import LOOPBACK, free_port
from tests.support.workers import PASSWORD

MANUAL = Path(__file__).parents[2] / "docs/tasks/worker.md"
STORAGE_SECRET = base64.b64encode(bytes(range(224, 256))).decode()
_TABLES = """
CREATE SCHEMA curio;
CREATE TABLE curio.harmony_config (id serial, title varchar(300) UNIQUE, config text NOT NULL);
CREATE TABLE curio.storage_path (storage_id varchar PRIMARY KEY, urls varchar);
"""
_numbers = itertools.count(1)


class Database:
    """The workers' role is made by the SQL in the manual. It has the database's name."""

    def __init__(self, postgres):
        self.port = postgres.port
        self.name = f"rented_{next(_numbers)}"
        self._dsn = postgres.admin_dsn
        self.execute(f"CREATE DATABASE {self.name} STRATEGY FILE_COPY", dbname="postgres")
        self.execute(_TABLES)
        advice = re.search(r"```sql\n(.*?)```", MANUAL.read_text(), re.S)[1]
        advice = re.sub(r"\brented\b|(?<=DATABASE )yugabyte", self.name, advice)
        self.execute(advice.replace("'...'", f"'{PASSWORD}'"))
        base = f'[Apis]\n  #StorageRPCSecret = "b2xk"\n  StorageRPCSecret = "{STORAGE_SECRET}"\n'
        self.execute("INSERT INTO curio.harmony_config (title, config) VALUES ('base', %s)", base)

    def execute(self, statement, *values, **login):
        with psycopg.connect(self._dsn, autocommit=True, **{"dbname": self.name} | login) as db:
            db.execute(statement, values or None)

    def attach(self, path, *urls):
        self.execute("INSERT INTO curio.storage_path VALUES (%s, %s)", path, ",".join(urls))

    def drop(self):
        self.execute(f"DROP DATABASE {self.name} WITH (FORCE)", dbname="postgres")
        self.execute(f"DROP ROLE {self.name}", dbname="postgres")


class StorageNode:
    """Curio's `/remote/stat/ID`, behind its token. While `mute`, it accepts and hangs up."""

    def __init__(self, *paths):
        self.port = free_port()
        self.url = f"http://{LOOPBACK}:{self.port}/remote"
        self.paths, self.mute, self.pings = set(paths), False, 0
        self.secret = STORAGE_SECRET

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, LOOPBACK, self.port)
        return self

    async def __aexit__(self, *_):
        self._server.close()

    async def _serve(self, reader, writer):
        with contextlib.closing(writer), contextlib.suppress(ConnectionError, EOFError):
            request = (await reader.readuntil(b"\r\n\r\n")).decode()
            self.pings += 1
            if not self.mute:
                writer.write(f"HTTP/1.0 {self._answer(request)}".encode())

    def _answer(self, request):
        token = re.search(r"Authorization: Bearer (\S+)", request)
        if not token or not _is_admin(token[1], self.secret):
            return '401 Unauthorized\r\n\r\n{"Error":"unauthorized: missing admin permission"}'
        if urlsplit(request.split()[1]).path.removeprefix("/remote/stat/") not in self.paths:
            return "404 Not Found\r\n\r\n"
        return '200 OK\r\n\r\n{"Capacity":1,"Available":1}\n'


def _is_admin(token, secret):
    header, claims, signature = (base64.urlsafe_b64decode(f"{x}==") for x in token.split("."))
    signed = token.rpartition(".")[0].encode()
    genuine = signature == hmac.digest(base64.b64decode(secret), signed, hashlib.sha256)
    return (
        genuine and json.loads(header)["alg"] == "HS256" and "admin" in json.loads(claims)["Allow"]
    )
