"""What a user of kubectl tries first: kinds before names, -f, --watch, version, and typos."""

import json

import pytest
import typer
import yaml

from provingfleet.api.heartbeat import own_version
from provingfleet.api.instance import VastInstance
from provingfleet.api.manifest import ManifestError, load_fleet, load_fleets
from provingfleet.cli.plugin import status, watching
from provingfleet.cli.plugin.main import app
from provingfleet.cli.plugin.names import bare
from provingfleet.clients.cluster import ClusterError
from tests.support.cli import HOSTILE, INERT, fleet, invoke, ready, store


def several(*fleets):
    return yaml.safe_dump_all([{"kind": "ConfigMap"}, *(each.to_json() for each in fleets)])


@pytest.mark.parametrize(
    "prefix", ["", "vi/", "VastInstance/", "vastinstances/", "vastinstance.provingfleet.io/"]
)
def test_a_name_may_have_its_kind(prefix):
    assert bare(VastInstance, f"{prefix}mainnet-1") == "mainnet-1"


@pytest.mark.parametrize("text", ["pf/mainnet", "vi/", "vi/a/b", "vi.apps/a", "a?b"])
def test_a_name_of_another_kind_is_refused(text):
    with pytest.raises(typer.BadParameter, match="Write NAME or vi/NAME"):
        bare(VastInstance, text)


async def test_a_mistyped_command_gets_a_suggestion(provingfleet):
    assert "Did you mean status?" in (await invoke(app, "stauts", code=2)).err
    assert "Did you mean doctor?" in (await provingfleet("docter", code=2)).err


async def test_versions(proving, provingfleet):
    for ran in (await invoke(app, "--version"), await provingfleet("--version")):
        assert ran.out == f"provingfleet {own_version()}\n"
    assert own_version() in (await invoke(app, "version", "--client", "--context", "none")).out
    both = await proving("version")
    assert both.out.split() == ["Plugin", own_version(), "Operator", "9.9"]
    assert "the versions differ" in both.err


def test_a_file_with_several_fleets(tmp_path):
    path, a, b = tmp_path / "all.yaml", fleet(name="a"), fleet(7, name="b")
    path.write_text(several(a, b))
    assert [each.name for each in load_fleets(path)] == ["a", "b"]
    assert load_fleet(path, "b").spec.target_proofs_per_hour == 7
    elsewhere = [each.but(metadata=each.metadata.but(namespace=each.name)) for each in (a, b)]
    for text, name, fault in [
        (several(a, b), None, "choose one of a, b with --fleet"),
        (several(a, b), "c", "holds no ProvingFleet c"),
        (several(a, b).replace("Hour: 7", "Hour: x"), None, "fleet b: spec.targetProofsPerHour"),
        (several(*elsewhere), None, "of the namespaces a, b"),
    ]:
        path.write_text(text)
        with pytest.raises(ManifestError, match=fault):
            load_fleet(path, name)


async def test_plan_takes_several_fleets_from_standard_input(proving):
    text = several(fleet(name="a"), fleet(name="b"))
    both = (await proving("plan", "-f", "-", "-o", "json", answer=text)).json
    assert [each["fleet"] for each in both["fleets"]] == ["a", "b"]
    assert (await proving("plan", "-", "--fleet", "b", answer=text)).out.startswith("b: ")
    assert "give one manifest" in (await proving("plan", code=2)).err


async def test_offers_need_no_fleet_and_no_cluster(proving, vast, tmp_path):
    first = await proving("offers", "-o", "json")
    assert (first.json["source"], first.json["offers"][0]["offerId"]) == ("live", 1)
    assert "There is no fleet" in first.err
    nowhere = ("offers", "--kubeconfig", tmp_path / "none", "-o", "json")
    assert (await invoke(app, *nowhere)).json["offers"] == first.json["offers"]
    text = several(fleet(name="a"), fleet(name="b", offers={"gpuNames": ["H100"]}))
    assert (await invoke(app, *nowhere, "b", "-f", "-", answer=text)).json["offers"] == []
    await invoke(app, *nowhere, "mainnet", code=1)


async def test_status_of_one_instance(cluster, proving, unattended):
    await store(cluster, ready(await cluster.create(fleet()), 1, message=HOSTILE))
    dead = await unattended("status", "vi/mainnet-1", code=1)
    assert dead.out.startswith("Operator  Down")
    for name in ("mainnet-1", 1):
        assert f"Phase     Ready: {INERT}\n" in (await proving("status", name)).out
    assert (await proving("status", "pf/mainnet", "-o", "json")).json["fleets"]
    assert "and no such VastInstance" in (await proving("status", "other", code=1)).err


async def test_a_watch_prints_changes_and_outlasts_an_outage(cluster, proving, monkeypatch):
    await cluster.create(fleet())
    script, real = iter([None, None, ClusterError("away"), None, typer.Exit()]), status.subject

    async def subject(*args):
        if error := next(script):
            raise error
        return await real(*args)

    monkeypatch.setattr(status, "subject", subject)
    monkeypatch.setattr(watching, "_EVERY_SECONDS", 0)
    out = (await proving("status", "--watch", "-o", "json")).out
    shown = json.loads("[" + out.replace("}\n{", "},{") + "]")
    assert [each.get("error") for each in shown] == [None, "away", None]
