"""`provingfleet doctor`."""

from datetime import UTC, datetime

import pytest

from provingfleet.api.fleet import ProvingFleet
from provingfleet.clients.cluster import ClusterError
from tests.support.cli import CURIO, fleet, manifest, store
from tests.support.tunnels import PRIVATE_KEY, tunnel

PUBLIC_DATABASE = {"name": "CURIO_DB_HOST", "value": "db.example.com"}


def proving_fleet(*layers, worker=None, **spec):
    usual = {"image": "example/worker:1", "env": [PUBLIC_DATABASE]}
    worker = usual | {"layers": list(layers or ["snark"])} | (worker or {})
    return fleet(demand=CURIO, worker=worker, **spec)


async def put(cluster, plural, name, **data):
    body = {"metadata": {"name": name}, "stringData" if plural == "secrets" else "data": data}
    await cluster.request("POST", f"/api/v1/namespaces/{cluster.namespace}/{plural}", body=body)


def with_webhook(made, active, message=""):
    said = ("AdmissionActive", active, "Probed", message, datetime.now(UTC))
    return made.but(status=made.status.with_condition(*said))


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


async def test_two_factor_login_is_told_from_a_missing_scope(doctor, provingfleet, sound, vast):
    vast.require_two_factor()
    found = await doctor(code=1)
    assert "use a valid key with this scope" not in str(found)
    other_command = await provingfleet("rentals", "--installation", "acme", code=1)
    for said in (found["key"][1], other_command.err):
        assert "Two Factor Authentication" in said and "second factor" in said


@pytest.mark.parametrize(("credit", "result"), [(0, "fail"), (50, "warn")])
async def test_little_credit(doctor, sound, vast, credit, result):
    vast.set_credit(credit)
    assert (await doctor(code=int(result == "fail")))["credit"][0] == result


@pytest.mark.parametrize(
    ("spec", "advice"),
    [
        ({"offers": {"minRam": "2Ti"}}, "13 by minRam"),
        ({"limits": {"maxDollarsPerHour": 0.1}}, "Raise limits.maxDollarsPerHour"),
        ({"limits": {"maxDollarsPerHour": 10, "maxDollarsPerDay": 5}}, "admits no machine"),
    ],
)
async def test_no_matching_offer(doctor, sound, tmp_path, spec, advice):
    found = await doctor(manifest(tmp_path, proving_fleet(**spec)), code=1)
    assert list(found) == ["offers"]
    assert advice in found["offers"][1]


@pytest.mark.parametrize(
    ("spec", "name", "result", "advice"),
    [
        ({"worker": {"disk": "50Gi"}}, "disk", "fail", "140Gi or more"),
        ({"worker": {"env": []}}, "route", "warn", "no visible way"),
        ({"worker": {"env": [], "preStart": "wg-quick up wg0"}}, "route", "skipped", "preStart"),
        ({"target": 5000}, "target", "warn", "limits.maxDollarsPerHour ($10) allows about"),
        ({"limits": {"maxDollarsPerHour": 10, "launches": {"count": 0}}}, "spec", "warn", "is 0"),
        ({"offers": {"gpuNames": ["RTX 4090", "RTX 5900"]}}, "names", "warn", "RTX 5090"),
        ({"offers": {"excludeCountries": ["UK"]}}, "names", "warn", "GB"),
    ],
)
async def test_a_fault_of_the_spec_is_named(doctor, sound, tmp_path, spec, name, result, advice):
    found = await doctor(manifest(tmp_path, proving_fleet(**spec)), code=int(result == "fail"))
    assert {name: each[0] for name, each in found.items()} == {name: result}
    assert advice in found[name][1]


async def test_everything_missing_is_listed_at_once_and_no_value_is_shown(
    doctor, sound, cluster, tmp_path
):
    await put(cluster, "secrets", "db", other="hunter2")
    password = {"secretKeyRef": {"name": "db", "key": "password"}}
    worker = {
        "envFrom": [{"secretRef": {"name": "worker"}}, {"configMapRef": {"name": "settings"}}],
        "env": [{"name": "CURIO_DB_PASSWORD", "valueFrom": password}],
        "tunnel": tunnel(),
        "imagePullSecret": {"name": "registry"},
    }
    found = await doctor(manifest(tmp_path, proving_fleet(worker=worker)), code=1)
    lacks = ("Secret worker", "ConfigMap settings", "no key password", "Secret tunnel", "registry")
    lines = found["secrets"][1].splitlines()
    assert all(lack in line for lack, line in zip(lacks, lines, strict=True))
    results = {name: each[0] for name, each in found.items()}
    assert results == {"secrets": "fail", "tunnel": "skipped", "route": "skipped", "hosts": "warn"}
    assert "hunter2" not in str(found)


