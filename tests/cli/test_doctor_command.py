"""`provingfleet doctor`."""

from datetime import UTC, datetime

import pytest

from provingfleet.api.fleet import ProvingFleet
from tests.support.cli import CURIO, fleet, manifest, store


def proving_fleet(*layers, **spec):
    worker = {"image": "example/worker:1", "layers": list(layers or ["snark"])}
    return fleet(demand=CURIO, worker=worker, **spec)


def with_webhook(made, active, message=""):
    said = ("AdmissionActive", active, "Probed", message, datetime.now(UTC))
    return made.but(status=made.status.with_condition(*said))


@pytest.fixture
def doctor(provingfleet, control_plane, namespace, vast, dsn_secret, sql):
    """Gives what is not ok, as `name: (result, detail)`."""

    async def run(*args, code):
        flags = ("--kubeconfig", control_plane.kubeconfig, "-n", namespace, "-o", "json")
        data = (await provingfleet("doctor", *flags, *args, code=code)).json
        assert data["ok"] == (code == 0)
        bad = [each for each in data["checks"] if each["result"] != "ok"]
        return {each["name"]: (each["result"], each["detail"]) for each in bad}

    return run


@pytest.fixture
async def sound(cluster):
    return await store(cluster, with_webhook(proving_fleet(), True))


async def test_a_sound_set_up_passes_and_nothing_is_changed(doctor, cluster, sound, vast):
    vast.add_foreign_rental("provingfleet/acme/mainnet/one")
    assert await doctor(code=0) == {}
    assert not vast.journal
    assert "create" not in vast.calls
    assert await cluster.list(ProvingFleet) == [sound]


@pytest.mark.parametrize(
    ("endpoint", "scope", "result"),
    [
        ("list", "instance_read", "fail"),
        ("change", "instance_write", "fail"),
        ("search", "misc", "fail"),
        ("account", "user_read", "fail"),
        ("charges", "billing_read", "warn"),
    ],
)
async def test_a_missing_scope_is_named(doctor, sound, vast, endpoint, scope, result):
    vast.fail(endpoint, "login_required", times=None)
    found = await doctor(code=int(result == "fail"))
    assert [(name, each[0]) for name, each in found.items() if "scope" in name] == [
        (f"scope {scope}", result)
    ]


@pytest.mark.parametrize(("credit", "result"), [(0, "fail"), (50, "warn")])
async def test_little_credit(doctor, sound, vast, credit, result):
    vast.set_credit(credit)
    assert (await doctor(code=int(result == "fail")))["credit"][0] == result


@pytest.mark.parametrize(
    ("spec", "advice"),
    [
        ({"offers": {"minRam": "2Ti"}}, "13 by minRam"),
        ({"limits": {"maxDollarsPerHour": 0.1}}, "Raise limits.maxDollarsPerHour"),
    ],
)
async def test_no_matching_offer(doctor, sound, tmp_path, spec, advice):
    found = await doctor(manifest(tmp_path, proving_fleet(**spec)), code=1)
    assert list(found) == ["offers"]
    assert advice in found["offers"][1]


async def test_a_missing_grant_comes_with_its_statement(doctor, sound, sql):
    sql("REVOKE DELETE ON harmony_machines FROM provingfleet")
    statement = "GRANT DELETE ON curio.harmony_machines TO provingfleet;"
    assert await doctor(code=1) == {"grants": ("fail", f"Run: {statement}")}


async def test_layers_that_cannot_be_read_do_not_pass(doctor, sound, sql):
    sql("REVOKE SELECT (title, config) ON harmony_config FROM provingfleet")
    assert "could not be read" in (await doctor(code=1))["layers"][1]


@pytest.mark.parametrize(
    ("switch", "task"), [("EnableWindowPost", "WdPost"), ("EnableWinningPost", "WinPost")]
)
async def test_a_layer_that_puts_post_on_rentals_is_refused(
    doctor, sound, sql, tmp_path, switch, task
):
    config = f"[Subsystems]\n{switch} = true"
    sql("INSERT INTO harmony_config (title, config) VALUES ('post', %s)", [config])
    found = await doctor(manifest(tmp_path, proving_fleet("snark", "post")), code=1)
    assert list(found) == ["layers"]
    assert f"puts {task} on rentals" in found["layers"][1]


async def test_a_webhook_that_is_off_or_unreported_fails(doctor, cluster):
    made = await cluster.create(proving_fleet())
    assert "Check that the operator runs" in (await doctor(code=1))["webhook"][1]
    await cluster.write_status(made, with_webhook(made, False, "It let one through.").status)
    assert await doctor(code=1) == {"webhook": ("fail", "Probed: It let one through.")}


async def test_a_manifest_is_checked_before_anything_is_installed(
    provingfleet, vast, postgres, tmp_path
):
    (tmp_path / "dsn").write_text(postgres.dsn)
    path = manifest(tmp_path, proving_fleet())
    out = (await provingfleet("doctor", path, "--dsn-file", tmp_path / "dsn")).out
    results = {line[9:31].strip(): line.split()[0] for line in out.splitlines()}
    assert (results.pop("cluster"), results.pop("webhook")) == ("WARN", "SKIPPED")
    assert set(results.values()) == {"OK"}
    assert {"credit", "offers", "grants", "layers"} < results.keys()


async def test_with_nothing_set_up_each_lack_is_listed(provingfleet):
    out = (await provingfleet("doctor", code=1)).out
    assert "Set KUBECONFIG" in out
    assert "Set VAST_API_KEY" in out
