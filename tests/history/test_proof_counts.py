"""Completed proofs are counted once, in both modes, whatever restarts."""

from datetime import UTC, date, datetime, timedelta

import pytest
from prometheus_client import CollectorRegistry

from provingfleet.api.gateway import BackendReport, GatewayReport
from provingfleet.api.proofs import ProofCount
from provingfleet.api.vast import Charge
from provingfleet.cli.bill_report import By
from provingfleet.cli.period import Since
from provingfleet.cli.plugin import bill
from provingfleet.cli.plugin.proofs_today import ProofsToday
from provingfleet.policy.cost.bill import Period, by_day, itemize
from provingfleet.policy.history import proofs
from provingfleet.runtime.metrics import OperatorCollector
from provingfleet.sandbox.curio import NODE
from tests.support.fleets import CURIO
from tests.support.history import records, report, session_of
from tests.support.rig import scenario

SLOW = {"poll": timedelta(minutes=2)}
NOON = datetime(2027, 1, 4, 12, tzinfo=UTC)


def counted(scene):
    return sum(each.status.proofs.total for each in scene.instances)


@scenario(options=SLOW)
async def test_status_and_metrics_show_the_real_cost_and_an_idle_fleet_writes_no_count(scene):
    await scene.working(45, demand=CURIO)
    scene.curio.post(30)
    await scene.run("2h")
    assert counted(scene) == 30
    today = await ProofsToday.read(session_of(scene))
    real = today.data(scene.fleet)["realDollarsPerProof"]
    assert real > 3 * scene.fleet.status.dollars_per_proof
    [(_, text)] = today.rows(scene.fleet)
    assert text.startswith(f"30 today, at ${real:.4f} each; at full load one would cost $0.01")
    registry = CollectorRegistry()
    registry.register(OperatorCollector(scene.replicas[0].manager))
    assert registry.get_sample_value("provingfleet_proofs_total", {"fleet": "mainnet"}) == 30
    writes = scene.cluster.writes
    await scene.run("2h")
    assert scene.cluster.writes == writes


@scenario(options=SLOW)
async def test_a_rental_that_ends_while_the_database_is_down_is_counted_later(scene):
    [one] = await scene.working(45, demand=CURIO)
    scene.curio.post(10)
    await scene.until(lambda: scene.curio.books.done[one.vast_id] == 10)
    scene.curio.outage()
    scene.vast.vanish(one.vast_id)
    await scene.run("20m")
    assert [each.proofs for each in await records(scene, "End")] == [None]
    scene.curio.outage(False)
    await scene.run("70m")
    await scene.cluster.delete(scene.fleet)
    await scene.until(lambda: scene.fleet is None, step=60)
    data = await report(scene, bill)
    rentals = {each["vastId"]: each["proofs"] for each in data["rentals"]}
    assert (rentals[one.vast_id], data["total"]["proofs"], data["notes"]) == (10, 10, [])


@scenario(options=SLOW)
async def test_the_gateways_counts_outlast_its_restarts_and_the_operators(scene):
    async def prove(count):
        done = scene.curio.books.done[NODE] + count
        scene.curio.post(count)
        await scene.until(lambda: scene.curio.books.done[NODE] == done, step=60)

    await scene.working(45, worker={"mode": "Cuzk"})
    await prove(5)
    await scene.restart()
    await prove(4)
    await scene.run("3m")
    scene.gateway.crash()
    scene.gateway.start()
    await prove(3)
    await scene.stop()
    await prove(2)
    scene.start()
    await scene.run("3m")
    scene.gateway.upgrade()
    await prove(6)
    await scene.cluster.delete(scene.fleet)
    await scene.until(lambda: scene.fleet is None, step=60)
    data = await report(scene, bill)
    [rental] = data["rentals"]
    assert (rental["proofs"], rental["ended"], data["notes"]) == (20, "FleetDeleted", [])
    assert rental["dollarsPerProof"] == pytest.approx(scene.vast.books.bill().total / 20, abs=1e-4)
    assert rental["utilisation"] == pytest.approx(20 / 45 / rental["hours"], rel=0.05)
    for by, words in (
        (By.DAY, "#" * 40),
        (By.MACHINE, "1x RTX 4090 1 "),
        (By.RENTAL, "FleetDeleted: its fleet was deleted"),
    ):
        text = await report(scene, bill, "text", by=by, since=Since("7d"))
        assert words in " ".join(text.split())
        assert "from 2026-12-29 to 2027-01-04" in text
    for by in By:
        assert ",20," in (await report(scene, bill, "csv", by=by)).splitlines()[-1]


def gateway(process, completed):
    backend = BackendReport(name="a", vast_id=7, proofs=["PoRep"], live=True, completed=completed)
    return GatewayReport(process=process, uptime_seconds=1, backends=[backend] if completed else [])


def test_a_gateways_sum_is_spread_over_an_outage_and_falls_when_a_proof_returns():
    count = ProofCount(counted_at=NOON)
    for hours, reports, days in (
        (48, [gateway("old", 96)], [24, 48, 24]),
        (49, [gateway("old", 95), gateway("new", 3)], [24, 48, 26]),
        (50, [gateway("new", 0)], [24, 48, 26]),  # The backend has left the roster for a while.
        (51, [gateway("new", 4)], [24, 48, 27]),
    ):
        count = proofs.from_gateway(count, 7, reports, 48, NOON + timedelta(hours=hours))
        assert ([each.proofs for each in count.days], count.total) == (days, sum(days))
    assert (count.gateway, count.days[1].busy_hours) == ({"new": 4}, 1)


def test_one_charge_for_several_days_is_spread_over_them():
    money = {"gpu": 48, "disk": 0, "traffic": 0, "total": 48}
    row = Charge(vast_id=7, label=None, start=NOON, end=NOON + timedelta(days=2), **money)
    charge = Charge(vast_id=7, label="provingfleet/acme/main/main-a", rows=(row,), **money)
    period = Period(date(2027, 1, 3), date(2027, 1, 6))
    [line] = itemize([charge], "acme", {}, period, NOON)
    assert line.spread
    assert [each.total for each in by_day([line], period).values()] == [0, 12, 24, 12]
