"""A database that is down, slow, hung or unwilling gives a reason, and never the DSN."""

import asyncio
import contextlib
import traceback

import pytest

from provingfleet.clients.curio import CurioError
from provingfleet.sandbox.processes import LOOPBACK


async def reason(call, *secrets):
    with pytest.raises(CurioError) as caught:
        await call
    shown = "".join(traceback.format_exception(caught.value))
    assert not [each for each in (LOOPBACK, *secrets) if each in shown]
    return caught.value.reason


@contextlib.asynccontextmanager
async def relay(postgres):
    """A way to the database that passes bytes only while `flowing` is set."""
    flowing, pumps = asyncio.Event(), []
    flowing.set()

    async def pump(reader, writer):
        with contextlib.closing(writer), contextlib.suppress(ConnectionError):
            while data := await reader.read(65536):
                await flowing.wait()
                writer.write(data)

    async def accept(reader, writer):
        far_reader, far_writer = await asyncio.open_connection(LOOPBACK, postgres.port)
        pumps.append(asyncio.gather(pump(reader, far_writer), pump(far_reader, writer)))

    server = await asyncio.start_server(accept, LOOPBACK, 0)
    port = server.sockets[0].getsockname()[1]
    try:
        yield postgres.dsn.replace(f":{postgres.port}/", f":{port}/"), flowing
    finally:
        server.close()
        for each in pumps:
            each.cancel()
        await asyncio.gather(*pumps, return_exceptions=True)


async def test_it_reconnects_after_an_outage(postgres, curio):
    before = await curio.snapshot()
    postgres.stop()
    try:
        assert await reason(curio.snapshot()) == "DatabaseUnreachable"
        assert await reason(curio.cordon(1)) == "DatabaseUnreachable"
    finally:
        postgres.start()
    assert await curio.snapshot() == before


async def test_a_connection_cut_between_polls_costs_no_reading(admin, curio):
    before = await curio.snapshot()
    cut = admin.execute(
        "SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity"
        " WHERE usename = 'provingfleet'"
    )
    assert (True,) in cut.fetchall()
    assert await curio.snapshot() == before


async def test_a_server_that_hangs_is_given_up(postgres, connect_curio):
    async with relay(postgres) as (dsn, flowing):
        curio = connect_curio(dsn, timeout=2)
        before = await curio.snapshot()
        flowing.clear()
        in_a_query = await asyncio.gather(reason(curio.snapshot()), reason(curio.cordon(1)))
        assert in_a_query == ["DatabaseSlow"] * 2
        assert await reason(connect_curio(dsn, timeout=0.2).snapshot()) == "DatabaseSlow"
        flowing.set()
        assert await curio.snapshot() == before


async def test_a_query_that_waits_for_a_lock_is_given_up(admin, connect_curio):
    with admin.transaction():
        admin.execute("LOCK harmony_task")
        assert await reason(connect_curio(timeout=0.5).snapshot()) == "DatabaseSlow"


async def test_a_refused_login(postgres, connect_curio):
    wrong = f"postgresql://provingfleet:hunter2@{LOOPBACK}:{postgres.port}/postgres"
    assert await reason(connect_curio(wrong).snapshot(), "hunter2") == "LoginRefused"
    elsewhere = postgres.dsn.replace("/postgres?", "/absent?")
    assert await reason(connect_curio(elsewhere).snapshot()) == "LoginRefused"


@pytest.mark.parametrize("form", ["hunter2 host={} port={}", "postgresql://a:hunter2%zz@{}:{}/b"])
async def test_a_malformed_dsn_is_not_quoted(postgres, connect_curio, form):
    curio = connect_curio(form.format(LOOPBACK, postgres.port))
    assert await reason(curio.snapshot(), "hunter2") == "InvalidDsn"


async def test_a_wrong_schema_names_the_field(connect_curio):
    curio = connect_curio(search_path="other")
    for call in (curio.snapshot, curio.missing_grants):
        with pytest.raises(CurioError, match=r"spec\.demand\.curio\.searchPath") as caught:
            await call()
        assert caught.value.reason == "SchemaMismatch"
