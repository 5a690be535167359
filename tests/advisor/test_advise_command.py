"""`provingfleet advise` as people run it: over HTTP, and under the chart's own RBAC."""

import sys
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from provingfleet.api.alerts import SentAlert
from provingfleet.api.base import API_VERSION
from provingfleet.api.proposal import Outcome, Proposal, ProposalStatus
from provingfleet.cli.main import app
from provingfleet.clients.cluster import RefusedError
from provingfleet.clients.kubernetes import connect
from provingfleet.sandbox.chart import install_chart
from provingfleet.sandbox.control_plane import ControlPlane
from provingfleet.sandbox.llm import Fault, ScriptedLlm, call, in_turn
from provingfleet.sandbox.processes import Child
from tests.support.cli import fleet, invoke, ready, store
from tests.support.waiting import eventually

KEY = "the-key-of-the-model"


@pytest.fixture
async def model(monkeypatch):
    scripted = ScriptedLlm()
    async with scripted.serve() as url:
        monkeypatch.setenv("OPENAI_BASE_URL", url)
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        monkeypatch.setenv("PROVINGFLEET_MODEL", "scripted")
        monkeypatch.setenv("KUBECONFIG", "/nonexistent")
        yield scripted


async def test_evaluate_reports_decisions_refusals_tokens_and_time(model):
    model.script = in_turn([call("launch", priority="Normal", why="more")])
    chosen = ("advise", "--evaluate", "--only", "someone-elses-rental", "--seed", "3")
    report = (await invoke(app, *chosen, "-o", "json")).json
    assert (report["right"], report["refusals"], report["points"], report["seed"]) == (0, 1, 0.5, 3)
    assert report["tokens"] == sum(each["tokens"] for each in report["situations"]) > 0
    assert report["seconds"] >= 0
    scores = {name: each["score"] for name, each in report["baselines"].items()}
    assert scores == {"silence": 100, "always alerting": 50, "if/else": 100}
    text = (await invoke(app, *chosen)).out
    assert "Launch was uncalled for" in text
    assert "scripted: 0 of 1 right." in text
    assert "baseline: always alerting" in text


async def test_evaluate_stops_at_once_if_the_endpoint_refuses(model):
    model.script = lambda _: Fault(401, f'{{"error": "bad key {KEY}"}}')
    said = (await invoke(app, "advise", "--evaluate", "--only", "all-is-well", code=1)).err
    assert ("OPENAI_API_KEY" in said, KEY in said, model.requests) == (True, False, 1)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("OPENAI_BASE_URL", ""),
        ("OPENAI_BASE_URL", "127.0.0.1:1"),
        ("OPENAI_API_KEY", "two\nlines"),
        ("PROVINGFLEET_MODEL", ""),
        ("PROVINGFLEET_ADVISOR_INTERVAL", "5"),
        ("PROVINGFLEET_ADVISOR_TIMEOUT", "0s"),
        ("PROVINGFLEET_ADVISOR_TOKENS_PER_DAY", "-1"),
        ("PROVINGFLEET_ADVISOR_OUTPUT", "yaml"),
        ("PROVINGFLEET_ADVISOR_STATE_DIR", "/nonexistent"),
    ],
)
async def test_a_bad_setting_is_named(model, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    assert f"{name}: " in (await invoke(app, "advise", "--evaluate", code=1)).err
    assert model.requests == 0


async def test_an_unknown_situation_lists_the_known(model):
    assert "locked-out" in (await invoke(app, "advise", "--evaluate", "--only", "x", code=1)).err


async def store_unreadable(admin, name):
    """The CRD of another version can let in a value that this version cannot read."""
    field = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/holdUntil"
    crd = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/vastinstances.provingfleet.io"
    loosen = [{"op": "replace", "path": field, "value": {"type": "string"}}]
    await admin.request("PATCH", crd, body=loosen, content_type="application/json-patch+json")
    spec = {"fleet": "mainnet", "holdUntil": "soon"}
    body = {"apiVersion": API_VERSION, "kind": "VastInstance", "metadata": {"name": name}}
    path = f"/apis/{API_VERSION}/namespaces/{admin.namespace}/vastinstances"

    async def stored():
        with suppress(RefusedError):
            return await admin.request("POST", path, body=body | {"spec": spec})

    await eventually(stored, "the looser CRD to apply")


async def test_the_process_makes_each_kind_of_proposal_under_the_charts_rights(tmp_path):
    name = "mainnet-1"
    about = {"why": "because"}
    model = ScriptedLlm(
        in_turn(
            [
                call("launch", priority="Emergency", offer_id=7, hold_minutes=180, **about),
                call("replace", instance=name, **about),
                call("restart", instance=name, reboot=True, **about),
                call("stop", instance=name, reason="Surplus", hold_minutes=5, **about),
                call("resume", instance=name, **about),
                call("destroy", instance=name, reason="Unhealthy", **about),
            ],
            [
                call(
                    "note_machine",
                    machine_id=ready(fleet(), 1).status.machine.machine_id,
                    text="n" * 500,
                    **about,
                ),
                call("alert", text="Look.", severity="Info", **about),
                call("explain", alerts=["NoOffers"], cause="c", quotes=["None fits"], advice="a"),
            ],
        )
    )
    with ControlPlane(tmp_path / "plane") as plane:
        async with model.serve() as url, connect("proving", plane.kubeconfig) as admin:
            values = {"advisor": {"enabled": True, "model": "scripted", "baseUrl": url}}
            env = install_chart(plane, values=values, llm_api_key=KEY).advisor_environment
            made = await store(admin, fleet(advisor={"mode": "Apply"}))
            await store(admin, ready(made, 1))
            await store_unreadable(admin, "bad")
            program = Path(sys.executable).with_name("provingfleet")
            web = httpx.AsyncClient(base_url=f"http://127.0.0.1:{env['PROVINGFLEET_HTTP_PORT']}")

            async def shows(path, text):
                try:
                    return text in (await web.get(path)).raise_for_status().text
                except httpx.HTTPError:
                    return False

            async def all_answered():
                for each in await admin.list(Proposal):
                    if each.status.outcome is None:
                        await admin.write_status(each, ProposalStatus(outcome=Outcome.EXPIRED))
                return await shows("/metrics", 'runs_total{outcome="finished"} 1.0')

            with Child([program, "advise"], tmp_path / "log", env=env) as child:
                await eventually(lambda: shows("/metrics", 'outcome="skipped"} 1.0'), timeout=120)
                assert await shows("/readyz", "ok")
                assert model.requests == 0
                now = made.metadata.creation_timestamp
                sent = SentAlert(name="NoOffers", severity="Warning", text="None fits.", at=now)
                await admin.write_status(made, made.status.but(sent_alerts=[sent]))
                await eventually(all_answered)
                child.stop()
                assert child.returncode == 0
            await web.aclose()
            assert len({each.spec.action for each in await admin.list(Proposal)}) == 9
    assert "cannot read VastInstance bad" in (tmp_path / "log").read_text()
    assert KEY not in (tmp_path / "log").read_text()
