"""A DSN as YugabyteDB's users write it, turned into what libpq takes."""

import re
from typing import NamedTuple
from urllib.parse import unquote

from psycopg import ProgrammingError, pq
from psycopg.abc import ConnDict
from psycopg.conninfo import conninfo_to_dict

from provingfleet.clients.curio.protocol import CurioError

SECRET = "the Secret that spec.demand.curio.dsnSecretRef names"

# As in libpq, a password may hold a question mark.
_URL = re.compile(r"(postgres(?:ql)?://(?:[^@/]*@)?[^?]*)\??(.*)", re.DOTALL)
_PAIR = re.compile(r"\s*([^=\s]+)\s*=\s*('(?:\\.|[^'\\])*'|(?:\\.|[^\s\\])*)", re.DOTALL)
# These steer the pools and caches of other drivers, which spell them in several ways. One
# connection has no use for them.
_OF_OTHER_DRIVERS = re.compile(
    r"load.?balance|topology.?keys|yb.?servers.?refresh.?interval"
    r"|fallback.?to.?topology.?keys.?only|failed.?host.?reconnect.?delay.?secs"
    r"|pool_\w+|(?:statement|description)_cache_(?:capacity|mode)|default_query_exec_mode",
    re.IGNORECASE,
)
_OF_LIBPQ = {each.keyword.decode() for each in pq.Conninfo.parse(b"")} | {"ssl", "requiressl"}
_MALFORMED = (
    f"Curio's DSN is not valid. Put postgresql://USER:PASSWORD@HOST:5433/DATABASE in {SECRET},"
    " with special characters percent-encoded."
)


class _Pair(NamedTuple):
    key: str
    value: str
    text: str


def parse_dsn(dsn: str, schema: str) -> ConnDict:
    """libpq's parameters. Raises CurioError, whose text quotes no value."""
    url = _URL.fullmatch(dsn)
    pairs = _query(url[2]) if url else _keywords(dsn)
    # An at sign in the query may end a password that began before it.
    if url and "@" in url[2] and any(_is_unknown(each.key) for each in pairs):
        raise CurioError("InvalidDsn", _MALFORMED)
    kept = [each.text for each in pairs if _is_for_libpq(each)]
    try:
        parameters = conninfo_to_dict(f"{url[1]}?{'&'.join(kept)}" if url else " ".join(kept))
    except (ProgrammingError, ValueError):
        raise CurioError("InvalidDsn", _MALFORMED) from None
    # With no host, libpq would try whatever database is local to the operator.
    if not (parameters.get("host") or parameters.get("hostaddr")):
        raise CurioError("InvalidDsn", _MALFORMED)
    for before, each in zip(["", *(each.key for each in pairs)], pairs, strict=False):
        if _is_unknown(each.key):
            raise CurioError("InvalidDsn", _unknown_key(each.key, before))
        if each.key == "search_path" and schema.lower() not in re.findall(
            r"\w+", each.value.lower()
        ):
            raise CurioError(
                "InvalidDsn",
                f"The search_path in Curio's DSN leaves out {schema}, the schema that is read. Set"
                f" spec.demand.curio.searchPath to Curio's schema, or remove that key in {SECRET}.",
            )
    return parameters


def _query(query: str) -> list[_Pair]:
    parts = [(text, *text.partition("=")) for text in query.split("&") if text]
    if not all(equals for _, _, equals, _ in parts):
        raise CurioError("InvalidDsn", _MALFORMED)
    return [_Pair(unquote(key), unquote(value), text) for text, key, _, value in parts]


def _keywords(dsn: str) -> list[_Pair]:
    pairs, at, end = [], 0, len(dsn.rstrip())
    while at < end:
        if not (found := _PAIR.match(dsn, at)):
            raise CurioError("InvalidDsn", _MALFORMED)
        pairs.append(_Pair(found[1], found[2], found[0]))
        at = found.end()
    return pairs


def _is_for_libpq(pair: _Pair) -> bool:
    # YugabyteDB's own psycopg gives this key of libpq's two more values.
    theirs = pair.key == "load_balance_hosts" and pair.value.strip("'") in ("true", "false")
    return pair.key in _OF_LIBPQ and not theirs


def _is_unknown(key: str) -> bool:
    return not (key in _OF_LIBPQ or key == "search_path" or _OF_OTHER_DRIVERS.fullmatch(key))


def _unknown_key(key: str, before: str) -> str:
    # What follows a password may be the rest of it, cut off at a space or an ampersand.
    if "password" in before or "secret" in before:
        return (
            f"Curio's DSN has an unknown key right after its {before}. Remove it in {SECRET}. If it"
            " is part of that value, quote the value, or percent-encode it in a URL."
        )
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_.-]{0,39}", key):
        return _MALFORMED
    return f"Curio's DSN has the unknown key {key}. Correct or remove it in {SECRET}."
