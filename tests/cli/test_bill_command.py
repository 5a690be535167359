"""`kubectl proving bill`: the simulator's books, against a real history table."""

import csv
import io
from datetime import UTC, datetime, timedelta

import pytest

from provingfleet.api.worker import curio_address
from provingfleet.cli.plugin.main import app
from provingfleet.sandbox.vast import FixedMarket, SimulatedVast, make_offer, serve
from tests.support.cli import CURIO, HOSTILE, INERT, fleet, invoke, ready, store

START = datetime(2024, 3, 1, tzinfo=UTC)
MARCH = ("--since", "2024-03-01", "--until", "2024-03-02")
FORMULA = "=HYPERLINK(1),x"
LABELS = (
    "provingfleet/acme/mainnet/mainnet-a",
    "provingfleet/acme/mainnet/mainnet-b",
    "provingfleet/acme/gone/gone-a",
    "provingfleet/other/mainnet/mainnet-a",
    FORMULA,
    HOSTILE,
)


class HandClock:
    time = START

    def now(self):
        return self.time


@pytest.fixture
async def ids(monkeypatch):
    """Each rental costs $0.50/h for three days. The first has $2 of traffic on its first."""
    clock = HandClock()
    vast = SimulatedVast(clock, FixedMarket([]))
    prices = {"storage_dollars_per_gb_month": 0, "download_dollars_per_gb": 0.01}
    made = [
        vast.add_foreign_rental(label, offer=make_offer(number, **prices))
        for number, label in enumerate(LABELS, 1)
    ]
    vast.charge_download(made[0], 200)
    clock.time += timedelta(days=3)
    async with serve(vast) as url:
        monkeypatch.setenv("VAST_URL", url)
        monkeypatch.setenv("VAST_API_KEY", vast.api_key)
        yield made


@pytest.fixture
def history(sql, ids):
    """The first rental made 1000 proofs in the period, and the second none."""

    def add(count, vast_id, hours, name="PoRep", result=True):
        end = START + timedelta(hours=hours)
        sql(
            "INSERT INTO harmony_task_history (task_id, name, posted, work_start, work_end, result,"
            " completed_by_host_and_port) SELECT n, %s, %s, %s, %s, %s, %s"
            " FROM generate_series(1, %s) n",
            [name, end, end, end, result, curio_address(vast_id), count],
        )

    add(600, ids[0], 0)
    add(400, ids[0], 47.9, "PSProve")
    add(7, ids[0], 48)
    add(7, ids[0], -0.1)
    add(7, ids[0], 1, "SDR")
    add(7, ids[1], 1, result=False)
    add(7, ids[3], 1)


@pytest.fixture
async def mainnet(cluster):
    """Its instance's label tells the installation."""
    await store(cluster, ready(await cluster.create(fleet(demand=CURIO)), 1))


def by_fleet(data):
    return {each["fleet"]: each for each in data["fleets"]}


async def test_all_in_cost_a_proof_includes_traffic_and_idle_rentals(
    proving, mainnet, dsn_secret, history, ids
):
    data = (await proving("bill", *MARCH, "-o", "json")).json
    assert by_fleet(data)["mainnet"] == {
        **{"fleet": "mainnet", "gpu": 48, "disk": 0, "traffic": 2, "total": 50},
        **{"proofs": 1000, "dollarsPerProof": 0.05},
    }
    assert (by_fleet(data)["gone"]["proofs"], by_fleet(data)[None]["total"]) == (None, 72)
    assert (data["total"]["total"], data["total"]["dollarsPerProof"]) == (74, None)
    rentals = {each["vastId"]: (each["total"], each["proofs"]) for each in data["rentals"]}
    assert (rentals[ids[0]], rentals[ids[1]]) == ((26, 1000), (24, 0))
    text = (await proving("bill", "mainnet", *MARCH)).out
    assert "mainnet $48.00 $0.00 $2.00 $50.00 1000 $0.0500" in " ".join(text.split())
    assert "gone" not in text


async def test_without_the_database_it_prints_cost_alone_and_says_why(proving, mainnet, ids):
    out = (await proving("bill", *MARCH)).out
    assert "$50.00" in out
    assert "Fleet mainnet has its cost alone, and no $/proof: there is no key dsn in a" in out
    assert INERT in out


async def test_it_works_once_the_cluster_is_gone(postgres, history, tmp_path):
    assert "pass --installation" in (await invoke(app, "bill", code=1)).err
    dsn = tmp_path / "dsn"
    dsn.write_text(f"{postgres.dsn}\r\n", "utf-8-sig")
    asked = ("bill", *MARCH, "--installation", "acme", "--dsn-file", dsn, "-o", "json")
    assert (await invoke(app, *asked)).json["total"]["dollarsPerProof"] == 0.074
    dsn.write_text(postgres.dsn.replace("provingfleet:", "provingfleet:wrong-password"))
    ran = await invoke(app, *asked)
    assert "refused the login" in ran.json["notes"][-1]
    assert "wrong-password" not in ran.out + ran.err


async def test_csv_has_a_row_a_rental_and_no_formula(proving, mainnet, ids):
    ran = await proving("bill", *MARCH, "-o", "csv")
    rows = list(csv.DictReader(io.StringIO(ran.out)))
    assert sum(float(each["total"]) for each in rows) == 146
    assert {each["label"] for each in rows} == {*LABELS[:4], f"'{FORMULA}", INERT}
    assert "cost alone" in ran.err


async def test_a_rental_without_our_label_is_billed_to_the_fleet_that_holds_it(
    cluster, proving, mainnet, ids
):
    await store(cluster, ready(fleet(), ids[4]))
    data = (await proving("bill", *MARCH, "-o", "json")).json
    assert by_fleet(data)["mainnet"]["total"] == 74


async def test_the_period_and_the_fleet_are_checked(proving, mainnet, ids):
    month = (await proving("bill", "--until", "2024-03-20", "-o", "json")).json
    assert (month["since"], by_fleet(month)["gone"]["total"]) == ("2024-03-01", 36)
    assert "There are none." in (await proving("bill")).out
    backwards = ("--since", "2024-03-02", "--until", "2024-03-01")
    assert "--since must not be after" in (await proving("bill", *backwards, code=1)).err
    assert "there is no fleet typo" in (await proving("bill", "typo", *MARCH, code=1)).err
