"""The decisions behind `provingfleet doctor`."""

import subprocess

import pytest

from provingfleet.api.fleet_spec import WorkerSpec
from provingfleet.policy.checks import spec as spec_checks
from provingfleet.policy.checks import worker as worker_checks
from provingfleet.policy.checks.caps import Budget
from tests.support.cli import CURIO, fleet, quote
from tests.support.tunnels import PRIVATE_KEY, PUBLIC_KEY, tunnel


def worker(**fields):
    return WorkerSpec.model_validate({"image": "example/worker:1", **fields})


def limits(**fields):
    return {"limits": {"maxDollarsPerHour": 10, **fields}}


def assert_found(findings, wanted):
    """`wanted` is None, or "fail: words" or "warn: words" for the only finding."""
    findings = list(findings)
    assert len(findings) == bool(wanted), findings
    if wanted:
        result, words = wanted.split(": ", 1)
        assert findings[0].fatal == (result == "fail")
        assert words in findings[0].message


@pytest.mark.parametrize(
    ("spec", "wanted"),
    [
        ({}, None),
        (limits(maxInstances=0), "fail: maxInstances is 0"),
        (limits(launches={"count": 0}), "fail: nothing can be rented"),
        (limits(launches={"count": 0}) | {"demand": CURIO}, "warn: only in an emergency"),
        ({"offers": {"countries": ["us"], "excludeCountries": ["US"]}}, "fail: no country"),
        ({"offers": {"countries": ["US", "DE"], "excludeCountries": ["DE"]}}, "warn: hold DE"),
        ({"suspend": True}, "warn: suspend"),
        ({"target": 0}, "warn: targetProofsPerHour is 0"),
        ({"target": 0} | limits(minInstances=1), None),
        ({"demand": {"curio": CURIO["curio"] | {"heartbeatTimeout": "30s"}}}, "warn: look dead"),
        ({"disruption": {"inactiveTimeout": "1m"}}, "warn: pulls the image"),
    ],
)
def test_settings_that_stop_a_fleet(spec, wanted):
    assert_found(spec_checks.spec_findings(fleet(**spec)), wanted)


def test_a_fleet_that_is_parked_on_purpose_does_not_fail():
    findings = list(spec_checks.spec_findings(fleet(0, **limits(maxInstances=0))))
    assert [each.fatal for each in findings] == [False, False]


@pytest.mark.parametrize(
    ("disk", "wanted"),
    [("140GB", "fail: 140G (130Gi)"), ("140Gi", "warn: 166Gi or more"), ("166GiB", None)],
)
def test_disk(disk, wanted):
    assert_found(spec_checks.disk_findings(fleet(worker=worker(disk=disk)).spec), wanted)


def budget(target=90, **caps):
    """45 proofs/h for $0.50/h, with $0.023/h of traffic and a download of $1.45."""
    offers = [quote(n, price, download_dollars_per_gb=0.01) for n, price in ((1, 0.5), (2, 0.9))]
    return Budget(fleet(target, **limits(**caps)).spec, offers)


@pytest.mark.parametrize(
    ("caps", "wanted"),
    [
        ({"maxDollarsPerHour": 0.5}, None),
        ({"maxDollarsPerHour": 0.49}, "fail: The cheapest is $0.500/h"),
        ({"maxDollarsPerDay": 12.5}, "fail: costs $14.00 for a day"),
        ({"maxDollarsPerDay": 13}, "warn: only later in the UTC day"),
        ({"maxDollarsPerDay": 14.01}, None),
    ],
)
def test_the_first_machine_against_the_caps(caps, wanted):
    assert_found(budget(**caps).first_machine(), wanted)


@pytest.mark.parametrize(
    ("target", "caps", "wanted"),
    [
        (900, {}, None),
        (500, {"maxDollarsPerHour": 2}, "warn: maxDollarsPerHour ($2) allows about 180"),
        (500, {"maxDollarsPerDay": 48}, "warn: maxDollarsPerDay ($48) allows about 135"),
        (500, {"maxInstances": 2}, "warn: maxInstances (2) allows about 90"),
        (90, {"maxDollarsPerHour": 2, "minInstances": 4}, None),
        (90, {"maxDollarsPerHour": 2, "minInstances": 5}, "fail: pays for at most 4"),
    ],
)
def test_the_whole_fleet_against_the_caps(target, caps, wanted):
    assert_found(budget(target, **caps).whole_fleet(), wanted)


@pytest.mark.parametrize(
    ("spec", "key", "wanted"),
    [
        (tunnel(), PRIVATE_KEY.replace("\n", "\r\n").strip(), None),
        (tunnel(), PUBLIC_KEY, "fail: is not a private key"),
        (tunnel(), "", "fail: is not a private key"),
        (tunnel(5433, 5433), None, "fail: 5433 is also used by another forward"),
        (tunnel(forwards=tunnel()["forwards"] * 2), None, None),
        (tunnel(22), None, "fail: used by sshd"),
        (tunnel(hostKey="ssh-ed25519 YourKey"), None, "fail: hostKey"),
        (tunnel(host="192.168.1.4"), None, "warn: public address"),
    ],
    ids=lambda each: each if isinstance(each, str) and ": " in each else "",
)
def test_tunnel(spec, key, wanted):
    assert_found(worker_checks.tunnel_findings(worker(tunnel=spec), key), wanted)


