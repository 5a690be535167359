"""The plugin as kubectl runs it: flags, help, completion, errors and start-up."""

import os
import re
import subprocess
import sys
import sysconfig

import pytest
import yaml

from provingfleet.api.fleet import Halt, ProvingFleet
from provingfleet.cli.plugin.main import app, complete
from tests.support.cli import beat, fleet, invoke, ready, store

COMMANDS = [
    *("status", "offers", "plan", "bill", "diagnose", "stop", "destroy", "resume"),
    *("approve", "adopt", "release", "halt", "unhalt", "curio-layer"),
    *("replace", "restart", "avoid", "logs", "ssh", "version"),
]


@pytest.fixture
def kubectl(control_plane, monkeypatch):
    """The real one, which finds the installed scripts on PATH."""
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    return control_plane.kubectl


async def test_real_kubectl_runs_the_plugin_and_its_completion(cluster, namespace, kubectl):
    await cluster.create(fleet())
    halted = kubectl("proving", "halt", "-n", namespace, check=False)
    assert (halted.returncode, "NOT known to be halted" in halted.stdout) == (1, True)
    await beat(cluster)
    assert (await cluster.get(ProvingFleet, "mainnet")).halt == Halt.LAUNCHES
    offered = kubectl("__complete", "proving", "unhalt", "-n", namespace, "m").stdout
    assert offered.split() == ["mainnet", ":4"]
    failed = kubectl("proving", "stop", "nothing", "-n", namespace, check=False)
    assert (failed.returncode, failed.stdout) == (1, "")
    assert failed.stderr.startswith("error: there is no VastInstance nothing in namespace")


@pytest.mark.parametrize("name", COMMANDS)
async def test_each_command_has_help_and_the_shared_flags(name):
    out = (await invoke(app, name, "-h")).out
    assert all(flag in out for flag in ("-o, --output", "-n, --namespace", "--context", "--kubec"))


@pytest.mark.parametrize(
    ("words", "offered"),
    [
        (["st"], ["status", "stop", ":4"]),
        (["halt", "--a"], ["--all", "--all-fleets", ":4"]),
        (["bill", "-o", "c"], ["csv", ":4"]),
        (["stop", "x", "--reason", "Ov"], ["overlimit", "override", ":4"]),
        (["plan", ""], [":0"]),
        (["diagnose", ""], [":4"]),  # With no cluster to ask.
    ],
)
def test_completion(words, offered, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["kubectl_complete-proving", *words])
    complete()
    assert capsys.readouterr().out.lower().split() == offered


async def test_kubeconfig_and_context_choose_the_namespace(cluster, control_plane, tmp_path):
    await cluster.create(fleet())
    await beat(cluster)
    config = yaml.safe_load(control_plane.kubeconfig.read_text())
    other = {**config["contexts"][0]["context"], "namespace": cluster.namespace}
    config["contexts"].append({"name": "other", "context": other})
    path = tmp_path / "kubeconfig"
    path.write_text(yaml.safe_dump(config))
    assert (
        "mainnet" in (await invoke(app, "status", "--kubeconfig", path, "--context", "other")).out
    )
    assert "no ProvingFleet" in (await invoke(app, "status", "--kubeconfig", path, code=1)).err
    lost = await invoke(app, "status", "--kubeconfig", path, "--context", "none", code=1)
    assert "cannot use the kubeconfig" in lost.err


async def test_the_fleet_must_be_named_only_among_several(cluster, proving):
    await cluster.create(fleet(name="a"))
    await cluster.create(fleet(name="b"))
    assert "Name one of: a, b." in (await proving("halt", code=1)).err
    assert "no ProvingFleet c" in (await proving("halt", "c", code=1)).err
    assert [each.halt for each in await cluster.list(ProvingFleet)] == [None, None]
    assert len((await proving("status", "-o", "json")).json["fleets"]) == 2


async def test_a_bad_duration_is_refused_with_the_right_spelling():
    assert "90s, 15m or 1h30m" in (await invoke(app, "stop", "x", "--hold", "2w", code=2)).err


async def test_a_command_loads_none_of_the_operators_heavy_libraries(cluster, proving):
    await store(cluster, ready(await cluster.create(fleet()), 1))
    script = (
        "import sys\nfrom provingfleet.cli.plugin.main import app\n"
        "app(['--help'], standalone_mode=False)\n"
        "assert not {'aiohttp', 'httpx', 'psycopg'} & set(sys.modules)\n"
        f"app(['status', '-n', '{cluster.namespace}'], standalone_mode=False)\n"
        "assert not {'kopf', 'openai', 'paramiko'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "mainnet-1" in done.stdout


async def test_each_other_flag_of_kubectl_is_refused_by_name(kubectl):
    flags = set(re.findall(r"(?<= )--?[a-z-]+(?==|, --)", kubectl("options").stdout))
    others = flags - {"-n", "--namespace", "--context", "--kubeconfig"}
    assert {"--as", "--token", "--server", "-s"} <= others
    for flag in others:
        for words in (
            [f"{flag}=hunter2", "halt"],
            *([each, f"{flag}=hunter2"] for each in COMMANDS),
        ):
            said = (await invoke(app, *words, code=2)).err
            assert f"No such option: {flag}" in said
            assert "hunter2" not in said
