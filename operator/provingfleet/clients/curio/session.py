"""One connection to the database, made again when it breaks, with a deadline on each use."""

import asyncio
import contextlib
import os
import socket
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import psycopg
from psycopg import errors, sql
from psycopg.conninfo import conninfo_to_dict

from provingfleet.clients.curio.protocol import CurioError

T = TypeVar("T")
Connection = psycopg.AsyncConnection[tuple[Any, ...]]

_SECRET = "the Secret that spec.demand.curio.dsnSecretRef names"
# libpq gives a failed login no SQLSTATE.
_REFUSALS = ("authentication failed", "no password", "pg_hba.conf", "does not exist", "permitted")


class Session:
    def __init__(self, dsn: str, schema: str, timeout: float) -> None:
        self._dsn = dsn
        self._schema = schema
        self._timeout = timeout
        self._connection: Connection | None = None
        self._lock = asyncio.Lock()

    async def run(self, work: Callable[[Connection], Awaitable[T]], *, write: bool = False) -> T:
        """Do `work` in one transaction. It is tried again if an idle connection has gone stale."""
        loop = asyncio.get_running_loop()
        deadline = loop.time() + self._timeout
        try:
            async with asyncio.timeout_at(deadline):
                await self._lock.acquire()
            try:
                if stale := self._connection:
                    try:
                        return await self._transact(stale, work, write, deadline)
                    except psycopg.OperationalError:
                        if loop.time() >= deadline:
                            raise
                async with asyncio.timeout_at(deadline):
                    self._connection = await self._connect()
                return await self._transact(self._connection, work, write, deadline)
            finally:
                self._lock.release()
        except (psycopg.Error, TimeoutError) as error:
            # The driver's own text may quote the DSN, so it is neither shown nor chained.
            raise self._explain(error, late=loop.time() >= deadline) from None

    async def aclose(self) -> None:
        async with self._lock:
            await self._drop()

    async def _drop(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            await connection.close()

    async def _connect(self) -> Connection:
        try:
            # With no host, libpq would try whatever database is local to the operator.
            if {"host", "hostaddr"} & conninfo_to_dict(self._dsn).keys():
                return await psycopg.AsyncConnection.connect(
                    self._dsn,
                    autocommit=True,
                    prepare_threshold=None,
                    client_encoding="utf8",
                    fallback_application_name="provingfleet",
                )
        except (psycopg.ProgrammingError, ValueError):
            pass
        raise CurioError(
            "InvalidDsn",
            f"Curio's DSN is not valid. Put postgresql://USER:PASSWORD@HOST:5433/DATABASE in"
            f" {_SECRET}, with special characters percent-encoded.",
        )

    async def _transact(
        self,
        connection: Connection,
        work: Callable[[Connection], Awaitable[T]],
        write: bool,
        deadline: float,
    ) -> T:
        begin = sql.SQL("BEGIN {}; SET LOCAL search_path = {}; SET LOCAL statement_timeout = {}")
        mode = "ISOLATION LEVEL REPEATABLE READ READ ONLY"
        # A cancelled query waits for the server's answer, so a hung server needs the socket cut.
        timer = asyncio.get_running_loop().call_at(deadline, _sever, connection)
        try:
            await connection.execute(
                begin.format(
                    sql.SQL("" if write else mode),
                    sql.Identifier(self._schema),
                    int(self._timeout * 1000),
                )
            )
            result = await work(connection)
            await connection.execute("COMMIT")
            return result
        except BaseException:
            await self._drop()
            raise
        finally:
            timer.cancel()

    def _explain(self, error: Exception, *, late: bool) -> CurioError:
        if late or isinstance(error, TimeoutError | errors.QueryCanceled):
            return CurioError(
                "DatabaseSlow",
                f"Curio's database did not answer within {self._timeout:g}s. Check its load, and"
                " the network between it and the operator.",
            )
        if isinstance(error, errors.InsufficientPrivilege):
            return CurioError(
                "GrantsMissing",
                "The role lacks a grant in Curio's database. `provingfleet doctor` lists which.",
            )
        if isinstance(error, errors.UndefinedTable | errors.UndefinedColumn):
            return CurioError(
                "SchemaMismatch",
                f"Curio's database says: {error.diag.message_primary}. Check"
                f" spec.demand.curio.searchPath (now {self._schema}), that the role has USAGE on"
                " that schema, and that Curio is up to date.",
            )
        code = getattr(error, "sqlstate", None)
        if code is None and any(words in str(error) for words in _REFUSALS):
            return CurioError(
                "LoginRefused",
                f"Curio's database refused the login. Check the user, password and database in"
                f" {_SECRET}.",
            )
        if code is None or code.startswith(("08", "57")):
            return CurioError(
                "DatabaseUnreachable",
                f"Curio's database cannot be reached. Check that it is up, and the host, port and"
                f" sslmode in {_SECRET}.",
            )
        return CurioError(
            "QueryFailed", f"Curio's database failed a query with SQLSTATE {code}. See its log."
        )


def _sever(connection: Connection) -> None:
    with (
        contextlib.suppress(OSError, psycopg.Error),
        socket.socket(fileno=os.dup(connection.fileno())) as wire,
    ):
        wire.shutdown(socket.SHUT_RDWR)
