"""The simulator on a real port: with our client, its controls, and vast.ai's own CLI."""

import asyncio
import json
import os
import subprocess
import sys

import httpx
import pytest
from pydantic import ValidationError

from provingfleet.clients.clock import SystemClock
from provingfleet.clients.vast import AuthError, UnavailableError, UnclearError, VastSettings
from provingfleet.sandbox.vast import SimulatedVast, Timing, WithBids, demo_market, serve
from tests.support.vast import KEY, rent

OFFER = 5_001

# Runs the CLI with any look-up or connection but those to the simulator refused and noted.
GUARDED_CLI = """
import os, sys
from importlib.metadata import distribution

def guard(event, arguments):
    if event in ("socket.connect", "socket.sendto"):
        allowed = arguments[1] == ("127.0.0.1", int(os.environ["SIMULATOR_PORT"]))
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        allowed = arguments[0] == "127.0.0.1"
    elif event in ("subprocess.Popen", "os.system"):
        raise PermissionError(event)  # A child would be unguarded. It only looks for libgmp.
    else:
        return
    if not allowed:
        with open(os.environ["STRAYS"], "a") as strays:
            print(event, arguments, file=strays)
        raise PermissionError(event)

sys.addaudithook(guard)
sys.argv[0] = "vastai"
distribution("vastai").entry_points["vastai"].load()()
"""


@pytest.fixture
def sim():
    timing = Timing(loading=0, starting=0, stopping=0, log_upload=0)
    return SimulatedVast(SystemClock(), WithBids(demo_market()), api_key=KEY, timing=timing)


@pytest.fixture
async def url(sim):
    async with serve(sim) as url:
        yield url


@pytest.fixture
async def http(url):
    async with httpx.AsyncClient(base_url=url, trust_env=False) as http:
        yield http


@pytest.fixture
def key_file(tmp_path):
    path = tmp_path / "key"
    path.write_text(f"{KEY}\r\n", "utf-8-sig")
    return path


@pytest.fixture
async def client(url, key_file, monkeypatch):
    monkeypatch.setenv("VAST_URL", url + "/")
    monkeypatch.setenv("VAST_API_KEY_FILE", str(key_file))
    monkeypatch.setenv("VAST_PACING_SCALE", "0")
    client = VastSettings().client(SystemClock())
    yield client
    await client.aclose()


async def test_a_dropped_connection_is_unclear_and_the_books_show_the_rental(client, http):
    order = await http.post("/sandbox/fail", json={"endpoint": "create", "shape": "lost_reply"})
    assert order.is_success
    with pytest.raises(UnclearError):
        await rent(client, OFFER, label="ours")
    [rental] = await client.list_rentals("ours")
    assert f"C.{rental.id}" in await client.logs(rental.id)
    await client.destroy(rental.id)
    books = (await http.get("/sandbox/books")).json()
    assert [each["action"] for each in books["journal"]] == ["create", "destroy"]
    assert (books["dollars_per_hour"], books["rentals"][0]["status"]) == (0, "destroyed")
    assert books["spent"]["total"] > 0


async def test_the_key_file_is_read_for_each_call(client, http, key_file):
    await client.account()
    await http.post("/sandbox/rotate_key", json={"api_key": "rotated"})
    for content, message in ((KEY, "Invalid user key"), ("", "empty"), ("two\nlines", "space")):
        key_file.write_text(content)
        with pytest.raises(AuthError, match=message):
            await client.account()
    key_file.unlink()
    with pytest.raises(AuthError, match="VAST_API_KEY_FILE"):
        await client.account()
    key_file.write_text("rotated")
    assert (await client.account()).credit > 0


@pytest.mark.parametrize(
    ("values", "named"),
    [({"api_key": None}, "VAST_API_KEY"), ({"api_key": KEY, "url": "vast.invalid"}, "url")],
)
def test_bad_settings_are_named_without_the_key(values, named):
    with pytest.raises(ValidationError, match=named) as caught:
        VastSettings(api_key_file=None, **values)
    assert KEY not in str(caught.value)


async def test_a_closed_port_is_a_sure_refusal(sim):
    async with serve(sim) as url:
        client = VastSettings(url=url, api_key=KEY).client(SystemClock())
    with pytest.raises(UnavailableError):
        await rent(client, OFFER)
    await client.aclose()