@pytest.mark.parametrize(("port", "lacks"), [("5432", []), ("6543", ["route"])])
async def test_the_route_follows_the_variables_in_a_secret(
    doctor, sound, cluster, tmp_path, port, lacks
):
    await put(cluster, "secrets", "tunnel", key=PRIVATE_KEY)
    await put(cluster, "secrets", "worker", CURIO_DB_PORT=port)
    from_secret = [{"secretRef": {"name": "worker"}}]
    worker = {"env": [], "envFrom": from_secret, "tunnel": tunnel(5432, 9042)}
    made = proving_fleet(worker=worker, offers={"verified": True})
    found = await doctor(manifest(tmp_path, made), code=0)
    assert list(found) == lacks
    assert port not in str(found)


async def test_a_dsn_file_does_not_hide_that_the_operator_has_no_dsn(
    doctor, sound, cluster, postgres, tmp_path
):
    await cluster.request("DELETE", f"/api/v1/namespaces/{cluster.namespace}/secrets/curio")
    (tmp_path / "dsn").write_text(postgres.dsn)
    assert list(await doctor("--dsn-file", tmp_path / "dsn", code=1)) == ["secrets"]


async def test_storage_that_a_worker_cannot_reach_is_named(doctor, sound, sql):
    url = "http://10.0.0.7:12300"
    sql("INSERT INTO storage_path (storage_id, urls) VALUES ('far', %s)", [f"{url}/remote"])
    try:
        result, detail = (await doctor(code=0))["storage"]
        assert (result, url in detail) == ("warn", True)
        sql("REVOKE SELECT (urls) ON storage_path FROM provingfleet")
        assert (await doctor(code=0))["storage"][0] == "skipped"
    finally:
        sql("DELETE FROM storage_path WHERE storage_id = 'far'")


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


@pytest.mark.parametrize(
    ("layers", "config", "fault"),
    [
        (["own"], "[Subsystems]\nEnablePoRepProof = true", "No layer sets Cuzk.Address"),
        (["snark", "own"], '[Cuzk]\nAddress = "10.0.0.9:9820"', "another Cuzk.Address"),
        (["snark", "own"], "[Subsystems]\nEnableSealSDR = true", "puts SDR on rentals"),
        (["snark", "own"], "[Subsystems]\nEnableRemoteProofs = true", "never claim"),
    ],
)
async def test_layers_with_which_a_rental_would_not_prove_fail(
    doctor, sound, sql, tmp_path, layers, config, fault
):
    sql("INSERT INTO harmony_config (title, config) VALUES ('own', %s)", [config])
    found = await doctor(manifest(tmp_path, proving_fleet(*layers)), code=1)
    assert list(found) == ["layers"]
    assert fault in found["layers"][1]


async def test_what_may_not_be_read_does_not_pass(doctor, sound, cluster, monkeypatch, tmp_path):
    async def refuse(self, name):
        raise ClusterError(f'configmaps "{name}" is forbidden')

    monkeypatch.setattr(type(cluster), "read_config_map", refuse)
    made = proving_fleet(worker={"envFrom": [{"configMapRef": {"name": "settings"}}]})
    found = await doctor(manifest(tmp_path, made), code=0)
    assert (found["secrets"][0], found["route"][0]) == ("warn", "skipped")
    assert "forbidden" in found["secrets"][1]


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
    unknown = [results.pop(each) for each in ("cluster", "secrets", "webhook")]
    assert unknown == ["WARN", "SKIPPED", "SKIPPED"]
    assert set(results.values()) == {"OK"}
    assert {"credit", "offers", "grants", "layers"} < results.keys()


async def test_with_nothing_set_up_each_lack_is_listed(provingfleet):
    out = (await provingfleet("doctor", code=1)).out
    assert "Set KUBECONFIG" in out
    assert "Set VAST_API_KEY" in out
