"""One connection to the database, made again when it breaks, with a deadline on each use."""

import asyncio
import contextlib
import os
import socket
from collections.abc import Awaitable, Callable
from typing import TypeVar

import psycopg
from psycopg import errors, sql

from provingfleet.clients.curio.dsn import SECRET, parse_dsn
from provingfleet.clients.curio.hosts import Connection, connect, is_refusal
from provingfleet.clients.curio.protocol import CurioError

T = TypeVar("T")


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
                    # A host that has gone silent must leave time to reach another.
                    begun_by = min(deadline, loop.time() + self._timeout / 3)
                    try:
                        return await self._transact(stale, work, write, begun_by, deadline)
                    except psycopg.OperationalError:
                        if loop.time() >= deadline:
                            raise
                self._connection = await connect(parse_dsn(self._dsn, self._schema), deadline)
                return await self._transact(self._connection, work, write, deadline, deadline)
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

    async def _transact(
        self,
        connection: Connection,
        work: Callable[[Connection], Awaitable[T]],
        write: bool,
        begun_by: float,
        deadline: float,
    ) -> T:
        begin = sql.SQL("BEGIN {}; SET LOCAL search_path = {}; SET LOCAL statement_timeout = {}")
        mode = "ISOLATION LEVEL REPEATABLE READ READ ONLY"
        # A cancelled query waits for the server's answer, so a hung server needs the socket cut.
        loop = asyncio.get_running_loop()
        timer = loop.call_at(begun_by, _sever, connection)
        try:
            await connection.execute(
                begin.format(
                    sql.SQL("" if write else mode),
                    sql.Identifier(self._schema),
                    int(self._timeout * 1000),
                )
            )
            timer.cancel()
            timer = loop.call_at(deadline, _sever, connection)
            result = await work(connection)
            await connection.execute("COMMIT")
            return result
        except BaseException:
            await self._drop()
            raise
        finally:
            timer.cancel()

    def _explain(self, error: Exception, *, late: bool) -> CurioError:
        if is_refusal(error):
            return CurioError(
                "LoginRefused",
                f"Curio's database refused the login. Check the user, password and database in"
                f" {SECRET}.",
            )
        if isinstance(error, psycopg.ProgrammingError) and error.sqlstate is None:
            return CurioError("InvalidDsn", f"Curio's DSN has a bad value. Correct it in {SECRET}.")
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
        if code is None or code.startswith(("08", "57")):
            return CurioError(
                "DatabaseUnreachable",
                f"Curio's database cannot be reached. Check that it is up, and the host, port and"
                f" sslmode in {SECRET}.",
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
