"""Whether a role and a set of layers are fit for rented workers."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from importlib.resources import files

from provingfleet.api.curio import MARKET, POREP, SNAP
from provingfleet.clients.curio.protocol import CurioError
from provingfleet.clients.curio.session import Connection

GRANTS = files(__package__).joinpath("grants.sql").read_text()

_ON_TABLE = re.compile(r"^GRANT (\w+)(?: \((.+)\))? ON curio\.(\w+) TO", re.MULTILINE)
_OPTIONAL = ("storage_path",)
_TABLES = """
SELECT c.relname, c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE n.nspname = %s
"""
_SNARK_SWITCHES = {
    POREP: "EnablePoRepProof",
    SNAP: "EnableUpdateProve",
    MARKET: "EnableProofShare",
}
_DEADLINE_SWITCHES = {"WdPost": "EnableWindowPost", "WinPost": "EnableWinningPost"}


async def missing_grants(connection: Connection, schema: str) -> list[str]:
    async def ask(query: str, *values: object) -> object:
        row = await (await connection.execute(query, values)).fetchone()
        return row and row[0]

    tables: dict[str, int] = dict(await (await connection.execute(_TABLES, [schema])).fetchall())
    role = await ask("SELECT quote_ident(current_user)")
    quoted = await ask("SELECT quote_ident(%s)", schema)
    missing = []
    if tables and not await ask("SELECT has_schema_privilege(%s, 'USAGE')", schema):
        missing.append(f"GRANT USAGE ON SCHEMA {quoted} TO {role};")
    for privilege, columns, table in _ON_TABLE.findall(GRANTS):
        if table in _OPTIONAL:
            continue
        if table not in tables:
            raise CurioError(
                "SchemaMismatch",
                f"Curio's database has no table {schema}.{table}. Check"
                " spec.demand.curio.searchPath, and that Curio is up to date.",
            )
        if columns:
            query = (
                "SELECT bool_and(has_column_privilege(%s::oid, c, %s)) FROM unnest(%s::text[]) c"
            )
            held = await ask(query, tables[table], privilege, columns.split(", "))
        else:
            held = await ask("SELECT has_table_privilege(%s::oid, %s)", tables[table], privilege)
        if not held:
            what = f"{privilege} ({columns})" if columns else privilege
            missing.append(f"GRANT {what} ON {quoted}.{table} TO {role};")
    return missing


async def storage_urls(connection: Connection) -> list[str] | None:
    granted = await connection.execute(
        "SELECT 1 WHERE has_column_privilege('storage_path', 'urls', 'SELECT')"
    )
    if not await granted.fetchone():
        return None
    rows = await (await connection.execute("SELECT urls FROM storage_path")).fetchall()
    return sorted({url.strip() for (urls,) in rows for url in (urls or "").split(",")} - {""})


def layer_problems(
    stored: Mapping[str, str], layers: Sequence[str], tasks: Sequence[str]
) -> list[str]:
    """`stored` is TOML by title. Nothing of it is quoted, since it holds the cluster's tokens."""
    problems = []
    enabled_by: dict[str, str | None] = {}
    for layer in ("base", *layers):
        if layer not in stored:
            problems.append(
                f"Curio has no layer {layer!r}, and would skip it silently. Create it with"
                " `curio config set`, or correct spec.worker.layers."
            )
            continue
        try:
            config = tomllib.loads(stored[layer])
        except tomllib.TOMLDecodeError:
            problems.append(f"Layer {layer!r} is not valid TOML. Mend it with `curio config edit`.")
            continue
        # Curio's TOML reader ignores the case of keys.
        for section, switches in config.items():
            if section.lower() == "subsystems" and isinstance(switches, dict):
                enabled_by |= {key.lower(): layer if on else None for key, on in switches.items()}
    for task, switch in _DEADLINE_SWITCHES.items():
        if culprit := enabled_by.get(switch.lower()):
            problems.append(
                f"Layer {culprit!r} puts {task} on rentals, where a lost machine misses a deadline."
                f" Set Subsystems.{switch} = false in the last of spec.worker.layers."
            )
    off = {task: key for task, key in _SNARK_SWITCHES.items() if not enabled_by.get(key.lower())}
    if len(off) == len(_SNARK_SWITCHES):
        problems.append(
            "The layers enable no SNARK task. In one of spec.worker.layers, set one of"
            f" {', '.join(off.values())} under [Subsystems]."
        )
    else:
        problems += [
            f"spec.demand.curio.tasks has {task}, which the layers do not enable, so no worker"
            f" would be Ready. Set Subsystems.{off[task]} = true in one of spec.worker.layers."
            for task in tasks
            if task in off
        ]
    return problems
