import psycopg
import pytest

from provingfleet.clients.curio import PostgresCurio
from provingfleet.sandbox.curio.rows import COLUMNS
from tests.support.curio import source


@pytest.fixture
def admin(postgres):
    """The tables' owner, with the tables empty."""
    options = "-c search_path=curio"
    with psycopg.connect(postgres.admin_dsn, autocommit=True, options=options) as connection:
        for table in (*COLUMNS, "harmony_task_history"):
            connection.execute(f"DELETE FROM {table}")
        yield connection


@pytest.fixture
async def connect_curio(postgres, admin):
    """Makes production clients, by default with the least grants."""
    made = []

    def connect(dsn=postgres.dsn, timeout=60, **fields):
        made.append(PostgresCurio(dsn, source(**fields), timeout=timeout))
        return made[-1]

    yield connect
    for each in made:
        await each.aclose()


@pytest.fixture
def curio(connect_curio):
    return connect_curio()