@pytest.mark.parametrize(
    ("name", "arguments", "status", "said"),
    [
        ("add_foreign_rental", {"label": "theirs"}, 200, "7000001"),
        ("fail", {"endpoint": "list", "shape": "no_credit"}, 400, "deprecated"),
        ("set_credit", {"dollars": "lots"}, 400, "dollars"),
        ("go_offline", {"vast_id": 1}, 404, "vast_id"),
        ("transport", {}, 404, "go_offline"),
    ],
)
async def test_controls_answer_or_say_what_is_wrong(http, name, arguments, status, said):
    response = await http.post(f"/sandbox/{name}", json=arguments)
    assert response.status_code == status
    assert said in response.text


async def test_the_simulator_has_the_traps_of_the_real_routes(sim, http):
    vast_id = sim.add_foreign_rental()
    assert (await http.get("/api/v1/instances/")).status_code == 403
    http.headers["Authorization"] = f"Bearer {KEY}"
    assert (await http.get("/api/v0/instances/")).status_code == 410
    assert (await http.delete(f"/api/v0/instances/{vast_id}")).status_code == 308
    assert vast_id in sim.rentals
    for filters in ({"id": {"eq": OFFER}}, {"cuda_max_good": {"gte": 12}}):
        assert (await http.post("/api/v0/bundles/", json=filters)).json() == {"offers": []}


@pytest.fixture
def cli_python(tmp_path):
    """The official CLI pins its dependencies, so it gets an environment of its own."""
    uv, home = os.environ.get("UV", "uv"), tmp_path / "cli"
    subprocess.run([uv, "venv", "-q", "--python", sys.executable, home], check=True)
    python = home / "bin" / "python"
    subprocess.run([uv, "pip", "install", "-q", "--python", python, "vastai==1.9.1"], check=True)
    return python


async def test_the_official_cli_works_against_the_simulator(cli_python, sim, url, tmp_path):
    strays = tmp_path / "strays"
    strays.touch()
    environment = {
        "HOME": str(tmp_path),
        "COLUMNS": "200",
        "VAST_URL": url,
        "VAST_API_KEY": KEY,
        "VASTAI_NO_UPDATE_CHECK": "1",
        "SIMULATOR_PORT": url.rpartition(":")[2],
        "STRAYS": str(strays),
    }

    async def vastai(*arguments):
        command = [cli_python, "-c", GUARDED_CLI, *map(str, arguments)]
        done = await asyncio.to_thread(
            subprocess.run, command, env=environment, cwd=tmp_path, capture_output=True, timeout=90
        )
        assert strays.read_text() == ""
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode()  # It also exits with 0 after an HTTP error.

    query = "gpu_name=RTX_4090 cpu_ram>=200 num_gpus>=1"
    offers = json.loads(await vastai("search", "offers", query, "-o", "dph", "--raw"))
    assert {each["id"] for each in offers} == {
        each.id
        for each in sim.on_offer()
        if each.gpu_name == "RTX 4090" and each.ram_mb >= 200_000 and each.verified
    }
    options = ("--image", "example/worker:1", "--disk", 100, "--label", "by-hand", "--ssh", "--raw")
    created = json.loads(await vastai("create", "instance", offers[0]["id"], *options))
    vast_id = created["new_contract"]
    shown = json.loads(await vastai("show", "instance", vast_id, "--raw"))
    assert (shown["label"], shown["actual_status"]) == ("by-hand", "running")
    await vastai("stop", "instance", vast_id)
    table = await vastai("show", "instances")
    assert str(vast_id) in table
    assert "exited" in table
    await vastai("start", "instance", vast_id)
    assert sim.rentals[vast_id].up
    await vastai("destroy", "instance", vast_id, "-y")
    assert [each.action for each in sim.journal] == ["create", "stop", "start", "destroy"]
    assert sim.dollars_per_hour() == 0
    bid, *_ = json.loads(await vastai("search", "offers", query, "--type", "bid", "--raw"))
    price = ("--bid_price", bid["min_bid"])
    created = json.loads(await vastai("create", "instance", bid["id"], *price, *options))
    rental = sim.rentals[created["new_contract"]]
    assert (rental.offer.interruptible, rental.rates[0]) == (True, bid["min_bid"])
    sim.outbid(bid["machine_id"], 2)
    assert not rental.up
    await vastai("change", "bid", rental.id, "--price", 2)
    assert rental.rates[0] == 2
