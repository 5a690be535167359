"""A database that is down, slow, hung or unwilling gives a reason, and never the DSN."""

import asyncio
import contextlib
import socket
import traceback

import pytest
from psycopg.conninfo import conninfo_to_dict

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


@pytest.fixture
def silent():
    """The port of a socket that takes connections and never answers."""
    with socket.create_server((LOOPBACK, 0)) as server:
        yield server.getsockname()[1]


def dsn_of(postgres, form, ports, *keys, password=None):
    password = password or conninfo_to_dict(postgres.dsn)["password"]
    if form == "url":
        hosts = ",".join(f"{LOOPBACK}:{port}" for port in ports)
        return f"postgresql://provingfleet:{password}@{hosts}/postgres?{'&'.join(keys)}"
    place = f"host={','.join([LOOPBACK] * len(ports))} port = {','.join(map(str, ports))}"
    return f"{place} user=provingfleet password='{password}' dbname=postgres {' '.join(keys)}"


@pytest.mark.parametrize("form", ["url", "keywords"])
async def test_a_yugabyte_dsn_works_past_a_silent_host(
    postgres, connect_curio, curio, silent, form
):
    keys = (
        *("load_balance=true", "topology_keys=aws.eu.a:1,aws.eu.*:2", "search_path=curio,public"),
        *("pool_max_conns=4", "yb_servers_refresh_interval=30", "loadBalance=any"),
        *("load_balance_hosts=true", "sslmode=disable"),
    )
    dsn = dsn_of(postgres, form, [silent, postgres.port], *keys)
    assert await connect_curio(dsn, timeout=10).snapshot() == await curio.snapshot()


async def test_a_host_that_goes_silent_costs_no_reading(postgres, connect_curio):
    async with relay(postgres) as (relayed, flowing):
        ports = [conninfo_to_dict(relayed)["port"], postgres.port]
        curio = connect_curio(dsn_of(postgres, "url", ports), timeout=6)
        before = await curio.snapshot()
        flowing.clear()
        assert await curio.snapshot() == before


async def test_a_refusal_is_told_before_another_hosts_silence(postgres, connect_curio, silent):
    dsn = dsn_of(postgres, "url", [postgres.port, silent], password="hunter2")
    assert await reason(connect_curio(dsn, timeout=2).snapshot(), "hunter2") == "LoginRefused"
    dsn = dsn_of(postgres, "url", [silent, silent])
    assert await reason(connect_curio(dsn, timeout=0.2).snapshot()) == "DatabaseSlow"


async def test_a_bad_value_of_a_key_is_an_invalid_dsn(postgres, connect_curio):
    dsn = dsn_of(postgres, "url", [postgres.port], "connect_timeout=hunter2")
    assert await reason(connect_curio(dsn).snapshot(), "hunter2") == "InvalidDsn"
