"""What `doctor` asks of the database: the grants that the role lacks, and the storage URLs."""

import re
from importlib.resources import files

from provingfleet.clients.curio.hosts import Connection
from provingfleet.clients.curio.protocol import CurioError

GRANTS = files(__package__).joinpath("grants.sql").read_text()

_ON_TABLE = re.compile(r"^GRANT (\w+)(?: \((.+)\))? ON curio\.(\w+) TO", re.MULTILINE)
_OPTIONAL = ("storage_path", "proofshare_provider_payments")
_TABLES = """
SELECT c.relname, c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE n.nspname = %s
"""


async def missing_grants(connection: Connection, schema: str, *, writes: bool = True) -> list[str]:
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
        optional = table in _OPTIONAL or columns == "pprice"
        if optional or not (writes or privilege == "SELECT"):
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