@pytest.mark.parametrize("kind", ["-t ed25519", "-t ecdsa -m PEM", "-t ecdsa -m PKCS8"])
@pytest.mark.parametrize(("phrase", "wanted"), [("", None), ("sesame", "fail: has a passphrase")])
def test_keys_as_ssh_keygen_writes_them(tmp_path, kind, phrase, wanted):
    path = tmp_path / "key"
    subprocess.run(["ssh-keygen", "-q", *kind.split(), "-N", phrase, "-f", path], check=True)
    spec = worker(tunnel=tunnel(hostKey=path.with_suffix(".pub").read_text()))
    assert_found(worker_checks.tunnel_findings(spec, path.read_text()), wanted)


@pytest.mark.parametrize(
    ("spec", "env", "wanted"),
    [
        ({}, {}, "warn: Add a tunnel"),
        ({}, {"CURIO_DB_HOST": "10.0.0.5,yugabyte,db.yb.svc.cluster.local"}, "warn: Add a tunnel"),
        ({}, {"CURIO_DB_HOST": "10.0.0.5, 203.0.113.5\n"}, None),
        ({}, {"CURIO_HARMONYDB_HOSTS": "203.0.113.5"}, None),
        ({"tunnel": tunnel(5432, 9042)}, {"CURIO_HARMONYDB_PORT": "5432"}, None),
        ({"tunnel": tunnel()}, {"PROVINGFLEET_SOCKS_PORT": "1080"}, None),
        ({"tunnel": tunnel()}, {"PROVINGFLEET_SOCKS_PORT": "1080\n"}, "fail: SOCKS_PORT"),
        ({"tunnel": tunnel()}, {"PROVINGFLEET_SOCKS_PORT": "5433"}, "fail: SOCKS_PORT"),
        ({"tunnel": tunnel()}, {"PROVINGFLEET_SOCKS_PORT": "9820"}, "fail: SOCKS_PORT"),
        ({"tunnel": tunnel()}, {}, None),
        ({"tunnel": tunnel(5433)}, {}, "warn: reach CQL"),
        ({"tunnel": tunnel()}, {"CURIO_DB_HOST": "10.0.0.1"}, "warn: reach SQL"),
    ],
)
def test_route(spec, env, wanted):
    assert_found(worker_checks.route_findings(worker(**spec), env), wanted)


@pytest.mark.parametrize(
    ("url", "wanted"),
    [
        ("https://store.example.com/remote", None),
        ("http://127.0.0.1:12300/remote", None),
        ("http://127.0.0.1:12301/remote", "warn: http://127.0.0.1:12301,"),
        ("http://me:pw@10.0.0.1:12300/remote", "warn: reach http://10.0.0.1:12300,"),
        ("http://[fd00::1]:12300/remote", "warn: [fd00::1]"),
        ("http://store:port/remote", "warn: malformed"),
    ],
)
def test_storage(url, wanted):
    assert_found(worker_checks.storage_findings(worker(tunnel=tunnel(12300)), [url], {}), wanted)


@pytest.mark.parametrize(
    ("spec", "url", "wanted"),
    [
        ({"tunnel": tunnel()}, "http://10.0.0.7:12300/remote", None),
        ({"tunnel": tunnel()}, "https://10.0.0.7:12300/remote", "warn: https://10.0.0.7"),
        ({"tunnel": tunnel()}, "http://127.0.0.1:12300/remote", "warn: http://127.0.0.1"),
        ({}, "http://10.0.0.7:12300/remote", "warn: http://10.0.0.7"),
    ],
)
def test_storage_through_the_tunnels_proxy(spec, url, wanted):
    env = {"PROVINGFLEET_SOCKS_PORT": "1080"}
    assert_found(worker_checks.storage_findings(worker(**spec), [url], env), wanted)


@pytest.mark.parametrize(
    ("no_proxy", "wanted"),
    [("example.com, 10.0.0.7:80", None), ("example.com, 10.0.0.0/8", "warn: NO_PROXY")],
)
def test_storage_that_no_proxy_keeps_out_of_the_tunnel(no_proxy, wanted):
    env, urls = {"PROVINGFLEET_SOCKS_PORT": "1080", "NO_PROXY": no_proxy}, ["http://10.0.0.7:12300"]
    assert_found(worker_checks.storage_findings(worker(tunnel=tunnel()), urls, env), wanted)


@pytest.mark.parametrize(
    ("fields", "verified", "wanted"),
    [
        ({}, False, None),
        ({"envFrom": [{"secretRef": {"name": "a"}}]}, False, "warn: offers.verified"),
        ({"envFrom": [{"secretRef": {"name": "a"}}]}, True, None),
        ({"env": [{"name": "CURIO_DB_PASSWORD", "value": "x"}]}, False, "warn: offers.verified"),
    ],
)
def test_secrets_on_unverified_hosts(fields, verified, wanted):
    spec = fleet(worker=worker(**fields), offers={"verified": verified}).spec
    assert_found(worker_checks.exposure_findings(spec), wanted)
