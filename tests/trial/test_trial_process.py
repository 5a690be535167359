"""The real command, against the simulator over HTTP and SSH."""

import asyncio
import json
import signal
import sys
from asyncio.subprocess import DEVNULL, PIPE, STDOUT
from functools import partial

import pytest

from provingfleet.cli.main import app
from provingfleet.sandbox.stack import brisk_world, program
from provingfleet.sandbox.vast import FixedMarket, make_offer, serve
from provingfleet.sandbox.workers import serve_ssh
from tests.support.cli import fleet, invoke, manifest


@pytest.fixture
async def vast(monkeypatch, tmp_path):
    world = brisk_world(FixedMarket([make_offer(1), make_offer(2)]), startup=0.5)
    async with serve_ssh(world.workers), serve(world.vast) as url:
        monkeypatch.setenv("VAST_URL", url)
        monkeypatch.setenv("VAST_API_KEY", world.vast.api_key)
        monkeypatch.setenv("VAST_PACING_SCALE", "0")
        for name in ("VAST_API_KEY_FILE", "PROVINGFLEET_INSTALLATION", "PROVINGFLEET_NAMESPACE"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.chdir(tmp_path)
        manifest(tmp_path, fleet())
        yield world.vast


async def start(*flags):
    command = program("trial", "fleet.yaml", "--max-dollars", "3", "--yes", *flags)
    # If the tests run under nohup, the trial would inherit that and ignore a hang-up.
    heed = partial(signal.signal, signal.SIGHUP, signal.SIG_DFL)
    return await asyncio.create_subprocess_exec(
        *command, stdin=DEVNULL, stdout=PIPE, stderr=STDOUT, preexec_fn=heed
    )


async def test_it_passes_with_a_private_image_after_an_offer_was_taken(vast, tmp_path):
    (tmp_path / "login").write_text("robot:registry-pass\r\n", "utf-8-sig")
    vast.fail("create", "offer_gone_400")
    trial = await start("--benchmark", "--registry-login-file", "login", "--report", "r.json")
    out = (await trial.communicate())[0].decode()
    assert trial.returncode == 0, out
    [rental] = vast.all_rentals.values()
    assert rental.image_login == "-u robot -p registry-pass docker.io"
    assert vast.dollars_per_hour() == 0
    text = (tmp_path / "r.json").read_text()
    assert json.loads(text)["verdict"] == "PASS"
    assert "registry-pass" not in text + out


async def test_it_passes_in_mode_cuzk_over_ssh_and_grpc(vast, tmp_path):
    manifest(tmp_path, fleet(worker={"image": "example/cuzk:1", "mode": "Cuzk"}))
    trial = await start("--benchmark")
    out = (await trial.communicate())[0].decode()
    assert trial.returncode == 0, out
    assert "PASS         cuzk-status" in out


@pytest.mark.parametrize("first", [signal.SIGINT, signal.SIGHUP])
async def test_more_signals_do_not_cut_the_destroy_short(vast, first):
    vast.never_boot(make_offer(1).machine_id)
    vast.fail("destroy", "server_error", None)
    trial = await start()
    await trial.stdout.readuntil(b"Waiting for vast.ai")
    trial.send_signal(first)
    await trial.stdout.readuntil(b"Trying for up to")
    trial.send_signal(signal.SIGINT)
    trial.send_signal(signal.SIGTERM)
    vast.heal()
    await trial.communicate()
    assert trial.returncode == 3
    assert not vast.rentals


async def test_a_rental_that_may_still_bill_ends_it_with_4_and_the_way_to_destroy_it(
    vast, tmp_path
):
    impatient = (
        "from provingfleet.cli.main import app; from provingfleet.trial import custody;"
        " custody._PATIENCE *= 0; app()"
    )
    vast.never_boot(make_offer(1).machine_id, "Error: OCI runtime create failed")
    vast.fail("logs", "server_error", None)
    vast.fail("destroy", "server_error", None)
    flags = "fleet.yaml", "--max-dollars", "3", "--yes", "--report", "r.json"
    trial = await asyncio.create_subprocess_exec(
        sys.executable, "-c", impatient, "trial", *flags, stdin=DEVNULL, stdout=PIPE, stderr=PIPE
    )
    warning = (await trial.communicate())[1].decode()
    assert trial.returncode == 4, warning
    [left] = vast.rentals.values()
    assert left.label in warning and "rentals --trials --destroy" in warning
    assert json.loads((tmp_path / "r.json").read_text())["mayStillBill"]


async def test_rentals_finds_and_destroys_it_after_a_kill(vast):
    others = {vast.add_foreign_rental(each) for each in (None, "provingfleet/acme/mainnet/a")}
    trial = await start()
    await trial.stdout.readuntil(b"Waiting for vast.ai")
    trial.kill()
    await trial.communicate()
    [left] = vast.rentals.keys() - others
    assert str(left) in (await invoke(app, "rentals")).out
    assert str(left) in (await invoke(app, "rentals", "--installation", "acme")).err
    await invoke(app, "rentals", "--destroy", "--yes")
    assert vast.rentals.keys() == others
    assert "No trial" in (await invoke(app, "rentals", "--trials", "--destroy")).out


@pytest.mark.parametrize(
    ("flags", "says"),
    [
        (["--max-dollars", "3"], "no terminal"),
        (["--max-dollars", "0.01", "--yes"], "cannot pay"),
        (["--max-dollars", "nan", "--yes"], "above 0"),
        (["--max-dollars", "3", "--yes", "--report", "no/where"], "cannot write"),
        (["--max-dollars", "3", "--yes", "--registry-login-file", "fleet.yaml"], "USER:TOKEN"),
    ],
)
async def test_a_refusal_rents_nothing(vast, flags, says):
    assert says in (await invoke(app, "trial", "fleet.yaml", *flags, answer="y\n", code=1)).err
    assert not vast.calls["create"]
