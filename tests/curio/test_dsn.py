"""DSNs are read as libpq reads them, and an error shows no part of a secret."""

import traceback

import pytest
from psycopg.conninfo import conninfo_to_dict

from provingfleet.clients.curio import CurioError
from provingfleet.clients.curio.dsn import parse_dsn


def refusal(dsn):
    with pytest.raises(CurioError) as caught:
        parse_dsn(dsn, "curio")
    assert caught.value.reason == "InvalidDsn"
    assert "hunter" not in "".join(traceback.format_exception(caught.value))
    return str(caught.value)


@pytest.mark.parametrize(
    "dsn",
    [
        "postgres://a:b?c=d&e@one:5433,[::1]:5434/f",
        "postgresql://a:b%40%26@one/f?ssl=true&options=-c%20search_path%3Dx&application_name=a+b",
        "postgresql:///f?host=one&user=a@b&password=c%20d&",
        r"host = one,two port=5433 password='a \' pool_max_conns=1' user=b\ c dbname=",
        "hostaddr=192.0.2.1\nload_balance_hosts=random password=''\n",
    ],
)
def test_what_libpq_takes_keeps_its_meaning(dsn):
    assert parse_dsn(dsn, "curio") == conninfo_to_dict(dsn)


@pytest.mark.parametrize(
    "dsn",
    ["postgresql://a:hunter2@one/b?sslmod=hunter3", "password=hunter2 host=one sslmod=hunter3"],
)
def test_an_unknown_key_is_named(dsn):
    assert "unknown key sslmod." in refusal(dsn)


@pytest.mark.parametrize(
    "dsn",
    [
        "host=one password=a hunter2=b",
        "host=one password='a'hunter2=b'",
        "host=one password=a hunter2",
        "postgresql://one/b?password=a&hunter2=b",
        "postgresql://a:1/b?hunter2=c@one/b",
        "jdbc:postgresql://a:hunter2@one/b?c=d",
        "hunter2==",
    ],
)
def test_what_may_be_part_of_a_secret_is_not_named(dsn):
    assert "dsnSecretRef" in refusal(dsn)


def test_a_search_path_must_hold_the_schema_that_is_read():
    dsn = "postgresql://one/b?search_path=hunter2,curio_test"
    assert "spec.demand.curio.searchPath" in refusal(dsn)
    assert parse_dsn(dsn, "curio_test") == {"host": "one", "dbname": "b"}
