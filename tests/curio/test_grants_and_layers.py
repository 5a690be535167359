"""What `provingfleet doctor` asks of Curio's database."""

import psycopg
import pytest

from provingfleet.clients.curio import CurioError
from provingfleet.clients.curio.checks import GRANTS, layer_problems

*STATEMENTS, OPTIONAL = [line for line in GRANTS.splitlines() if line.startswith("GRANT")]
SNARK = "[Subsystems]\nEnablePoRepProof = true\n"


async def use_everything(curio):
    await curio.snapshot()
    await curio.cordon(1)
    await curio.release(1)
    return await curio.layer_problems(["snark"])


async def test_the_shipped_grants_are_enough(curio):
    assert await curio.missing_grants() == []
    assert await use_everything(curio) == []


@pytest.mark.parametrize("grant", STATEMENTS)
async def test_each_grant_is_needed_and_its_lack_is_named(admin, curio, grant):
    admin.execute(grant.replace("GRANT", "REVOKE").replace(" TO ", " FROM "))
    try:
        assert await curio.missing_grants() == [grant]
        with pytest.raises(CurioError) as caught:
            await use_everything(curio)
        assert caught.value.reason == ("SchemaMismatch" if "USAGE" in grant else "GrantsMissing")
    finally:
        admin.execute(grant)


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM curio.harmony_task",
        "UPDATE curio.harmony_machines SET restart_request = now()",
        "UPDATE curio.harmony_config SET config = ''",
        "SELECT wallet FROM curio.proofshare_meta",
    ],
)
def test_the_role_can_do_no_more(postgres, statement):
    with psycopg.connect(postgres.dsn) as role, pytest.raises(psycopg.errors.InsufficientPrivilege):
        role.execute(statement)


async def test_each_storage_url_is_listed_once(admin, curio):
    admin.execute(
        "INSERT INTO storage_path VALUES ('a', 'http://b/remote,http://a/remote'),"
        " ('b', 'http://a/remote'), ('c', ''), ('d', NULL)"
    )
    try:
        urls = await curio.storage_urls()
    finally:
        admin.execute("DELETE FROM storage_path WHERE storage_id <> 'sealer'")
    assert urls == ["http://192.0.2.1:12300/remote", "http://a/remote", "http://b/remote"]


async def test_the_grant_on_storage_is_optional(admin, curio):
    admin.execute("REVOKE SELECT (urls) ON storage_path FROM provingfleet")
    try:
        assert await curio.storage_urls() is None
        assert await curio.missing_grants() == []
        assert await use_everything(curio) == []
    finally:
        admin.execute(OPTIONAL)


async def test_a_misspelt_layer_is_named(curio):
    [problem] = await curio.layer_problems(["snark", "snark';--"])
    assert 'no layer "snark\';--"' in problem


@pytest.mark.parametrize(
    ("switch", "task"), [("EnableWindowPost", "WdPost"), ("enablewinningpost", "WinPost")]
)
def test_deadline_tasks_are_refused_unless_a_later_layer_turns_them_off(switch, task):
    stored = {
        "base": f"[Subsystems]\n{switch} = true",
        "snark": SNARK,
        "off": f"Subsystems.{switch} = false",
    }
    [problem] = layer_problems(stored, ["snark"], [])
    assert f"'base' puts {task} on rentals" in problem
    assert layer_problems(stored, ["snark", "off"], []) == []


def test_layers_must_enable_the_fleets_tasks():
    stored = {"base": "[Subsystems]\n#EnablePoRepProof = true", "snark": SNARK}
    [problem] = layer_problems(stored, [], [])
    assert "no SNARK task" in problem
    [problem] = layer_problems(stored, ["snark"], ["PoRep", "UpdateProve"])
    assert "EnableUpdateProve" in problem


def test_a_broken_layer_is_not_quoted():
    [problem] = layer_problems({"base": "token hunter2", "snark": SNARK}, ["snark"], [])
    assert "'base' is not valid TOML" in problem
    assert "hunter2" not in problem
