"""What `provingfleet doctor` asks of Curio's database."""

from pathlib import Path

import psycopg
import pytest

from provingfleet.clients.curio import CurioError
from provingfleet.clients.curio.checks import GRANTS
from provingfleet.clients.curio.layers import CUZK_ADDRESS, layer_problems

*STATEMENTS, OPTIONAL, _, _ = [line for line in GRANTS.splitlines() if line.startswith("GRANT")]
CUZK = '[Cuzk]\nAddress = "127.0.0.1:9820"\n'
SNARK = f"{CUZK}[Subsystems]\nEnablePoRepProof = true\n"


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
    stored = {"base": f"{CUZK}[Subsystems]\n#EnablePoRepProof = true", "snark": SNARK}
    [problem] = layer_problems(stored, [], [])
    assert "no SNARK task" in problem
    [problem] = layer_problems(stored, ["snark"], ["PoRep", "UpdateProve"])
    assert "EnableUpdateProve" in problem


def test_a_broken_layer_is_not_quoted():
    [problem] = layer_problems({"base": "token hunter2", "snark": SNARK}, ["snark"], [])
    assert "'base' is not valid TOML" in problem
    assert "hunter2" not in problem


def problems(*texts, base=""):
    layers = {f"layer{number}": text for number, text in enumerate(texts, 1)}
    return layer_problems({"base": base, **layers}, list(layers), [])


def switches(*names):
    return "[Subsystems]\n" + "".join(f"Enable{name} = true\n" for name in names)


def test_the_stock_snark_layer_needs_the_address_of_cuzk():
    stock = switches("PoRepProof", "SendCommitMsg")
    [problem] = problems(stock)
    assert "No layer sets Cuzk.Address" in problem and '"127.0.0.1:9820"' in problem
    assert problems(stock, CUZK) == problems(stock, 'cuzk.address = "localhost:9820"') == []


@pytest.mark.parametrize("address", ["", "127.0.0.1:9821", "hunter2:9820", "unix:///cuzk.sock"])
def test_the_last_address_of_cuzk_counts(address):
    other = f'CUZK = {{ address = "{address}" }}'
    [problem] = problems(SNARK, other)
    assert "'layer2' sets another Cuzk.Address" in problem and "hunter2" not in problem
    assert problems(SNARK, base=other) == []


def test_the_address_is_the_one_that_the_worker_script_uses():
    scripts = (Path(__file__).parents[2] / "operator/worker").rglob("*.sh")
    host, port = CUZK_ADDRESS.split(":")
    line = f"CUZK_ADDRESS={host}:${{PROVINGFLEET_WORKER_CUZK_PORT-{port}}}\n"
    assert any(line in each.read_text() for each in scripts)


def test_the_stock_seal_layer_is_refused():
    messages = "SendPrecommitMsg", "SendCommitMsg"
    stock = switches("SealSDR", "SealSDRTrees", "PoRepProof", "MoveStorage", *messages)
    sdr, trees, storage = problems(stock, CUZK)
    assert "puts SDR on rentals" in sdr and "TreeRC" in trees and "MoveStorage" in storage


@pytest.mark.parametrize(
    ("switch", "words"),
    [
        ("Subsystems.EnableRemoteProofs", "UpdateProve but never claim"),
        ("Subsystems.EnableUpdateEncode", "no storage"),
        ("subsystems.enablebatchseal", "no storage"),
        ("Subsystems.EnableParkPiece", "no storage"),
        ("Subsystems.EnableCommP", "no storage"),
        ("Subsystems.EnablePDP", "deadline"),
        ("Subsystems.EnableDealMarket", "cannot reach"),
        ("HTTP.Enable", "cannot reach"),
        ("Subsystems.EnableWebGui", "no login"),
        ("Subsystems.EnableSomethingNew", "not known to suit"),
    ],
)
def test_unfit_work_is_refused_and_the_advice_mends_it(switch, words):
    base, snark = f"{switch} = true", SNARK + "EnableUpdateProve = true"
    [problem] = problems(snark, base=base)
    assert words in problem and f"Set {switch} = false" in problem
    assert problems(snark, f"{switch.upper()} = false", base=base) == []


def test_a_value_that_curio_cannot_read_is_refused_even_if_it_is_overridden():
    [problem] = problems(SNARK, base='Subsystems.EnablePoRepProof = "hunter2"')
    assert "cannot start with layer 'base'" in problem and "hunter2" not in problem


def test_two_spellings_that_disagree_are_refused():
    [problem] = problems(SNARK + "EnableSealSDR = true\nenablesealsdr = false")
    assert "Remove one" in problem


def test_old_address_sections_may_repeat():
    assert problems(SNARK, base="[Addresses]\nA = 1\n[Addresses]\nA = 2\n") == []
