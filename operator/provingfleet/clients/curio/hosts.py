"""A connection to whichever of a DSN's hosts answers first."""

import asyncio
from typing import Any

import psycopg
from psycopg.abc import ConnDict
from psycopg.conninfo import conninfo_attempts_async, make_conninfo

Connection = psycopg.AsyncConnection[tuple[Any, ...]]

_HEAD_START_SECONDS = 1
# libpq gives a failed login no SQLSTATE.
_REFUSALS = ("authentication failed", "no password", "pg_hba.conf", "does not exist", "permitted")


def is_refusal(error: BaseException) -> bool:
    return getattr(error, "sqlstate", None) is None and any(
        each in str(error) for each in _REFUSALS
    )


async def connect(parameters: ConnDict, deadline: float) -> Connection:
    """Each address has a head start on the next, and is not given up when the next is tried.

    So a silent host costs only its head start, and a slow one still has all the time there is.
    """
    loop = asyncio.get_running_loop()
    tries: list[asyncio.Task[Connection]] = []
    failures: list[BaseException] = []
    winner = None
    try:
        async with asyncio.timeout_at(deadline):
            untried = await conninfo_attempts_async(parameters)
            head_start = min(_HEAD_START_SECONDS, (deadline - loop.time()) / 2 / len(untried))
            pending: set[asyncio.Task[Connection]] = set()
            while untried or pending:
                if untried:
                    tries.append(asyncio.create_task(_connect_to(untried.pop(0))))
                    pending.add(tries[-1])
                done, pending = await asyncio.wait(
                    pending,
                    timeout=head_start if untried else None,
                    return_when=asyncio.FIRST_COMPLETED,
                )
                for each in done:
                    if (failure := each.exception()) is None:
                        return (winner := each.result())
                    failures.append(failure)
    except TimeoutError as late:
        failures.append(late)
    finally:
        for each in tries:
            each.cancel()
        for outcome in await asyncio.gather(*tries, return_exceptions=True):
            if outcome is not winner and not isinstance(outcome, BaseException):
                await outcome.close()
    # One host's refusal says more than another's silence.
    raise next(filter(is_refusal, failures), failures[-1])


async def _connect_to(address: ConnDict) -> Connection:
    return await psycopg.AsyncConnection.connect(
        make_conninfo("", **address),
        autocommit=True,
        prepare_threshold=None,
        client_encoding="utf8",
        fallback_application_name="provingfleet",
    )
